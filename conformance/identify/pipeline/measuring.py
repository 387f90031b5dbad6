"""The taps of a filter that no convention describes, by least squares on each output's sources."""

from dataclasses import replace

import numpy as np

from opconform.conformance.identify import excerpts
from opconform.conformance.identify.pipeline.confirmation import normalization, shown
from opconform.conformance.identify.pipeline.spans import line_of
from opconform.conformance.identify.pipeline.steps import FLOAT, Pipeline, Span, grey
from opconform.spec.dtypes import Array
from opconform.spec.taps import Table

# In outputs, or in sources where those are wider: as far as Lanczos reaches, and a little more.
_REACH = 3.5
_MOST_TAPS = 64
_EQUATIONS = 500
# There must be this many equations for each weight, or any result could be fitted.
_SURPLUS = 6
_ROUNDS = 2


def _solved(span: Span, index: Array, sources: Array, values: Array, usable: Array) -> Table:
    """`sources` is (source, equation), and the others are (output, equation)."""
    fresh = np.c_[np.ones(len(index), bool), np.diff(index) > 0]
    weight = np.empty(index.shape)
    for start in range(0, len(index), 64):
        block = slice(start, start + 64)
        taken = sources[index[block]] * fresh[block, :, None] * usable[block, None]
        normal = taken @ taken.swapaxes(1, 2) + 1e-3 * np.eye(index.shape[1])
        weight[block] = np.linalg.solve(normal, taken @ values[block, :, None])[..., 0]
    return Table(span.source, index, weight / weight.sum(axis=1, keepdims=True))


@np.errstate(all="ignore")
def measure(near: Pipeline, planes: Array, result: Array) -> Pipeline | None:
    """The same steps with measured tables. None if the image cannot determine them."""
    if any(any(span.early_margins) for span in near.spans):
        return None
    planes = (grey(planes) if near.is_grey else planes)[list(near.channels)]
    rows, columns = shown(near)
    result = result[:, rows, columns].astype(float)
    tables, indices = list(near.tables()), []
    for span in near.spans:
        line = line_of(span, near.convention)
        reach = int(np.ceil(_REACH * max(line.step, 1)))
        centres = line.at(np.array(span.content) + 0.5).astype(int)
        indices.append((centres[:, None] + np.arange(-reach, reach + 1)).clip(0, span.source - 1))
    for at in (0, 1):
        equations = len(planes) * min(result.shape[2 - at], planes.shape[2 - at])
        if indices[at].shape[1] > min(_MOST_TAPS, equations / _SURPLUS):
            return None
    # A value at either end of its range may have been clamped there.
    usable = (result > result.min((1, 2), keepdims=True)) & (
        result < result.max((1, 2), keepdims=True)
    )
    for at in (0, 1) * _ROUNDS:
        other, position = tables[1 - at], 2 - at
        some = np.arange(0, len(other.index), len(other.index) * len(planes) // _EQUATIONS + 1)
        few = Table(other.in_size, other.index[some], other.weight[some])
        half = excerpts.apply(few, planes, position)
        values, kept = (each.take(some, position) for each in (result, usable))
        levels = excerpts.apply(tables[at], half, at + 1)
        count = len(levels)
        scale, offset = normalization(levels.reshape(count, -1), values.reshape(count, -1), FLOAT)
        mean = half.mean((1, 2), keepdims=True)
        values = (values - offset[:, None]) / scale[:, None] - mean
        flat = (np.moveaxis(each, at + 1, 0) for each in (half - mean, values, kept))
        tables[at] = _solved(near.spans[at], indices[at], *(e.reshape(len(e), -1) for e in flat))
        if not np.isfinite(tables[at].weight).all():
            return None
    return replace(near, measured=(tables[0], tables[1]))
