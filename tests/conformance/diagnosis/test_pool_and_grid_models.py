"""The models that mistakes are fitted to: with no mistake, they do what PyTorch does."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.finding import CAUSES
from opconform.conformance.diagnosis.grid.fitting import MODEL as GRID
from opconform.conformance.diagnosis.pool.fitting import MODEL as POOL
from opconform.conformance.judging.calls import make_inputs
from opconform.spec.answers import Standing
from opconform.spec.grid.call import MODES, PADDING_MODES, GridSample
from opconform.spec.operator import Operand
from opconform.spec.operators import OPERATORS
from opconform.spec.rules import rules


def operands_of(case):
    return {name: each.view.copy() for name, each in make_inputs(case).items()}


def by_pytorch(case, operands):
    forward = OPERATORS[case.operator.gradient_of or case.op]
    arrays = {"x": np.ones(case.shape), **operands}
    inputs = {name: torch.tensor(arrays[name], requires_grad=True) for name in forward.operands}
    leading = [inputs[name] if name in inputs else case.argument(name) for name in forward.leading]
    options = {name: getattr(case.call, name) for name in forward.options}
    function = getattr(torch.nn.functional, forward.pytorch.rpartition(".")[2])
    results = function(*leading, **options)
    if case.operator.backward:
        results = torch.autograd.grad(
            results, [*inputs.values()], torch.tensor(arrays["grad_output"])
        )
    return [
        each.detach().numpy() for each in (results if isinstance(results, tuple) else [results])
    ]


def assert_is_pytorch(model, case):
    assume(case.ruling.standing is Standing.VALID)
    operands = operands_of(case)
    prediction = model.predict(case, operands, {})
    assume(prediction.unread is None)
    for own, theirs in zip(prediction.results, by_pytorch(case, operands), strict=True):
        np.testing.assert_allclose(own, theirs, atol=1e-11)


@st.composite
def pools(draw):
    op = draw(st.sampled_from([op for op in OPERATORS if OPERATORS[op].family == "pool"]))
    operator = OPERATORS[op]

    def each(low, high):
        return draw(st.tuples(*[st.integers(low, high)] * operator.call.rank))

    size, data = each(1, 4), draw(st.sampled_from(["noise", "ties", "lowest", "nans"]))
    options = {"stride": each(1, 3), "dilation": each(1, 2), "return_indices": True}
    options["padding"] = tuple(draw(st.integers(0, k // 2)) for k in size)
    options |= {name: draw(st.booleans()) for name in ("ceil_mode", "count_include_pad")}
    options["divisor_override"] = draw(st.sampled_from([None, None, -3]))
    call = operator.call(size, **{name: options[name] for name in operator.options})
    kinds = {"x_data" if operator.backward else "data": data} if call.is_max else {}
    return Case(op, "float64", (2, 2, *each(2, 8)), call, **kinds)


@given(pools())
def test_the_pool_model_is_pytorch(case):
    assert_is_pytorch(POOL, case)


@given(
    op=st.sampled_from(["grid_sample", "grid_sample_backward"]),
    lengths=st.lists(st.integers(1, 6), min_size=2, max_size=3),
    data=st.sampled_from(["around", "eighths"]),
    options=st.tuples(st.sampled_from(MODES), st.sampled_from(PADDING_MODES), st.booleans()),
)
def test_the_grid_model_is_pytorch(op, lengths, data, options):
    grid = Operand((2, *[4] * len(lengths), len(lengths)), data=data)
    assert_is_pytorch(GRID, Case(op, "float64", (2, 2, *lengths), GridSample(grid, *options)))


@pytest.mark.parametrize(
    "id_",
    [
        "avg_pool3d:float32:1x2x4x5x6:kernel_size=2,3,4:stride=3,1,2:padding=1:ceil_mode=true",
        "avg_pool2d:int64:2x5x6:kernel_size=2,3:divisor_override=-3",
        "avg_pool1d_backward:bfloat16:1x1x1:kernel_size=1",
        "adaptive_avg_pool2d:float16:1x2x5x1:output_size=3,4",
        "max_pool3d:uint8:1x2x4x1x6:kernel_size=2:padding=1:dilation=1,2,3:return_indices=true",
        "max_pool2d_backward:float32:1x2x4x5:kernel_size=3:padding=1:x.data=nans",
        "adaptive_max_pool3d:float64:1x2x2x5x7:output_size=3,2,1:return_indices=true",
        "grid_sample:float32:1x2x1x3x4:mode=nearest:grid=1x2x2x2x3:grid.data=wild",
        "grid_sample_backward:float16:2x2x3x4:mode=bicubic:grid=2x2x2x2:padding_mode=reflection",
        "grid_sample_backward:float32:1x1x2x3x4:mode=bilinear:grid=1x2x2x2x3:padding_mode=border",
    ],
)
def test_every_mistake_can_be_tried_and_cites_a_real_cause_and_rule(id_):
    case = parse_case(id_)
    model, operands = GRID if id_.startswith("grid") else POOL, operands_of(case)
    for mistake in model.mistakes(case):
        assert mistake.why.cause in CAUSES
        assert mistake.why.rule in rules()
        for each in (mistake, *model.confined(mistake, case)):
            with np.errstate(all="ignore"):
                results = model.predict(case, operands, each.changes).results
            assert len(results) in (0, len(case.operator.results))
