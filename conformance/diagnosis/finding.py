"""What a diagnosis leaves behind: a part for each cause in each cell, merged into findings."""

from dataclasses import dataclass, field
from typing import Self, TypeAlias

from opconform.conformance.cases.case import Cell

# docs/findings.md says what each means.
CAUSES = (
    *("coordinate", "index-rounding", "axes-mixed", "unit-axis", "scale", "output-size", "filter"),
    *("border", "mode", "strides", "tail", "launch-limit", "precision", "integer-rounding"),
    *("non-finite", "wrap", "negative-pad", "value-cast", "stray-write", "input-modified"),
    *("aliasing", "stale-state", "gradient", "accepts-invalid", "refuses-valid"),
    *("window", "divisor", "index", "dropped-taps", "overflow", "stray-read"),
    *("crash", "timeout", "unexplained"),
)

# Rows of numbers. Those that a float of JSON cannot hold are text, such as "-inf" or "(1+2j)". In
# an old run, None stands for any that is not finite.
Grid: TypeAlias = list[list[float | str | None]]


@dataclass(frozen=True, kw_only=True)
class Picture:
    """The same small window of what was expected and of what the target gave."""

    caption: str
    expected: Grid
    got: Grid


@dataclass(frozen=True)
class Explanation:
    """Failures with the same cause and `mechanism` are one fault.

    If the run has a finding with one of the causes in `follows`, this is a side effect of that.
    """

    cause: str
    summary: str
    fix: str = ""
    rule: str = ""
    mechanism: str = ""
    follows: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Example:
    """One failing case. `call` is the library call that an adapter made of it.

    `outputs` is a plane of the result. `taps` has a row for each output of one axis and a column
    for each source, as read back from the target. `operands` has the values of those after the
    first, by name. `measured` is what the experiments showed on this case.
    """

    id: str
    elements: int
    detail: str
    rule: str = ""
    call: str = ""
    given: str = ""
    expected: str = ""
    expected_by: str = ""
    got: str = ""
    stderr: list[str] = field(default_factory=list)
    outputs: Picture | None = None
    taps: Picture | None = None
    operands: dict[str, str] = field(default_factory=dict)
    measured: str = ""


@dataclass(frozen=True, kw_only=True)
class Worst:
    """The largest error of a failing case. `share` is that error over the largest value."""

    id: str
    where: list[int]
    expected: str
    expected_by: str
    got: str
    share: float


@dataclass(frozen=True, kw_only=True)
class Part:
    """The failures of one cell that share an explanation.

    `shared` has the traits of all of them, and `telling` those without which the fault was seen
    to go. `seen` has the traits that can hide a fault and that some of them have; `spared`, those
    under which it was tried and never showed. `cleared` counts them by the allowance that would
    excuse them. `elsewhere` has the other modes and dtypes in which the example fails too.
    """

    op: str
    mode: str
    dtype: str
    verdict: str
    explanation: Explanation
    cases: int
    shared: list[str]
    telling: list[str]
    seen: list[str]
    spared: list[str]
    largest_error: float
    of_bound: float
    cleared: dict[str, int]
    example: Example
    worst: Worst | None = None
    elsewhere: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def bare(cls, cell: Cell, verdict: str, why: Explanation, cases: int, example: Example) -> Self:
        """For failures on which no experiment ran, so that nothing was measured."""
        return cls(
            **cell._asdict(),
            verdict=verdict,
            explanation=why,
            cases=cases,
            shared=[],
            telling=[],
            seen=[],
            spared=[],
            largest_error=0.0,
            of_bound=0.0,
            cleared={},
            example=example,
        )


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fault. `ops` are all the functions that show it, and `op` is that of the example."""

    op: str
    ops: list[str]
    verdict: str
    cause: str
    cases: int
    summary: str
    rule: str
    conditions: list[str]
    hidden_by: list[str]
    error: str
    fix: str
    allow: str
    smallest: str
    replay: str
    example: Example
    worst: Worst | None = None
