"""A user's `convert` as a target. These converters run the module itself, or spoil it."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from opconform.conformance.audit.blame import blame
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.implementations.loading import builtin

PADS = [f"pad:float32:2x5:mode=constant:pad={amount},1" for amount in range(8)]
REFLECT = "pad:float32:1x5:mode=reflect:pad=1,2"
RESIZE = "interpolate:float32:1x1x2x6:mode=nearest:size=2,3"

# `calls` is the text of what a module does, and each conversion adds a line to the file "log".
HEAD = """
import json, os, time, torch
from torch.overrides import TorchFunctionMode

class Seen(TorchFunctionMode):
    calls = ""
    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls += f" {function.__name__} {args[1:]} {kwargs}"
        return function(*args, **(kwargs or {}))

def noted(module, inputs, dynamic=None):
    with Seen() as seen:
        module(*inputs)
    shapes = [[list(x.shape) for x in each] for each in (inputs, module.parameters())]
    with open("log", "a") as log:
        print(json.dumps([*shapes, dynamic and [sorted(d or ()) for d in dynamic]]), file=log)
    return seen.calls
"""
PLAIN = """
def convert(module, example_inputs):
    calls = noted(module, example_inputs)
    {}
    return module
"""
DYNAMIC = """
def convert(module, example_inputs, dynamic_shapes=None):
    noted(module, example_inputs, dynamic_shapes)
    return module
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(code):
        Path("toy.py").write_text(HEAD + code)
        return "toy.py"

    return write


def exports():
    """The shapes of each one's inputs and parameters, and its dynamic axes."""
    return list(map(json.loads, Path("log").read_text().splitlines()))


def check(cli, target, ids, *options):
    cases = [word for id in ids for word in ("--case", id)]
    return cli("check", target, *cases, "--jobs", 1, "--diagnosis-time", 0, *options, save=True)


def test_a_sample_of_ordinary_calls_shares_one_export(cli, toy):
    words = ("-k", "pad or fill", "--sample", 30, "--jobs", 1)
    outcome = cli("check", toy(PLAIN.format("")), *words, save=True)
    assert (outcome.status, outcome.counts["pass"], len(exports())) == (0, 30, 1)
    assert "a sample" in outcome.output
    sampled = outcome.saved["targets"][0]["sampled"]
    cases = [parse_case(id) for ids in sampled.values() for id in ids]
    assert {(case.dtype, case.ruling.standing) for case in cases} == {("float32", "valid")}


def test_a_call_that_does_not_convert_hides_no_other_and_is_pinned(cli, toy):
    refusal = "if 'reflect' in calls: raise RuntimeError('Step 2 failed') from KeyError('mirror')"
    ids, gate = [*PADS, REFLECT], ("--baseline", "known.toml")
    outcome = check(cli, toy(PLAIN.format(refusal)), ids)
    assert (outcome.status, outcome.counts["pass"], outcome.counts["unsupported"]) == (0, 8, 1)
    assert "does not convert: KeyError: 'mirror'" in outcome.output
    words = ("-k", "pad", "--sample", 8, "--jobs", 1, *gate)
    assert cli("check", toy(PLAIN.format("")), *words, "--update-baseline").status == 0
    assert cli("check", "toy.py", *words).status == 0
    assert cli("check", toy(PLAIN.format(refusal)), *words).status == 1


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("os.abort()", "crash"), ("return lambda *inputs: 1 / 0", "fail")],
)
def test_a_module_that_goes_wrong_is_split(cli, toy, fault, verdict):
    code = PLAIN.format(f"if 'reflect' in calls: {fault}")
    outcome = check(cli, toy(code), [*PADS[:4], REFLECT])
    assert (outcome.status, outcome.counts["pass"], outcome.counts[verdict]) == (1, 4, 1)
    assert outcome.findings[0]["smallest"].startswith("pad:float32:1x")


def test_an_export_that_bakes_in_its_example_fails(cli, toy):
    baked = "outputs = module(*example_inputs); return lambda *inputs: outputs"
    outcome = check(cli, toy(PLAIN.format(baked)), [RESIZE], "--repro", "scripts")
    assert outcome.counts["fail"] == 1
    (script,) = Path("scripts").iterdir()
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (ran.returncode, "AssertionError" in ran.stderr) == (1, True), ran.stderr


