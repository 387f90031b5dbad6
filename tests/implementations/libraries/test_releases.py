import tomllib
from pathlib import Path

import pytest

from opconform.implementations.libraries.releases import OLDEST, preset_doubts

PROJECT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
PACKAGES = {"opencv": "opencv-python-headless"}


@pytest.mark.parametrize("target", OLDEST)
def test_no_extra_allows_a_release_that_its_preset_does_not_describe(target):
    package = PACKAGES.get(target, target)
    every = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    floors = {each.partition(">=")[2] for each in every if each.partition(">=")[0] == package}
    assert floors == {OLDEST[target].release}


@pytest.mark.parametrize(
    ("installed", "is_too_old"),
    [("1.9.0", True), ("1.26.9", True), ("1.27.0", False), ("1.100.0.dev2", False), ("2.0", False)],
)
def test_releases_are_compared_as_numbers(installed, is_too_old):
    assert bool(preset_doubts("onnxruntime", installed)) == is_too_old


def test_only_a_run_against_the_preset_says_that_a_release_is_too_old(monkeypatch):
    from opconform.implementations.libraries import pillow
    from opconform.implementations.loading.source import Source
    from opconform.implementations.loading.targets import load

    monkeypatch.setattr(pillow, "preset_doubts", preset_doubts("pillow", "11.0.0"))
    (note,) = load(Source("pillow", by_convention=True)).offer.doubts
    assert "describes Pillow 13 and later, and this is 11.0.0" in note
    assert not load(Source("pillow")).offer.doubts
