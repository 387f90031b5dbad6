"""Operators are added to a copy of the package by new files alone: three toys, and the manual's."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

import opconform

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs/operators.md"


def new_files():
    toys = HERE / "toys"
    for path in (*toys.rglob("*.py"), *toys.rglob("*.toml")):
        yield path.relative_to(toys), path.read_text()
    yield from re.findall(r"^```\w+\n# (\S+/\S+)\n(.*?)^```", MANUAL.read_text(), re.S | re.M)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    root = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(opconform.__file__).parent, root / "opconform")
    for name, text in new_files():
        (package / name).parent.mkdir(exist_ok=True)
        with (package / name).open("x") as file:
            file.write(text)
    with subprocess.Popen(
        [sys.executable, HERE / "extended_package.py"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(root), str(HERE)])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@pytest.fixture
def run(extended, tmp_path, monkeypatch):
    """Gives a command's exit status and output, or None and the traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        if words[0] in ("check", "sweep"):
            words = (*words, "--jobs", "1")
        print(json.dumps([str(tmp_path), *map(str, words)]), file=extended.stdin, flush=True)
        return tuple(json.loads(extended.stdout.readline()))

    return run


def write(code):
    Path("mine.py").write_text(f"import numpy as np\nimport toy_kernels as right\n{code}\n")
    # Python would take a file of the same size and second for the one that it has compiled.
    shutil.rmtree("__pycache__", ignore_errors=True)


def targets(path="run.json"):
    return json.loads(Path(path).read_text())["targets"]


@dataclass(frozen=True)
class Fault:
    """`wrong` and `worse` are bodies of the function. `smallest` is a pattern of the case id."""

    op: str
    parameters: str
    wrong: str
    worse: str
    cause: str
    smallest: str
    shown: str

    def write(self, body=""):
        body = body or f"return right.{self.op}({self.parameters})"
        write(f"def {self.op}({self.parameters}):\n    {body}")


FAULTS = [
    Fault(
        "mul",
        "x, other",
        wrong="return x * right.as_if_dense(other)",
        worse="return right.as_if_dense(x) * right.as_if_dense(other)",
        cause="strides",
        smallest=r"mul:float32:(1|2|1x1|2x2):other=(2|2x2):other.layout=\w+(:data=index)?",
        shown="strides or the offset of the operand other",
    ),
    Fault(
        "mul_backward",
        "grad_output, x, other",
        wrong="return grad_output * other, grad_output * other",
        worse="return grad_output * other, grad_output * other * 1000",
        cause="gradient",
        smallest=r"mul_backward:float32:scalar:other=scalar(:data=index)?(:seed=\d+)?",
        shown="grad_other has wrong values",
    ),
    Fault(
        "cummax",
        "x, dim",
        wrong="return right.cummax(x, dim, np.greater)",
        worse="values, at = right.cummax(x, dim, np.greater); return values, at + 100",
        cause="unexplained",
        smallest=r"cummax:float32:(1x)*[23](x1)*:dim=-?\d:data=contrast(:seed=\d+)?",
        shown="in indices, ",
    ),
    Fault(
        "unfold",
        "x, dimension, size, step",
        wrong="y = right.unfold(x, dimension, size, step); return y[..., ::-1] if step > 1 else y",
        worse="return right.unfold(x, dimension, size, step)[..., ::-1]",
        cause="unexplained",
        smallest=r"unfold:float32:2(x1)*:dimension=(0|-1):size=2:step=2:data=index",
        shown="[1, 0]",
    ),
]
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.op)


def test_pytorch_and_correct_kernels_pass(run):
    write("from toy_kernels import *")
    toys = "mul or cummax or unfold"
    status, output = run("check", "torch", "mine.py", "-k", toys, "--json", "run.json")
    assert status == 0, output
    for target in targets():
        assert target["counts"]["pass"] == sum(target["counts"].values())
        assert {cell["op"] for cell in target["cells"]} == {fault.op for fault in FAULTS}


