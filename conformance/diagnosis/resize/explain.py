"""Why a resize is wrong. Typical sizes are tried first, since tiny cases fit too many stories."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis import sums
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, on_noise, relative_error
from opconform.conformance.diagnosis.planes import mixed_planes, some_planes
from opconform.conformance.diagnosis.resize import arithmetic, impulses, tables
from opconform.conformance.diagnosis.resize.fixes import formula
from opconform.conformance.diagnosis.resize.lengths import (
    Pair,
    is_by_scale,
    lowered,
    pairs,
    with_pairs,
)
from opconform.conformance.diagnosis.resize.probes import plain, probes, square, typical
from opconform.conformance.diagnosis.resize.search import Search
from opconform.conformance.judging.comparison import admits, expectation
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen

_SMALL = 20_000
# So many sources and outputs show the shape of a table.
_READABLE = 8
# No mishandled axis gives an error so small, as a share of the largest value.
_SLIGHT = 1e-4
_CORNERS_OF_ONE = "with aligned corners, the step is 0 if out is 1"
_WRONG_LENGTH = Explanation(
    "output-size",
    "the output length is rounded wrongly",
    "out = floor(in * scale_factor), with the product in float64",
    "resize.size.1",
)


def _mistake(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A tiny case fits many, so a longer one with its ratio decides, if that fails too."""
    case, search = trial.case, Search.of(lab)
    squares = [square(case, pair) for pair in _own_pairs(case) if min(pair) >= _READABLE]
    is_tiny = not is_by_scale(case) and min(max(pair) for pair in pairs(case).values()) < _READABLE
    longer = next(filter(lab.fails, squares if is_tiny else []), None)
    if longer and not search.fit(lab.trial(longer)):
        return None
    return search.shown_before(trial) or search.fit(trial)


def _overflow(lab: Lab, trial: Trial) -> Diagnosis | None:
    found = arithmetic.of_integers(lab, trial)
    return found if found and found.why.cause == "overflow" else None


