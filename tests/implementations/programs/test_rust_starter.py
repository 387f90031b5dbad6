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


def test_the_examples_with_further_arrays_pass(cli, starter):
    keywords = "forward and float32 and (max_pool2d or grid_sample and nearest)"
    chosen = ("-k", keywords, "--sample", 150, "--jobs", 1)
    outcome = cli("check", f"exec:{starter('rust')}", *chosen, save=True)
    assert (outcome.status, outcome.counts["unsupported"]) == (0, 0)
    assert {cell["op"] for cell in outcome.saved["targets"][0]["cells"]} == {
        "max_pool2d",
        "grid_sample",
    }


@pytest.mark.parametrize(("page", "offset"), [("end", 24), ("start", -1)])
def test_a_discarded_read_faults_at_an_unreadable_page(cli, starter, page, offset):
    line = 'let scales: Vec<f64> = call.list("scale_factor");'
    read = f"unsafe {{ call.x.as_mut_ptr().offset({offset}).read_volatile() }};"
    case = "interpolate:float32:1x2x3:mode=nearest:size=5"
    chosen = ("--case", case, "--case", f"{case}:page={page}", "--jobs", 1)
    counts = cli("check", f"exec:{starter('rust', (line, line + read))}", *chosen, save=True).counts
    assert (counts["pass"], counts["crash"]) == (1, 1)
