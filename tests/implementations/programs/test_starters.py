import subprocess

import pytest

NEAREST = ("-k", "nearest and (float32 or uint8)", "--jobs", 1)
FEW = ("-k", "interpolate and nearest and float32", "--sample", 80)
IGNORE_STRIDE = ("j * x->strides[axis]", "j * (axis == x->rank - 1 ? 1 : x->strides[axis])")


def test_the_python_starter_passes(cli):
    assert cli("init", "python", "new").status == 0
    outcome = cli("check", "new/my_kernels.py", *NEAREST, save=True)
    assert outcome.status == 0
    assert outcome.counts["pass"] > 500
    assert outcome.counts["unsupported"] == 0


def test_the_c_starter_passes(cli, starter):
    outcome = cli("check", f"exec:{starter('c')}", *NEAREST, save=True)
    assert outcome.status == 0
    assert outcome.counts["pass"] > 500
    assert outcome.counts["unsupported"] == 0


def test_the_header_is_also_cpp(cli):
    cli("init", "c", ".")
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc++"]
    assert subprocess.run(["c++", *flags, "kernel.c"]).returncode == 0


@pytest.mark.slow
def test_an_ignored_stride_is_found_live_and_through_vectors(cli, starter, run_vectors):
    program = starter("c", IGNORE_STRIDE)
    live = cli("check", f"exec:{program}", *FEW, "--jobs", 1, save=True)
    assert (live.status, live.causes[0]) == (1, "strides")

    assert (
        cli(
            "vectors",
            "out",
            "-k",
            "interpolate and forward and nearest and float32",
            "--sample",
            80,
        ).status
        == 0
    )
    run_vectors(program, "out")
    graded = cli("grade", "out", "--jobs", 1, save=True)
    assert (graded.status, graded.causes) == (1, ["strides"])
    assert graded.counts["fail"] == live.counts["fail"]
    assert cli(*graded.findings[0]["replay"].split()[1:]).status == 1


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("out->data[-1] = 0;", "stray-write"),
        ("x->data[0] ^= 1;", "input-modified"),
        ('printf("giving up\\n"); abort();', "crash"),
    ],
)
def test_what_a_program_does_to_memory_comes_back(cli, starter, statement, cause):
    program = starter("c", ("    return oc_ok();", f"{statement} return oc_ok();"))
    case = "interpolate:float32:1x1x3:mode=nearest:size=5"
    outcome = cli("check", f"exec:{program}", "--case", case, save=True)
    assert (outcome.status, outcome.causes) == (1, [cause])
    if cause == "crash":
        assert "SIGABRT" in outcome.output
        assert "giving up" in outcome.output


def test_init_overwrites_nothing_and_then_writes_nothing(cli, tmp_path):
    (tmp_path / "opconform.h").write_text("mine")
    outcome = cli("init", "c", ".")
    assert outcome.status == 2
    assert "opconform.h" in outcome.output
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("opconform.h", "mine")
    ]


@pytest.mark.slow
def test_grade_names_a_wrong_coordinate_as_check_does(cli, starter, run_vectors):
    program = starter("c", ("(float)i * step", "((float)i + 0.5f) * step"))
    chosen = ("-k", "nearest and float32 and forward and 4d", "--sample", 30)
    cli("vectors", "out", *chosen)
    run_vectors(program, "out")
    live = cli("check", f"exec:{program}", *chosen, "--jobs", 1, save=True)
    graded = cli("grade", "out", "--jobs", 1, save=True)
    assert graded.causes[0] == "coordinate"
    assert graded.findings[0]["summary"] == live.findings[0]["summary"]
