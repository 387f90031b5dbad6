"""Plain facts about a case, from which a finding's conditions are worded."""

from collections.abc import Iterable, Iterator

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.cases.layouts import geometry
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.variations import further_operands, strided_operands
from opconform.spec.answers import Standing

CHANNELS, LENGTH = "C > {}", "an axis longer than {}"
# Each ladder is worded by its highest rung that all failures reach.
LADDERS = {
    "N > {}": (1,),
    CHANNELS: (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 1024),
    LENGTH: (16, 32, 64, 128, 256, 1024, 2048, 32768, 65535),
}
SHORT_RUNGS = {ladder.format(n) for ladder, rungs in LADDERS.items() for n in rungs if n < 2**15}
_IN_LAYOUT, _CHANNELS_LAST = " in layout ", "layout channels-last"
_INCIDENTAL = {
    *("N > 1", "not dense", "after an earlier call", "beside an unreadable page"),
    *("wide data", "index data", "contrast data", "sparse data"),
    *(CHANNELS.format(rung) for rung in (1, 2, 3, 8, 32, 64, 128, 1024)),
    *(LENGTH.format(rung) for rung in (16, 32, 64, 128, 1024, 2048)),
}


def _rungs(ladder: str, value: int) -> Iterator[str]:
    return (ladder.format(rung) for rung in LADDERS[ladder] if value > rung)


def _further_layouts(case: Case) -> Iterator[str]:
    for name, layout in strided_operands(case).items():
        yield from (f"{name}{_IN_LAYOUT}{layout}", f"{name} not dense")


def _has_channels_innermost(case: Case) -> bool:
    """A kernel mostly tells channels-last by this alone, and other layouts can have it too."""
    shape = case.input_shape
    if case.layout == "dense" or len(shape) < 3 or shape[1] < 2:
        return False
    return geometry(case.layout, shape).strides[1] == 1


def traits(case: Case) -> set[str]:
    shape = case.shape
    facts: dict[str, object] = {
        f"{len(shape)}-D": True,
        f"layout {case.layout}": case.layout != "dense",
        "not dense": case.layout != "dense",
        f"{case.data} data": case.data != "noise",
        "an empty axis": 0 in shape + case.forward_shape,
        "called without out": case.out == NO_OUT,
        "a gradient at an input other than ones": case.x_data and "x" not in case.operator.operands,
        "after an earlier call": case.after,
        "beside an unreadable page": case.page,
        "calls that PyTorch refuses": (
            case.ruling.standing is Standing.OPTIONAL and case.operator.witnessed
        ),
    }
    for name, operand in further_operands(case).items():
        facts[f"{operand.data} data in {name}"] = operand.data != "noise"
    facts |= family_of(case.op).traits(case)
    found = {trait for trait, true in facts.items() if true}
    found.update(_further_layouts(case))
    if _has_channels_innermost(case):
        found.add(_CHANNELS_LAST)
    found.update(_rungs(LENGTH, max(shape + case.forward_shape, default=0)))
    if len(shape) > 2 and case.operator.witnessed:
        found.update(_rungs("N > {}", shape[0]), _rungs(CHANNELS, shape[1]))
    return found


def telling_traits(case: Case) -> set[str]:
    """Those that a particular kind of fault needs, by which failures are clustered."""
    own = traits(case) - _INCIDENTAL - set(_further_layouts(case))
    starts = ("layout ", *family_of(case.op).incidental)
    return {trait for trait in own if not trait.startswith(starts)}


def worded(shared: Iterable[str]) -> list[str]:
    """The traits in a fixed order, without those that another implies."""
    kept = set(shared)
    for ladder, rungs in LADDERS.items():
        kept -= set([word for rung in rungs if (word := ladder.format(rung)) in kept][:-1])
    kept -= {LENGTH.format(rung) for rung in LADDERS[CHANNELS] if CHANNELS.format(rung) in kept}
    if layouts := {trait for trait in kept if trait.startswith("layout ")}:
        kept.discard("not dense")
    if layouts - {_CHANNELS_LAST}:
        kept.discard(_CHANNELS_LAST)
    kept -= {f"{trait.partition(_IN_LAYOUT)[0]} not dense" for trait in kept if _IN_LAYOUT in trait}
    return sorted(kept, key=lambda trait: (not trait.startswith("layout"), trait))
