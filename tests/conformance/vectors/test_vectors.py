import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.vectors import manifest
from opconform.errors import UsageError

RESIZE = "interpolate:float32:1x2x3x4:mode=bilinear:size=5,3:layout=stepped:out=cropped"
PAD = "pad:float32:2x3x4:mode=reflect:pad=2,1"


def export(cli, *ids):
    assert cli("vectors", "v", *(word for id in ids for word in ("--case", id))).status == 0
    return json.loads(Path("v/manifest.json").read_text())["cases"]


def view(array, buffer):
    strides = [stride * buffer.itemsize for stride in array["strides"]]
    return np.lib.stride_tricks.as_strided(buffer[array["offset"] :], array["shape"], strides)


def by_pytorch(case):
    """What a device would compute from the manifest and the input file alone."""
    x = torch.from_numpy(view(case["x"], np.load(Path("v", case["x"]["file"]))).copy())
    fields = case["fields"]
    if case["op"] == "pad":
        return F.pad(x, fields["pad"], fields["mode"]).numpy()
    return F.interpolate(x, case["out"]["shape"][2:], mode=fields["mode"]).numpy()


def answer(cases):
    for case in cases:
        np.save(Path("v", case["output"]), by_pytorch(case))


def grade(cli):
    return cli("grade", "v", "--jobs", 1, save=True)


def test_the_files_alone_say_whether_a_result_is_right(cli):
    resize, twin, pad = export(cli, RESIZE, PAD)
    assert twin["x"]["strides"] == [24, 12, 4, 1] != resize["x"]["strides"]
    error = np.abs(by_pytorch(resize) - np.load(Path("v", resize["expected"])))
    bound = np.load(Path("v", resize["bound"]))
    assert (error <= bound).all()
    assert bound.max() < 1e-5
    assert pad["bound"] is None
    assert np.array_equal(np.load(Path("v", pad["expected"])), by_pytorch(pad))


def test_an_export_is_repeatable(cli):
    for folder in ("a", "b"):
        cli("vectors", folder, "-k", "bfloat16", "--sample", 25)
    files = [path.relative_to("a") for path in Path("a").rglob("*") if path.is_file()]
    assert len(files) > 50
    assert all(Path("a", path).read_bytes() == Path("b", path).read_bytes() for path in files)


def test_outputs_pass_however_they_were_saved(cli):
    resize, twin, pad = export(cli, RESIZE, PAD)
    np.save(Path("v", twin["output"]), np.asfortranarray(by_pytorch(twin)).astype(">f4"))
    by_pytorch(pad).tofile(Path("v", pad["output"]).with_suffix(".bin"))
    buffer = np.load(Path("v", resize["out"]["file"]))
    view(resize["out"], buffer)[...] = by_pytorch(resize)
    np.save(Path("v", resize["output"]), buffer)
    path = Path("v/manifest.json")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    outcome = grade(cli)
    assert (outcome.status, outcome.counts["pass"]) == (0, 3)


def test_a_stray_write_comes_back_with_the_whole_buffer(cli):
    (case,) = export(cli, PAD)
    buffer = np.load(Path("v", case["out"]["file"]))
    view(case["out"], buffer)[...] = by_pytorch(case)
    buffer[case["out"]["offset"] - 1] = 0
    np.save(Path("v", case["output"]), buffer)
    assert grade(cli).causes == ["stray-write"]


def test_a_missing_output_fails_the_run(cli):
    cases = export(cli, RESIZE, PAD, "pad:float32:2x3:mode=constant:pad=-2,-2,0,3:value=1.0")
    assert grade(cli).status == 2
    answer(cases[1:3])
    outcome = grade(cli)
    assert (outcome.status, outcome.counts["pass"], outcome.counts["not_run"]) == (1, 2, 1)
    assert "00001.npy" in outcome.output


