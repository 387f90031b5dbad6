from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.spec.operators import OPERATORS


def test_shards_are_even_and_share_no_cell():
    selection, cells, sizes = Selection.parse("quick", 0, "pad and forward", [], None), [], []
    for index in (1, 2, 3):
        plan = Plan(selection, OPERATORS)
        plan.keep_shard(index, 3)
        cells += plan.cells
        sizes.append(list(map(len, plan.batches())))
    assert sorted(cells) == sorted(Plan(selection, OPERATORS).cells)
    # No cell can move from the fullest shard to the emptiest and make them more even.
    fullest, emptiest = max(sizes, key=sum), min(sizes, key=sum)
    assert sum(fullest) - sum(emptiest) <= min(fullest)
