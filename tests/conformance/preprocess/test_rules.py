import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernels import pipelines
from opconform.conformance.identify.pipeline.layouts import Layout, layouts
from opconform.conformance.preprocess import images, sizes

SIDES = st.integers(20, 3000)


def test_the_rule_for_a_rounded_side_is_not_that_for_a_truncated_one():
    found = {}
    for whole in (int, round):
        seen = [(e.size, pipelines.short_side(*e.size, whole=whole)) for e in images.USUAL]
        found[whole] = sizes.fitting(seen)
    assert not set(found[int]) & set(found[round])
    assert found[int][0](np.array([[300], [451]])).ravel().tolist() == [256, 384]
    assert found[round][0](np.array([[300], [451]])).ravel().tolist() == [256, 385]


@given(SIDES, SIDES)
def test_the_plainest_rule_for_a_short_side_is_integer_division(height, width):
    rule = sizes.SizeRule(sizes.Kind.COVER, (256, 256))
    short = min(height, width)
    found = rule(np.array([[height], [width]])).ravel().tolist()
    assert found == [height * 256 // short, width * 256 // short]


def test_each_layout_stores_what_it_reads():
    planes = np.arange(3 * 5 * 7).reshape(3, 5, 7)
    for layout in itertools.chain(layouts(Layout("CHW")), layouts(Layout("HWC"))):
        assert np.array_equal(layout.planes(layout.store(planes)), planes)
    assert np.array_equal(Layout("CHW", transposed=True).store(planes), planes.transpose(0, 2, 1))
