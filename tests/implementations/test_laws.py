"""Laws that hold for any input, on each of our implementations."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.layouts import OUT_LAYOUTS
from opconform.implementations.cupy.kernels import Kernels
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize.convention import Border, Convention, Coordinate, Filter
from opconform.spec.resize.interpolate import ANTIALIASED, MODES

lengths = st.integers(1, 9)


def noise(shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


@st.composite
def resizes(draw):
    mode = draw(st.sampled_from(list(MODES)))
    count = draw(st.sampled_from(MODES[mode].ranks)) - 2
    options = {"mode": mode, "size": draw(st.tuples(*[lengths] * count))}
    options["antialias"] = mode == "lanczos" or (mode in ANTIALIASED and draw(st.booleans()))
    if MODES[mode].interpolates and mode != "lanczos":
        options["align_corners"] = draw(st.booleans())
    return (2, 2, *draw(st.tuples(*[lengths] * count))), options


@st.composite
def pads(draw):
    shape = draw(st.lists(st.integers(3, 6), min_size=1, max_size=3).map(tuple))
    amounts = draw(st.tuples(*[st.integers(-1, 14)] * (2 * draw(st.integers(1, len(shape))))))
    return shape, amounts, draw(st.sampled_from(["constant", "reflect", "replicate", "circular"]))


conventions = st.builds(
    Convention,
    filter=st.sampled_from([Filter.NEAREST, Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS]),
    coordinate=st.sampled_from(Coordinate),
    antialias=st.booleans(),
    border=st.sampled_from([Border.REPLICATE, Border.DROP, Border.CONSTANT]),
)


def assert_transposes(x, y, gradient_of):
    grad = noise(y.shape, 1)
    assert np.isclose(np.vdot(y, grad), np.vdot(x, gradient_of(grad)), rtol=0, atol=1e-9)


@given(resizes())
def test_interpolate_backward_is_the_transpose(ours, call):
    shape, options = call
    x = noise(shape)
    y = ours.interpolate(x, **options)
    assert_transposes(x, y, lambda grad: ours.interpolate_backward(grad, shape, **options))


@given(pads())
def test_pad_backward_is_the_transpose(ours, call):
    shape, amounts, mode = call
    x = noise(shape)
    y = ours.pad(x, amounts, mode)
    assert_transposes(x, y, lambda grad: ours.pad_backward(grad, shape, amounts, mode))


@given(st.tuples(lengths, lengths, lengths), st.tuples(lengths, lengths, lengths), conventions)
def test_resize_backward_is_the_transpose(ours, shape, out, convention):
    x = noise(shape)
    y = ours.resize(x, out, convention)
    assert_transposes(x, y, lambda grad: ours.resize_backward(grad, shape, convention))


@given(resizes())
def test_a_constant_stays_constant(ours, call):
    shape, options = call
    assert np.allclose(ours.interpolate(np.full(shape, 3.0), **options), 3, rtol=0, atol=1e-12)


@given(resizes(), st.sampled_from(OUT_LAYOUTS))
def test_strides_change_no_bit(ours, call, layout):
    shape, options = call
    x = noise(shape).astype(np.float32)

    def result(layout):
        return ours.interpolate(Guarded(shape, x.dtype, layout, x).view, **options).tobytes()

    # CUDA's fast path sums in another order than its general one, which stepped views take.
    paths = ["dense", "stepped"] if isinstance(ours, Kernels) else ["dense"]
    assert result(layout) in map(result, paths)


@given(pads())
def test_pad_is_numpys_where_nothing_is_cropped(ours, call):
    shape, amounts, mode = call
    amounts, x = tuple(map(abs, amounts)), noise(shape)
    widths = [(0, 0)] * (len(shape) - len(amounts) // 2) + list(np.reshape(amounts, (-1, 2))[::-1])
    numpys = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    assert np.array_equal(ours.pad(x, amounts, mode), np.pad(x, widths, numpys))


@given(st.sampled_from(list(DTYPES)), st.floats() | st.integers(-(2**65), 2**65) | st.booleans())
def test_full_casts_and_refuses_as_pytorch_does(ours, name, value):
    assume(value == value and value not in (2.0**63, 2.0**64))
    try:
        expected = torch.full((2,), value, dtype=getattr(torch, name)).view(torch.uint8).tolist()
    except (RuntimeError, OverflowError):
        expected = None
    try:
        got = list(np.asarray(ours.full((2,), value, DTYPES[name])).tobytes())
    except ValueError:
        got = None
    assert got == expected


@pytest.mark.parametrize("to", [(1, 1), (1, 2), (2, 1)])
def test_a_weight_of_nan_reaches_only_the_sources_that_are_read(ours, to):
    convention = Convention(filter="linear", coordinate="top-left", single="nan")
    assert np.isnan(ours.resize(np.ones((4, 4)), to, convention)).all()
    # One output reads the last source, and two read sources 0 and 2.
    read = {1: [0, 0, 0, 1], 2: [1, 0, 1, 0]}
    expected = np.where(np.outer(read[to[0]], read[to[1]]), np.nan, 0)
    np.testing.assert_array_equal(ours.resize_backward(np.ones(to), (4, 4), convention), expected)
