"""Files that opconform 0.1.0 wrote, in the folder of that name. They are never recorded again."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opconform
from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.conformance.workers import worker

RELEASED = Path(__file__).with_name("0.1.0")
RECORDED = "int16 and (reflect or circular or full or full_like) or float32 and linear and forward"
HERE = "    # Tests add a fault here.\n"


@pytest.fixture(autouse=True)
def released(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def gate(cli):
    """Holds faulty.py, with one piece of its text replaced, to its baseline."""

    def run(keywords, old="", new="", *options):
        source = (RELEASED / "faulty.py").read_text()
        assert old in source
        Path("faulty.py").write_text(source.replace(old, new))
        words = ["faulty.py", "-k", keywords, "--baseline", "known.toml", "--jobs", 1]
        return cli("check", *words, *options, save=True)

    return run


def test_the_baseline_is_green_for_the_same_kernel_and_says_what_it_cannot_see(gate):
    run = gate(RECORDED)
    assert run.status == 0, run.output
    assert "known.toml does not pin the values of" in run.output
    assert "To update it to edition" in run.output
    assert Path("known.toml").read_bytes() == (RELEASED / "known.toml").read_bytes()


@pytest.mark.parametrize(
    ("keywords", "old", "new"),
    [
        ("int16 and reflect", "x.ndim == 3", "x.ndim >= 3"),
        ("int16 and reflect", 'reference.pad(x, pad, "replicate")', "np.zeros_like(y)"),
        ("int16 and full", "y.ndim == 2", "y.ndim >= 2"),
        ("float32 and linear and forward", "align_corners=True)", "align_corners=True) * 0"),
    ],
    ids=["spread", "zeros", "dtype-spread", "arithmetic"],
)
def test_the_baseline_is_red_for_a_worse_kernel(gate, keywords, old, new):
    assert gate(keywords, old, new).status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keywords", "old", "new"),
    [
        ("int16 and full", "y.astype(np.int32)", "np.zeros_like(y, np.int32)"),
        ("int16 and full", "y.astype(np.int32)", "y.astype(np.int64)"),
        ("int16 and full_like", "y.ravel()", "np.zeros_like(y).ravel()"),
        ("int16 and circular", "out.ndim == 4:\n", "out.ndim == 4:\n        out[...] = 0\n"),
        ("int16 and reflect", HERE, "    if out is None and x.ndim == 3:\n        y[...] = 0\n"),
    ],
    ids=["dtype", "another-dtype", "shape", "stray-write", "second-call"],
)
def test_what_an_old_pin_cannot_see_turns_the_gate_red_once_it_is_updated(gate, keywords, old, new):
    blind = gate(keywords, old, new)
    assert (blind.status, "To update it" in blind.output) == (0, True)
    assert gate(keywords, "", "", "--update-baseline").status == 0
    same = gate(keywords)
    assert (same.status, "To update it" in same.output) == (0, False)
    assert gate(keywords, old, new).status == 1


@pytest.mark.slow
def test_a_fault_that_only_a_newer_edition_shows_is_advice_until_an_update(gate, cli):
    fault = HERE, "    if out is None and mode == 'reflect' and x.ndim == 4:\n        y[...] = 0\n"
    run = gate("int16 and reflect", *fault)
    assert run.status == 0
    assert "ADVICE  faulty  pad" in run.output
    assert "ADVICE" in cli("report", shutil.copy("saved.json", "a.json"), "--format", "html").output
    # An update of other cells leaves these to the edition that recorded them.
    assert gate("int16 and full", *fault, "--update-baseline").status == 0
    assert gate("int16 and reflect", *fault).status == 0
    assert gate("int16 and reflect", "", "", "--update-baseline").status == 0
    assert gate("int16 and reflect", *fault).status == 1


def test_a_baseline_of_a_later_edition_is_refused(gate):
    text = Path("known.toml").read_text()
    Path("known.toml").write_text(text.replace("versions =", "edition = 999\nversions ="))
    run = gate("int16 and full")
    assert (run.status, "edition 999" in run.output) == (2, True)


NEW_CASES = """

