"""A written fix, in eager: each rewrite is PyTorch's own result, and other sizes are refused."""

import ast
import runpy
import textwrap

import pytest
import torch
import torch.nn.functional as F

from opconform.conformance.audit import fix_text
from opconform.conformance.audit.model import Model
from opconform.conformance.audit.recording import watch
from opconform.conformance.audit.sites import Recording, distinct


@pytest.fixture
def written(tmp_path):
    """Writes the fix for the first call of an expression in x, and gives its `mended`."""

    def write(expression, shape, rewrite):
        (tmp_path / "net.py").write_text(
            textwrap.dedent(f"""
                import torch, torch.nn.functional as F
                class Net(torch.nn.Module):
                    def forward(self, x):
                        return {expression}
                def model():
                    return Net(), (torch.randn{shape},)
            """)
        )
        model = Model(str(tmp_path / "net.py"), "model")
        sites = distinct(Recording([watch(model, model.inputs())], None, "Net", 0))
        key = sites[0].call.kind if rewrite.is_for_any_size else sites[0].call.written
        (tmp_path / "fixed.py").write_text(fix_text.fix_text(sites, {key: rewrite}))
        return runpy.run_path(str(tmp_path / "fixed.py"))["mended"]

    return write


class Calls(torch.overrides.TorchFunctionMode):
    names = ()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.names += (func.__name__,)
        return func(*args, **kwargs or {})


INDEX, MATRICES = fix_text.BY_INDEX, fix_text.BY_MATRICES


@pytest.mark.parametrize(
    ("expression", "shape", "rewrite"),
    [
        ("F.interpolate(x, (2, 16))", (2, 3, 14, 14), INDEX),
        ("F.interpolate(x, scale_factor=1.2)", (1, 2, 16), INDEX),
        ("F.interpolate(x, 37, mode='nearest-exact')", (1, 1, 6, 3, 5), INDEX),
        ("F.pad(x, (-1, 1, 2, 0), 'circular')", (2, 5, 4), INDEX),
        ("F.pad(x, [-2, 2], mode='reflect')", (1, 2, 4), INDEX),
        ("F.interpolate(x, (4, 3), mode='bicubic', antialias=True)", (1, 2, 9, 11), MATRICES),
        ("F.interpolate(x, scale_factor=(0.7, 2), mode='bilinear')", (1, 1, 90, 3), MATRICES),
        ("F.interpolate(x, 1, mode='bilinear')", (1, 1, 2, 3), MATRICES),
        ("F.interpolate(x, (3, 2, 5), None, 'trilinear', True)", (1, 2, 4, 5, 3), MATRICES),
        ("F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)", (2, 4, 6), MATRICES),
        ("F.avg_pool2d(x, (2, 3), divisor_override=5)", (1, 2, 4, 7), MATRICES),
        ("F.adaptive_avg_pool2d(x, (None, 3))", (1, 2, 4, 7), MATRICES),
        ("F.max_pool2d(x, 2, 2, 1, ceil_mode=True)", (1, 2, 3, 5), fix_text.BY_MAXIMA),
        ("F.max_pool1d(x, 3, 1, dilation=2)", (2, 9), fix_text.BY_MAXIMA),
        ("F.adaptive_max_pool2d(x, (3, 4))", (1, 2, 7, 9), fix_text.BY_MAXIMA),
        ("F.adaptive_avg_pool2d(x, (3, None))", (1, 2, 7, 9), fix_text.BY_MEANS),
        ("F.interpolate(x, (9, 2), mode='area')", (1, 2, 4, 5), fix_text.BY_MEANS),
    ],
)
def test_a_rewrite_gives_pytorchs_result_without_the_call(written, expression, shape, rewrite):
    names = {"F": F, "x": torch.randn(shape) - 3}
    mended = written(expression, shape, rewrite)()
    with Calls() as calls, mended:
        got = eval(expression, names)
    assert expression[2:].partition("(")[0] not in calls.names
    tolerance = 0 if rewrite in (INDEX, fix_text.BY_MAXIMA) else 1e-5
    torch.testing.assert_close(got, eval(expression, names), rtol=tolerance, atol=0)


def test_a_fix_refuses_another_size_but_not_another_batch_or_kind_of_call(written):
    mended = written("F.interpolate(x, 2), F.interpolate(x, 7)", (1, 1, 14, 14), INDEX)
    x = torch.randn(3, 2, 14, 14)
    expected = F.interpolate(x, 2), F.interpolate(x, 7), F.interpolate(x, 5, mode="bilinear")
    with mended():
        got = F.interpolate(x, 2), F.interpolate(x, 7), F.interpolate(x, 5, mode="bilinear")
        for other, size in ((x[..., 1:], 2), (x, 3), (x.double(), 2)):
            with pytest.raises(
                ValueError, match=r"not made for interpolate .* only for \(14, 14\)"
            ):
                F.interpolate(other, size)
    assert all(map(torch.equal, got, expected))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_graph_that_was_traced_under_a_fix_refuses_another_size(written):
    with written("F.interpolate(x, 2)", (1, 1, 14, 14), INDEX)():
        traced = torch.jit.trace(lambda x: F.interpolate(x, 2), torch.randn(1, 1, 14, 14))
    assert traced(torch.randn(2, 1, 14, 14)).shape == (2, 1, 2, 2)
    with pytest.raises(RuntimeError, match="expanded size"):
        traced(torch.randn(1, 1, 20, 20))


def test_a_fix_imports_only_torch_and_has_only_the_rewrites_that_it_uses(written, tmp_path):
    written("F.interpolate(x, 2)", (1, 1, 14, 14), INDEX)
    text = (tmp_path / "fixed.py").read_text()
    imports = [each for each in ast.walk(ast.parse(text)) if "Import" in type(each).__name__]
    names = {getattr(each, "module", None) or each.names[0].name for each in imports}
    assert {name.partition(".")[0] for name in names} == {"collections", "typing", "torch"}
    assert "def by_index" in text
    assert "def by_matrices" not in text
    assert (
        '# net.py:5\n    (Call("interpolate", "float32", (14, 14), {"size": (2, 2)}), by_index)'
        in text
    )
