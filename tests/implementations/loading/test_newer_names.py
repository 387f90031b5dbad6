"""A target that predates an operator may use its name for something else."""

import pytest

from opconform.errors import UsageError
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import load

PAD = "pad = reference.pad\n"


@pytest.mark.parametrize(
    ("code", "name", "reason"),
    [
        ("def max_pool2d(x, size, step): ...", "max_pool2d", "requires step"),
        ("def avg_pool2d(x): ...", "avg_pool2d", "lacks the parameter kernel_size"),
        ("def grid_sample(image, places): ...", "grid_sample", "no mode parameter"),
        ("from torch.nn.functional import max_pool1d", "max_pool1d", "takes no numpy arrays"),
    ],
)
def test_another_function_of_that_name_is_a_note(kernel, code, name, reason):
    offer = load(Source(str(kernel(PAD + code, f"old_{name}.py")))).offer
    assert offer.operators == ("pad",)
    assert [reason in note for note in offer.doubts if name in note] == [True]
    assert list(offer.misfits) == [name]


def test_a_target_of_pools_alone_is_told_of_a_wrong_signature(kernel):
    with pytest.raises(UsageError, match="max_pool2d requires step"):
        load(Source(str(kernel("def max_pool2d(x, size, step): ...", "only_pools.py"))))


@pytest.mark.parametrize(
    ("parameters", "operator"), [("size", "interpolate"), ("output_size", "adaptive_avg_pool2d")]
)
def test_a_lone_function_stays_what_it_was_taken_for(kernel, parameters, operator):
    path = kernel(f"def adaptive_avg_pool2d(x, {parameters}): ...", f"lone_{parameters}.py")
    assert load(Source(f"{path}:adaptive_avg_pool2d")).offer.operators == (operator,)
