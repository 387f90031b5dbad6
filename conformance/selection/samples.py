"""The name of a sample, and whether a run draws it or takes it from a baseline.

A baseline lists the ids of a sample that it pins. So a gate runs those very cases, whatever the
target has begun to decline and whatever a later matrix adds.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opconform.conformance.selection.selection import Selection
from opconform.errors import UsageError

# The ids of a larger sample would not fit in a baseline, which then pins whole cells instead.
MOST_PINNED = 10_000


def sample_of(lot: str) -> str:
    """What a lot's name has before its cell."""
    return lot.rpartition(": ")[0]


@dataclass(frozen=True)
class Record:
    """The names of a target's lots in a baseline, and the ids of those that are samples."""

    lots: Collection[str] = ()
    sampled: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_updated: bool = False

    def ids(self, sample: str) -> list[str]:
        return [id for lot, ids in self.sampled.items() if sample_of(lot) == sample for id in ids]

    @property
    def has_only_samples(self) -> bool:
        """Apart from the user's own cases, whose names have no space."""
        others = [lot for lot in self.lots if " " in lot and lot not in self.sampled]
        return bool(self.sampled) and not others


@dataclass(frozen=True)
class Sample:
    """One with no `ids` is yet to be drawn."""

    name: str
    ids: Sequence[str] = ()


def _name(selection: Selection, count: int) -> str:
    parts = [f"sample {count}"]
    if selection.tier != "quick":
        parts.append(selection.tier)
    if selection.seed:
        parts.append(f"seed {selection.seed}")
    if selection.convention:
        parts.append(selection.convention)
    if selection.expression:
        parts.append(f"-k {selection.expression.spelling}")
    return ", ".join(parts)


def choose(selection: Selection, count: int, record: Record | None) -> Sample | None:
    """None where a baseline calls for whole cells, or for a sample that it has no ids of.

    Raises UsageError if the baseline has nothing that this sample could be held to.
    """
    name = _name(selection, count)
    if not selection.whole:
        return Sample(name)
    if record is None or count > MOST_PINNED:
        return None
    if ids := record.ids(name):
        return Sample(name, () if record.is_updated else ids)
    # -k narrows a sample that was pinned without it.
    broad = _name(replace(selection, expression=None), count)
    if ids := record.ids(broad):
        return Sample(broad, ids)
    if any(lot.startswith(f"{count} of {selection.tier}") for lot in record.lots):
        return None
    if record.is_updated:
        return Sample(name)
    if record.has_only_samples:
        pinned = "; ".join(dict.fromkeys(map(sample_of, record.sampled)))
        raise UsageError(
            f"the baseline does not pin {name!r}, only {pinned!r}: record it with --update-baseline"
        )
    return None
