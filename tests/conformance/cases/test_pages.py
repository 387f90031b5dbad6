"""A view that ends or starts at an unreadable page."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import PAGES
from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.cases.pages import against_page
from opconform.implementations.span import address, span
from opconform.implementations.surroundings import Surrounded

PEEKS = """
import ctypes, torch
def pad(x, pad):
    first = x.data_ptr() if isinstance(x, torch.Tensor) else x.ctypes.data
    ctypes.string_at(first + {offset}, 1)
    return torch.nn.functional.pad(torch.as_tensor(x), pad)
"""
PAD = "pad:uint8:2x5:mode=constant:pad=1,2"


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=4).map(tuple),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(PAGES),
)
def test_the_view_keeps_its_values_and_touches_a_page_boundary(shape, layout, side):
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    guarded = Guarded(shape, values.dtype, layout, values)
    paged = against_page(guarded.buffer, guarded.geometry, side)
    view = paged.geometry.view(paged.buffer)
    assert np.array_equal(view, guarded.view)
    memory = span(view)[0]
    assert (address(memory) + (memory.size if side == "end" else 0)) % 4096 == 0
    # A program or a device is sent all that surrounds a view, which must all be readable.
    around = Surrounded.of(view)
    assert (around.memory.tobytes(), around.fence) == (paged.buffer.tobytes(), side)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("array", "offset", "side", "other"),
    [("numpy", 10, "end", "start"), ("torch", -1, "start", "end")],
)
def test_one_byte_too_far_is_caught_only_at_that_page(cli, kernel, array, offset, side, other):
    cases = (f"--case={id}" for id in (PAD, f"{PAD}:page={other}", f"{PAD}:page={side}"))
    path = kernel(PEEKS.format(offset=offset))
    run = cli("check", path, "--array", array, "--jobs", 1, *cases, save=True)
    assert (run.status, run.counts["pass"], run.counts["crash"]) == (1, 2, 1)
