"""Reading a target's tap table back, by feeding it impulses."""

from dataclasses import dataclass

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.data import generate
from opconform.conformance.cases.layouts import OUT_LAYOUTS
from opconform.conformance.diagnosis.lab import Lab
from opconform.spec.dtypes import DTYPES, Array, DType, float_info, is_integral, value_range

LONGEST = 100
_FACTOR = -64


@dataclass(frozen=True)
class Reading:
    """`weights[i, j]` is that of source j in output i, give or take `noise`.

    `leaks` if the result varied along another axis, although the input did not.
    """

    weights: Array
    noise: float
    leaks: bool


def _levels(dtype: DType) -> tuple[float, float, float]:
    """The background, the height of an impulse, and the noise of a weight read with them."""
    if not is_integral(dtype):
        return 0.0, 1.0, max(4 * float(float_info(dtype).eps), 1e-4)
    # A background leaves room for negative weights.
    low, high = (min(max(end, -1024), 1023) for end in value_range(dtype))
    quarter = (high - low + 1) // 4
    return low + quarter, max(2 * quarter, 1), 2.5 / max(2 * quarter, 1)


def is_linear(lab: Lab, case: Case) -> bool:
    """Roughly. A table says nothing about a kernel whose results do not add up."""
    dtype = DTYPES[case.dtype]
    background, height, _ = _levels(dtype)
    # One lies low and one high, so a clamp between the levels of an impulse shows.
    a, b = (generate("noise", case.shape, DTYPES["float64"], seed) / 8 for seed in (0, 1))
    a, b = a + 0.3, b + 0.8
    inputs = [background + height * x for x in (a, b, (a + b) / 2)]
    # A float that is decoded wrongly can still add up among values of one sign and size.
    factor = 1 if is_integral(dtype) else _FACTOR
    results = [lab.output(case, x.astype(dtype)) for x in (*inputs, inputs[0] * factor)]
    of_a, of_b, of_mean, scaled = results
    if of_a is None or of_b is None or of_mean is None or scaled is None:
        return False
    misses = of_a + of_b - 2 * of_mean, scaled / factor - of_a
    size = height if is_integral(dtype) else 3 * np.median(np.abs(of_a))
    return all(np.median(np.abs(each)) <= 0.03 * size for each in misses)


def read(lab: Lab, case: Case, position: int, line: tuple[int, ...]) -> Reading | None:
    """The table of one axis, along the line of outputs through the index `line`."""
    if case.layout not in OUT_LAYOUTS:  # its elements share memory, so it cannot hold an impulse
        return None
    dtype, n = DTYPES[case.dtype], case.shape[position]
    background, height, noise = _levels(dtype)
    responses = []
    for source in range(-1, n):
        x = np.full(case.shape, background)
        if source >= 0:
            np.moveaxis(x, position, 0)[source] += height
        if (response := lab.output(case, x.astype(dtype))) is None:
            return None
        responses.append(np.moveaxis(response, position, -1))
    with np.errstate(invalid="ignore"):
        tables = (np.stack(responses[1:], axis=-1) - responses[0][..., None]) / height
        through = line[:position] + line[position + 1 :]
        last = max((at for at, length in enumerate(tables.shape[:-2]) if length > 1), default=None)
        weights = tables[through]
        leaks = False
        if last is not None and np.abs(weights).max() > noise:
            beside = (*through[:last], max(through[last] - 1, 0) or 1, *through[last + 1 :])
            # Another axis whose weights do not sum to 1 only scales the table.
            other = tables[beside]
            gain = (other * weights).sum() / max((weights**2).sum(), 1e-30)
            most = max(0.1, 2 * noise) * abs(gain) + noise
            leaks = bool(np.abs(other - gain * weights).max() > most)
    return Reading(weights, noise, leaks)
