"""No false alarms: pools and grid_sample kernels that are right in other ways pass."""

import random
from functools import cache

import pytest

from kernels import grid_correct, grid_plain, pool_correct, pool_plain
from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id

pytestmark = pytest.mark.slow

SAMPLE, MOST_ELEMENTS = 300, 5000


@cache
def sample(family):
    """A few cases from each of a third of the cells, so that little has to be drawn."""
    rng = random.Random(0)
    cells = [cell for cell in matrix.cells() if family in cell.op]
    cases = [case for cell in rng.sample(cells, len(cells) // 3) for case in matrix.cases(cell)]
    return rng.sample([c for c in cases if c.elements < MOST_ELEMENTS and not c.page], SAMPLE)


@pytest.mark.parametrize(
    "kernels",
    [
        *(pool_plain.PlainPool, pool_correct.Separable, pool_correct.SummedArea),
        *(pool_correct.Sliding, pool_correct.Matrices, pool_correct.DividesFirst),
        *(grid_plain.PlainGrid, grid_correct.Float32, grid_correct.NestedLerps),
        *(grid_correct.ExtendedImage, grid_correct.Polynomials, grid_correct.DenseRows),
    ],
)
def test_a_correct_kernel_passes(judge_of, kernels):
    cases = sample("pool" if issubclass(kernels, pool_plain.PlainPool) else "grid")
    judgements = judge_of(kernels()).judgements(cases)
    failures = {case_id(c): j.detail for c, j in zip(cases, judgements, strict=True) if j.fails}
    assert not failures
    assert sum(each.computed for each in judgements) > 0.8 * SAMPLE
