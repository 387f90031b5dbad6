"""A saved run. The reports are made from this alone; docs/formats.md describes its JSON."""

from dataclasses import dataclass

from opconform.conformance.diagnosis.finding import Finding

FORMAT = 1
VERDICTS = ("pass", "excused", "fail", "crash", "timeout", "not_run", "unsupported")
FAILING = ("fail", "crash", "timeout", "not_run")


@dataclass(frozen=True, kw_only=True)
class Group:
    """Cases that do not fail a run, by rule or by reason, with the smallest of them."""

    op: str
    reason: str
    cases: int
    smallest: str


@dataclass(frozen=True, kw_only=True)
class CellCounts:
    op: str
    mode: str
    dtype: str
    counts: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class TargetRun:
    """`identical` of the `compared` results had PyTorch's very bits."""

    name: str
    about: str
    counts: dict[str, int]
    findings: list[Finding]
    excused: list[Group]
    unsupported: list[Group]
    computed: int
    compared: int
    identical: int
    nan_bits_changed: int
    worst_of_bound: float
    sampled_from: int | None
    cells: list[CellCounts]

    @property
    def computed_nothing(self) -> bool:
        return bool(self.counts["unsupported"]) and not self.computed

    @property
    def conforms(self) -> bool:
        return not (self.computed_nothing or any(self.counts[verdict] for verdict in FAILING))


@dataclass(frozen=True, kw_only=True)
class Environment:
    """`quirks` says of each quirk whether the installed PyTorch still has it."""

    opconform: str
    python: str
    platform: str
    numpy: str
    torch: str
    cpu_capability: str
    quirks: dict[str, bool]


@dataclass(frozen=True, kw_only=True)
class Chosen:
    tier: str
    seed: int
    keywords: str | None
    cases: list[str]
    sample: int | None
    convention: str | None
    allow: list[str]


@dataclass(frozen=True, kw_only=True)
class Run:
    """`witness` has the cases in which PyTorch itself left the spec, outside every quirk."""

    format: int = FORMAT
    environment: Environment
    selection: Chosen
    notes: list[str]
    witness: list[Group]
    targets: list[TargetRun]

    @property
    def conforms(self) -> bool:
        return all(target.conforms for target in self.targets)
