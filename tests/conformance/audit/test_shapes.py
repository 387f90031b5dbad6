import pytest

from opconform import UsageError
from opconform.conformance.audit.shapes import other_shapes, parse_shapes

IMAGE_AND_MASK = [(1, 3, 8, 8), (1, 8, 8), (1, 5)]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("1x3x6x7", [(1, 3, 6, 7), (1, 6, 7), (1, 5)]),
        ("(2, 3, 6, 7)", [(2, 3, 6, 7), (2, 6, 7), (2, 5)]),
        (" 6X7 ", [(1, 3, 6, 7), (1, 6, 7), (1, 5)]),
        ("1x3x6x7, 1x2x2", [(1, 3, 6, 7), (1, 2, 2), (1, 5)]),
    ],
)
def test_inputs_that_are_given_no_shape_follow_the_first(typed, expected):
    assert other_shapes(IMAGE_AND_MASK, parse_shapes(typed)) == expected


@pytest.mark.parametrize("typed", ["", "1x-3", "1x1x3x8x8", "1x1,1x1,1x1,1x1", "99999x99999"])
def test_a_shape_that_cannot_be_is_refused(typed):
    with pytest.raises(UsageError, match="--shape"):
        other_shapes(IMAGE_AND_MASK, parse_shapes(typed))
