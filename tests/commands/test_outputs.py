"""No output replaces anything but an earlier output, and no reader changes an exit status."""

import fcntl
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

CASE = "--case", "pad:int8:2x5:pad=1,2"
COMMAND = sys.executable, "-m", "opconform"


@pytest.fixture(autouse=True)
def tiny(cli, kernel):
    kernel("from helper import pad", "tiny.py")
    kernel("pad = reference.pad", "helper.py")
    Path("README.md").write_text("# Tiny\n")
    Path("pyproject.toml").write_text('[tool.opconform]\ntargets = ["tiny.py"]\n')


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "check tiny.py --html tiny.py",
        "check --json tiny.py",
        "check --junit helper.py",
        "check --markdown README.md",
        "check --json pyproject.toml",
        "check --html link.html",
        "sweep tiny.py --json tiny.py",
        "identify tiny.py --json tiny.py",
        "translate --to opencv mode=bilinear --json tiny.py",
        "discrepancies numpy --output README.md",
    ],
)
def test_no_output_replaces_a_source(cli, line):
    Path("link.html").symlink_to("tiny.py")
    before, run = contents(), cli(*line.split())
    assert (run.status, "would overwrite" in run.output) == (2, True)
    assert contents() == before


def test_no_report_replaces_a_saved_run_or_a_baseline(cli):
    cli("check", *CASE, "--json", "a.json", "--baseline", "known.toml", "--update-baseline")
    Path("b.json").write_bytes(Path("a.json").read_bytes())
    before = contents()
    assert cli("report", "--html", "a.json", "b.json").status == 2
    assert cli("report", "--json", "b.json", "b.json").status == 2
    assert cli("report", "--json", "known.toml", "b.json").status == 2
    assert contents() == before


def test_empty_files_devices_and_earlier_outputs_are_written(cli):
    names = {"--json": "a", "--html": "b", "--markdown": "c", "--junit": "d"}
    for name in names.values():
        Path(name).touch()
    options = [word for pair in names.items() for word in pair]
    for _ in range(2):
        assert cli("check", *CASE, *options).status == 0
        assert cli("sweep", "tiny.py", "--max", 1, "--json", "e").status == 0
        assert cli("report", "e", "--markdown", "g", "--html", os.devnull).status == 0
    assert all(Path(name).stat().st_size > 100 for name in names.values())


def test_a_reproducer_replaces_only_a_reproducer(cli, kernel):
    words = "check", kernel("pad = lambda x, pad: x.copy()"), *CASE, "--repro", "out"
    assert [cli(*words).status for _ in range(2)] == [1, 1]
    (script,) = Path("out").iterdir()
    script.write_text("mine")
    assert (cli(*words).status, script.read_text()) == (2, "mine")


@pytest.mark.slow
def test_a_report_to_standard_output_keeps_what_its_log_has(cli):
    cli("check", *CASE, "--json", "a.json")
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run(
            [*COMMAND, "report", "a.json", "--junit", "/dev/stdout"], stdout=log, check=True
        )
    assert Path("log").read_text().startswith("earlier\nopconform")
    assert "<testsuites" in Path("log").read_text()


@pytest.mark.slow
def test_a_reader_that_has_left_does_not_change_the_exit_status(cli, kernel):
    cli("check", *CASE, "--json", "green.json")
    cli("check", kernel("pad = lambda x, pad: x.copy()"), *CASE, "--json", "red.json")
    reader, writer = os.pipe()
    os.close(reader)
    lines = ["report", "green.json"], ["report", "red.json"], ["spec"]
    runs = [
        subprocess.run([*COMMAND, *each], stdout=writer, stderr=subprocess.PIPE) for each in lines
    ]
    os.close(writer)
    assert [(run.returncode, run.stderr) for run in runs] == [(0, b""), (1, b""), (0, b"")]


@pytest.mark.slow
def test_updates_of_one_baseline_wait_for_each_other_whatever_their_tmpdir(cli, tmp_path):
    for name in ("tiny", "helper"):
        cli("check", f"{name}.py", *CASE, "--json", f"{name}.json")
        Path(f"tmp-{name}").mkdir()
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    updates = [
        subprocess.Popen(
            [*COMMAND, "report", f"{name}.json", "--baseline", "known.toml", "--update-baseline"],
            env=os.environ | {"TMPDIR": str(tmp_path / f"tmp-{name}")},
        )
        for name in ("tiny", "helper")
    ]

    def is_waiting(update):
        waiters = [line for line in Path("/proc/locks").read_text().splitlines() if "->" in line]
        return any(f" {update.pid} " in line for line in waiters)

    while not all(is_waiting(update) or update.poll() is not None for update in updates):
        time.sleep(0.05)
    assert not Path("known.toml").exists()
    os.close(folder)
    assert [update.wait() for update in updates] == [0, 0]
    assert Path("known.toml").read_text().count(".ran]") == 2
