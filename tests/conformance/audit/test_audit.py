"""Audits through converters of a user's own, whose faults are known since they are put there."""

import json
import runpy
from xml.etree import ElementTree

import pytest
import torch

import opconform

# It traces the module, and then computes some of PyTorch's kernels in its own way.
TOY = """
from torch.utils._python_dispatch import TorchDispatchMode

class Runtime(TorchDispatchMode):
    _should_skip_dynamo = classmethod(lambda cls: False)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.upsample_nearest2d.default:
            x, size = args[:2]
            for axis, m in enumerate(size, 2):
                # At a tie, it reads the source before.
                before = (torch.arange(m) * x.shape[axis] - int(x.shape[axis] % 7 == 0)) // m
                x = x.index_select(axis, before.clamp(min=0))
            return x
        return func(*args, **kwargs or {})

def convert(module, example_inputs):
    traced = torch.jit.trace(module, example_inputs, check_trace=False)
    if "aten::adaptive_max_pool2d" in str(traced.inlined_graph) and REFUSES:
        raise RuntimeError("no <such> pool")
    def run(*inputs):
        with Runtime():
            return traced(*inputs)
    return run
"""
NET = """
class Net(nn.Module):
    def forward(self, x, mask):
        small = F.interpolate(mask, size=(2, 2))
        x = F.pad(x, (1, 1))
        return small + F.adaptive_max_pool2d(x, 2)

def model():
    return Net(), (torch.randn(1, 2, 14, 14), torch.ones(1, 1, 14, 14))
"""
REPORTS = ["--markdown", "audit.md", "--junit", "audit.xml", "--html", "audit.html"]


@pytest.fixture(scope="module")
def both(audit):
    """On a converter that gets the resize wrong, and on one that also refuses the pool."""
    words = ["--on", "toy.py", "--on", "picky.py", "--fix", "fixed.py", *REPORTS]
    return audit(*words, net=NET, toy=f"REFUSES = False\n{TOY}", picky=f"REFUSES = True\n{TOY}")


def test_a_wrong_call_is_found_though_the_example_hides_it(both):
    assert (both.status, both.saved["kind"], both.route["model"]) == (1, "audit", "same")
    assert [call["verdict"] for call in both.calls] == ["fail", "pass", "pass"]
    assert "toy   the model's output agrees on this input, but 1 of its 3 calls is" in both.output
    assert "FAIL  Net  net.py:7  interpolate (1, 1, 14, 14) -> (2, 2), nearest" in both.output
    assert "output 1 reads source 6, where PyTorch reads 7 (rule resize.nearest.1)" in both.output
    assert both.calls[0]["why"]["cause"] == "index-rounding"


def test_no_side_is_blamed_without_a_graph_to_read(both):
    assert both.calls[0]["blame"] == ""


def test_the_nearby_lengths_are_those_at_which_it_goes_wrong(both):
    (nearby,) = both.calls[0]["nearby"]
    assert (nearby["first"], nearby["last"], nearby["wrong"]) == (10, 18, [14])


def test_a_call_that_does_not_convert_hides_no_other(both):
    route = both.saved["routes"][1]
    assert [call["verdict"] for call in route["calls"]] == ["fail", "pass", "not_converted"]
    assert route["model"] == "fails"


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_the_fix_mends_a_fresh_instance_on_an_input_that_shows_the_fault(both):
    assert "run through this route: now identical" in both.output
    assert both.calls[0]["mend"]["seconds"] > 0
    assert [[e["outcome"] for e in r["mended"]] for r in both.saved["routes"]] == [["same"]] * 2
    files = {n: runpy.run_path(str(both.folder / f"{n}.py")) for n in ("net", "toy", "fixed")}
    net, inputs = files["net"]["Net"](), (torch.randn(1, 2, 14, 14), torch.randn(1, 1, 14, 14))
    assert not torch.equal(files["toy"]["convert"](net, inputs)(*inputs), net(*inputs))
    with files["fixed"]["mended"]():
        converted = files["toy"]["convert"](net, inputs)
    assert torch.equal(converted(*inputs), net(*inputs))


