"""The pools, as a model that mistakes are fitted to."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.fitting.model import Changes, Mistake, Model, Prediction
from opconform.conformance.diagnosis.fitting.sums import overwriting
from opconform.conformance.diagnosis.fitting.twins import at_same_operands, plainer_values
from opconform.conformance.diagnosis.pool import calls
from opconform.conformance.diagnosis.pool.model import Steps, axes_of, call_of, predict
from opconform.conformance.diagnosis.pool.value_mistakes import average_mistakes, maximum_mistakes
from opconform.conformance.diagnosis.pool.window_mistakes import AXIS_NAMES, window_mistakes
from opconform.conformance.diagnosis.variations import forward_twin
from opconform.spec.dtypes import DTYPES, Array, is_integral

# The steps that work on one axis, which they are given first.
_OF_ONE_AXIS = {"length", "bounds", "source", "count"}
# The kinds of data that a fault of a maximum may need, the plainest first.
_OF_MAXIMA = ("noise", "negative", "ties", "lowest", "nans")


@cache
def _mistakes(
    rank: int, adaptive: bool, is_max: bool, integral: bool, backward: bool
) -> list[Mistake]:
    values = maximum_mistakes(backward) if is_max else average_mistakes(adaptive, integral)
    found = [*values, *window_mistakes(rank, adaptive)]
    if backward:
        found += overwriting("pool.backward.2" if is_max else "pool.backward.1")
    return found


class PoolModel(Model):
    def predict(self, case: Case, operands: Mapping[str, Array], changes: Changes) -> Prediction:
        return predict(case, operands, Steps(**changes))

    def mistakes(self, case: Case) -> Sequence[Mistake]:
        call, integral = call_of(case), is_integral(DTYPES[case.dtype])
        adaptive, backward = calls.is_adaptive(case), case.operator.backward
        return _mistakes(call.rank, adaptive, call.is_max, integral, backward)

    def confined(self, mistake: Mistake, case: Case) -> Iterable[Mistake]:
        axes = axes_of(case)
        if len(axes) < 2 or not mistake.changes.keys() <= _OF_ONE_AXIS:
            return ()
        return [mistake.on_axis(a.place, f"the {AXIS_NAMES[a.place]}", Steps()) for a in axes]

    def cost(self, case: Case) -> int:
        taps = math.prod(a.k or a.n // a.m + 2 for a in axes_of(case))
        return math.prod(case.shape) + math.prod(case.forward_shape) * taps

    def plainer(self, case: Case) -> Iterator[Case]:
        # A fault of NaN must not be taken for one of -inf, which many kernels have as well.
        is_open = call_of(case).is_max and getattr(case, calls.data_field(case)) != "nans"
        yield from plainer_values(case, _OF_MAXIMA if is_open else ("noise",))
        yield calls.with_planes(case, 2, 3)

    def panel(self, case: Case) -> list[Case]:
        own, field = calls.panel(case), calls.data_field(case)
        if getattr(case, field) in (None, "noise"):
            return own
        # On narrow data, such as negative values alone, very different mistakes look the same.
        noise: dict[str, Any] = {field: "noise"}
        return [*own, *(replace(each, **noise) for each in own[:4])]

    def longer(self, case: Case) -> list[Case]:
        return calls.longer(case)

    def forward(self, case: Case) -> list[Case]:
        if not call_of(case).is_max:
            return [forward_twin(case)]
        twin = at_same_operands(case)
        return [calls.with_options(twin, return_indices=True), twin]


MODEL = PoolModel()
