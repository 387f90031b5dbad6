"""Which files are read as saved runs."""

import json

import pytest

from kernels.switchable import KNOWN


def edited(path, folder, change):
    data = json.loads(path.read_text())
    change(data)
    (folder / "edited.json").write_text(json.dumps(data))
    return folder / "edited.json"


def test_a_run_saved_on_windows_reads_the_same(cli, runs, tmp_path):
    path = tmp_path / "my run é.json"
    path.write_bytes(runs(KNOWN).read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("report", path).output == cli("report", runs(KNOWN)).output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.update(format=2), "has format 2"),
        (lambda data: data.pop("environment"), "missing required field `environment`"),
        (lambda data: data.update(targets=[]), "do not fit together"),
        (lambda data: data["targets"][0]["counts"].update(fail=0), "do not fit together"),
        (lambda data: data["targets"][0].update(findings=[]), "do not fit together"),
        (lambda data: data["targets"][0].update(worst_of_bound=float("nan")), "NaN"),
        (lambda data: [c.update(shares=[]) for c in data["targets"][0]["cells"]], "do not fit"),
    ],
)
def test_a_damaged_run_is_refused(cli, runs, recorded, tmp_path, change, cause):
    done = cli("report", edited(runs(KNOWN), tmp_path, change), "--baseline", recorded)
    assert done.status == 2
    assert cause in done.output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: not JSON"),
        ('{\n"format": 1,', "line 2"),
        ("[]", "not a saved run"),
        ("[" * 10**5, "not a saved run"),
    ],
    ids=["empty", "cut off", "other JSON", "nested"],
)
def test_another_file_is_refused(cli, tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    done = cli("report", "run.json")
    assert done.status == 2
    assert cause in done.output