def _scale(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a call by scale that does not fail by size."""
    if not is_by_scale(trial.case) or lab.fails(by_size := with_pairs(trial.case, {})):
        return None
    unknown = [probe for probe, found in _at_probes(lab, trial.case) if found is None]
    if not unknown and (found := _mistake(lab, trial) or arithmetic.ties(lab, trial)):
        return found
    if not lab.passes(by_size) or relative_error(trial) < 1e-3:
        return None
    if unknown and (read := tables.analyse(lab, unknown[0])) and read.why.cause == "coordinate":
        fix = formula(lowered(trial.case).convention, by_scale=True)
        summary = f"given a scale_factor in place of a size, {read.why.summary}"
        return replace(read, why=Explanation("scale", summary, fix, "resize.step.1"))
    summary = "it goes wrong when given a scale_factor in place of a size"
    # A narrow type may hold the step of a size exactly, and not that of a scale.
    follows = ("precision", "coordinate", "border", "scale")
    why = Explanation("scale", summary, "", "resize.step.1", "unknown", follows)
    return Diagnosis(why)


def _unit_axis(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a fault that goes with the length of 1, and not with the ratio or the other length."""
    if relative_error(trial) < _SLIGHT:
        return None
    case = plain(trial.case)
    if not (units := {at: pair for at, pair in pairs(case).items() if 1 in pair}):
        return None
    if case.elements > _SMALL:
        case = with_pairs(case, {at: (5, 7) for at in pairs(case) if at not in units})
    short = {at: (min(n, 7), min(m, 7)) for at, (n, m) in units.items()}
    if not lab.fails(shortest := with_pairs(case, short)):
        return None
    # A length of 1 may only send it down a path that is less precise along another axis.
    if relative_error(lab.trial(shortest)) < _SLIGHT or arithmetic.is_rounding(lab.trial(shortest)):
        return None

    def lengthened(times: int, more: int) -> Case:
        def longer(own: int, other: int) -> int:
            return own * times + (more if own > other else 0)

        return with_pairs(case, {at: (longer(n, m), longer(m, n)) for at, (n, m) in short.items()})

    if not lab.passes(lengthened(2, 0), lengthened(2, 1), lengthened(3, 1)):
        return None
    outputs = {at: (n, 2) if m == 1 else (n, m) for at, (n, m) in short.items()}
    right, measured = lowered(case).convention, "it is right with those axes twice as long"
    if outputs == short or not lab.passes(with_pairs(case, outputs)):
        fix = "along an input of length 1, every output is that one source"
        why = Explanation("unit-axis", "an input length of 1 is mishandled", fix)
    else:
        fix = f"a single output follows the same rule as any: {formula(right)}"
        why = Explanation("unit-axis", "an output length of 1 is mishandled", fix)
        why = replace(why, fix=_CORNERS_OF_ONE, rule="resize.step.2") if right.corners else why
    return Diagnosis(why, measured=measured)


def _is_finite(trial: Trial) -> bool:
    got = trial.reply.values
    return got is not None and bool(np.isfinite(widen(got)).all())


def _divided_by_zero(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a kernel that is wrong at typical sizes too, but gives finite values there."""
    got, case = trial.reply.values, trial.case
    if got is None or not np.isnan(widen(got)).all() or not np.isfinite(widen(trial.x)).all():
        return None
    units = {at: (n, 2) for at, (n, m) in pairs(case).items() if m == 1}
    if not units or not lowered(case).convention.corners:
        return None
    if not _is_finite(lab.trial(with_pairs(case, units))):
        return None
    return Diagnosis(Explanation("unit-axis", "an output length of 1 gives NaN", _CORNERS_OF_ONE))


def _longest(case: Case) -> int:
    """The longest side of a square that is quick to analyse."""
    return impulses.LONGEST if len(pairs(case)) < 3 else 24


def _own_pairs(case: Case) -> Iterator[Pair]:
    """Each pair of the case, as a multiple that is long enough to read, and then as it is."""
    for n, m in dict.fromkeys(reversed(pairs(case).values())):
        times = min(-(-_READABLE // min(n, m)), _longest(case) // max(n, m))
        yield from ((n * k, m * k) for k in dict.fromkeys((times, 1)) if times)


def _mixes_axes(lab: Lab, trial: Trial) -> bool:
    """For a case whose own pairs pass as squares."""
    case, lengths = trial.case, pairs(trial.case)
    if len(set(lengths.values())) < 2 or not lab.passes(square(case, (5, 7))):
        return False
    uneven = dict(zip(lengths, itertools.cycle(((4, 9), (7, 5), (3, 4))), strict=False))
    others = [with_pairs(plain(case), uneven)]
    if all(max(pair) <= _longest(case) for pair in lengths.values()):
        others.append(with_pairs(plain(case), {}))
    return any(lab.fails(each) and relative_error(lab.trial(each)) > 0.05 for each in others)


def _own_sizes(lab: Lab, trial: Trial) -> Diagnosis | None:
    case = trial.case
    for pair in _own_pairs(case):
        if lab.fails(squared := square(case, pair)):
            return Search.of(lab).fit(lab.trial(squared)) or tables.analyse(lab, squared)
    if _mixes_axes(lab, trial):
        summary = "it goes wrong once the axes have different sizes"
        return Diagnosis(Explanation("axes-mixed", summary, follows=("axes-mixed",)))
    if all(max(pair) <= impulses.LONGEST for pair in pairs(case).values()):
        return tables.analyse(lab, case)
    return arithmetic.explain(lab, trial) or mixed_planes(lab, trial)


def _wrong_shape(lab: Lab, trial: Trial) -> Diagnosis | None:
    got, expected = trial.reply.values, trial.case.result_shape
    if got is None or got.ndim != len(expected):
        return None
    if sorted(got.shape) == sorted(expected):
        summary = "the lengths of the result are in the wrong order"
        lengths = {at: (n, got.shape[at]) for at, (n, _) in pairs(trial.case).items()}
        instead = expectation(with_pairs(trial.case, lengths), trial.x).answer
        fix = "size lists the axes outermost first" if admits(instead, got) else ""
        return Diagnosis(Explanation("axes-mixed", summary, fix), fitted=True)
    is_near = all(abs(a - b) <= 1 for a, b in zip(got.shape[2:], expected[2:], strict=True))
    is_rounded = is_by_scale(trial.case) and is_near and got.shape[:2] == expected[:2]
    if not is_rounded:
        return None
    by_size = with_pairs(trial.case, {})
    if lab.fails(by_size) and lab.judgement(by_size).symptom is Symptom.SHAPE:
        return None
    return Diagnosis(_WRONG_LENGTH, fitted=True)


def _at_probes(lab: Lab, case: Case) -> list[tuple[Case, Diagnosis | None]]:
    """Each probe that has wrong values, with the mistake that gives them, up to one with none."""
    search, found = Search.of(lab), []
    for probe in probes(case):
        if lab.fails(probe) and lab.judgement(probe).symptom is Symptom.VALUES:
            trial = lab.trial(probe)
            if (key := (_at_probes, case_id(probe))) not in lab.memory:
                lab.memory[key] = search.shown_before(trial) or search.fit(trial)
            found.append((trial.case, lab.memory[key]))
            if lab.memory[key] is None:
                break
    return found


def shown_before(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A short cut for the many dense forward cases that have a mistake which is known by now."""
    case = trial.case
    if case.layout != "dense" or case.operator.backward or 0 in case.shape + case.forward_shape:
        return None
    if trial.judgement.symptom is not Symptom.VALUES or case.out not in ("dense", NO_OUT):
        return None
    return Search.of(lab).shown_before(trial)


def explain_gradient(lab: Lab, trial: Trial) -> Diagnosis | None:
    if 0 in trial.case.shape + trial.case.forward_shape:
        return None
    _at_probes(lab, trial.case)
    trial, search = on_noise(lab, trial), Search.of(lab)
    return search.shown_before(trial) or search.fit(trial)


def explain_resize(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, symptom = trial.case, trial.judgement.symptom
    if symptom is Symptom.SHAPE and (shaped := _wrong_shape(lab, trial)):
        return shaped
    if 0 in case.shape + case.forward_shape:
        return None
    if symptom is not Symptom.VALUES:
        by_scale = is_by_scale(case) and not lab.fails(with_pairs(case, {}))
        return None if by_scale else _unit_axis(lab, trial)
    failing, trial = _at_probes(lab, case), on_noise(lab, trial)
    if found := Search.of(lab).shown_before(trial):
        return found
    sized = [(probe, found) for probe, found in failing if not is_by_scale(probe)]
    if not sized and lab.passes(*typical(case)):
        tests = (
            *(some_planes, _scale, arithmetic.ties, _overflow),
            *(_unit_axis, _mistake, sums.dropped_taps, _own_sizes),
        )
        return next(filter(None, (test(lab, trial) for test in tests)), None)
    is_finite = all(_is_finite(lab.trial(probe)) for probe, _ in failing)
    if is_finite and (found := _divided_by_zero(lab, trial)):
        return found
    unknown = [probe for probe, found in sized or failing if found is None]
    if unknown:
        # A table can be hard to read in one direction, and plain in the other.
        readable = [unknown[0], *filter(lab.fails, typical(case))]
        return next(filter(None, (tables.analyse(lab, each) for each in readable)), None)
    borders = [found.why for _, found in failing if found and found.why.cause == "border"]
    if borders and tables.is_at_edge(trial):
        return Diagnosis(borders[0])  # on a short axis, kernels with one border differ further out
    return _mistake(lab, trial) or arithmetic.ties(lab, trial) or arithmetic.explain(lab, trial)