def _added(draw):
    yield pad_case(draw, (2, 3, 977), [(1, 2)])
    yield pad_case(draw, (2, 3, 4, 977), [(1, 2), (2, 1)])


ADDED = {**globals().get("ADDED", {}), 90: _added}
"""
NEW_OPERATOR = """
from dataclasses import dataclass

from opconform.spec.answers import Bits, Expectation, Ruling, Standing
from opconform.spec.operator import Operator


@dataclass(frozen=True)
class Clone:
    mode = ""

    def nominal_shape(self, shape):
        return shape

    def ruling(self, shape, strides, dtype, *, backward):
        return Ruling(Standing.VALID, "call.result.1")


def expect(call, x):
    return Expectation(Bits(x))


CLONE = Operator(edition=91, call=Clone, leading=("x",), pytorch="clone", expect=expect)
OPERATORS = {"clone": CLONE}
"""
ITS_CASES = """
from opconform.conformance.cases.case import Cell
from opconform.spec.clone.operators import Clone


def cells():
    return [Cell("clone", "", "int16")]


def cases(draw):
    return [draw.case((3, n), Clone()) for n in (2, 5)]
"""
LATER = """
import json, pathlib, sys
from click.testing import CliRunner
from opconform.cli import main

def gate(old, new, *options):
    pathlib.Path("faulty.py").write_text(sys.argv[1].replace(old, new))
    words = ["check", "faulty.py", "-k", "int16 and (reflect or clone)", "--baseline", "known.toml"]
    run = CliRunner().invoke(main, [*words, "--jobs", "1", *options])
    return run.exit_code, run.output

