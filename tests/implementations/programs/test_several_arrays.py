"""Version 2 of the protocol, live and through vectors, and programs that speak only version 1."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

POOL = "max_pool2d:float32:2x2x5x6:kernel_size=3,2:stride=2:padding=1,0:ceil_mode=true"
INDICES = f"{POOL}:return_indices=true:layout=stepped:data=ties"
GRID = (
    "grid_sample:float16:2x2x4x5:mode=nearest:grid=2x3x6x2:grid.layout=permuted:grid.data=eighths"
)
BACKWARD = "grid_sample_backward:float32:1x2x4x5:mode=bilinear:grid=1x3x6x2:x.layout=stepped"
RESIZE = "interpolate:float32:1x2x3:mode=nearest:size=5"


def chosen(*ids):
    return [word for id in ids for word in ("--case", id)]


@pytest.fixture
def edited(cli):
    """Builds the C starter with one piece of one of its files replaced."""

    def build(name=None, old="", new=""):
        cli("init", "c", "c")
        if name:
            text = Path("c", name).read_text()
            assert text.count(old) == 1
            Path("c", name).write_text(text.replace(old, new))
        subprocess.run(["make", "--silent", "CFLAGS=-O0"], cwd="c", check=True)
        return "c/kernel"

    return build


def test_the_starter_passes_live_and_through_vectors(cli, edited, run_vectors):
    ids = chosen(f"{POOL}:layout=channels-last", INDICES, GRID, f"{POOL}:dilation=9", RESIZE)
    program = edited()
    live = cli("check", f"exec:{program}", *ids, "--jobs", 1, save=True)
    assert (live.status, live.counts["pass"]) == (0, 5)
    assert "memory format" not in live.output
    cli("vectors", "v", *ids)
    run_vectors(program, "v")
    graded = cli("grade", "v", "--jobs", 1, save=True)
    # The three cases with a strided operand each bring a dense twin.
    assert (graded.status, graded.counts["pass"]) == (0, 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "case", "said"),
    [
        ("max_pool.h", "value > best", "value >= best", INDICES, "indices"),
        ("max_pool.h", "place(indices, out->rank, element)", "element + 1", INDICES, "stray-write"),
        ("grid_sample.h", "k * grid->strides[axes + 1]", "k", GRID, "strides"),
        ("grid_sample.h", "int inside = 1;", "int inside = *grid->data = 1;", GRID, "modified"),
    ],
)
def test_a_fault_in_a_further_array_is_found(cli, edited, run_vectors, name, old, new, case, said):
    program = edited(name, old, new)
    cli("vectors", "v", "--case", case)
    run_vectors(program, "v")
    for words in (["check", f"exec:{program}", "--case", case], ["grade", "v"]):
        outcome = cli(*words, "--jobs", 1)
        assert (outcome.status, said in outcome.output) == (1, True), outcome.output


@pytest.mark.parametrize(("page", "offset"), [("end", "oc_elements(x)"), ("start", "-1")])
def test_a_discarded_read_faults_at_an_unreadable_page(cli, edited, page, offset):
    read = f"(void)*(volatile char *)oc_at(x, {offset}); return oc_ok();"
    program = edited("kernel.c", "return oc_ok();", read)
    ids = chosen(RESIZE, f"{RESIZE}:page={page}")
    counts = cli("check", f"exec:{program}", *ids, "--jobs", 1, save=True).counts
    assert (counts["pass"], counts["crash"]) == (1, 1)


def test_version_1_gets_poison_for_a_page_and_no_further_array(cli, edited):
    program = edited("opconform.h", '"serves 1,2 %s"', '"serves 1 %s"')
    ids = chosen(POOL, INDICES, GRID, f"{RESIZE}:page=end", f"{RESIZE}:page=start")
    Path("logged").write_text(f"#!/bin/sh\ntee -a sent | {program}\n")
    Path("logged").chmod(0o755)
    outcome = cli("check", "exec:./logged", *ids, "--jobs", 1, save=True)
    assert (outcome.status, outcome.counts["pass"], outcome.counts["unsupported"]) == (0, 3, 2)
    sent = Path("sent").read_bytes()
    assert b"interpolate" in sent
    assert not any(word in sent for word in (b"more=", b"fence=", b"offset=0 "))


def exported(cli, folder, *words):
    outcome = cli("vectors", folder, *words)
    assert outcome.status == 0, outcome.output
    return json.loads(Path(folder, "manifest.json").read_text())


def test_a_bundle_has_newer_operators_only_where_they_are_named(cli):
    keywords = "nearest and float32 and forward and 5d"
    old = exported(cli, "old", "-k", keywords, "--sample", 8)
    assert (old["format"], {case["op"] for case in old["cases"]}) == (1, {"interpolate"})
    assert Path("old/requests.bin").read_bytes().startswith(b"opconform 1\n")
    new = exported(cli, "new", "-k", f"{keywords} and (grid or interpolate)", "--sample", 8)
    assert (new["format"], {c["op"] for c in new["cases"]}) == (2, {"grid_sample", "interpolate"})
    assert exported(cli, "plain", "--case", POOL)["format"] == 1
    Path("new/replies.bin").touch()
    outcome = cli("grade", "new")
    assert (outcome.status, "speaks version 2" in outcome.output) == (2, True)


def test_vectors_refuse_a_case_that_needs_a_page(cli):
    outcome = cli("vectors", "v", "--case", f"{RESIZE}:page=end")
    assert (outcome.status, "unreadable page" in outcome.output) == (2, True)


def tensor(array):
    flat = torch.from_numpy(np.load(Path("v", array["file"])))
    return flat.as_strided(array["shape"], array["strides"], array["offset"])


def by_pytorch(case):
    """What a harness would compute from the manifest alone, each result with its entry."""
    more, fields = case["more"], case["fields"]
    if case["op"] == "max_pool2d":
        results = F.max_pool2d(tensor(case["x"]), **fields)
    else:
        leaves = [tensor(more[name]).requires_grad_() for name in ("input", "grid")]
        results = torch.autograd.grad(F.grid_sample(*leaves, **fields), leaves, tensor(case["x"]))
    second = more.get("indices") or more["grad_grid"]
    return zip((case, second), (each.numpy() for each in results), strict=True)


def test_each_result_has_its_own_files(cli):
    cases = exported(cli, "v", *chosen(INDICES, BACKWARD))["cases"]
    for where, values in (pair for case in cases for pair in by_pytorch(case)):
        bound = np.load(Path("v", where["bound"])) if where["bound"] else 0
        assert (abs(values - np.load(Path("v", where["expected"]))) <= bound).all()
        np.save(Path("v", where["output"]), values)
    assert cli("grade", "v", "--jobs", 1, save=True).counts["pass"] == 4

    indices, gradient = Path("v/outputs/00001.indices.npy"), Path("v/outputs/00003.grad_grid.npy")
    np.save(indices, np.load(indices) + 1)
    gradient.unlink()
    outcome = cli("grade", "v", "--jobs", 1, save=True)
    assert (outcome.status, outcome.counts["fail"], outcome.counts["not_run"]) == (1, 1, 1)
    assert gradient.name in outcome.output

    Path("v/outputs/00001.npy").rename("v/outputs/00001.unsupported")
    outcome = cli("grade", "v")
    assert (outcome.status, "answer the same case" in outcome.output) == (2, True)
