"""Laws of the pools and of grid_sample that hold for any input, on each of our implementations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.layouts import OUT_LAYOUTS

seeds = st.integers(0, 99)


def noise(shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


@st.composite
def pools(draw, kind):
    """A function's name, an input's shape and options. Every window has a tap inside the input."""
    rank = draw(st.integers(1, 3))

    def each_axis(least, most):
        return draw(st.tuples(*[st.integers(least, most)] * rank))

    shape = (*draw(st.sampled_from([(2,), (2, 3)])), *each_axis(5, 8))
    if draw(st.booleans()):
        return f"adaptive_{kind}_pool{rank}d", shape, {"output_size": each_axis(1, 9)}
    kernel = each_axis(1, 3)
    padding = tuple(draw(st.integers(0, size // 2)) for size in kernel)
    options = {"kernel_size": kernel, "stride": each_axis(1, 4), "padding": padding}
    options["ceil_mode"] = draw(st.booleans())
    if kind == "max":
        options["dilation"] = each_axis(1, 2)
    else:
        options["count_include_pad"] = draw(st.booleans())
    if kind == "avg" and rank > 1:
        options["divisor_override"] = draw(st.sampled_from([None, 3, -2]))
    return f"{kind}_pool{rank}d", shape, options


@st.composite
def samplings(draw):
    """The shapes of an input and of its grid, and options."""
    mode = draw(st.sampled_from(["bilinear", "nearest", "bicubic"]))
    rank = 2 if mode == "bicubic" else draw(st.integers(2, 3))
    sizes = st.tuples(*[st.integers(1, 5)] * rank)
    options = {"mode": mode, "align_corners": draw(st.booleans())}
    options["padding_mode"] = draw(st.sampled_from(["zeros", "border", "reflection"]))
    return (2, 3, *draw(sizes)), (2, *draw(sizes), rank), options


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-10)


@given(pools("avg"))
def test_the_backward_of_an_average_is_its_transpose(ours, call):
    name, shape, options = call
    x = noise(shape)
    y = getattr(ours, name)(x, **options)
    grad = noise(y.shape, 1)
    by_x = getattr(ours, f"{name}_backward")(grad, shape, **options)
    assert_close(np.vdot(y, grad), np.vdot(x, by_x))


@given(pools("max"), seeds)
def test_indices_point_at_pytorchs_maxima_and_take_the_gradient(ours, call, seed):
    name, shape, options = call
    x = np.round(2 * noise(shape, seed))  # rich in ties
    y, indices = getattr(ours, name)(x, **options, return_indices=True)
    assert np.array_equal(y, getattr(torch.nn.functional, name)(torch.from_numpy(x), **options))
    leading = shape[: -int(name[-2])]
    planes, places = x.reshape(*leading, -1), indices.reshape(*leading, -1)
    assert np.array_equal(np.take_along_axis(planes, places, -1), y.reshape(places.shape))
    grad, other = noise(y.shape, 1), noise(planes.shape, 2)
    by_x = getattr(ours, f"{name}_backward")(grad, x, **options)
    assert_close(np.vdot(np.take_along_axis(other, places, -1), grad), np.vdot(other, by_x))


@given(pools("avg") | pools("max"), st.sampled_from(OUT_LAYOUTS))
def test_strides_change_no_bit_of_a_pool(ours, call, layout):
    name, shape, options = call
    x, pool = noise(shape).astype(np.float32), getattr(ours, name)
    view = Guarded(shape, x.dtype, layout, x).view
    assert pool(view, **options).tobytes() == pool(x, **options).tobytes()


@given(samplings())
def test_an_identity_grid_copies(ours, call):
    shape, _, options = call
    centres = [
        np.linspace(-1, 1, n) if options["align_corners"] else (2 * np.arange(n) + 1) / n - 1
        for n in shape[2:]
    ]
    grid = np.stack(np.meshgrid(*centres, indexing="ij")[::-1], axis=-1)
    x = noise(shape)
    assert_close(ours.grid_sample(x, np.stack([grid, grid]), **options), x)


@given(samplings(), seeds)
def test_the_gradients_of_grid_sample_are_its_transpose_and_its_slope(ours, call, seed):
    shape, grid_shape, options = call
    x, grid = noise(shape), 3 * noise(grid_shape, seed)
    y = ours.grid_sample(x, grid, **options)
    grad, step = noise(y.shape, 101), 1e-7 * noise(grid_shape, 102)
    by_x, by_grid = ours.grid_sample_backward(grad, x, grid, **options)
    assert_close(np.vdot(y, grad), np.vdot(x, by_x))
    moved = ours.grid_sample(x, grid + step, **options)
    assert_close(np.vdot(moved - y, grad), np.vdot(step, by_grid))


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_a_point_that_is_not_finite_spoils_no_other(ours, mode, padding_mode):
    # PyTorch's own backward crashes on these, so the matrix cannot ask it.
    x, grid = noise((2, 1, 3, 4)), noise((2, 1, 4, 2), 1)
    wild = grid.copy()
    wild[0, 0, :, 0] = np.nan, np.inf, -np.inf, 1e308

    def second_image(grid):
        y = ours.grid_sample(x, grid, mode, padding_mode)
        both = ours.grid_sample_backward(np.ones(y.shape), x, grid, mode, padding_mode)
        return [each[1].tolist() for each in (y, *both)]

    assert second_image(wild) == second_image(grid)
