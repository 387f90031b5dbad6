"""grid_sample, as a model that mistakes are fitted to."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.fitting.model import Changes, Mistake, Model, Prediction
from opconform.conformance.diagnosis.fitting.twins import at_same_operands, plainer_values
from opconform.conformance.diagnosis.grid import calls
from opconform.conformance.diagnosis.grid.mistakes import AXIS_NAMES, grid_mistakes
from opconform.conformance.diagnosis.grid.model import TAPS, Steps, call_of, predict
from opconform.conformance.diagnosis.variations import with_operand
from opconform.spec.dtypes import Array

# The steps that do not take an axis first.
_OF_ALL_AXES = {"given", "loaded", "stored", "over_channels", "stacked", "add_up"}
# The kinds of grid that a fault may need, the plainest first.
_GRIDS = ("around", "eighths", "far")

_mistakes = cache(grid_mistakes)


class GridModel(Model):
    def predict(self, case: Case, operands: Mapping[str, Array], changes: Changes) -> Prediction:
        return predict(case, operands, Steps(**changes))

    def mistakes(self, case: Case) -> Sequence[Mistake]:
        return _mistakes(case.call.mode, len(case.shape) - 2, case.operator.backward)

    def confined(self, mistake: Mistake, case: Case) -> Iterable[Mistake]:
        places = () if mistake.changes.keys() & _OF_ALL_AXES else range(2 - len(case.shape), 0)
        return [mistake.on_axis(place, AXIS_NAMES[place], Steps()) for place in places]

    def cost(self, case: Case) -> int:
        taps = int(TAPS[case.call.mode] ** (len(case.shape) - 2))
        return math.prod(case.shape) + math.prod(case.forward_shape) * taps

    def plainer(self, case: Case) -> Iterator[Case]:
        # Mostly the options are all that a fault needs.
        bare = replace(case, data="noise", x_data=None, out="dense", seed=0)
        usual = calls.longer(calls.with_lengths(bare, {0: 2, 1: 3}))[1]
        own = call_of(case).grid.data
        kinds = _GRIDS[: _GRIDS.index(own) + 1] if own in _GRIDS else _GRIDS
        yield from (with_operand(usual, "grid", data=kind) for kind in kinds)
        yield from plainer_values(case)
        yield calls.with_lengths(case, {0: 2, 1: 3})
        # With many points, no kind of grid spares a fault by chance.
        yield from calls.longer(case)[:2]
        yield from (with_operand(case, "grid", data=kind) for kind in kinds)

    def panel(self, case: Case) -> list[Case]:
        return calls.panel(case)

    def longer(self, case: Case) -> list[Case]:
        return calls.longer(case)

    def forward(self, case: Case) -> list[Case]:
        return [at_same_operands(case)]

    def roundings(self, case: Case) -> float:
        """A coordinate's rounding grows with its axis, and moves the result by its slope."""
        return 2 + 2 * max(case.shape[2:])


MODEL = GridModel()