def test_every_format_has_the_failures_as_text(both):
    suites = ElementTree.parse(both.folder / "audit.xml").getroot()
    assert [(e.get("tests"), e.get("failures")) for e in suites] == [("4", "1"), ("4", "3")]
    page = (both.folder / "audit.html").read_text()
    assert "no &lt;such&gt; pool" in page
    assert "reads source 6" in page
    assert "reads source 6" in (both.folder / "audit.md").read_text()


def test_a_saved_audit_is_reported_again(both, cli):
    again = cli("report", both.folder / "audit.json", "--markdown", "again.md")
    assert again.status == 1
    assert again.output.strip() in both.output
    assert cli("diff", *[both.folder / "audit.json"] * 2).status == 0


def test_a_damaged_audit_is_refused(both, cli, tmp_path):
    saved = json.loads(json.dumps(both.saved))
    saved["routes"][0]["calls"][0]["finding"] = 9
    (tmp_path / "damaged.json").write_text(json.dumps(saved))
    done = cli("report", "damaged.json")
    assert done.status == 2
    assert "is damaged" in done.output


@pytest.mark.slow
def test_a_baseline_accepts_what_it_recorded_and_no_new_call(both, cli, audit, tmp_path):
    known = tmp_path / "known.toml"
    recording = cli("report", both.folder / "audit.json", "--baseline", known, "--update-baseline")
    assert recording.status == 0, recording.output
    files = {"toy": f"REFUSES = False\n{TOY}", "net": f"\n\n{NET}"}
    moved = audit("--on", "toy.py", "--baseline", known, "--junit", "audit.xml", **files)
    assert moved.status == 0, moved.output
    assert ElementTree.parse(moved.folder / "audit.xml").getroot().get("failures") == "0"
    more = NET.replace("x = F.pad(x, (1, 1))", "x = F.interpolate(x * 0, size=(4, 4))")
    changed = audit("--on", "toy.py", "--baseline", known, **files | {"net": more})
    assert changed.status == 1
    assert "FAIL  Net  net.py:8" in changed.output
    assert "FAIL  Net  net.py:7" not in changed.output
    assert cli("diff", moved.folder / "audit.json", changed.folder / "audit.json").status == 1


SMALL = """
class Net(nn.Module):
    def forward(self, x):
        return F.avg_pool2d(F.pad(x, (1, 1)), 2).relu()

def model():
    return Net(), (torch.randn(1, 1, 4, 4),)
"""
# It spoils its whole process, so it would spoil a reference that was taken there afterwards.
LEAKY = """
relu = torch.Tensor.relu
torch.Tensor.relu = lambda x: relu(x) * 1.01

def convert(module, example_inputs):
    return module
"""


def test_a_difference_outside_the_operators_fails_by_the_tolerance(audit):
    done = audit("--on", "leaky.py", net=SMALL, leaky=LEAKY)
    assert (done.status, done.route["model"]) == (1, "differs")
    assert "the cause lies outside these operators" in done.output
    assert "relative error 0.01, tolerance 0.001" in done.output
    assert audit("--on", "leaky.py", "--tolerance", 0.02, folder=done.folder).status == 0


def test_a_topk_may_take_the_first_of_equal_values_and_is_named_if_it_does_not(audit):
    net = """
        class Net(nn.Module):
            def forward(self, x):
                return x.topk(2).indices
        def model():
            return Net(), torch.ones(4)
    """
    taking = "def convert(module, example_inputs): return lambda x: torch.tensor({})".format
    files = {"first": taking([0, 1]), "other": taking([0, 0])}
    done = audit("--on", "first.py", "--on", "other.py", net=net, **files)
    assert [route["model"] for route in done.saved["routes"]] == ["same", "differs"]
    assert "At net.py:7, topk orders values that are equal" in done.output


