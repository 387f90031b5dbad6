"""A saved run. The reports are made from this alone; docs/formats.md describes its JSON."""

import os
import re
import time
from dataclasses import dataclass, field

from opconform.conformance.diagnosis.finding import Explanation, Finding, Part
from opconform.conformance.results.known import Gate, Kind
from opconform.conformance.results.pins import Lot, Pin

FORMAT = 1
VERDICTS = ("pass", "excused", "fail", "crash", "timeout", "not_run", "unsupported")
FAILING = ("fail", "crash", "timeout", "not_run")
# What the name of a cell has in front where its cases are those of a search.
SEARCHED = "search: "


def is_vague(why: Explanation) -> bool:
    """Whether two different faults may well get this same explanation."""
    return why.cause in ("unexplained", "crash", "timeout") or not why.mechanism


@dataclass(frozen=True, kw_only=True)
class Group:
    """Cases that do not fail a run, by rule or by reason, with the smallest and its size."""

    op: str
    reason: str
    cases: int
    smallest: str
    elements: int


@dataclass(frozen=True, kw_only=True)
class Share:
    """A cell's part in the target's finding number `finding`, by layout and by lot.

    That of a search has no pins. If it `repeats` a fault of the matrix, `part` is a copy of one of
    that fault's. If it is `apart`, it has the cause of such a fault, but not its conditions.
    """

    finding: int = 0
    part: Part
    layouts: dict[str, int]
    pins: dict[str, Pin]
    repeats: bool = False
    apart: bool = False


@dataclass(frozen=True, kw_only=True)
class Earlier:
    """A cell's lots, and the pins of each of its shares, as editions up to this one have them."""

    edition: int
    lots: dict[str, Lot]
    pins: list[dict[str, Pin]]


@dataclass(frozen=True, kw_only=True)
class Totals:
    """`identical` of the `compared` results had PyTorch's very bits.

    `departures` has the cases in which PyTorch itself left the spec, outside every quirk.
    `memory_formats` has those whose result lies in memory otherwise than PyTorch's.
    """

    counts: dict[str, int]
    excused: list[Group]
    unsupported: list[Group]
    departures: list[Group]
    memory_formats: list[Group] = field(default_factory=list)
    computed: int
    compared: int
    identical: int
    nan_bits_changed: int
    worst_of_bound: float

    @property
    def cases(self) -> int:
        return sum(self.counts.values())

    @property
    def failing(self) -> int:
        return sum(self.counts.get(verdict, 0) for verdict in FAILING)

    @property
    def checked(self) -> int:
        """The cases that were neither declined nor given up."""
        return self.cases - self.counts.get("unsupported", 0) - self.counts.get("not_run", 0)

    @property
    def failed(self) -> int:
        """Those of the checked cases that fail."""
        return self.failing - self.counts.get("not_run", 0)


@dataclass(frozen=True, kw_only=True)
class CellCounts(Totals):
    """All that is kept of a cell, so that shards merge into the very run that they split.

    `layouts` has the counts of each layout. A `partial` cell was not run whole. `earlier` has
    the editions that see less of the cell, the oldest first. The fresh cases of a search are
    counted in `searched` cells of their own, which have no lots. `ranks` has the counts of each
    number of axes, without the calls that were rightly refused; an old run lacks it.
    """

    op: str
    mode: str
    dtype: str
    partial: bool
    layouts: dict[str, dict[str, int]]
    lots: dict[str, Lot]
    shares: list[Share]
    earlier: list[Earlier] = field(default_factory=list)
    searched: bool = False
    ranks: dict[str, dict[str, int]] | None = None

    @property
    def name(self) -> str:
        words = " ".join(filter(None, (self.op, self.mode, self.dtype)))
        return f"{SEARCHED}{words}" if self.searched else words

    @property
    def pinned(self) -> int:
        return sum(pin.cases for share in self.shares for pin in share.pins.values())


