"""What the reports say, in the terminal, Markdown and HTML alike."""

import html
import json
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from markdown_it import MarkdownIt

from kernels.switchable import DECLINED, PADS, padding, save
from opconform import console, options
from opconform.cli import main
from opconform.conformance.diagnosis.finding import Picture
from opconform.conformance.diagnosis.pictures import picture
from opconform.reports import maps, pictures, terminal
from opconform.saved import load

FORMATS = ("terminal", "markdown", "html")
RELEASED = Path(__file__).parents[1] / "released/0.1.0"
# The usual fault has the fewest cases, and the rarest one the most.
KERNEL = """
def pad(x, pad, mode="constant", value=None):
    y = reference.pad(x, pad, mode, value)
    if x.ndim == 4 and mode == "reflect":
        raise NotImplementedError("no images")
    if x.dtype.itemsize == 1:
        return y.astype(np.float32)
    if mode == "reflect" and x.ndim == 3:
        return reference.pad(x, pad, "replicate")
    return y[..., 1:] if mode == "constant" and x.ndim == 2 else y
"""
USUAL, OTHER_MODE, CORNER = "output-size", "mode", "value-cast"
CASES = [
    "pad:float32:2x3:mode=constant:pad=1,1",
    "pad:float32:1x2x3:mode=constant:pad=1,1",
    "pad:float32:1x1x4:mode=reflect:pad=2,2",
    "pad:float32:1x2x4:mode=reflect:pad=2,2",
    "pad:float32:1x1x4x4:mode=reflect:pad=1,1,1,1",
    *(f"pad:float8_e5m2:1x1x{length}:mode=constant:pad=1,1" for length in (2, 3, 4)),
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    words = [word for id in CASES for word in ("--case", id)]
    return save(tmp_path_factory.mktemp("wording"), KERNEL, *words)


@pytest.fixture
def text(cli):
    def read(path, name):
        printed = cli("report", path, "--format", name).output
        if name == "html":
            printed = html.unescape(re.sub("<[^>]*>", "", printed.partition("<main>")[2]))
        return printed.replace("`", "")

    return read


@pytest.mark.parametrize("name", FORMATS)
def test_findings_come_in_order_of_who_is_hit_and_open_on_that(text, saved, name):
    assert re.findall(r"This affects ([^,.]*)", text(saved, name)) == [
        "some calls of pad in its default mode (constant) on dense float32 input",
        "some calls of pad in mode reflect on dense float32 input",
        "some calls of pad in its default mode (constant) on dense float8_e5m2 input",
    ]


def test_a_saved_run_keeps_its_own_order_and_counts(cli, saved):
    again = cli("report", saved, save=True)
    assert again.causes == [CORNER, OTHER_MODE, USUAL]
    assert sum(again.counts.values()) == len(CASES)


@pytest.mark.parametrize("name", FORMATS)
def test_totals_leave_out_what_was_declined(text, saved, name):
    said = " ".join(text(saved, name).split())
    assert "diverges: 6 of 7 cases. Not checked: 1 case that it declined as unsupported." in said


@pytest.mark.parametrize("name", FORMATS)
def test_a_pass_says_what_its_keywords_left_out(text, runs, name):
    path = runs(DECLINED)
    declined = json.loads(path.read_text())["targets"][0]["counts"]["unsupported"]
    assert (
        f"Not checked: {declined} cases that it declined as unsupported; "
        f'what -k "{PADS}" leaves out.'
    ) in text(path, name)


def test_a_pass_says_what_its_sample_left_out_and_which_operators(cli, kernel):
    path = kernel("pad, full = reference.pad, reference.full")
    run = cli("check", path, "-k", "reflect and int16", "--sample", 3, "--jobs", 1, save=True)
    rest = run.saved["targets"][0]["sampled_from"] - 3
    assert run.output.splitlines()[-1] == (
        f"my_kernels conforms on a sample of 3 cases. Not checked: {rest} cases outside the "
        'sample; what -k "reflect and int16" leaves out, including all of full.'
    )


def test_the_support_table_is_by_operator_mode_rank_and_dtype(cli, text, saved):
    tokens = MarkdownIt().enable("table").parse(cli("report", saved, "--format", "support").output)
    cells = [now.content for old, now in pairwise(tokens) if old.type in ("th_open", "td_open")]
    assert [cells[at : at + 6] for at in range(0, len(cells), 6)] == [
        ["operator", "mode", "rank", "supported", "fails", "unsupported"],
        ["pad", "constant", "2-D", "", "float32 (1 of 1)", ""],
        ["pad", "constant", "3-D", "float32", "float8_e5m2 (3 of 3)", ""],
        ["pad", "reflect", "3-D", "", "float32 (2 of 2)", ""],
        ["pad", "reflect", "4-D", "", "", "float32"],
    ]
    for name in FORMATS:
        assert re.search(r"pad\W*reflect\W*4-D\W*(unsupported: )?float32", text(saved, name))


def test_a_call_that_was_rightly_refused_is_no_support(cli, kernel):
    path = kernel("pad = reference.pad")
    cli("check", path, "--case", "pad:int8:3:mode=reflect:pad=1", "--json", "run.json")
    assert "int8" not in cli("report", "run.json", "--format", "support").output


@pytest.mark.parametrize("name", FORMATS)
def test_an_old_run_reads_as_a_new_one_does(text, tmp_path, name):
    run = json.loads((RELEASED / "run.json").read_text())
    target = run["targets"][0]
    target["worst_of_bound"] = 1.22e37
    target["findings"][0]["summary"] = "with antialias, the corners are really aligned"
    (tmp_path / "old.json").write_text(json.dumps(run))
    said = text("old.json", name)
    assert "calls of pad in mode reflect on dense int16 input" in said
    assert 'what -k "int16 and (reflect or full)" leaves out' in said
    assert "up to 63,000" in said
    assert not re.search(r"really aligned|\de\+\d\d|workaround", said)


def shown(expected, got, dtype):
    """The texts of the squares that the page marks, as expected and as given."""
    window = picture("", np.array([expected], dtype), np.array([got], dtype))
    saved = Picture(**json.loads(json.dumps(vars(window), allow_nan=False)))
    return [[e.text for e in panel[0] if e.differs] for panel in pictures.panels(saved, False)[:2]]


@pytest.mark.parametrize(
    ("expected", "got", "dtype", "texts"),
    [
        ([np.nan, np.nan], [np.nan, -np.inf], "float32", [["nan"], ["-inf"]]),
        ([1 + 2j, 3], [1 - 2j, 3], "complex64", [["1+2j"], ["1-2j"]]),
        ([0.5, 0.12341], [0.5, 0.12344], "float32", [["0.12341"], ["0.12344"]]),
        ([1.0], [1 + 1e-12], "float64", [["1"], ["1.000000000001"]]),
        ([2**62 + 1], [2**62], "int64", [["4611686018427387905"], ["4611686018427387904"]]),
        ([-0.0, 1], [0.0, 1], "float16", [["-0"], ["0"]]),
        ([1e308], [-1e308], "float64", [["1e+308"], ["-1e+308"]]),
    ],
)
def test_a_picture_shows_the_fault(expected, got, dtype, texts):
    assert shown(expected, got, dtype) == texts


def test_an_old_picture_that_lost_the_fault_is_not_drawn():
    assert pictures.panels(Picture(caption="", expected=[[None]], got=[[None]]), False) == []


def test_a_pads_map_shows_as_agreeing_only_the_pairs_that_do(tmp_path):
    code = padding("if max(pad) == 3: raise NotImplementedError", "if max(pad) == 2: y = -y")
    sweep = load(save(tmp_path, code, "--mode", "reflect", "--max", "3", command="sweep"))
    drawn = maps.of(sweep, "reflect")
    assert (drawn.rest, drawn.paths) == (
        "agrees",
        {
            # Of one element, reflect can crop nothing.
            "untried": "M-3 1h3v1h-3zM-3 2h1v1h-1z",
            "diverges": "M2 1h1v1h-1zM2 2h1v1h-1zM2 3h1v1h-1z",
            # PyTorch refuses an amount as wide as the axis too.
            "refused": "M3 1h1v1h-1zM3 2h1v1h-1zM3 3h1v1h-1z",
        },
    )
    old = replace(sweep, modes={"reflect": replace(sweep.modes["reflect"], unchecked={})})
    assert maps.of(old, "reflect").rest == "unknown"


def test_a_redirected_run_prints_its_progress_while_a_step_lasts(monkeypatch):
    lines, printed = [], Event()
    monkeypatch.setattr(console, "PAUSES", (0.001,))
    monkeypatch.setattr("click.echo", lambda line, err: (lines.append((line, err)), printed.set()))
    for step in options.progress(range(4), "mine", 4):
        while step == 1 and not any("50%" in line for line, _ in lines):
            printed.wait()
            printed.clear()
    assert any(re.fullmatch(r"mine: 50% done after \d+ s", line) and err for line, err in lines)


def test_help_groups_every_command_by_job(cli):
    jobs = dict(re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", cli("--help").output))
    del jobs["Options"]
    listed = {title: re.findall(r"(?m)^  (\w+)", rows) for title, rows in jobs.items()}
    assert sorted(name for names in listed.values() for name in names) == sorted(main.commands)
    assert listed["Check a kernel"][0] == "check"
    assert "Other commands" not in listed


def test_the_terminal_cuts_a_long_table_of_support(text, saved, monkeypatch):
    monkeypatch.setattr(terminal, "_MOST_ROWS", 1)
    table = text(saved, "terminal").partition("Support of")[2].partition("\n\n")[0]
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["pad", "reflect", "4-D", "unsupported:", "float32"],
        ["and", "1", "more", "row"],
    ]
