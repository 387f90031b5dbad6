from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.judging.vast import needed_bytes
from opconform.spec.dtypes import DTYPES


def test_the_tier_passes_2_31_in_elements_and_in_bytes_and_fits_in_24_gib():
    cases = [case for cell in matrix.cells() for case in matrix.cases(cell, "limits")]
    for family in ("fill", "pad", "resize"):
        sizes = [
            (c.elements, DTYPES[c.dtype].itemsize) for c in cases if c.operator.family == family
        ]
        assert any(count > 2**31 for count, _ in sizes)
        assert any(count < 2**31 < count * size for count, size in sizes)
    assert max(map(needed_bytes, cases)) < 17 * 2**30
    assert all(case_id(parse_case(case_id(case))) == case_id(case) for case in cases)
