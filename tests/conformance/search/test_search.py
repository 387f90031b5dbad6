"""check --search, on faults that the matrix does not have."""

import itertools
import re
import shutil
import tomllib
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from kernels.switchable import KNOWN, padding
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.search import rounds

# No case of the matrix has a batch, channels and a width that are all this large.
NARROW = (
    'if mode == "{}" and x.ndim >= {} and min(x.shape[:2]) > 3 and x.shape[-1] > 9 and y.size: '
    "y[..., -1] ^= 1"
)
CIRCULAR = "circular and int16"
SEARCH = ("--search", 2)


@pytest.fixture(autouse=True)
def steady_clock(monkeypatch):
    """Time passes only as the search looks at it, so it gets as far on any machine."""
    ticks = itertools.count(step=0.01)
    monkeypatch.setattr(rounds, "time", SimpleNamespace(monotonic=ticks.__next__))


def check(cli, kernel, *words, faults=()):
    return cli("check", kernel(padding(*faults)), "--jobs", 1, *words, save=True)


def searched(run):
    return [cell for cell in run.saved["targets"][0]["cells"] if cell["searched"]]


def test_a_correct_kernel_passes_and_only_what_is_selected_is_drawn(cli, kernel):
    run = check(cli, kernel, "-k", f"{CIRCULAR} and stepped", "--tier", "none", "--search", 0.3)
    (cell,) = searched(run)
    assert (run.status, cell["mode"], cell["dtype"]) == (0, "circular", "int16")
    assert list(cell["layouts"]) == ["stepped"]
    assert "none fails" in run.output


@pytest.mark.slow
def test_what_it_finds_is_shrunk_replays_and_can_be_pinned(cli, kernel, tmp_path):
    faults = [NARROW.format("circular", 3)]
    assert check(cli, kernel, "-k", CIRCULAR, faults=faults).status == 0
    run = check(cli, kernel, "-k", CIRCULAR, "--search", 4, "--junit", "out.xml", faults=faults)
    assert run.status == 1
    assert {parse_case(each["smallest"]).shape[:2] for each in run.findings} == {(4, 4)}
    failed = [c.get("name") for c in ElementTree.parse("out.xml").iter("testcase") if len(c)]
    assert failed == ["search-pad-circular-int16"]
    shutil.copy("saved.json", "found.json")
    assert cli("report", "found.json").output == run.output
    assert cli("diff", "found.json", "found.json").status == 0
    assert cli(*run.findings[0]["replay"].split()[1:]).status == 1

    settings = re.search(r"  \[tool.opconform\].*?\n  \]", run.output, re.DOTALL)[0]
    assert run.findings[0]["smallest"] in tomllib.loads(settings)["tool"]["opconform"]["cases"]
    (tmp_path / "pyproject.toml").write_text(settings)
    assert check(cli, kernel, "-k", CIRCULAR, faults=faults).status == 1


@pytest.mark.slow
def test_under_a_baseline_a_known_fault_is_green_however_often_it_is_met(gate, recorded):
    run = gate(KNOWN, options=SEARCH, saving=True)
    assert run.status == 0, run.output
    assert sum(cell["counts"].get("fail", 0) for cell in searched(run)) > 10


@pytest.mark.slow
def test_a_fault_with_no_entry_is_red_even_in_a_known_cell_and_is_never_recorded(gate, tmp_path):
    faults, cell = (KNOWN, NARROW.format("reflect", 4)), "reflect and int16"
    assert gate(*faults, keywords=cell, options=["--update-baseline"]).status == 0
    before = (tmp_path / "known.toml").read_text()
    run = gate(*faults, keywords=cell, options=("--search", 4, "--update-baseline"))
    assert run.status == 1
    assert "in search: pad reflect int16" in run.output
    assert "To pin what only the search found" in run.output
    assert (tmp_path / "known.toml").read_text() == before


@pytest.mark.slow
def test_shards_search_their_own_cells_and_merge(cli, kernel):
    words = ("-k", "int16 and (reflect or circular)", "--search", 0.5)
    for index in (1, 2):
        run = check(cli, kernel, *words, "--shard", f"{index}/2", faults=[KNOWN])
        assert len(searched(run)) == 1
        shutil.copy("saved.json", f"{index}.json")
    merged = cli("report", "1.json", "2.json", save=True)
    assert (merged.status, len(searched(merged)), merged.causes) == (1, 2, ["mode"])
    assert merged.findings[0]["cases"] == merged.counts["fail"]


@pytest.mark.parametrize(
    "words",
    [
        *(("--search", bad) for bad in (0, -1, "nan", "inf", "soon")),
        ("--search", 1, "--case", "full:int8:2:value=1"),
        *(("--diagnosis-time", bad) for bad in (-1, "nan")),
    ],
)
def test_bad_values_are_refused(cli, words):
    run = cli("check", "reference", *words)
    assert (run.status, words[0] in run.output) == (2, True)


def test_with_no_time_for_diagnosis_a_fault_still_fails_but_gets_no_cause(cli, kernel):
    words = ("--case", "pad:int16:1x2x9:mode=reflect:pad=3,4")
    assert check(cli, kernel, *words, faults=[KNOWN]).causes == ["mode"]
    run = check(cli, kernel, *words, "--diagnosis-time", 0, faults=[KNOWN])
    assert (run.status, run.causes) == (1, ["unexplained"])
