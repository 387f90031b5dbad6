"""The real crate, in the program that cargo builds from implementations/programs/dfdx."""

import itertools

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone
from opconform.implementations import dfdx_model
from opconform.implementations.loading.source import Source
from opconform.spec.presets import PRESETS

pytestmark = pytest.mark.dfdx


@pytest.fixture(scope="module")
def crate():
    return Source("dfdx").module()


def test_it_agrees_with_its_preset_and_needs_no_excuse(cli):
    outcome = cli("check", "dfdx", "--convention", "dfdx", "--strict", save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["unsupported"] == 0
    assert outcome.saved["targets"][0]["computed"] > 800


def test_it_agrees_with_its_preset_at_every_size_and_refuses_to_shrink(cli):
    outcome = cli("sweep", "dfdx", "--convention", "dfdx", "--max", 32, save=True)
    assert outcome.status == 0, outcome.output
    modes = outcome.saved["modes"].values()
    assert {(len(mode["diverging"]), mode["refused"]) for mode in modes} == {(0, 32 * 31 // 2)}


def test_it_differs_from_pytorch_in_float64_and_at_a_length_of_one(cli):
    outcome = cli("check", "dfdx", "-k", "nearest or bilinear", save=True)
    assert sorted(outcome.causes) == ["precision", "unit-axis"]


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_the_model_gives_and_declines_what_the_crate_does(crate, mode):
    convention, rng = PRESETS["dfdx"](mode=mode), np.random.default_rng(0)
    for h, w, rows, columns in itertools.product((1, 2, 5), (1, 3), (1, 2, 7), (1, 3, 8)):
        x, grad = rng.random((2, h, w)), rng.random((2, rows, columns))
        for name, given, shape in (("resize", x, grad.shape), ("resize_backward", grad, x.shape)):
            real, model = (getattr(each, name) for each in (crate, dfdx_model))
            if rows >= h and columns >= w:
                expected = real(given, shape, convention)
                np.testing.assert_allclose(model(given, shape, convention), expected, 1e-12)
                continue
            for function in (real, model):
                with pytest.raises(NotImplementedError, match="shrinks"):
                    function(given, shape, convention)


def test_every_order_of_axes_and_every_broadcast_reaches_it(crate):
    values = np.arange(120.0).reshape(2, 3, 4, 5)
    for order, repeated in itertools.product(itertools.permutations(range(4)), range(16)):
        part = tuple(slice(1) if repeated >> at & 1 else slice(None) for at in range(4))
        x = np.broadcast_to(values[part], values.shape).transpose(order)
        expected = x.repeat(2, axis=2).repeat(3, axis=3)
        assert np.array_equal(crate.interpolate(x, size=expected.shape[2:]), expected)
        gradient = crate.interpolate_backward(x, x.shape, size=x.shape[2:])
        assert np.array_equal(gradient, x)


def test_gradients_meet_along_a_broadcast(crate):
    grad = np.float32([[[1, 2]], [[4, 8]]])
    gradient = crate.resize_backward(grad, (2, 1, 2), PRESETS["dfdx"](broadcast=0))
    assert gradient.tolist() == [[[5, 10]], [[5, 10]]]


@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("interpolate", "x.upscale2d_like(Bilinear, 5, 6)"),
        (
            "interpolate_backward",
            "(x.leaky_trace().upscale2d_like(Bilinear, 5, 6) * grad).sum().backward()",
        ),
    ],
)
def test_a_program_of_its_own_gives_pytorchs_result_in_float32(op, call):
    case = parse_case(f"{op}:float32:2x2x3x4:mode=bilinear:size=5,6:corners=true")
    assert standalone.outcome(standalone.script("dfdx", case, call), case) == "agrees"
