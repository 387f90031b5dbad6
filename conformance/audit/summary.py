"""A replayed call as a saved audit has it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from opconform.conformance.audit.record import NOT_CONVERTED, Call
from opconform.conformance.audit.replay import ONLY_IF_DYNAMIC, Replayed
from opconform.conformance.audit.shapes import shapes_text
from opconform.conformance.audit.sites import Recording
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.judging.judgement import Verdict


def _words(case: Case) -> str:
    """As in `interpolate (1, 1, 500, 500) -> (16, 16), nearest`."""
    operator, call, result = case.operator, case.call, case.forward_shape
    told = {"size", "output_size", "mode", "grid"}
    defaults = dict.fromkeys(operator.leading) | dict(operator.options)
    options = [
        name if value is True else f"{name}={value}"
        for name in operator.call_fields
        if name not in told and (value := getattr(call, name)) is not defaults[name]
        if value != defaults[name] or defaults[name] is None
    ]
    shown = result[2:] if len(result) > 2 and result[:2] == case.shape[:2] else result
    shapes = f"{case.shape} -> {shown}" if operator.reads_values else str(result)
    dtype = "" if case.dtype == "float32" else case.dtype
    return ", ".join(filter(None, [f"{case.op} {shapes}", call.mode, *options, dtype]))


def _why(each: Replayed) -> Explanation | None:
    if each.part is None:
        return None
    why = each.part.explanation
    if why.mechanism == each.judgement.excused_by != "":
        summary = "it differs from the PyTorch that ran, in a way that check would excuse"
        why = replace(why, summary=summary)
    return replace(why, rule=why.rule or (each.case.ruling.rule if each.is_wrong else ""))


def _detail(each: Replayed) -> str:
    found, detail = each.judgement.difference, each.judgement.detail
    if each.misread or found is None:
        return each.misread or detail
    return f"{detail}, by up to {found.largest_error:.3g}"


def as_call(each: Replayed, recording: Recording, checking: Sequence[str]) -> Call:
    """`checking` is the start of the command that replays a case."""
    site, judgement, why = each.site, each.judgement, _why(each)
    case, (side, reason) = judgement.instead or each.case, each.blame
    is_lost = judgement.verdict is Verdict.NOT_RUN or (why and why.cause == ONLY_IF_DYNAMIC.cause)
    can_replay = judgement.fails and not is_lost
    return Call(
        op=case.op,
        case=case_id(case),
        module=site.call.module,
        line=site.call.place,
        verdict=judgement.verdict.value if each.is_converted else NOT_CONVERTED,
        blame=side,
        shape=list(case.shape),
        strides=list(site.call.strides),
        dtype=case.dtype,
        parameters=list(site.call.case.parameters),
        words=_words(case),
        times=len(site.modules),
        inside=site.call.inside,
        inputs=shapes_text(recording.passes[site.at].inputs) if site.at else "",
        blamed_for=reason,
        why=why,
        detail=_detail(each),
        stderr=list(judgement.stderr),
        replay=shlex.join([*checking, "--case", case_id(case)]) if can_replay else "",
    )