def test_only_the_values_that_depend_on_the_order_of_equals_are_left_out(audit):
    net = """
        class Net(nn.Module):
            def forward(self, x):
                return x.topk(2).indices
        def model():
            return Net(), torch.tensor([1.0, 1, 1, 1, 1, 5])
    """
    taking = "def convert(module, example_inputs): return lambda x: torch.tensor({})".format
    files = {"tied": taking([5, 7]), "wrong": taking([4, 0])}
    done = audit("--on", "tied.py", "--on", "wrong.py", net=net, **files)
    assert [route["model"] for route in done.saved["routes"]] == ["same", "differs"]
    assert "not checked: 1 of its 2 values" in done.output


def test_random_values_are_not_left_out_as_ties(audit):
    net = """
        class Net(nn.Module):
            def forward(self, x):
                return x.topk(2).values, torch.rand(3)
        def model():
            return Net(), torch.ones(4)
    """
    eager = "def convert(module, example_inputs): return module"
    assert audit("--on", "eager.py", net=net, eager=eager).route["model"] == "differs"


def test_a_converter_that_dies_on_one_call_has_the_others_judged(audit):
    dying = """
        def convert(module, example_inputs):
            if "avg_pool" in str(torch.jit.trace(module, example_inputs).inlined_graph):
                import os; os.abort()
            return module
    """
    done = audit("--on", "dying.py", net=SMALL, dying=dying)
    assert (done.status, done.route["model"]) == (1, "fails")
    assert [call["verdict"] for call in done.calls] == ["pass", "crash"]
    assert "the whole model crashes" in done.output


@pytest.mark.slow
def test_a_converter_that_hangs_on_the_whole_model_is_given_up(audit):
    hanging = "def convert(module, example_inputs):\n    import signal; signal.pause()"
    net = "def model(): return nn.Linear(2, 2), torch.ones(2)"
    done = audit("--on", "hanging.py", "--timeout", 1, net=net, hanging=hanging)
    assert (done.status, done.route["model"]) == (1, "fails")
    assert "the whole model hangs" in done.output


def test_other_shapes_go_through_one_dynamic_export(audit):
    net = "def model(): return nn.AdaptiveAvgPool2d(3), torch.randn(1, 1, 6, 6)"
    # As the exporter of ONNX does, it keeps the windows of the example.
    keeping = """
        def convert(module, example_inputs, dynamic_shapes=None):
            def run(*inputs):
                cut = [x[tuple(map(slice, e.shape))] for x, e in zip(inputs, example_inputs)]
                return module(*cut)
            return run
    """
    files = {"keeping": keeping, "each": keeping.replace(", dynamic_shapes=None", "")}
    done = audit("--on", "keeping.py", "--on", "each.py", "--shape", "7x7", net=net, **files)
    dynamic, each = done.saved["routes"]
    assert [output["outcome"] for output in dynamic["outputs"]] == ["same", "differs"]
    assert [call["verdict"] for call in dynamic["calls"]] == ["pass", "fail"]
    assert dynamic["calls"][1]["why"]["cause"] == "dynamic-size"
    assert (each["model"], [call["verdict"] for call in each["calls"]]) == ("same", ["pass"] * 2)


def test_a_wrong_kernel_is_diagnosed_and_one_that_is_lacking_is_not_checked(audit):
    kernels = """
        from opconform import reference
        def pad(x, pad, mode):
            return reference.pad(x, pad, "replicate")
    """
    done = audit("--on", "kernels.py", net=SMALL, kernels=kernels)
    assert (done.status, done.route["model"]) == (1, "differs")
    assert [call["verdict"] for call in done.calls] == ["fail", "unsupported"]
    assert done.calls[0]["why"]["cause"] == "mode"
    assert "with 1 of its 2 calls computed by kernels" in done.output


@pytest.mark.slow
def test_python_gets_the_audit(both, tmp_path):
    model, toy = f"{both.folder}/net.py:model", both.folder / "toy.py"
    found = opconform.audit(model, on=toy, shapes=[(1, 2, 10, 10)], fix=tmp_path / "fixed.py")
    assert found.status == 1
    assert [c.line for c in found.routes[0].calls if c.verdict != "pass"] == ["net.py:7"]
    assert (tmp_path / "fixed.py").exists()
    with pytest.raises(opconform.UsageError, match="names no function"):
        opconform.audit("net.pt", on="torch")
