"""The first experiments on a failure: does it need an earlier call, or its layout?"""

from dataclasses import replace
from enum import Enum

import numpy as np

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.diagnosis.variations import dense, dense_first, strided_operands
from opconform.conformance.judging.comparison import compare
from opconform.conformance.judging.judge import Judge, Trial
from opconform.conformance.judging.judgement import Verdict


class Context(Enum):
    NONE = "fails whatever came before, and in a dense layout too"
    STATE = "passes when it is run alone"
    LAYOUT = "gives another result on a dense copy"


def share_differing(first: Trial, second: Trial) -> float:
    """The share of two results for the same input that lie further apart than the bound."""
    a, b, answer = first.reply.values, second.reply.values, first.answer
    if first.judgement.symptom is not second.judgement.symptom:
        return 1.0
    if first.judgement.result != second.judgement.result:
        return 1.0
    if a is None or b is None or answer is None or compare(answer, b).wrong is None:
        return 0.0
    if (b.shape, b.dtype) != (answer.shape, answer.dtype):
        return 0.0
    wrong = compare(answer.around(b), a).wrong
    return 0.0 if wrong is None else float(np.mean(wrong))


def _is_chance(judge: Judge, twin: Trial) -> bool:
    """Whether a dense result is what happened to lie in memory, which another call changes."""
    judge.trial(replace(twin.case, data="noise", seed=twin.case.seed + 1))
    return share_differing(twin, judge.trial(twin.case, twin.x)) > 0


def context(judge: Judge, case: Case) -> Context:
    """Meant for a worker that has not run the cell's other cases."""
    first = judge.trial(replace(case, after=None, page=None))
    if not first.judgement.fails:
        return Context.NONE if first.judgement.verdict is Verdict.UNSUPPORTED else Context.STATE
    # A further operand has other values once it is not broadcast, so only a pass says anything.
    if strided_operands(case) and judge.trial(dense(first.case)).judgement.verdict is Verdict.PASS:
        return Context.LAYOUT
    strided_out = (
        case.out not in ("dense", NO_OUT) and judge.target.offer.signatures[case.op].takes_out
    )
    if case.layout == "dense" and not strided_out:
        return Context.NONE
    twin = judge.trial(dense_first(first.case), first.x)
    if twin.judgement.verdict is Verdict.UNSUPPORTED:
        # A target that replays recorded outputs knows the twin only with its own data.
        passes = judge.trial(dense(first.case)).judgement.verdict is Verdict.PASS
        return Context.LAYOUT if passes else Context.NONE
    if share_differing(first, twin) <= 0.5:
        return Context.NONE
    return Context.NONE if _is_chance(judge, twin) else Context.LAYOUT