spread = "x.ndim == 3", "x.ndim >= 3"
runs = [gate("", ""), gate(*spread), gate("", "", "--update-baseline"), gate("x * 0", "x * 1")]
print(json.dumps(runs))
"""


@pytest.mark.slow
def test_the_baseline_holds_after_cases_and_an_operator_are_added(tmp_path):
    package = shutil.copytree(Path(opconform.__file__).parent, tmp_path / "later/opconform")
    with (package / "conformance/matrix/pad.py").open("a") as file:
        file.write(NEW_CASES)
    (package / "spec/clone").mkdir()
    (package / "spec/clone/__init__.py").touch()
    (package / "spec/clone/operators.py").write_text(NEW_OPERATOR)
    (package / "conformance/matrix/clone.py").write_text(ITS_CASES)
    fault = "    if x.shape[-1:] == (977,):\n        y[...] = 0\n"
    source = (RELEASED / "faulty.py").read_text().replace(HERE, fault)
    command = [sys.executable, "-c", LATER, f"{source}\ndef clone(x):\n    return x * 0\n"]
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment)
    same, worse, updated, changed = json.loads(printed)
    assert same[0] == 0, same[1]
    advice = re.search(
        r"Advice: (\d+) cases fail only in checks that are newer than known", same[1]
    )
    assert int(advice[1]) >= 4  # those that are added here, beside those of edition 2
    assert "ADVICE  faulty  clone" in same[1]
    assert (worse[0], updated[0], changed[0]) == (1, 0, 1)
    assert "edition = 91" in (tmp_path / "known.toml").read_text()


def test_the_saved_run_opens_whole_and_compares_with_todays(cli, gate):
    old = json.loads(Path("run.json").read_text())
    again = cli("report", "run.json", save=True)
    assert again.status == 1
    for now, then in zip(again.findings, old["targets"][0]["findings"], strict=True):
        # Later fields are there too, and empty.
        example = then["example"] | {"operands": {}, "measured": ""}
        assert now == then | {"worst": None, "example": example}
    assert again.counts == old["targets"][0]["counts"]
    assert cli("report", "run.json", "--baseline", "known.toml").status == 0
    cli("check", "faulty.py", "-k", old["selection"]["keywords"], "--json", "new.json", "--jobs", 1)
    assert cli("diff", "run.json", "new.json").status == 0
    assert cli("diff", "new.json", "run.json").status == 0


@pytest.mark.parametrize("name", ["terminal", "markdown", "junit", "html"])
def test_the_saved_run_and_sweep_render(cli, name):
    run = cli("report", "run.json", "sweep.json", "--format", name)
    assert run.status == 1
    assert "reflect behaves as replicate" in run.output
    assert "linear" in run.output


def test_the_sweep_is_the_same_today(cli):
    modes = "--mode", "linear", "--mode", "reflect"
    run = cli("sweep", "faulty.py", "--max", 4, *modes, "--jobs", 1, save=True)
    old = json.loads(Path("sweep.json").read_text())["modes"]
    assert {key: mode | old[key] for key, mode in run.saved["modes"].items()} == run.saved["modes"]
    assert run.saved["modes"].keys() == old.keys()


def test_the_vectors_still_grade(cli):
    run = cli("grade", "vectors", "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"], run.counts["fail"]) == (1, 2, 1)
    assert "cannot show that it still lists every exported case" in run.output


def digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def first_edition(cells, *how):
    return [case for cell in cells for case in matrix.cases(cell, *how) if case.edition == 1]


@pytest.mark.slow
def test_the_first_edition_keeps_its_cases_their_ids_and_their_bits():
    def ids(cases):
        return digest(f"{case_id(case)}\n".encode() for case in cases if case.edition == 1)

    cells = [cell for cell in matrix.cells() if first_edition([cell])]
    quick = first_edition(cells)
    replayed = (parse_case(case_id(case)) for case in quick[::37])
    sampled = Plan(Selection(whole=True), ["interpolate"], 200).batches()
    assert {
        "quick": ids(quick),
        "bits": digest(x.buffer.tobytes() for c in replayed for x in make_inputs(c).values()),
        "full": ids(first_edition(cells[::23], "full", 3)),
        "conventions": ids(first_edition(matrix.cells("all")[::11])),
        "limits": ids(first_edition(cells, "limits")),
        "sample": ids(case for batch in sampled for case in batch),
    } == json.loads((RELEASED / "cases.json").read_text())


def test_the_public_imports_and_those_of_saved_reproducers_work():
    from opconform.implementations.cupy import pad as on_gpu
    from opconform.implementations.jax import pad as traced
    from opconform.implementations.targets import Source
    from opconform.spec.convention import Convention
    from opconform.spec.presets import PRESETS
    from opconform.spec.resample import SETTINGS

    resize, x = Source("reference").module().resize, [[0.0, 4.0]]
    for convention in (Convention(filter="linear"), PRESETS["opencv"](), SETTINGS["opencv"]()):
        assert resize(np.float32(x), (1, 4), convention).ravel().tolist() == [0, 1, 3, 4]
    assert traced(np.float32(x), (1, 0)).ravel().tolist() == [0, 0, 4]
    assert callable(on_gpu)


def test_crashes_in_newer_checks_cost_the_older_ones_no_turn(gate, monkeypatch):
    monkeypatch.setattr(worker, "_TOLERANT_SECONDS", 6)
    monkeypatch.setattr(worker, "_TOTAL_SECONDS", 6)
    crash = "    if out is None:\n        __import__('time').sleep(0.5)\n        raise SystemExit\n"
    run = gate("int16 and reflect", HERE, crash)
    assert run.status == 0, run.output
    assert min(run.counts["not_run"], run.counts["crash"]) > 0


def test_a_run_of_an_older_edition_cannot_lower_a_baseline(cli, gate):
    assert gate("int16 and full", "", "", "--update-baseline").status == 0
    before = Path("known.toml").read_text()
    run = cli("report", "run.json", "--baseline", "known.toml", "--update-baseline")
    assert (run.status, "this run is of edition 1" in run.output) == (2, True)
    assert Path("known.toml").read_text() == before
