"""`quick` catches faults as narrow as real kernels have had, at any seed."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from kernels.narrow import NARROW, through_floats
from kernels.plain import Plain, functions
from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id

STRAY_READS = [name for name, each in NARROW.items() if each.cause == "stray-read"]
# One of each kind, which must not hang on one case.
EXAMPLES = (
    "depth_pad_loses_large_planes",
    "area_bins_overflow_32_bits",
    "a_cached_program_forgets_its_value",
    "a_third_reflection_runs_backward",
    "uint8_images_step_in_16_16",
    "uint8_signals_subtract_in_a_byte",
)


class WithIntegers(Plain):
    def interpolate(self, x, **options):
        return through_floats(super().interpolate, x, **options)


def failing(judge_of, kernels, cases):
    judgements = judge_of(SimpleNamespace(**functions(kernels))).judgements(cases)
    return [case for case, judgement in zip(cases, judgements, strict=True) if judgement.fails]


def trials():
    for name in sorted(NARROW.keys() - STRAY_READS):
        yield pytest.param(name, 0, marks=() if name in EXAMPLES else pytest.mark.slow)
        if name in EXAMPLES:
            yield pytest.param(name, 3, marks=pytest.mark.slow)


@pytest.mark.parametrize(("name", "seed"), list(trials()))
def test_quick_catches_it_where_the_right_kernel_passes(judge_of, name, seed):
    added = [case for case in matrix.cases(Cell(*NARROW[name].cell), seed=seed) if case.edition > 1]
    caught = failing(judge_of, NARROW[name].make(), added)
    assert len(caught) >= (2 if name in EXAMPLES else 1)
    assert not failing(judge_of, WithIntegers(), caught)


@pytest.mark.slow
@pytest.mark.parametrize("name", STRAY_READS)
def test_quick_catches_a_read_that_is_discarded(cli, kernel, name):
    path = kernel(f"""
        import sys
        sys.path.append({str(Path(__file__).parents[2])!r})
        from kernels import narrow, plain
        globals().update(plain.functions(narrow.NARROW[{name!r}].make()))
    """)
    paged = [case for case in matrix.cases(Cell(*NARROW[name].cell)) if case.page]
    run = cli("check", path, *(f"--case={case_id(c)}" for c in paged), "--jobs", 1, save=True)
    assert (run.status, run.counts["fail"]) == (1, 0)
    assert run.counts["crash"] >= 2


def test_the_cases_at_a_page_come_last_in_their_cell():
    for cell in (Cell("interpolate", "bilinear", "int8"), Cell("pad", "reflect", "bool")):
        at_page = [bool(case.page) for case in matrix.cases(cell)]
        assert at_page[-1]
        assert at_page == sorted(at_page)
