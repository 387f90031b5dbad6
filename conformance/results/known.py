"""What a baseline knows of one target, and what the gate made of a run beside it."""

from dataclasses import dataclass, field
from enum import StrEnum

from opconform.conformance.results.pins import Pin


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One known finding. Only `cells`, a pin for each lot, decides whether the gate is green.

    `op`, `verdict`, `cause` and `mechanism` help to say which finding changed. An entry that
    `varies` accepts any number of failures with its cause in its lots.
    """

    op: str
    verdict: str
    cause: str
    mechanism: str = ""
    summary: str = ""
    smallest: str = ""
    reason: str = ""
    varies: bool = False
    cells: dict[str, Pin]


@dataclass(frozen=True, kw_only=True)
class Known:
    """`ran` and `unsupported` have those fields of each recorded lot.

    Lots were recorded with `edition` of the suite, except for those in `earlier`. All were
    judged alike: `strict` or not. `sampled` has the ids of each lot that is part of a sample.
    """

    versions: str = ""
    entries: list[Entry] = field(default_factory=list)
    unsupported: dict[str, str] = field(default_factory=dict)
    ran: dict[str, str] = field(default_factory=dict)
    edition: int = 1
    earlier: dict[str, int] = field(default_factory=dict)
    strict: bool = False
    sampled: dict[str, list[str]] = field(default_factory=dict)

    @property
    def oldest_edition(self) -> int:
        return min(self.earlier.values(), default=self.edition)

    def edition_of(self, lot: str) -> int:
        """The edition that a lot is held to."""
        return self.earlier.get(lot, self.edition) if lot in self.ran else self.oldest_edition


class Kind(StrEnum):
    """How a run differs from its baseline, the gravest first."""

    NEW = "new"
    NOT_RUN = "not run"
    SPREAD = "spread"
    WORSE = "worse"
    ALTERED = "altered"
    UNSUPPORTED = "unsupported"
    DROPPED = "dropped"
    SHRUNK = "shrunk"
    MILDER = "milder"
    GONE = "gone"
    SUPPORTED = "supported"
    UNRECORDED = "unrecorded"
    OUTDATED = "outdated"


@dataclass(frozen=True, kw_only=True)
class Change:
    """`before` and `now` count cases in the `cells` that changed.

    `finding` and `entry` are places in the target's findings and the baseline's entries.
    `factor` is how many times as large the errors are, as a geometric mean.
    """

    kind: Kind
    finding: int | None = None
    entry: int | None = None
    before: int = 0
    now: int = 0
    factor: float = 1.0
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class Gate:
    """`accept` is the command that records the changes in the file `baseline`.

    `entries` has the place of each finding's entry, or None. `unrecorded` counts the lots that
    the baseline has not seen, and `outdated` those in which the matrix now has other cases.

    `advice` has, for each finding, the number of its cases that only a newer edition fails.
    `unseen` counts the known failures of which only a newer edition pins the values.
    """

    baseline: str
    accept: str
    known: Known
    entries: list[int | None]
    changes: list[Change]
    unrecorded: int
    outdated: int
    advice: list[int] = field(default_factory=list)
    unseen: int = 0
