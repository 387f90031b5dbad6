"""Experiments on a target, inside a worker."""

import math
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Explanation, Picture
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.comparison import compare
from opconform.conformance.judging.judge import Judge, Trial
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.reply import Reply
from opconform.spec.answers import Standing, widen
from opconform.spec.dtypes import Array, is_integral

_REMEMBERED_ELEMENTS = 20_000


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Diagnosis:
    """`fitted` if a model reproduces the target's results, so that chance cannot explain it.

    `measured` is what the experiments showed on this very case.
    """

    why: Explanation
    fitted: bool = False
    taps: Picture | None = None
    measured: str = ""


class Lab:
    """A case that the target declines, or that has no answer, neither fails nor passes.

    An experiment may keep what it has found in `memory`, under a key of its own.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge, self.deadline = judge, math.inf
        self.memory: dict[object, Any] = {}
        self._trials: dict[str, Trial] = {}
        self._judgements: dict[str, Judgement] = {}

    def tick(self) -> None:
        if time.time() > self.deadline:
            raise OutOfTime

    def trial(self, case: Case) -> Trial:
        key = case_id(case)
        if key in self._trials:
            return self._trials[key]
        self.tick()
        trial = self.judge.trial(case)
        if case.elements < _REMEMBERED_ELEMENTS:
            self._trials[key] = trial
        self._judgements[key] = trial.judgement
        return trial

    def judgement(self, case: Case) -> Judgement:
        return self._judgements.get(case_id(case)) or self.trial(case).judgement

    def fails(self, case: Case) -> bool:
        return _can_try(case) and self.judgement(case).fails

    def passes(self, *cases: Case) -> bool:
        """Whether none fails, and the target computed at least one."""
        computed = False
        for case in filter(_can_try, cases):
            judgement = self.judgement(case)
            if judgement.fails:
                return False
            computed |= judgement.computed and judgement.verdict is not Verdict.UNSUPPORTED
        return computed

    def output(self, case: Case, values: Array) -> Array | None:
        """The target's result for these input values, in float64, if it has the right shape."""
        self.tick()
        got = self.judge.output(case, values)
        if got is None or got.shape != case.result_shape or got.dtype != values.dtype:
            return None
        return widen(got.real if got.dtype.kind == "c" else got)

    def reply(self, case: Case, **operands: Array) -> Reply:
        """The target's reply, unjudged, where these operands have these values."""
        self.tick()
        inputs = make_inputs(case)
        for name, values in operands.items():
            layout = case.operands()[name].layout
            inputs[name] = Guarded(values.shape, values.dtype, layout, values)
        return call(self.judge.target, case, inputs)


def _can_try(case: Case) -> bool:
    return case.ruling.standing in (Standing.VALID, Standing.OPTIONAL) and not case.is_vast


@lru_cache(maxsize=1)
def _lab(judge: Judge, cell: Cell) -> Lab:
    return Lab(judge)


def lab_for(judge: Judge, cell: Cell, deadline: float) -> Lab:
    """The experiments of one cell are remembered until the next cell begins."""
    lab = _lab(judge, cell)
    lab.deadline = deadline
    return lab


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


def is_off_by_little(trial: Trial) -> bool:
    """Whether the wrong values are integers, and as near as another rounding would leave them."""
    found = trial.judgement.difference
    return is_integral(trial.x.dtype) and found is not None and found.largest_error <= 2


@np.errstate(all="ignore")
def worst_place(trial: Trial) -> tuple[int, ...] | None:
    """Where the error is largest. A value that is wrongly finite, or wrongly not, counts least."""
    wrong, got = wrong_mask(trial), trial.reply.values
    if wrong is None or got is None or trial.answer is None:
        return None
    errors = np.abs(widen(got.real) - widen(trial.answer.values.real))
    errors = np.where(wrong, np.where(np.isfinite(errors), errors, 0), -1)
    return tuple(map(int, np.unravel_index(int(errors.argmax()), wrong.shape)))


def on_noise(lab: Lab, trial: Trial) -> Trial:
    """The same call on noise, which hides no wrong tap, if it fails there too."""
    noisy = replace(trial.case, data="noise")
    return lab.trial(noisy) if trial.case.data != "noise" and lab.fails(noisy) else trial
