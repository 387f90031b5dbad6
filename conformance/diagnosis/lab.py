"""Experiments on a target, inside a worker."""

import time
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Explanation, Picture
from opconform.conformance.judging.comparison import compare
from opconform.conformance.judging.judge import Judge, Trial
from opconform.conformance.judging.judgement import Verdict
from opconform.spec.answers import Standing, widen
from opconform.spec.dtypes import Array

# For the experiments of one cell. Only a target that compiles for each shape comes near it.
_SECONDS = 30
_REMEMBERED_ELEMENTS = 20_000


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Diagnosis:
    """`fitted` if a model reproduces the target's results, so that chance cannot explain it."""

    why: Explanation
    fitted: bool = False
    taps: Picture | None = None


class Lab:
    """A case that the target declines, or that has no answer, neither fails nor passes."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._trials: dict[str, Trial] = {}
        self.analysed: dict[str, Diagnosis | None] = {}
        self._deadline = time.monotonic() + _SECONDS

    def _tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def trial(self, case: Case) -> Trial:
        key = case_id(case)
        if key in self._trials:
            return self._trials[key]
        self._tick()
        trial = self.judge.trial(case)
        if case.elements < _REMEMBERED_ELEMENTS:
            self._trials[key] = trial
        return trial

    def fails(self, case: Case) -> bool:
        return _has_answer(case) and self.trial(case).judgement.fails

    def passes(self, *cases: Case) -> bool:
        """Whether none fails, and the target computed at least one."""
        computed = False
        for case in filter(_has_answer, cases):
            judgement = self.trial(case).judgement
            if judgement.fails:
                return False
            computed |= judgement.computed and judgement.verdict is not Verdict.UNSUPPORTED
        return computed

    def output(self, case: Case, values: Array) -> Array | None:
        """The target's result for these input values, in float64, if it has the right shape."""
        self._tick()
        got = self.judge.output(case, values)
        if got is None or got.shape != case.result_shape or got.dtype != values.dtype:
            return None
        return widen(got.real if got.dtype.kind == "c" else got)


def _has_answer(case: Case) -> bool:
    return case.ruling.standing in (Standing.VALID, Standing.OPTIONAL)


@lru_cache(maxsize=1)
def lab_for(judge: Judge, cell: Cell) -> Lab:
    """The experiments of one cell are remembered until the next cell begins."""
    return Lab(judge)


def wrong_mask(trial: Trial) -> Array | None:
    """The elements that are wrong, where the result has the right shape and dtype."""
    wrong, got = compare(trial.answer, trial.reply.values).wrong, trial.reply.values
    return wrong if wrong is not None and got is not None and wrong.shape == got.shape else None


@np.errstate(all="ignore")
def relative_error(trial: Trial) -> float:
    """The largest error as a share of the largest value. Infinite if a wrong value is."""
    wrong, got = wrong_mask(trial), trial.reply.values
    if wrong is None or got is None or trial.answer is None:
        return np.inf
    expected = widen(trial.answer.values)
    errors = np.abs(widen(got[wrong]) - widen(trial.answer.values[wrong]))
    sizes = [np.abs(each) for each in (expected, widen(trial.x))]
    largest = max(each.max(initial=0.0, where=np.isfinite(each)) for each in sizes)
    return float(np.nan_to_num(errors.max() / largest, nan=np.inf, posinf=np.inf))
