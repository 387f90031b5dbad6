import pytest

pytestmark = pytest.mark.rust

IGNORE_STRIDE = (
    "j as isize * x.strides[axis]",
    "j as isize * if axis + 1 == x.shape.len() { 1 } else { x.strides[axis] }",
)


def test_the_starter_passes(cli, starter):
    outcome = cli("check", f"exec:{starter('rust')}", "-k", "nearest and not 5d", save=True)
    assert outcome.status == 0
    assert outcome.counts["pass"] > 1000
    assert outcome.counts["unsupported"] == 0


def test_an_ignored_stride_is_found_live_and_through_vectors(cli, starter, run_vectors):
    program = starter("rust", IGNORE_STRIDE)
    chosen = ("-k", "nearest and float32 and forward", "--sample", 80)
    live = cli("check", f"exec:{program}", *chosen, save=True)
    assert (live.status, live.causes[0]) == (1, "strides")
    cli("vectors", "out", *chosen)
    run_vectors(program, "out")
    graded = cli("grade", "out", save=True)
    assert (graded.status, graded.causes) == (1, ["strides"])
