import pytest

from kernels.switchable import KNOWN, PADS, padding

OWN = "pad:int16:1x2x9:mode=reflect:pad=3,4"


@pytest.fixture
def project(kernel, tmp_path):
    kernel(padding(KNOWN))

    def write(*lines):
        text = "\n".join(["[project]", 'name = "mine"', "", "[tool.opconform]", *lines, ""])
        (tmp_path / "pyproject.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    return write


@pytest.mark.slow
def test_a_bare_check_follows_the_settings_from_any_folder(cli, project, tmp_path, monkeypatch):
    project(
        'targets = ["my_kernels.py"]',
        'baseline = "known.toml"',
        f'keywords = "{PADS}"',
        f'cases = ["{OWN}"]',
        "jobs = 1",
    )
    assert cli("check", "--update-baseline").status == 0
    assert f'"{OWN}" = {{ cases = 1' in (tmp_path / "known.toml").read_text()
    (tmp_path / "deeper").mkdir()
    monkeypatch.chdir(tmp_path / "deeper")
    done = cli("check", save=True)
    assert done.status == 0
    assert done.saved["selection"]["own"] == [OWN]
    assert "pyproject.toml: targets, baseline, keywords, cases, jobs" in done.output

    replay = cli("check", "--case", OWN, save=True)
    assert (replay.status, sum(replay.counts.values())) == (1, 1)
    other = cli("check", "reference", "-k", "int16 and reflect and 3d", save=True)
    assert other.status == 0
    assert OWN in other.saved["targets"][0]["cells"][0]["lots"]


def test_no_settings_ignores_them(cli, project):
    project("tier = 3")
    assert cli("check", "reference", "--case", OWN).status == 2
    assert cli("check", "reference", "--case", OWN, "--no-settings").status == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('basline = "x"', "did you mean baseline?"),
        ('tier = "quik"', "did you mean quick?"),
        ("jobs = 0", "jobs: expected `int` >= 1"),
        ("timeout = nan", "timeout: expected `float`"),
        ("targets = [1]", "targets: expected `str`"),
        ('cases = ["pad:float33:2:pad=1,1"]', "did you mean float32?"),
        ('keywords = "bilinear and"', "join words with"),
        ("jobs = ", "not TOML"),
    ],
)
def test_a_bad_setting_gets_its_line_and_cause(cli, project, line, cause):
    project("seed = 1", line)
    done = cli("check", "reference")
    assert done.status == 2
    assert "pyproject.toml, line 6: " in done.output
    assert cause in done.output