@pytest.mark.parametrize(
    ("code", "options", "said"),
    [
        ("def convert(module): pass", (), "should be convert(module, example_inputs)"),
        ("def convert(module, inputs): pass", (), "convert returned NoneType, not a function"),
        (PLAIN.format("import no_such_runtime"), (), "needs no_such_runtime"),
        (PLAIN.format(""), ("--array", "torch"), "is a converter"),
    ],
)
def test_a_convert_that_cannot_work_is_a_usage_error(cli, toy, code, options, said):
    outcome = check(cli, toy(code), [RESIZE], *options)
    assert (outcome.status, said in outcome.output) == (2, True), outcome.output


def test_a_helper_called_convert_leaves_kernels_what_they_are(cli, kernel):
    path = kernel("pad = reference.pad\ndef convert(x, dtype): return x.astype(dtype)")
    assert check(cli, path, [REFLECT]).status == 0


def test_a_route_names_its_extra_and_a_typo_its_route(cli, monkeypatch):
    monkeypatch.setattr(builtin, "find_spec", lambda name: None)
    assert 'pip install ".[openvino]"' in cli("check", "onnx/openvino").output
    assert "did you mean onnx/onnxruntime?" in cli("check", "onnx/onnxrutime").output


def test_a_parameter_stays_a_parameter(toy, judge_of):
    case = parse_case(f"{RESIZE}:parameters=x")
    assert case_id(case).endswith(":parameters=x")
    assert judge_of(toy(PLAIN.format(""))).judgement(case).identical
    assert exports()[0][1] == [[1, 1, 2, 6]]


@pytest.mark.parametrize(("code", "dynamic"), [(DYNAMIC, [[3], [0]]), (PLAIN.format(""), None)])
def test_other_shapes_go_through_the_export_of_the_example(toy, judge_of, code, dynamic):
    example, judge = parse_case(RESIZE), judge_of(toy(code))
    others = [parse_case(f"interpolate:float32:1x1x2x{n}:mode=nearest:size=2,4") for n in (7, 9)]
    cases = [replace(case, example=example) for case in (example, *others)]
    assert all(each.identical for each in judge.judgements(cases))
    ((shapes, _, axes),) = exports()
    assert axes == dynamic
    assert ([1, 1, 2, 9] in shapes) == (dynamic is None)


def test_nobody_is_blamed_where_there_is_no_graph_to_read(toy, judge_of):
    judge = judge_of(toy(PLAIN.format("return lambda *x: [y + 1 for y in module(*x)]")))
    assert judge.judgement(parse_case(RESIZE)).fails
    assert blame(judge, parse_case(RESIZE)).side == ""


@pytest.mark.parametrize(
    ("code", "words", "pairs", "every", "exported"),
    [
        (DYNAMIC, ("--mode", "nearest", "--max", 9), 81, 0, 1),
        (PLAIN.format(""), ("--mode", "nearest", "--max", 8), 64, 0, 2),
        (PLAIN.format(""), ("--mode", "nearest"), 256, 4096, 8),
    ],
)
def test_a_sweep_is_sampled_where_each_pair_needs_an_export(
    cli, toy, code, words, pairs, every, exported
):
    outcome = cli("sweep", toy(code), *words, "--jobs", 1, save=True)
    mode = outcome.saved["modes"]["nearest"]
    assert (outcome.status, mode["pairs"], mode["sampled_from"]) == (0, pairs, every)
    assert ("conforms on a sample" in outcome.output) == bool(every)
    assert len(exports()) == exported


def test_a_sweep_offers_no_replay_of_a_pair_that_only_its_dynamic_export_gets_wrong(cli, toy):
    code = DYNAMIC.replace(
        "return module", "return lambda *x: [y + bool(dynamic_shapes) for y in module(*x)]"
    )
    outcome = cli("sweep", toy(code), "--mode", "nearest", "--max", 2, "--jobs", 1)
    assert outcome.status == 1
    assert "is right when it is exported with fixed lengths" in outcome.output
    assert "--case" not in outcome.output


def test_a_call_that_spoils_its_neighbours_results_is_the_only_one_blamed(cli, toy):
    emptying = "if 'reflect' in calls: return lambda *xs: [y[:0] for y in module(*xs)]"
    cases = [f"--case={id}" for id in (*PADS[:3], REFLECT)]
    outcome = cli("check", toy(PLAIN.format(emptying)), *cases, "--jobs", 1, save=True)
    assert (outcome.counts["pass"], outcome.counts["fail"]) == (3, 1)
