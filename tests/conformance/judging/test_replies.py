"""What a target may answer, and where it may write."""

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.errors import Unsupported
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import Function
from opconform.implementations.loading.targets import Target

NEAREST = "interpolate:float32:2x3x4x5:size=3,7"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("out[...] = y", None),
        ("out[..., : y.shape[-1] // 4 * 4] = y[..., : y.shape[-1] // 4 * 4]", "tail"),
        ("np.lib.stride_tricks.as_strided(out, y.shape, y.strides)[...] = y", "strides"),
    ],
)
def test_a_destination_is_guarded_poisoned_and_strided(cli, kernel, body, cause):
    path = kernel(f"""
        def pad(x, pad, mode, out):
            y = reference.pad(x, pad, mode)
            {body}
    """)
    run = cli("check", path, "-k", "replicate and int8 and valid", "--jobs", 1, save=True)
    assert run.status == bool(cause)
    assert run.causes == ([cause] if cause else []), run.output


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return None", "returned NoneType"),
        ("return y.tolist()", "returned list"),
        ("return y.astype(np.float64)", "expected float32, got float64"),
        ("return y[0]", "expected shape (1, 1, 1, 1), got (1, 1, 1)"),
    ],
)
def test_a_result_of_the_wrong_kind_fails(cli, kernel, body, said):
    path = kernel(f"def interpolate(x, size):\n    y = reference.interpolate(x, size)\n    {body}")
    run = cli("check", path, "--case", NEAREST)
    assert run.status == 1
    assert said in run.output


class Mirror:
    """Reads the other side of a tie at one output, and PyTorch's side at the others."""

    def interpolate(self, x, size):
        index = np.floor(np.arange(size[0], dtype=np.float32) * np.float32(x.shape[2] / size[0]))
        exact = np.arange(size[0]) * x.shape[2] // size[0]
        first = np.flatnonzero(index != exact)[0]
        index[first] = exact[first]
        return x[..., index.astype(int)]


def test_a_mix_of_two_allowed_index_tables_is_not_excused(judge_of):
    case = parse_case("interpolate:float32:1x1x78:size=66")
    assert judge_of(Mirror()).judgement(case).verdict == "fail"


@pytest.mark.parametrize(("has_int64", "verdict"), [(False, "pass"), (True, "fail")])
def test_indices_may_be_int32_only_where_the_library_has_no_int64(witness, has_int64, verdict):
    class Library(Arrays):
        def require(self, dtype):
            if dtype == np.int64 and not has_int64:
                raise Unsupported("no int64")

    def max_pool1d(x, kernel_size, return_indices):
        return x.max(axis=1, keepdims=True), x.argmax(axis=1, keepdims=True).astype(np.int32)

    target = Target({"max_pool1d": Function("max_pool1d", max_pool1d)}, Library(), "a test")
    case = parse_case("max_pool1d:float32:2x4:kernel_size=4:return_indices=true")
    assert Judge(InProcess(target), witness).judgement(case).verdict == verdict