@each_fault
def test_a_fault_is_shrunk_reported_replayed_and_scripted(run, fault):
    fault.write(fault.wrong)
    outputs = ["--json", "run.json", "--markdown", "run.md", "--junit", "run.xml"]
    outputs += ["--html", "run.html", "--repro", "out"]
    status, output = run("check", "mine.py", "-k", fault.op, *outputs)
    assert status == 1, output
    (finding,) = targets()[0]["findings"]
    smallest = finding["smallest"]
    assert (finding["op"], finding["cause"]) == (fault.op, fault.cause)
    assert re.fullmatch(fault.smallest, smallest)
    failures = ElementTree.parse("run.xml").iter("failure")
    junit = "".join(text for failure in failures for text in failure.itertext())
    for report in (output, junit, Path("run.md").read_text(), Path("run.html").read_text()):
        assert smallest in report
        assert fault.shown in report
    (script,) = Path("out").iterdir()
    assert run("check", "mine.py", "--case", smallest)[0] == 1
    assert run("python", script)[1].endswith("AssertionError: the values differ\n")

    fault.write()
    assert run("check", "mine.py", "--case", smallest)[0] == 0
    status, output = run("python", script)
    assert status == 0, output


@pytest.mark.slow
@each_fault
def test_a_baseline_accepts_the_same_fault_and_no_worse_one(run, fault):
    gate = ["check", "mine.py", "-k", fault.op, "--baseline", "known.json"]
    fault.write(fault.wrong)
    run(*gate, "--update-baseline")
    status, output = run(*gate)
    assert status == 0, output
    fault.write(fault.worse)
    status, output = run(*gate)
    assert status == 1, output


def test_a_baseline_sees_the_second_result_get_worse_behind_a_wrong_first(run):
    gate = ["check", "mine.py", "-k", "cummax", "--baseline", "known.json"]
    kernel = "def cummax(x, dim):\n    values, at = right.cummax(x, dim)\n    return values + 1, {}"
    write(kernel.format("at"))
    run(*gate, "--update-baseline")
    assert run(*gate)[0] == 0
    write(kernel.format("at + 1"))
    assert run(*gate)[0] == 1


def test_a_finding_names_the_operand_whose_layout_it_needs(run):
    write("def mul_backward(g, x, other):\n    return g * other, g * right.as_if_dense(x)")
    run("check", "mine.py", "-k", "mul_backward", "--json", "run.json")
    (finding,) = targets()[0]["findings"]
    assert "ignores the strides or the offset of the operand x" in finding["summary"]
    assert finding["conditions"] == ["x not dense"]


def test_a_script_differentiates_by_both_operands(run):
    kernel = "import torch\ndef mul(x, other):\n    return x * other{}"
    write(kernel.format(".detach() + 0 * other"))
    run("check", "mine.py", "--array", "torch", "-k", "mul_backward", "--repro", "out")
    (script,) = Path("out").iterdir()
    assert run("python", script)[1].endswith("AssertionError: the values differ\n")
    write(kernel.format(""))
    status, output = run("python", script)
    assert status == 0, output


def test_vectors_leave_out_what_a_request_cannot_carry(run):
    status, output = run("vectors", "bundle", "-k", "mul or cummax or unfold")
    assert status == 0, output
    cases = json.loads(Path("bundle/manifest.json").read_text())["cases"]
    assert {case["op"] for case in cases} == {"unfold", "mul", "mul_backward"}


def test_a_program_is_not_sent_what_a_request_cannot_carry(run):
    Path("program.py").write_text("input()\nprint('serves 1 mul,cummax', flush=True)\ninput()\n")
    run("check", f"exec:{sys.executable} program.py", "-k", "mul or cummax", "--json", "run.json")
    (target,) = targets()
    assert target["findings"] == []
    assert target["counts"]["unsupported"] > 20


def test_the_new_rules_give_what_pytorch_does(run):
    Path("rules.py").write_text("""
from opconform.conformance.judging.witness import Witness
from opconform.spec.examples import evaluate
from opconform.spec.rules import rules

kernels = Witness().kernels
for id in ("mul.shape.1", "cummax.axis.1", "unfold.windows.1", "flip.axes.1"):
    assert evaluate(rules()[id], kernels) == rules()[id].gives, id
""")
    status, output = run("python", "rules.py")
    assert status == 0, output


def test_the_manuals_commands_print_what_it_shows(run):
    page = MANUAL.read_text()
    for name, code in re.findall(r"^```python\n# (\w+\.py)\n(.*?)^```", page, re.S | re.M):
        Path(name).write_text(code)
    blocks = re.findall(r"^```console\n(.*?)^```", page, re.S | re.M)
    sessions = [each.splitlines() for block in blocks for each in block.split("$ ")[1:]]
    assert len(sessions) > 2
    for command, *shown in sessions:
        output = run(*command.split()[1:])[1]
        pattern = "".join(".*" if line == "..." else re.escape(line) + "\n" for line in shown)
        assert re.fullmatch(pattern, output, re.S), output
