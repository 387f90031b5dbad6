"""Judging a vast copy, a slab at a time. Only the spec has a say in it."""

import gc
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import psutil

from opconform.conformance.cases.buffers import Vast
from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.cases.layouts import geometry
from opconform.conformance.cases.slabs import Slab, slabs, summed, terms
from opconform.conformance.judging import verdict
from opconform.conformance.judging.calls import Inputs, call
from opconform.conformance.judging.difference import Difference, difference
from opconform.conformance.judging.invocation import Caller
from opconform.conformance.judging.judgement import Judgement
from opconform.spec.answers import Bits
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.operator import Copy

# The input and the result in the judge's process and in the target's, and there twice more for
# the target's own copies.
_ROOM = 4


def needed_bytes(case: Case) -> int:
    def span(shape: tuple[int, ...], layout: str) -> int:
        strides = geometry("dense" if layout == NO_OUT else layout, shape).strides
        return 1 + sum(abs(stride) * (n - 1) for n, stride in zip(shape, strides, strict=True))

    given = span(case.shape, case.layout) if case.operator.operands else 0
    result = 0 if case.operator.in_place else span(case.result_shape, case.out)
    return _ROOM * (given + result) * DTYPES[case.dtype].itemsize


def _inputs(case: Case) -> Inputs:
    """An input whose values do not matter is poison throughout."""
    if not case.operator.operands:
        return {}
    x = Vast(case.shape, DTYPES[case.dtype], case.layout)
    if case.operator.reads_values:
        each_axis = terms(case.shape, x.view.dtype, case.seed)
        for slab in slabs(case.shape):
            x.view[slab] = summed(each_axis, slab, x.view.dtype)
        x.remember()
    return {"x": x}


def _expected(case: Case, copy: Copy) -> Iterator[tuple[Slab, Array]]:
    dtype, sources = DTYPES[case.dtype], copy.sources
    if sources is None:
        for slab in slabs(case.result_shape):
            yield slab, np.broadcast_to(copy.constant, [each.stop - each.start for each in slab])
        return
    own = enumerate(terms(case.shape, dtype, case.seed))
    moved = [along[sources[at]] if at in sources else along for at, along in own]
    for slab in slabs(case.result_shape):
        values = summed(moved, slab, dtype)
        for at, index in sources.items():
            np.moveaxis(values, at, 0)[index[slab[at]] < 0] = copy.constant
        yield slab, values


def _difference(case: Case, copy: Copy, got: Array) -> Difference | None:
    """Only the first slab that has a wrong value is described."""
    for slab, values in _expected(case, copy):
        if (wrong := Bits(values).compare(got[slab]).wrong) is not None:
            found = difference(Bits(values), None, got[slab], wrong)
            where = tuple(at + taken.start for at, taken in zip(found.where, slab, strict=True))
            return replace(found, where=where)
    return None


def judge_vast(
    target: Caller, case: Case, *, is_second: bool = False, strict: bool = False
) -> Judgement:
    gc.collect()  # an earlier case's arrays may be waiting in a cycle
    needed, free = needed_bytes(case), psutil.virtual_memory().available
    if needed > free:
        sizes = f"it needs {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB are free"
        return verdict.not_run(sizes)
    reply = call(target, case, _inputs(case), is_second=is_second)
    copies = case.operator.copies(case.call, case.shape, DTYPES[case.dtype]) or ()
    differences = ((copy.rule, _difference(case, copy, reply.results[0])) for copy in copies)
    judgement = verdict.of_vast(case, reply, differences, strict)
    return verdict.with_later_fault(case, reply, judgement)
