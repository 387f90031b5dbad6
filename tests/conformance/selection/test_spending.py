"""What a sample is spent on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.conformance.selection.spending import spend
from opconform.spec.answers import Standing
from opconform.spec.operators import OPERATORS

PADS = [c for d in ("int16", "float32") for c in matrix.cases(Cell("pad", "reflect", d))]
ANSWERED = (Standing.VALID, Standing.OPTIONAL)


def scout_of(computes):
    return lambda cases: [c.ruling.standing in ANSWERED and not computes(c) for c in cases]


def is_image(case):
    return (case.dtype, len(case.shape), case.layout) == ("float32", 4, "dense")


def divides_astray(case):
    """Whether trunc(j / f32(out / in)) is neither PyTorch's index nor the exact one."""
    for n, m in zip(case.shape[2:], case.forward_shape[2:], strict=True):
        j, ratio = np.arange(m, dtype=np.float32), np.float32(m) / np.float32(n)
        pytorchs = (j * (np.float32(n) / np.float32(m))).astype(int)
        theirs = (j / ratio).astype(int)
        if (theirs != pytorchs).any() and (theirs != np.arange(m) * n // m).any():
            return True
    return False


@settings(max_examples=10)
@given(st.integers(1, 60), st.integers(0, 1000))
def test_a_sample_has_as_many_cases_as_asked_and_none_that_is_declined(count, seed):
    def computes(case):
        return case.dtype == "int16" and len(case.shape) > 2

    scout = scout_of(computes)
    spent = spend(PADS, count, seed, scout)
    assert len(spent) == count
    assert not any(scout(list(spent)))
    assert spent == spend(PADS, count, seed, scout)


def test_a_target_that_declines_everything_gets_a_sample_that_shows_it():
    scout = scout_of(lambda case: False)
    assert scout(list(spend(PADS, 5, 0, scout))) == [True] * 5


@pytest.mark.slow
@pytest.mark.parametrize("computes", [lambda case: True, is_image], ids=["all", "images"])
def test_a_sample_of_200_from_every_operator_has_ties_and_unit_axes(computes):
    plan = Plan(Selection(sample=200), OPERATORS, scout=scout_of(computes))
    valid = [c for batch in plan.batches() for c in batch if c.ruling.standing is Standing.VALID]
    resizes = [case for case in valid if case.op == "interpolate"]
    assert any(divides_astray(c) for c in resizes if c.call.mode == "nearest" and c.call.size)
    assert any(
        m == 1 < n
        for case in resizes
        if case.call.align_corners
        for n, m in zip(case.shape, case.forward_shape, strict=True)
    )


def test_a_run_spends_its_sample_on_what_the_target_computes_and_says_so(cli, kernel, tmp_path):
    path = kernel("""
        def pad(x, pad, mode="constant", value=None):
            if mode != "reflect" or x.ndim != 3:
                raise NotImplementedError("only rows")
            with open("calls", "a") as calls:
                calls.write(".")
            return reference.pad(x, pad, mode, value)
    """)
    run = cli("check", path, "-k", "int16 and valid", "--sample", 12, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"], sum(run.counts.values())) == (0, 12, 12)
    assert "only rows" in run.output
    assert "It has no case of pad constant, pad replicate, pad circular." in run.output
    # A case with an earlier call is two calls. None is made a second time.
    assert 12 <= len((tmp_path / "calls").read_text()) < 20
