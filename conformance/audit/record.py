"""A saved audit. Its reports are made from this alone; docs/formats.md describes its JSON."""

from dataclasses import dataclass, field, replace

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.results.record import Chosen, Environment, Run, TargetRun

FORMAT = 1
# What a baseline has for an operator, where it pins the whole model.
MODEL = "model"
NOT_CONVERTED = "not_converted"
SAME, DIFFERS, FAILS = "same", "differs", "fails"


@dataclass(frozen=True, kw_only=True)
class Nearby:
    """A resize at the lengths from `first` to `last` of one axis of its input or output.

    `own` is the call's, and `other` says in words which length the other side had.
    """

    axes: list[int]
    side: str
    other: str
    own: int
    first: int
    last: int
    tried: int
    wrong: list[int]


@dataclass(frozen=True, kw_only=True)
class Mend:
    """`rewrite` was run through the route and is right there. If it is empty, `lack` says why.

    `seconds` is the time of one run with it, and `seconds_before` of one without.
    """

    rewrite: str = ""
    words: str = ""
    is_identical: bool = False
    seconds: float | None = None
    seconds_before: float | None = None
    lack: str = ""


@dataclass(frozen=True, kw_only=True)
class Call:
    """One distinct call of one source line, which the model makes `times` times.

    `parameters` are the operands that no input reaches. `inside` is the function that hides it.
    `inputs` is the --shape at which it is made, or empty for the example.
    In the route's `held`, it is pinned as `lot`, and `finding` is the place of its finding.
    """

    op: str
    case: str
    module: str
    line: str
    verdict: str
    blame: str = ""
    shape: list[int]
    strides: list[int]
    dtype: str
    parameters: list[str]
    words: str
    times: int
    inside: str
    inputs: str
    blamed_for: str = ""
    why: Explanation | None = None
    detail: str = ""
    stderr: list[str] = field(default_factory=list)
    replay: str = ""
    nearby: list[Nearby] = field(default_factory=list)
    mend: Mend | None = None
    lot: str = ""
    finding: int | None = None

    @property
    def fails(self) -> bool:
        return self.verdict not in ("pass", "unsupported")


@dataclass(frozen=True, kw_only=True)
class Output:
    """The whole model at the shapes `inputs`. `error` is None where none can be measured."""

    inputs: str
    outcome: str
    error: float | None = None
    detail: str = ""
    proviso: str = ""
    lot: str = ""


def gravest(outputs: list[Output]) -> str:
    return max((each.outcome for each in outputs), key=(SAME, FAILS, DIFFERS).index, default=FAILS)


@dataclass(frozen=True, kw_only=True)
class Route:
    """`outputs` has the example's and then each --shape's, and `mended` the same under the fix.

    It `is_whole` if each call was replayed as the model's export has it. `held` has all of it as a
    baseline pins it.
    """

    name: str
    model: str
    calls: list[Call]
    about: str
    converts: bool
    is_whole: bool
    outputs: list[Output]
    mended: list[Output] = field(default_factory=list)
    notes: list[str]
    held: TargetRun

    @property
    def status(self) -> int:
        """A wrong call that a baseline has no record of is a change like any other."""
        return min(self.held.status, 1)


@dataclass(frozen=True, kw_only=True)
class Audit:
    """`command` runs it again, and `fix` is the file that was written, if one was.

    `cases` has the ids of the model's calls, as the settings take them.
    """

    format: int = FORMAT
    kind: str = "audit"
    model: str
    root: str
    command: list[str]
    environment: Environment
    tolerance: float
    notes: list[str]
    routes: list[Route]
    cases: list[str]
    fix: str = ""

    @property
    def status(self) -> int:
        """The exit status of the command."""
        return max(route.status for route in self.routes)

    @property
    def run(self) -> Run:
        """As a baseline and `diff` take it."""
        chosen = Chosen(
            tier="quick",
            seed=0,
            keywords=None,
            cases=[],
            sample=None,
            convention=None,
            allow=[],
            own=[],
            strict=True,
        )
        held = [route.held for route in self.routes]
        return Run(
            environment=self.environment, selection=chosen, notes=[], witness=[], targets=held
        )

    def with_gates(self, run: Run) -> "Audit":
        pairs = zip(self.routes, run.targets, strict=True)
        return replace(self, routes=[replace(route, held=held) for route, held in pairs])