def test_a_refusal_must_be_written_down_too(cli):
    pad, invalid = export(cli, PAD, "full:uint8:3:value=256")
    answer([pad])
    assert (invalid["standing"], invalid["expected"]) == ("invalid", None)
    assert grade(cli).counts["not_run"] == 1
    Path("v", invalid["output"]).with_suffix(".refused").write_text("too large")
    assert grade(cli).status == 0


def test_replies_that_stop_early_leave_cases_not_run(cli, starter, run_vectors):
    nearest = "interpolate:float32:1x1x3:mode=nearest:size="
    export(cli, f"{nearest}4", PAD, f"{nearest}5")
    run_vectors(starter("c"), "v")
    whole = grade(cli)
    assert (whole.status, whole.counts["pass"], whole.counts["unsupported"]) == (0, 2, 1)
    Path("v/replies.bin").write_bytes(Path("v/replies.bin").read_bytes()[:-100])
    cut = grade(cli)
    assert (cut.status, cut.counts["pass"], cut.counts["not_run"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("spoil", "status", "said"),
    [
        (lambda path, y: np.save(path, y.astype(np.float64)), 1, "holds float64, not float32"),
        (lambda path, y: np.save(path, y[:1]), 1, "has shape (1, 3, 7)"),
        (lambda path, y: np.save(path, np.array([{}])), 2, "in the .npy format"),
        (lambda path, y: path.write_bytes(path.read_bytes()[:-8]), 2, "in the .npy format"),
        (lambda path, y: y.tofile(path.with_suffix(".bin")), 2, "answer the same case"),
    ],
)
def test_a_bad_output_file_is_named(cli, spoil, status, said):
    (case,) = export(cli, PAD)
    answer([case])
    spoil(Path("v", case["output"]), by_pytorch(case))
    outcome = grade(cli)
    assert outcome.status == status
    assert said in outcome.output
    assert "00001" in outcome.output


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("outputs/00001.npy", "../elsewhere.npy", "is outside v"),
        (PAD, "full:int8:2x2147483653:value=1", "too many for vectors"),
        ('"format": 1', '"format": 3', "has format 3"),
        ("pad=2,1", "pad=1,2", "does not match its digest"),
        ('{\n "format"', "[" * 10**5, "nested too deeply"),
    ],
    ids=["outside", "vast", "format", "edited", "nested"],
)
def test_a_bad_manifest_is_a_usage_error(cli, old, new, said):
    answer(export(cli, PAD))
    path = Path("v/manifest.json")
    path.write_text(path.read_text().replace(old, new))
    outcome = grade(cli)
    assert outcome.status == 2
    assert said in outcome.output


def test_a_vast_case_is_refused_before_anything_is_written(cli):
    outcome = cli("vectors", "v", "--case", "full:int8:2x2147483653:value=1")
    assert outcome.status == 2
    assert "too many for vectors" in outcome.output
    assert not Path("v").exists()


def test_vectors_overwrites_nothing(cli):
    export(cli, PAD)
    outcome = cli("vectors", "v", "--case", RESIZE)
    assert outcome.status == 2
    assert "not empty" in outcome.output


_ANY = st.none() | st.integers() | st.text(max_size=8) | st.lists(st.integers(), max_size=1)
_PATHS = st.lists(st.sampled_from(["..", ".", "", "a", "b.npy"]), max_size=4).map("/".join)
_CASE = st.fixed_dictionaries(
    {"id": st.just(PAD) | _ANY, "digest": st.just("0") | _ANY, "output": _PATHS | _ANY}
)


@given(st.lists(_CASE | _ANY, max_size=2))
def test_any_manifest_stays_inside_its_folder_or_is_refused(tmp_path_factory, cases):
    folder = tmp_path_factory.mktemp("vectors")
    (folder / "manifest.json").write_text(json.dumps({"format": 1, "cases": cases}))
    try:
        entries = manifest.read(folder)
    except UsageError:
        return
    assert len(entries) == len(cases) > 0
    assert all(folder in entry.output.resolve().parents for entry in entries)
