"""A sweep held to a baseline."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

KERNEL = """
    def interpolate(x, size, mode):
        y, pair = reference.interpolate(x, size, mode=mode), (x.shape[-1], size[-1])
        {}
        return y

    def pad(x, pad, mode):
        return reference.pad(x, pad, mode)
"""
KNOWN = "y += mode == 'area' and pair in [(2, 3), (3, 1)]"


@pytest.fixture
def gate(cli, kernel):
    def run(fault, *words, code=KERNEL, modes=("area", "nearest"), limit=3):
        # Python would take a kernel that is rewritten within a second from its cache.
        shutil.rmtree("__pycache__", ignore_errors=True)
        named = [word for mode in modes for word in ("--mode", mode)]
        common = "--max", limit, "--jobs", 1, "--baseline", "known.toml"
        done = cli("sweep", kernel(code.format(fault)).name, *common, *named, *words, save=True)
        Path("s.json").write_text(json.dumps(done.saved))
        return done

    return run


@pytest.fixture
def known(gate):
    run = gate(KNOWN, "--update-baseline")
    assert (run.status, "Recorded 1 known finding" in run.output) == (0, True)
    return Path("known.toml")


def test_a_known_fault_is_green_and_keeps_its_reason(cli, gate, known):
    known.write_text(known.read_text().replace('reason = ""', 'reason = "ours"  # a comment'))
    text, run = known.read_text(), gate(KNOWN)
    assert (run.status, "2 of 18 pairs diverge as known" in run.output) == (0, True)
    assert "area  ours" in run.output
    assert cli("report", "s.json").status == 0
    assert 'failures="0"' in cli("report", "s.json", "--format", "junit").output
    assert "as known</span>" in cli("report", "s.json", "--format", "html").output
    assert gate(KNOWN, "--update-baseline").status == 0
    assert known.read_text() == text


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (f"{KNOWN}; y += mode == 'nearest' and pair == (1, 2)", "new"),
        (KNOWN.replace("]", ", (1, 1)]"), "spread"),
        (KNOWN.replace(", (3, 1)", ""), "shrunk"),
        (KNOWN.replace("(3, 1)", "(3, 2)"), "altered"),
        (f"{KNOWN}; y[y > 0] *= 1 + 99 * (mode == 'area' and pair == (3, 1))", "worse"),
        ("pass", "gone"),
        (f"{KNOWN}\n        if pair == (2, 2): raise NotImplementedError", "unsupported"),
        (f"{KNOWN}\n        if pair == (2, 2): __import__('os').abort()", "new"),
    ],
)
def test_each_change_is_red(gate, known, fault, kind):
    run = gate(fault)
    assert run.status == 1
    assert {change["kind"] for change in run.saved["held"]["gate"]["changes"]} == {kind}


def test_the_printed_command_accepts_a_change(cli, gate):
    words = "--dtype", "float64", "--axis", "height", "--strict"
    assert gate("pass", *words, "--update-baseline").status == 0
    run = gate("y += 1", *words)
    assert (run.status, cli("report", "s.json").status) == (1, 1)
    assert 'failures="0"' not in cli("report", "s.json", "--format", "junit").output
    accept = run.output.partition("To accept this: ")[2].splitlines()[0]
    assert cli(*shlex.split(accept)[1:], "--jobs", 1).status == 0
    assert gate("y += 1", *words).status == 0


def test_what_was_never_recorded_cannot_be_compared(cli, gate, known):
    assert gate(KNOWN, limit=4).status == 2
    assert cli("report", "s.json").status == 2
    assert gate(KNOWN, "--strict").status == 2
    assert gate(KNOWN, modes=["nearest"]).status == 0


def test_a_function_that_is_no_longer_offered_is_red(gate):
    assert gate("pass", "--update-baseline", modes=(), limit=1).status == 0
    run = gate("pass", modes=(), limit=1, code=KERNEL.replace("def pad", "def other"))
    assert (run.status, "DROPPED" in run.output) == (1, True)


def test_a_sweep_that_computed_nothing_is_neither_green_nor_recorded(gate, known):
    text = known.read_text()
    assert gate("raise NotImplementedError").status == 1
    assert gate("raise NotImplementedError", "--update-baseline").status == 1
    assert known.read_text() == text


def test_a_missing_or_damaged_baseline_is_refused(gate):
    assert "there is no baseline" in gate(KNOWN).output
    Path("known.toml").write_text("format = 7\n")
    assert gate(KNOWN, "--update-baseline").status == 2
    assert Path("known.toml").read_text() == "format = 7\n"


def test_one_file_serves_check_and_sweep(cli, gate, known):
    check = "check", "my_kernels.py", "--case", "pad:int8:2:pad=1,1", "--baseline", known
    assert cli(*check).status == 2
    assert cli(*check, "--update-baseline").status == cli(*check).status == 0
    assert gate(KNOWN).status == 0


def test_a_damaged_gate_in_a_saved_sweep_is_refused(cli, gate, known):
    saved = gate(KNOWN).saved
    saved["held"]["findings"] = []
    Path("damaged.json").write_text(json.dumps(saved))
    assert cli("report", "damaged.json").status == 2
