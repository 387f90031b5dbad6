"""The verdict on a vast copy. The spec is the only witness, a slab at a time."""

import gc
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import psutil

from opconform.conformance.bench import Bench
from opconform.conformance.buffers import Vast
from opconform.conformance.cases import VAST, Case
from opconform.conformance.difference import difference
from opconform.conformance.judge import Judgement, Verdict, memory_failure
from opconform.conformance.layouts import geometry
from opconform.conformance.slabs import Slab, slabs, summed, terms
from opconform.conformance.trial import Symptom, attempt
from opconform.spec.answers import Bits
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.fill import Fill, cast
from opconform.spec.pad import Pad
from opconform.spec.pad_answers import source_index
from opconform.spec.resize import Interpolate
from opconform.spec.resize_answers import nearest_tables

# The input and the result, and twice as much again for the target's own copies.
_ROOM = 3

Expected = Callable[[Slab], Array]


def needed_bytes(case: Case) -> int:
    def span(shape: tuple[int, ...], layout: str) -> int:
        strides = geometry(layout, shape).strides
        return 1 + sum(abs(stride) * (n - 1) for n, stride in zip(shape, strides, strict=True))

    given = span(case.shape, case.layout) if case.operator.has_input else 0
    result = 0 if case.operator.in_place else span(case.result_shape, case.out)
    return _ROOM * (given + result) * DTYPES[case.dtype].itemsize


def _gathered(case: Case, indices: dict[int, Array], constant: Array) -> Expected:
    dtype = DTYPES[case.dtype]
    own = enumerate(terms(case.shape, dtype, case.seed))
    moved = [along[indices[at]] if at in indices else along for at, along in own]

    def expected(slab: Slab) -> Array:
        values = summed(moved, slab, dtype)
        for at, index in indices.items():
            np.moveaxis(values, at, 0)[index[slab[at]] < 0] = constant
        return values

    return expected


def _answers(case: Case) -> Iterator[Expected]:
    """The spec's own, and then those that quirk.nearest.1 allows."""
    call, dtype = case.call, DTYPES[case.dtype]
    if isinstance(call, Fill):
        element = cast(call.value, dtype)
        yield lambda slab: np.broadcast_to(element, [each.stop - each.start for each in slab])
    elif isinstance(call, Pad):
        plan = call.lower(case.shape)
        indices = {at: source_index(axis) for at, axis in plan.passes}
        yield _gathered(case, indices, call.element(plan, dtype))
    else:
        assert isinstance(call, Interpolate)
        axes = dict(call.lower(case.shape, dtype).axes)
        for tables in itertools.product(*map(nearest_tables, axes.values())):
            yield _gathered(case, dict(zip(axes, tables, strict=True)), np.zeros((), dtype))


def _input(case: Case) -> Vast | None:
    """A fill has no use for values, so its input is poison throughout."""
    if not case.operator.has_input:
        return None
    x = Vast(case.shape, DTYPES[case.dtype], case.layout)
    if case.operator.family != "fill":
        each_axis = terms(case.shape, x.view.dtype, case.seed)
        for slab in slabs(case.shape):
            x.view[slab] = summed(each_axis, slab, x.view.dtype)
        x.remember()
    return x


def _compare(expected: Expected, got: Array, rule: str) -> Judgement:
    """Only the first slab that has a wrong value is described."""
    for slab in slabs(got.shape):
        answer = Bits(expected(slab))
        if (wrong := answer.compare(got[slab]).wrong) is not None:
            found = difference(answer, None, got[slab], wrong)
            where = tuple(at + taken.start for at, taken in zip(found.where, slab, strict=True))
            detail = f"the first wrong value is at {list(where)}"
            return Judgement(
                Verdict.FAIL, rule, Symptom.VALUES, detail, replace(found, where=where)
            )
    return Judgement(Verdict.PASS)


def _values(case: Case, got: Array) -> Judgement:
    if got.shape != case.result_shape:
        detail = f"expected shape {case.result_shape}, got {got.shape}"
        return Judgement(Verdict.FAIL, "call.result.1", Symptom.SHAPE, detail)
    if got.dtype != DTYPES[case.dtype]:
        detail = f"expected {case.dtype}, got {got.dtype}"
        return Judgement(Verdict.FAIL, "call.result.1", Symptom.DTYPE, detail)
    judgements = (_compare(expected, got, case.ruling.rule) for expected in _answers(case))
    own = next(judgements)
    if own.fails and not all(other.fails for other in judgements):
        return Judgement(Verdict.EXCUSED, "quirk.nearest.1")
    return own


def judge_vast(bench: Bench, case: Case) -> Judgement:
    gc.collect()  # an earlier case's arrays may be waiting in a cycle
    needed, free = needed_bytes(case), psutil.virtual_memory().available
    if needed > free:
        detail = f"it needs {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB are free"
        return Judgement(Verdict.NOT_RUN, detail=detail)
    x = _input(case)
    bench.clock.patience = max(map(math.prod, (case.shape, case.result_shape))) / VAST
    try:
        reply = attempt(bench.target, case, x, bench.clock)
    finally:
        bench.clock.patience = 1
    if failure := memory_failure(reply):
        return failure
    if reply.declined:
        return Judgement(Verdict.UNSUPPORTED, detail=reply.error)
    if reply.values is None:
        return Judgement(
            Verdict.FAIL, case.ruling.rule, Symptom.REFUSES_VALID, f"raised {reply.error}"
        )
    return replace(_values(case, reply.values), computed=True)
