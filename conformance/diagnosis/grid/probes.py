"""Calls of grid_sample on inputs and points of our own choosing."""

from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.layouts import OUT_LAYOUTS
from opconform.conformance.diagnosis.grid.model import axes_of, call_of, coordinate, scale
from opconform.conformance.diagnosis.lab import Lab
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.judging.comparison import compare, expectations
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array


def can_probe(case: Case) -> bool:
    """Whether each element of each operand has a place of its own."""
    return all(operand.layout in OUT_LAYOUTS for operand in case.operands().values())


@dataclass(frozen=True)
class Probe:
    """Coordinates and results have a last axis of points, and the batch before all else."""

    lab: Lab
    case: Case
    operands: dict[str, Array]

    @classmethod
    def of(cls, lab: Lab, case: Case) -> "Probe":
        return cls(lab, case, {name: each.view.copy() for name, each in make_inputs(case).items()})

    @property
    def lengths(self) -> Array:
        """In the shape of `coordinates`."""
        return np.array(self.case.shape[2:])[:, None]

    @property
    def coordinates(self) -> Array:
        """In pixels, of shape (batch, axes, points)."""
        return np.stack([coordinate(a) for a in axes_of(self.case, self.operands["grid"])], axis=1)

    def _with(self, name: str, values: Array) -> "Probe":
        own = self.operands[name]
        values = np.broadcast_to(values, own.shape).astype(own.dtype)
        return replace(self, operands={**self.operands, name: values})

    def on(self, x: Array) -> "Probe":
        return self._with("x", x)

    def at(self, coordinates: Array) -> "Probe":
        axes = axes_of(self.case, self.operands["grid"])
        g = [(coordinates[:, k] - (a.n - 1) / 2) / (scale(a) or 1) for k, a in enumerate(axes)]
        return self._with("grid", np.stack(g[::-1], axis=-1).reshape(call_of(self.case).grid.shape))

    def result(self, place: int = 0) -> Array | None:
        """The target's, in float64, if it has the right shape."""
        results = self.lab.reply(self.case, **self.operands).results
        shape = call_of(self.case).grid.shape if place else self.case.result_shape
        is_there = len(results) > place and results[place].shape == shape
        return widen(results[place]) if is_there else None

    def samples(self) -> Array | None:
        """The target's forward result, of shape (batch, channels, points)."""
        y = self.result()
        return None if y is None else y.reshape(*y.shape[:2], -1)

    def wrong_points(self) -> Array:
        """Of shape (batch, points): in the result, or in the gradient of the grid."""
        place = int(self.case.operator.backward)
        got, answer = self.result(place), expectations(self.case, self.operands)[place].answer
        batch, count = self.coordinates.shape[::2]
        if got is None or answer is None:
            return np.ones((batch, count), bool)
        wrong = compare(answer, got.astype(answer.dtype)).wrong
        if wrong is None:
            return np.zeros((batch, count), bool)
        if place:
            return np.asarray(wrong.reshape(batch, count, -1).any(axis=-1))
        return np.asarray(wrong.reshape(batch, -1, count).any(axis=1))

    def inner_points(self) -> Array:
        """Coordinates whose taps are all inside, and that are neither whole nor ties."""
        random, shape = np.random.default_rng(0), self.coordinates.shape
        margin = np.where(self.lengths > 5, 2, (self.lengths > 3) * 1)
        cell = margin + np.floor(random.random(shape) * (self.lengths - 1 - 2 * margin))
        return np.asarray(
            cell + random.uniform(0.03, 0.47, shape) + random.integers(2, size=shape) / 2
        )
