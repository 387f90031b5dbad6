"""Putting cases to a target: their arrays in guarded buffers, and what it did to that memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from opconform.conformance.cases.buffers import Guarded, Vast
from opconform.conformance.cases.case import NO_OUT, SECOND_LOOK, Case
from opconform.conformance.cases.data import generate
from opconform.conformance.judging.invocation import Buffers, Caller, Invocation, Question
from opconform.conformance.judging.reply import Reply, Symptom
from opconform.errors import Unsupported, describe
from opconform.implementations.converters.forms import Export, Form
from opconform.implementations.loading.functions import Signature
from opconform.implementations.loading.targets import Offer
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, Array, same_bits
from opconform.spec.operators import OPERATORS

Inputs: TypeAlias = dict[str, Guarded]

# A kernel that loops in Python takes seconds over so many elements, and is not hanging.
_LONG, _PATIENCE_IF_LONG = 2**21, 3
_ELEMENTS_A_TIMEOUT = 2**26
SEEDS_APART = 1000


def make_inputs(case: Case, first: Array | None = None) -> Inputs:
    """Each operand's data in its layout. With `first`, the first operand has these values."""
    inputs = {}
    for place, (name, operand) in enumerate(case.operands().items()):
        dtype, values = DTYPES[operand.dtype or case.dtype], first
        if place or values is None:
            values = generate(operand.data, operand.shape, dtype, case.seed + place * SEEDS_APART)
        inputs[name] = Guarded(operand.shape, dtype, operand.layout, values)
    return inputs