@dataclass(frozen=True, kw_only=True)
class Shard:
    """`matrix` is a digest of the cases of all `count` shards."""

    index: int
    count: int
    matrix: str


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What is known of a target before any case runs.

    `command` checks it again, and `lacking` has the selected operators that it does not offer.
    `edition` is that of the suite. An `unfinished` target was stopped before all its cases ran.
    A `strict` one was excused nothing. `sampled` has the ids of each lot of its sample, also of
    those that -k or a shard left out. `keywords` is its -k, and `unselected` has the operators that
    it offers and that leaves out.
    """

    name: str
    about: str
    command: list[str]
    lacking: list[str]
    sampled_from: int | None
    shard: Shard | None
    edition: int = 1
    unfinished: bool = False
    strict: bool = False
    sampled: dict[str, list[str]] = field(default_factory=dict)
    keywords: str | None = None
    unselected: list[str] = field(default_factory=list)

    @property
    def version(self) -> str:
        """Its own, without the build and the device, which differ between machines. Or empty."""
        own = re.match(r"[^;]*; (?!PyTorch )([^;,(]*\d[^;,(]*)", self.about)
        return own[1].strip() if own else ""


@dataclass(frozen=True, kw_only=True)
class TargetRun(Totals, Subject):
    findings: list[Finding]
    gate: Gate | None = None
    cells: list[CellCounts]

    @property
    def searched(self) -> int:
        """The number of its cases that a search drew."""
        return sum(cell.cases for cell in self.cells if cell.searched)

    @property
    def computed_nothing(self) -> bool:
        return bool(self.counts["unsupported"]) and not self.computed

    @property
    def is_idle(self) -> bool:
        """Whether it computed nothing, though no baseline records that of these cells."""
        gate = self.gate
        as_recorded = gate is not None and not (gate.changes or gate.unrecorded or gate.outdated)
        return self.computed_nothing and not as_recorded

    @property
    def conforms(self) -> bool:
        """Whether it agrees with PyTorch, whatever a baseline accepts."""
        return not (self.computed_nothing or self.failing or self.unfinished)

    @property
    def status(self) -> int:
        """The exit status. It is 2 where only unrun or unrecorded cases are in doubt."""
        if self.unfinished:
            return 1 if self.failing else 2
        if self.gate is None or self.is_idle:
            return int(not self.conforms)
        kinds = {change.kind for change in self.gate.changes}
        if kinds - {Kind.OUTDATED, Kind.UNRECORDED}:
            return 1
        return 2 if kinds else 0


def today() -> str:
    """In UTC. SOURCE_DATE_EPOCH fixes it, as it does for other reproducible outputs."""
    fixed = re.fullmatch(r"\d{1,11}", os.environ.get("SOURCE_DATE_EPOCH", ""))
    return time.strftime("%Y-%m-%d", time.gmtime(fixed and int(fixed[0])))


@dataclass(frozen=True, kw_only=True)
class Environment:
    """`quirks` says of each quirk whether the installed PyTorch still has it.

    Runs that differ only in their `date` ran in the same environment.
    """

    opconform: str
    python: str
    platform: str
    numpy: str
    torch: str
    cpu_capability: str
    quirks: dict[str, bool]
    date: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class Chosen:
    """`cases` were given instead of the matrix, and `own` beside it. `search` is in seconds."""

    tier: str
    seed: int
    keywords: str | None
    cases: list[str]
    sample: int | None
    convention: str | None
    allow: list[str]
    own: list[str]
    strict: bool = False
    search: float | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    """`witness` has the departures of all targets.

    A `mixed` run has runs of different selections side by side, and shows only the first.
    """

    format: int = FORMAT
    environment: Environment
    selection: Chosen
    mixed: bool = False
    notes: list[str]
    witness: list[Group]
    targets: list[TargetRun]

    @property
    def conforms(self) -> bool:
        return all(target.conforms for target in self.targets)

    @property
    def status(self) -> int:
        """The exit status of the command: 0 if every target conforms or matches its baseline."""
        return min({target.status for target in self.targets} - {0}, default=0)


def departures(targets: list[TargetRun]) -> list[Group]:
    """Targets share their cases, so their departures are not added up."""
    groups = {(group.op, group.reason): group for each in targets for group in each.departures}
    return list(groups.values())
