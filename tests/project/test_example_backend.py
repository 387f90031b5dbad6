import shutil
import tomllib
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/backend"


@pytest.mark.slow
def test_the_example_is_green_on_its_committed_baseline(cli, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    done = cli("check", "--jobs", 1, save=True)
    assert done.status == 0, done.output
    assert sorted(done.causes) == ["index-rounding", "negative-pad"]
    assert done.saved["targets"][0]["gate"]["outdated"] == 0


def test_each_committed_baseline_is_short_and_gives_its_reasons():
    paths = [EXAMPLE / "known.toml", *EXAMPLE.parents[1].glob("gates/*.toml")]
    assert len(paths) == 3
    for path in paths:
        assert len(path.read_text().splitlines()) < 300
        assert all(entry["reason"] for entry in tomllib.loads(path.read_text())["known"]), path
