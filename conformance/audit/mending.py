"""Rewrites of the calls that a converter gets wrong. None is offered before it has been run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opconform.conformance.audit import fix_text
from opconform.conformance.audit.fix_text import Rewrite, Rewrites, key_of
from opconform.conformance.audit.record import Mend
from opconform.conformance.audit.replay import ONLY_IF_DYNAMIC, Replayed, judged
from opconform.conformance.audit.sites import Site
from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.resize.lengths import is_by_scale
from opconform.conformance.judging.calls import of_export
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.workers.worker import Worker
from opconform.implementations.loading.targets import Offer
from opconform.spec.dtypes import FLOATS

# A matrix for a longer axis would be larger than most models.
_LONGEST = 4096
_EXPORT_PER_SIZE = "export once for each size: that was run through this route, and is right"


def _is_only_dynamic(each: Replayed) -> bool:
    return each.part is not None and each.part.explanation is ONLY_IF_DYNAMIC


def _rewrite_for(case: Case, is_dynamic: bool) -> Rewrite | None:
    mode = case.call.mode
    if "nearest" in mode or (case.op == "pad" and mode != "constant"):
        return fix_text.BY_INDEX
    if case.op == "pad" or case.dtype not in FLOATS or getattr(case.call, "return_indices", False):
        return None
    is_mean = case.op.startswith("adaptive_avg") or (mode == "area" and not is_by_scale(case))
    if is_mean and is_dynamic:
        return fix_text.BY_MEANS
    worked = family_of(case.op).worked_axes(case)
    if max(shape[axis] for shape in (case.shape, case.forward_shape) for axis in worked) > _LONGEST:
        return None
    return fix_text.BY_MAXIMA if "max" in case.op else fix_text.BY_MATRICES


def candidates(routes: Sequence[Sequence[Replayed]]) -> Rewrites:
    """For each call that fails on some route."""
    found = {}
    for each in (each for replayed in routes for each in replayed):
        call, is_tried = each.site.call, each.judgement.verdict is not Verdict.NOT_RUN
        if not (each.judgement.fails and is_tried and call.written):
            continue
        rewrite = _rewrite_for(call.case, bool(each.site.examples))
        if rewrite and rewrite.is_for_any_size:
            found[call.kind] = rewrite
        elif rewrite and not _is_only_dynamic(each):
            found[call.written] = rewrite
    return found


def _seconds(judge: Judge, case: Case) -> float | None:
    found: float | None = of_export(judge.target, case, "seconds")
    return found


@dataclass(frozen=True)
class Tried:
    """A call under its rewrite, on one route."""

    rewrite: Rewrite
    judgement: Judgement
    seconds: float | None = None
    seconds_before: float | None = None


def try_out(
    worker: Worker, offer: Offer, replayed: Sequence[Replayed], rewrites: Rewrites, path: Path
) -> dict[Site, Tried]:
    """Every call that the fix at `path` changes, also where this route had it right."""
    keys = {each: key_of(each.site, rewrites) for each in replayed}
    changed = {each: rewrites[key] for each, key in keys.items() if key}
    lists = [
        [
            replace(case, within=str(path), example=case.example if r.is_for_any_size else None)
            for case in each.cases
        ]
        for each, r in changed.items()
    ]
    tried = {}
    for each, (case, judgement) in zip(changed, judged(worker, offer, lists), strict=True):
        times: list[float | None] = []
        if each.judgement.fails and not judgement.fails:
            timed = [case, replace(case, within="")] if each.is_wrong else [case]
            times = [t if isinstance(t, float) else None for t in worker.run(_seconds, timed)]
        tried[each.site] = Tried(changed[each], judgement, *times)
    return tried


def kept(
    rewrites: Rewrites, routes: Sequence[tuple[Sequence[Replayed], Mapping[Site, Tried]]]
) -> Rewrites:
    """One file serves all routes: a rewrite stays if it mends some call, and spoils none."""
    mends, spoils = set[str](), set[str]()
    for replayed, tried in routes:
        for each in (each for each in replayed if each.site in tried):
            before, now = each.judgement.fails, tried[each.site].judgement.fails
            if before != now:
                (mends if before else spoils).add(key_of(each.site, rewrites))
    return {key: rewrite for key, rewrite in rewrites.items() if key in mends - spoils}


def mend_of(each: Replayed, tried: Tried | None, is_kept: bool) -> Mend:
    """What is offered for a call that fails."""
    if tried and is_kept and not tried.judgement.fails:
        return Mend(
            rewrite=tried.rewrite.name,
            words=tried.rewrite.words,
            is_identical=bool(tried.judgement.identical),
            seconds=tried.seconds,
            seconds_before=tried.seconds_before,
        )
    if _is_only_dynamic(each):
        return Mend(lack=_EXPORT_PER_SIZE)
    if tried and tried.judgement.fails:
        return Mend(lack=f"none: {tried.rewrite.words} was run through this route, and fails too")
    if tried:
        return Mend(lack=f"none: {tried.rewrite.words} mends it, but spoils another call or route")
    if inside := each.site.call.inside:
        return Mend(lack=f"none: a fix cannot reach a call inside {inside}")
    return Mend(lack="none: opconform has no rewrite for this call")