def arguments(
    signature: Signature, case: Case, operands: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The leading arguments and the keywords. Raises Unsupported if the function lacks one."""
    operator = OPERATORS[signature.operator]
    leading = [
        operands.get(name) if name in operator.operands else case.argument(name)
        for name in operator.leading
    ]
    return leading, signature.keywords(case.call)


def _can_take_out(offer: Offer, case: Case) -> bool:
    signature = offer.signatures[case.op]
    return signature.takes_out and signature.operator == case.op and offer.mutable


def destination(offer: Offer, case: Case) -> Guarded | None:
    if not _can_take_out(offer, case):
        return None
    # A destination of a made-up shape could itself be why a refused call raises.
    unwanted = case.out == NO_OUT or case.ruling.standing is Standing.INVALID
    if unwanted and not offer.signatures[case.op].requires_out:
        return None
    layout = "dense" if case.out == NO_OUT else case.out
    return (Vast if case.is_vast else Guarded)(case.result_shape, DTYPES[case.dtype], layout)


def second_call(offer: Offer, case: Case) -> Case | None:
    """The other way in which this target can be asked the same thing, if there is one."""
    signature = offer.signatures[case.op]
    if signature.operator != case.op and "x" not in case.operands():
        other = replace(case, x_data="signed")
    elif _can_take_out(offer, case) and not signature.requires_out and case.out != NO_OUT:
        other = replace(case, out=NO_OUT)
    else:
        return None
    if case.ruling.standing is Standing.INVALID:  # it was given no destination the first time
        return None
    return replace(other, edition=max(case.edition, SECOND_LOOK))


def _patience(case: Case) -> float:
    if case.is_vast:
        return case.elements / _ELEMENTS_A_TIMEOUT
    return _PATIENCE_IF_LONG if case.elements > _LONG else 1


def _export(signature: Signature, case: Case) -> Export:
    example = None
    if case.example:
        operands = case.example.operands()
        leading, keywords = arguments(signature, case.example, {})
        given = dict(zip(case.operator.leading, leading, strict=True)) | keywords
        shapes = {name: operand.shape for name, operand in operands.items()}
        example = Form(shapes, {name: given[name] for name in given if name not in operands})
    return Export(case.parameters, example, case.within)


def invocation(offer: Offer, case: Case, arrays: Inputs, **more: Any) -> tuple[Invocation, Buffers]:
    """`arrays` are the inputs and any `out`. Raises Unsupported if it cannot be expressed."""
    signature, operator = offer.signatures[case.op], case.operator
    leading, keywords = arguments(signature, case, {})
    differentiated = signature.operator != case.op
    if differentiated and (reason := operator.needs_backward(case.call)):
        raise Unsupported(reason)
    written = "out" if "out" in arrays else "x" if operator.in_place and offer.mutable else ""
    made = Invocation(
        signature.operator,
        DTYPES[case.dtype],
        leading,
        keywords,
        {name: each.geometry for name, each in arrays.items()},
        case.shape if differentiated else None,
        written,
        patience=_patience(case),
        elements=case.elements,
        page=case.page,
        export=_export(signature, case) if offer.converts else None,
        **more,
    )
    return made, {name: each.buffer for name, each in arrays.items()}


def _damage(arrays: Inputs, written: str) -> tuple[Symptom, str] | None:
    for name, guarded in arrays.items():
        outside, inside = guarded.changes()
        role = "destination" if name == "out" else "input"
        if outside:
            return Symptom.STRAY_WRITE, f"wrote outside the {role}, {outside}"
        if inside and name != written:
            return Symptom.INPUT_MODIFIED, "changed elements of its input"
    return None


def _with_destination(offer: Offer, case: Case, inputs: Inputs) -> Inputs:
    out = destination(offer, case)
    return inputs if out is None else {**inputs, "out": out}


def call_all(
    target: Caller, cases: Mapping[int, tuple[Case, Inputs]], *, is_second: bool = False
) -> dict[int, Reply]:
    """Runs each case on its inputs, which the target may damage. The keys are their places.

    A case with `after` gets its earlier call first.
    """
    offer, replies = target.offer, {}
    calls: list[tuple[Invocation, Buffers]] = []
    made: dict[int, tuple[int, Inputs]] = {}
    for place, (case, inputs) in cases.items():
        count = len(calls)
        for each in (case.earlier(), case) if case.after else (case,):
            arrays = _with_destination(offer, each, inputs if each is case else make_inputs(each))
            where = {"place": place, "is_second": is_second, "keeps_earlier": len(calls) > count}
            try:
                if offer.signatures[each.op].requires_out and "out" not in arrays:
                    raise Unsupported(
                        "it requires out, which a gradient or a JAX array cannot have"
                    )
                calls.append(invocation(offer, each, arrays, **where))
            except Unsupported as error:
                if each is case:
                    replies[place] = Reply(error=describe(error), declined=True)
        if place not in replies:
            made[place] = len(calls) - 1, arrays
    returned = target.run(calls) if calls else []
    for place, (number, arrays) in made.items():
        reply, written = returned[number], calls[number][0].written
        no_array = reply.fault is not None and reply.fault[0] is Symptom.NO_ARRAY
        if written and not (reply.error or no_array):
            view = arrays[written].view
            if reply.results and not same_bits(reply.results[0], view):
                detail = f"it wrote its result to {written}, but returned an array that differs"
                reply.later_fault = Symptom.RETURNED, detail
            reply.results, reply.order = (view,), None
        if damage := _damage(arrays, written):
            reply.fault = damage
            reply.damage = sum(each.damage(name == written) for name, each in arrays.items())
        replies[place] = reply
    return replies


def call(target: Caller, case: Case, inputs: Inputs, *, is_second: bool = False) -> Reply:
    return call_all(target, {0: (case, inputs)}, is_second=is_second)[0]


def of_export(target: Caller, case: Case, question: Question) -> Any:
    """What a converter says of the case's export. It is None from any other target."""
    if not target.offer.converts:
        return None
    return target.of_export(*invocation(target.offer, case, make_inputs(case)), question)


def library_call(target: Caller, case: Case) -> str:
    """The text of the call that an adapter makes of the case, or "" if there is none."""
    try:
        return target.describe(*invocation(target.offer, case, make_inputs(case)))
    except Unsupported:
        return ""
