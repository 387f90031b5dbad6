"""--strict, and the refusal to compare runs that were judged in different ways."""

import runpy
import shutil

import pytest

import opconform

# PyTorch repeats the first row here, by the rule quirk.column.1.
EXCUSED = "interpolate:float32:1x1x2x1:mode=bilinear:size=4,1:antialias=true"
CHECK = ("check", "reference", "--case", EXCUSED)


def test_what_is_excused_fails_and_its_replay_too(cli):
    assert cli(*CHECK, save=True).counts["excused"] == 1
    run = cli(*CHECK, "--strict", save=True)
    assert (run.status, run.counts["fail"], run.saved["selection"]["strict"]) == (1, 1, True)
    assert cli(*run.findings[0]["replay"].split()[1:]).status == 1


@pytest.mark.parametrize("case", [EXCUSED, "pad:int8:1x2:mode=reflect:pad=0,5"])
def test_its_script_demands_what_pytorch_does(cli, tmp_path, case):
    assert cli("check", "reference", "--case", case, "--strict", "--repro", "out").status == 1
    (script,) = (tmp_path / "out").iterdir()
    with pytest.raises(AssertionError, match=r"the values differ|it accepts a call"):
        runpy.run_path(str(script))


def test_the_command_line_overrides_the_settings(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.opconform]\nstrict = true")
    assert cli(*CHECK).status == 1
    assert cli(*CHECK, "--no-strict").status == 0


def test_a_baseline_is_held_only_to_runs_of_its_strictness(cli):
    gate = (*CHECK, "--baseline", "known.toml")
    assert cli(*gate, "--strict", "--update-baseline").status == 0
    assert cli(*gate, "--strict").status == 0
    refused = cli(*gate)
    assert (refused.status, "as judged with --strict" in refused.output) == (2, True)
    other = ("check", "reference", "--case", "full:int8:2:value=1", "--baseline", "known.toml")
    assert cli(*other, "--update-baseline").status == 2
    assert cli(*gate, "--update-baseline").status == 0
    assert cli(*gate).status == 0


def test_saved_runs_of_unlike_strictness_are_not_compared(cli):
    cli(*CHECK, save=True)
    shutil.copy("saved.json", "usual.json")
    cli(*CHECK, "--strict", "--json", "strict.json")
    assert cli("diff", "usual.json", "strict.json").status == 2
    assert "Judged with --strict" in cli("report", "usual.json", "strict.json").output


@pytest.mark.slow
def test_python_takes_it_too():
    own = {"tier": "none", "cases": [EXCUSED], "settings": False, "jobs": 1}
    assert opconform.check("reference", **own).status == 0
    assert opconform.check("reference", strict=True, **own).status == 1
