"""Saved runs, read back and rendered."""

import json
from dataclasses import replace
from itertools import takewhile
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from kernels.switchable import DECLINED, HOSTILE, KNOWN, SECOND, SPREAD, hostile_run, padding, save
from opconform import saved
from opconform.reports import markdown


def edited(path, folder, change):
    data = json.loads(path.read_text())
    change(data)
    (folder / "edited.json").write_text(json.dumps(data))
    return folder / "edited.json"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_run(tmp_path_factory.mktemp("hostile"))


def test_report_gives_what_check_gave(cli, gate, recorded, tmp_path):
    files = ["--markdown", "a.markdown", "--junit", "a.junit", "--html", "a.html"]
    checked = gate(KNOWN, SECOND, options=["--json", "run.json", *files])
    again = cli("report", "run.json")
    assert (again.status, again.output) == (checked.status, checked.output)
    for name in ("markdown", "junit", "html"):
        assert (
            cli("report", "run.json", "--format", name).output
            == (tmp_path / f"a.{name}").read_text()
        )


def test_markdown_has_the_table_first_and_findings_folded(cli, runs):
    page = (
        MarkdownIt()
        .enable("table")
        .render(cli("report", runs(KNOWN, SECOND), "--format", "markdown").output)
    )
    assert page.startswith("<table>")
    assert "<strong>DIVERGES</strong>" in page
    assert page.count("<details><summary><b>FAIL</b>") == 2


def test_markdown_stays_under_the_limit_and_says_what_it_left_out(runs):
    run = saved.load(runs(KNOWN))
    many = replace(run.targets[0], findings=run.targets[0].findings * 500)
    text = markdown.render(replace(run, targets=[many]))
    assert 50_000 < len(text.encode()) <= markdown.MAX_BYTES < 65_536
    assert text.count("<details>") == text.count("</details>")
    assert "Left out to fit a comment" in text


def test_a_targets_words_stay_text_in_markdown(cli, hostile):
    text = cli("report", hostile, "--format", "markdown").output
    tokens = MarkdownIt().enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    grid = takewhile(lambda token: token.type != "table_close", tokens)
    assert sum(token.type == "td_open" for token in grid) == 3
    assert any("@octocat" in token.content for token in tokens if token.type == "fence")
    assert any("<img" in token.content for token in inline if token.type == "code_inline")
    for token in [*tokens, *inline]:
        if token.type in ("text", "html_inline", "html_block"):
            assert "<img" not in token.content
            assert "<script" not in token.content
    assert not any(token.type == "link_open" for token in inline)


def test_a_targets_words_stay_text_in_junit_and_the_terminal(cli, hostile):
    root = ElementTree.fromstring(cli("report", hostile, "--format", "junit").output)
    assert HOSTILE[:50] in "".join(root.itertext())
    assert root.find("testsuite").get("name").startswith("<img")
    shown = cli("report", hostile).output
    assert r"\x1b[31m \x00 \udc80 é" in shown
    assert all(character.isprintable() for character in shown.replace("\n", ""))


def test_junit_has_a_test_for_each_cell(cli, runs, recorded):
    done = cli("report", runs(KNOWN, SECOND), "--baseline", recorded, "--format", "junit")
    suite = ElementTree.fromstring(done.output).find("testsuite")
    assert {case.get("name"): [each.tag for each in case] for case in suite.iter("testcase")} == {
        "pad-circular-int16": ["failure"],
        "pad-reflect-int16": ["skipped"],
        "pad-replicate-int16": [],
    }
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "--case pad:int16" in suite.find("testcase/failure").text


def test_runs_of_other_versions_stand_side_by_side(cli, runs, tmp_path):
    def upgrade(data):
        data["environment"]["torch"] = "9.0"
        data["environment"]["quirks"]["quirk.column.1"] = False

    done = cli("report", runs(KNOWN), edited(runs(), tmp_path, upgrade), save=True)
    assert done.status == 1
    names = [target["name"] for target in done.saved["targets"]]
    assert names == ["my_kernels (check)", "my_kernels (edited)"]
    assert "Quirks that are gone from PyTorch 9.0: quirk.column.1" in done.output


def test_a_saved_sweep_renders_in_every_format(cli, tmp_path):
    fault = "if x.shape[-1] == 3: y = wrong()"
    words = ["--mode", "reflect", "--max", "4"]
    sweep = save(tmp_path, padding(fault), *words, command="sweep")
    done = {
        name: cli("report", sweep, "--format", name)
        for name in ("terminal", "markdown", "junit", "html")
    }
    assert {each.status for each in done.values()} == {1}
    assert all("3 by 1" in each.output for each in done.values())


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ((KNOWN, SECOND), "a new fault: pad output-size"),
        ((SPREAD,), "has spread"),
        ((), "is gone"),
        ((KNOWN, DECLINED), "now unsupported"),
    ],
)
def test_diff_names_what_changed(cli, runs, faults, words):
    done = cli("diff", runs(KNOWN), runs(*faults))
    assert done.status == 1
    assert words in done.output


def test_diff_shows_versions_and_quirks(cli, runs, tmp_path):
    def upgrade(data):
        data["environment"]["torch"] = "9.0"
        data["environment"]["quirks"]["quirk.column.1"] = False

    done = cli("diff", runs(KNOWN), edited(runs(KNOWN), tmp_path, upgrade))
    assert done.status == 0
    assert "->  9.0" in done.output
    assert "Quirks that are gone from PyTorch: quirk.column.1" in done.output
    assert "1 finding unchanged" in done.output
