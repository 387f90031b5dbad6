"""The calls of a model's forward passes, merged into one list of the distinct ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.variations import with_arguments
from opconform.spec.dtypes import Shape

# The arguments that a dynamic export can work out from the shapes of its inputs.
_MAY_VARY = ("size", "pad", "output_size", "grid")


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """One call. `inside` is the function of PyTorch that hides it, if one does.

    `written` is its text in a fix, and `kind` the part of that which no size changes. Both are
    empty for a call that a fix cannot reach.
    """

    case: Case
    module: str
    file: str
    line: int
    strides: Shape
    has_its_strides: bool
    inside: str
    written: str
    kind: str

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Pass:
    """`kernels` counts all that PyTorch ran. `notes` say what could not be seen.

    `hazards` say why the output could differ under an export that is right.
    """

    inputs: list[Shape]
    calls: list[Recorded]
    notes: list[str]
    hazards: list[str]
    kernels: int

    def numbered(self) -> Iterator[tuple[tuple[object, ...], Recorded]]:
        """Each call with what identifies it in a pass at another size."""
        counts = Counter[tuple[object, ...]]()
        for call in self.calls:
            key = call.module, call.file, call.line, call.case.op
            counts[key] += 1
            yield (*key, counts[key]), call


@dataclass(frozen=True)
class Recording:
    """`passes` has the example's, and one for each --shape. `larger` shows how sizes follow."""

    passes: list[Pass]
    larger: Pass | None
    name: str
    weights: int


@dataclass(eq=False, kw_only=True)
class Site:
    """One distinct call of one source line, as first made in the pass number `at`.

    `examples` has, by their ids, the calls whose dynamic exports it runs through. It has none if
    no --shape reaches it, or if it `is_pinned`: one reaches it in a way that an export cannot vary.
    `larger` is the same call for a larger input.
    """

    call: Recorded
    at: int
    modules: list[str] = field(default_factory=list)
    examples: dict[str, Case] = field(default_factory=dict)
    is_pinned: bool = False
    larger: Case | None = None


def _can_share_an_export(example: Case, other: Case) -> bool:
    varying = {name: getattr(example.call, name) for name in _MAY_VARY if hasattr(other.call, name)}
    is_alike = (example.dtype, len(example.shape)) == (other.dtype, len(other.shape))
    return is_alike and with_arguments(other, **varying).call == example.call


def _without_parameters(case: Case, names: Sequence[str]) -> Case:
    return replace(case, parameters=tuple(each for each in case.parameters if each not in names))


def _as_exported(recording: Recording) -> list[dict[tuple[object, ...], Recorded]]:
    """A constant whose shape follows the model's input is no constant in a dynamic export."""
    passes = [dict(each.numbered()) for each in recording.passes]
    for key in passes[0]:
        twins = [calls for calls in passes if key in calls]
        operands = [calls[key].case.operands() for calls in twins]
        moving = [name for name in operands[0] if len({e[name].shape for e in operands}) > 1]
        for calls in twins:
            calls[key] = replace(calls[key], case=_without_parameters(calls[key].case, moving))
    return passes


def distinct(recording: Recording) -> list[Site]:
    """In the order of the example's pass, and then of each other."""
    passes, sites = _as_exported(recording), dict[tuple[object, ...], Site]()
    larger = dict(recording.larger.numbered()) if recording.larger else {}
    at_example: dict[tuple[object, ...], Site] = {}
    for at, calls in enumerate(passes):
        for key, call in calls.items():
            fresh = Site(call=call, at=at, larger=larger[key].case if key in larger else None)
            site = sites.setdefault((call.file, call.line, case_id(call.case)), fresh)
            if at == site.at:
                site.modules.append(call.module)
            if at == 0:
                at_example[key] = site
            elif (first := at_example.get(key)) is not site:
                if first and _can_share_an_export(example := first.call.case, call.case):
                    site.examples[case_id(example)] = first.examples[case_id(example)] = example
                else:
                    site.is_pinned = True
    return list(sites.values())
