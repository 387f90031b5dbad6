"""A bare check never passes for a check of the user's code."""

from pathlib import Path

import pytest

ONE = "--case", "full:int8:1:value=1"


@pytest.mark.parametrize(
    "header",
    [
        "tool.opconfrom",
        "tool.OpConform",
        "opconform",
        "tools.opconform",
        "tool.op-conform",
        '"tool.opconform"',
    ],
)
def test_a_near_miss_of_the_table_is_refused(cli, header):
    Path("pyproject.toml").write_text(f'[project]\nname = "x"\n\n[{header}]\ntargets = ["k.py"]\n')
    run = cli("check", *ONE)
    assert run.status == 2
    assert "pyproject.toml, line 4" in run.output
    assert "did you mean [tool.opconform]?" in run.output


@pytest.mark.slow
def test_with_no_target_it_says_that_no_code_of_the_users_was_checked(cli, kernel):
    others = "[dependency-groups]\nopconform = []\n[tool.uv.sources.opconform]\n[tool.conform]\n"
    Path("pyproject.toml").write_text(others)
    run = cli("check", *ONE)
    assert run.status == 0
    assert "none of your code was checked" in run.output
    assert "none of your code" not in cli("check", kernel("full = reference.full"), *ONE).output
