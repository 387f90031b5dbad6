"""The manual's examples run, and its links lead somewhere."""

import glob
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from opconform.conformance.cases.ids import parse_case

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "../README.md",
        "audit.md",
        "check.md",
        "conventions.md",
        "translate.md",
        "life-of-a-case.md",
        "pooling.md",
        "preprocess.md",
    ],
)
def test_each_command_prints_what_the_page_shows(cli, capsys, name):
    page = ROOT / "docs" / name
    Path("examples").symlink_to(ROOT / "examples")
    for code in blocks(page, "python"):
        Path(code.split()[1]).write_text(code)
    sessions = [each for block in blocks(page, "console") for each in block.split("$ ")[1:]]
    assert sessions
    for command, *shown in map(str.splitlines, sessions):
        program, *words = shlex.split(command)
        if program == "python":
            runpy.run_path(words[0])
        printed = capsys.readouterr().out if program == "python" else cli(*words).output
        pattern = "".join(".*" if line == "..." else re.escape(line) + "\n" for line in shown)
        pattern = re.sub(r"\d+\\\.\d+\\\.\d+(\\\+cpu)?", r"\\S+", pattern)  # any release
        assert re.fullmatch(pattern, printed, re.DOTALL), printed


# Commands that need another machine or a system environment, or that install something.
ELSEWHERE = r"ssh|adb|qemu|ggml|acl\b(?!-)|dfdx\b(?!-)|pip |apt-get|micromamba"
# The settings keep each run short.
CONVENTIONS = '[tool.opconform]\nkeywords = "nearest and float32 and stepped"\njobs = 1\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gate.md", "reports.md", "other-languages.md", "targets.md", "conventions.md"]
)
def test_each_command_runs(cli, kernel, monkeypatch, name):
    page = ROOT / "docs" / name
    Path("pyproject.toml").write_text(CONVENTIONS)
    kernel("interpolate = reference.interpolate")
    kernel("resize = reference.resize", "my_scale.py")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    steps = [s for line in lines if not re.search(ELSEWHERE, line) for s in line.split(" && ")]
    assert len(steps) > 1
    for step in steps:
        program, *words = shlex.split(step.partition(" >> ")[0], comments=True)
        if program == "opconform":
            words = [each for word in words for each in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            run = cli(*words)
            # Other libraries diverge. No example of the user's own may.
            assert run.status in ((0, 1) if re.search("opencv|onnx", step) else (0,)), run.output
        elif program == "cd":
            monkeypatch.chdir(*words)
        else:
            subprocess.run(step, shell=True, check=True)
    if name == "gate.md":
        for code in blocks(page, "python"):
            exec(code, {})


def test_the_example_ids_are_valid():
    (ids,) = re.findall(
        r"^```\n(interpolate:.*?)^```", (ROOT / "docs/matrix.md").read_text(), re.S | re.M
    )
    assert {parse_case(id).ruling.standing for id in ids.split()} == {"valid"}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(
        r"\]\(([^)\s:]+)\)", re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    ):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            }, link


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
