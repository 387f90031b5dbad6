import itertools
import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.matrix.pairwise import pairwise

PRINT_IDS = """
import sys
from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id

for cell in {cell.op: cell for cell in matrix.cells() if cell.dtype == "float32"}.values():
    print(*map(case_id, matrix.cases(cell, seed=int(sys.argv[1]))))
"""


@pytest.fixture(scope="module")
def quick():
    return [case for cell in matrix.cells() for case in matrix.cases(cell)]


def missing_pairs(choices, rows):
    return [
        (a, b, pair)
        for a, b in itertools.combinations(choices, 2)
        for pair in set(itertools.product(choices[a], choices[b])) - {(r[a], r[b]) for r in rows}
    ]


@given(st.lists(st.integers(1, 7), min_size=2, max_size=7), st.integers())
def test_pairwise_rows_have_every_pair(sizes, seed):
    choices = {f"axis{at}": range(size) for at, size in enumerate(sizes)}
    assert not missing_pairs(choices, list(pairwise(choices, random.Random(seed))))


@pytest.mark.slow
def test_every_float32_cell_draws_every_pair_and_other_cells_every_value(monkeypatch):
    drawn, rows = [], Draw.rows

    def spy(draw, choices, one_in):
        drawn.append((draw.cell, choices, list(rows(draw, choices, one_in))))
        return map(dict, drawn[-1][2])

    monkeypatch.setattr(Draw, "rows", spy)
    for cell in matrix.cells():
        matrix.cases(cell, seed=987)  # no other test has drawn these, so none is remembered
    float32 = {
        cell for cell in matrix.cells() if cell.dtype == "float32" and cell.mode != "unknown"
    }
    assert float32 <= {cell for cell, _, _ in drawn}
    for cell, choices, found in drawn:
        assert all({row[name] for row in found} == set(values) for name, values in choices.items())
        assert cell.dtype != "float32" or not missing_pairs(choices, found)


@pytest.mark.slow
def test_the_cases_themselves_cross_layout_with_mode_rank_dtype_and_direction(quick):
    seen = Counter()
    for case in quick:
        # In half precision, antialias is valid only where it changes nothing.
        resizes = case.operator.family == "resize" and case.shape != case.forward_shape
        if resizes and case.ruling.standing == "valid":
            seen[case.cell, case.call.antialias, len(case.shape), case.layout] += 1
    kinds = {key[:3] for key in seen}
    assert len(kinds) > 100
    assert all(seen[(*kind, layout)] for kind in kinds for layout in axes.LAYOUTS)


@pytest.mark.slow
def test_quick_is_as_large_as_the_readme_says(quick):
    assert len({case_id(case) for case in quick}) >= 74_500


@pytest.mark.slow
def test_full_has_lost_no_cases():
    assert sum(len(matrix.cases(cell, "full")) for cell in matrix.cells()) >= 336_500


@pytest.mark.slow
def test_quick_has_the_resize_of_tortoise_tts(quick):
    wanted = "interpolate:float32:1x1024x43:mode=nearest:size=187"
    assert any(case_id(case).startswith(wanted) for case in quick)


@pytest.mark.slow
def test_a_seed_repeats_and_another_differs():
    # A process keeps the cases that it has drawn, so only another process can draw them again.
    def ids(seed, hashing):
        environment = os.environ | {"PYTHONHASHSEED": hashing}
        command = [sys.executable, "-c", PRINT_IDS, seed]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert ids("1", hashing="1") == ids("1", hashing="2") != ids("2", hashing="1")


@pytest.mark.slow
def test_no_cell_of_pytorchs_functions_is_empty():
    """pytest's plugin lists a test for each cell without drawing it."""
    assert all(map(matrix.cases, matrix.cells()))
