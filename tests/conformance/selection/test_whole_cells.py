"""Which cases a baseline makes of a selection."""

from dataclasses import replace

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.samples import Record
from opconform.conformance.selection.selection import Selection

CELL = Cell("pad", "reflect", "int16")
QUICK = list(map(case_id, matrix.cases(CELL)))


def lots(keywords=None, ids=(), sample=None, tier="quick", stated=None):
    selection = replace(Selection.parse(tier, 0, keywords, ids, sample), whole=True)
    plan = Plan(selection, ["pad"], stated)
    batches = list(map(plan.batch, plan.cells))
    assert not any(batch.partial for batch in batches)
    return {name: list(map(case_id, lot)) for each in batches for name, lot in each.lots.items()}


def test_a_sample_or_a_case_of_the_matrix_brings_its_cell():
    assert lots("reflect and int16", sample=1) == {"pad reflect int16": QUICK}
    assert lots(ids=[QUICK[5]]) == {"pad reflect int16": QUICK}


def test_a_case_outside_the_matrix_stands_alone():
    own = "pad:int16:1x2x9:mode=reflect:pad=3,4"
    assert lots(ids=[own]) == {own: [own]}


def test_the_full_tier_has_the_quick_one_as_a_lot():
    full = lots("reflect and int16", tier="full")
    assert list(full) == ["pad reflect int16", "full: pad reflect int16"]
    assert full["pad reflect int16"] == QUICK


def test_a_slow_targets_sample_is_the_same_under_any_keywords():
    every, some = lots(stated=200), lots("reflect and 3d", stated=200)
    oldest = {
        case_id(c)
        for cell in matrix.cells()
        if cell.op == "pad"
        for c in matrix.cases(cell)
        if c.edition == 1
    }
    assert len(oldest.intersection(id for ids in every.values() for id in ids)) == 200
    assert some
    assert all(every[name] == cases for name, cases in some.items())


def test_a_baseline_of_the_first_edition_keeps_the_sample_that_it_pinned():
    def names(record):
        plan = Plan(Selection(whole=True), ["full"], 20, record)
        return {name.partition(":")[0] for cell in plan.cells for name in plan.batch(cell).lots}

    for is_updated in (False, True):
        assert names(Record(["20 of quick: full int8"], {}, is_updated)) == {"20 of quick"}
    assert names(Record(is_updated=True)) == {"sample 20"}
