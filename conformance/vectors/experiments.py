"""Answers to a diagnosis's experiments on a resize, from outputs that were exported for them.

A diagnosis reads a kernel's weights with impulses at a few typical sizes. A device cannot be asked
afterwards, so noise at those sizes goes along, and the weights are solved from what comes back.
This only ever names a cause: each verdict rests on the case's own output.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.resize.lengths import with_lengths
from opconform.conformance.diagnosis.resize.probes import typical
from opconform.conformance.diagnosis.variations import dense
from opconform.implementations.programs.requests import Request
from opconform.spec.answers import Standing
from opconform.spec.dtypes import FLOATS, Array, float_info, is_integral

# The most batches and channels that an experiment has.
_LEADING = 5
_ROUNDS = 30


def typical_cases(case: Case) -> Iterator[Case]:
    """Noise is drawn plane after plane, so these hold the planes of any such experiment."""
    is_resize = case.op == "interpolate" and case.dtype in (*FLOATS, "uint8")
    if is_resize and case.ruling.standing is Standing.VALID:
        plain = with_lengths(replace(dense(case), after=None), {0: _LEADING, 1: _LEADING})
        yield from typical(plain)


def recording_key(request: Request) -> tuple[object, ...] | None:
    """What a dense resize has in common with those of other batches, channels and data."""
    views = [array.view for array in request.arrays.values()]
    if request.operator != "interpolate" or not all(view.flags.c_contiguous for view in views):
        return None
    return *request.words(), *(view.shape[2:] for view in views)


def _along(table: Array, planes: Array, axis: int) -> Array:
    return np.moveaxis(np.tensordot(table, planes, (1, axis)), 0, axis)


def _through(tables: dict[int, Array], planes: Array) -> Array:
    for axis, table in tables.items():
        planes = _along(table, planes, axis)
    return planes


def _planes(values: Array) -> Array:
    return values.reshape(-1, *values.shape[2:])


class Recording:
    """The input and the output of one typical case."""

    def __init__(self, request: Request) -> None:
        self._x, self._y = (_planes(array.view.copy()) for array in request.arrays.values())

    @cached_property
    def _tables(self) -> dict[int, Array] | None:
        """One for each axis, by alternating least squares. None if no such tables fit."""
        x, y = self._x.astype(np.float64), self._y.astype(np.float64)
        if not np.isfinite(y).all():
            return None
        tables = {axis: np.ones((y.shape[axis], x.shape[axis])) for axis in range(1, x.ndim)}
        for axis in list(tables) * _ROUNDS:
            others = _through({at: each for at, each in tables.items() if at != axis}, x)
            given, wanted = (
                np.moveaxis(a, axis, -1).reshape(-1, a.shape[axis]) for a in (others, y)
            )
            tables[axis] = np.linalg.lstsq(given.T @ given, given.T @ wanted)[0].T
        dtype = self._y.dtype
        rounding = 2 if is_integral(dtype) else max(4 * float(float_info(dtype).eps), 1e-5)
        return tables if np.abs(_through(tables, x) - y).max() <= rounding else None

    def result(self, values: Array) -> Array | None:
        """For the recorded planes, or for an impulse or a level: values that vary on one axis."""
        x = _planes(values)
        if x.tobytes() == self._x[: len(x)].tobytes():
            return self._y[: len(x)]
        varying = sum(bool((values != values.take([0], at)).any()) for at in range(values.ndim))
        if varying > 1 or self._tables is None:
            return None
        y = _through(self._tables, x.astype(np.float64))
        return np.rint(y).clip(0, 255) if is_integral(values.dtype) else y
