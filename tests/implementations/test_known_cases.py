import numpy as np
import pytest

from known_cases import ALLOWED, REFUSED, REQUIRED
from opconform.conformance.cases.ids import parse_case
from opconform.spec.dtypes import DTYPES, bits


def run(judge, known):
    case = parse_case(known.id)
    if known.values is None:
        return judge.trial(case)
    values = np.array(known.values, DTYPES[case.dtype]).reshape(case.input_shape)
    return judge.trial(case, values)


def assert_gives(trial, known):
    got = trial.reply.values
    if known.gives is REFUSED:
        assert got is None
        assert trial.judgement.verdict != "unsupported"
        return
    assert got.shape == (known.shape or trial.case.result_shape)
    got, expected = np.ravel(got[known.at or ...]), np.array(known.gives, got.dtype)
    if known.bits is not None and not np.isnan(expected.astype(float)).any():
        assert (bits(got) == known.bits).all()
    if got.dtype.kind in "biu":
        assert got.tolist() == expected.tolist()
    else:
        tolerance = 0 if known.exact else 1e-5
        np.testing.assert_allclose(got.astype(float), expected.astype(float), 0, tolerance)


@pytest.mark.parametrize("known", REQUIRED + ALLOWED, ids=lambda known: known.id)
def test_pytorch_gives_the_known_answer_and_the_spec_allows_it(judge_of, witness, known):
    trial, installed = run(judge_of("torch", is_witness=True), known), witness.installed
    assert not trial.judgement.fails
    measured_here = installed.version.startswith("2.13") and "AVX" in installed.cpu_capability
    if known in REQUIRED or measured_here:
        assert_gives(trial, known)


@pytest.mark.parametrize("known", REQUIRED, ids=lambda known: known.id)
def test_our_kernels_give_the_required_answer(judge_of, ours, known):
    assert_gives(run(judge_of(ours), known), known)


@pytest.mark.parametrize("known", ALLOWED, ids=lambda known: known.id)
def test_our_kernels_give_an_allowed_answer(judge_of, ours, known):
    assert run(judge_of(ours), known).judgement.verdict in ("pass", "excused")
