"""Whose fault a wrong call is. If the exported nodes mean what PyTorch does, the runtime's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from opconform.conformance.audit.blame_nodes import EXACT, KERNELS, MEANINGS, Unreadable
from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import of_export
from opconform.conformance.judging.comparison import compare
from opconform.conformance.judging.judge import Judge, Trial
from opconform.implementations.converters.graphs import Graph
from opconform.spec.answers import Answer
from opconform.spec.dtypes import Array
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.plan_answers import gather
from opconform.spec.resize.taps import nearest_index
from opconform.spec.rules import Refused

EXPORTER, RUNTIME = "exporter", "runtime"


class Blame(NamedTuple):
    """`side` is "exporter", "runtime", or "" where neither can be shown. `reason` says why."""

    side: str = ""
    reason: str = ""


def evaluate(graph: Graph, *, rounds_lengths: bool = False) -> list[Array]:
    """The graph's outputs. Raises Unreadable, with the name of the node that is."""
    values = dict(graph.values)
    for node in graph.nodes:
        told = {"rounds_lengths": rounds_lengths} if node.op == "Resize" else {}
        try:
            inputs = [values[name] if name else None for name in node.inputs]
            made = MEANINGS[node.op](*inputs, **node.attributes, **told)
        # An operator or an attribute that is not known, or a node that makes no sense.
        except (Unreadable, Refused, LookupError, TypeError, ValueError):
            raise Unreadable(node.op) from None
        results = made if isinstance(made, tuple) else (made,)
        values.update(zip(node.outputs, map(np.asarray, results), strict=False))
    return [values[name] for name in graph.outputs]


def _exact(trial: Trial, answer: Answer) -> Array:
    """PyTorch's call in exact arithmetic. The spec's nearest rounds as PyTorch does."""
    call, x = trial.case.call, trial.x
    if isinstance(call, Interpolate) and (plan := call.lower(x.shape, x.dtype)).copies:
        convention = replace(plan.convention, precision=EXACT[0], order=EXACT[1])
        axes = [(at, replace(axis, convention=convention)) for at, axis in plan.axes]
        return gather(x, [(at, nearest_index(axis)) for at, axis in axes]).values
    return answer.values.astype(answer.dtype)


def _wrong(pytorch: Answer, values: Array | None) -> Array:
    """Marks the elements that are not PyTorch's: all, if the shape or dtype is not."""
    wrong = compare(pytorch, values).wrong
    return np.broadcast_to(False if wrong is None else wrong, pytorch.shape)


def _meant(graph: Graph, trial: Trial) -> Array:
    """Where the runtime has got the lengths right, their rounding is no part of the fault."""
    got, theirs = trial.reply.values, trial.pytorch
    meant = evaluate(graph)[trial.judgement.result]
    if got is not None and theirs is not None and meant.shape != got.shape == theirs.shape:
        return evaluate(graph, rounds_lengths=True)[trial.judgement.result]
    return meant


def _of_exporter(graph: Graph, what: str, meant: Array, theirs: Array) -> Blame:
    if not graph.nodes or {node.op for node in graph.nodes} == {"Constant"}:
        return Blame(EXPORTER, "it worked the call out as it exported, and stored a wrong result")
    if meant.shape != theirs.shape:
        return Blame(EXPORTER, f"{what} gives {meant.shape}, where PyTorch gives {theirs.shape}")
    return Blame(EXPORTER, f"even in exact arithmetic, {what} is not what PyTorch does")


def blame(judge: Judge, case: Case) -> Blame:
    """A task for a worker. Only the elements that the target got wrong are looked at."""
    trial = judge.trial(case)
    if not trial.judgement.fails or trial.answer is None or trial.pytorch is None:
        return Blame()
    if (graph := of_export(judge.target, case, "graph")) is None:
        return Blame()
    try:
        meant = _meant(graph, trial)
    except Unreadable as node:
        return Blame("", f"the exported graph has a {node} whose meaning opconform cannot tell")
    kernels = dict.fromkeys(node.op for node in graph.nodes if node.op in KERNELS)
    what = f"the exported {' and '.join(kernels) or 'graph'}"
    if trial.answer.shape != trial.pytorch.shape:
        return Blame("", "PyTorch itself departs from the spec here")
    pytorch = trial.answer.around(trial.pytorch)
    seen, exported = _wrong(pytorch, trial.reply.values), _wrong(pytorch, meant)
    if not seen.any():
        return Blame()
    if (seen & exported & ~_wrong(pytorch, _exact(trial, trial.answer))).any():
        return _of_exporter(graph, what, meant, trial.pytorch)
    if not exported.any():
        return Blame(RUNTIME, f"{what} means what PyTorch does")
    if (seen & ~exported).any():
        return Blame(RUNTIME, f"it is wrong at outputs where {what} means what PyTorch does")
    return Blame("", "PyTorch itself departs from exact arithmetic here")
