"""The model's calls as cases of one target: their verdicts, causes and blame."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from opconform.conformance.audit.blame import Blame, blame
from opconform.conformance.audit.sites import Site
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis import example
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.diagnosis.context import Context
from opconform.conformance.diagnosis.explain import explain
from opconform.conformance.diagnosis.finding import Explanation, Part
from opconform.conformance.diagnosis.inquiry import Experiments
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.resize.arithmetic import ties
from opconform.conformance.diagnosis.symptoms import as_seen
from opconform.conformance.diagnosis.variations import dense, put, with_operand
from opconform.conformance.judging import verdict
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.workers.worker import Worker
from opconform.errors import NotConverted, UsageError
from opconform.implementations.loading.targets import Offer
from opconform.spec.dtypes import DTYPES, Array

_MOST_MISREAD = 3
NOT_CONVERTING = Explanation("not-converted", "the route does not convert it")
ONLY_IF_DYNAMIC = Explanation(
    "dynamic-size", "it is right when exported at this very size, and wrong in the dynamic export"
)
ONLY_IF_FOLDED = Explanation(
    "folding", "it is right on an input, and wrong on a parameter, which the export works out ahead"
)


@dataclass(eq=False)
class Replayed:
    """`cases` are the ways in which the call was tried. `case` is the first that fails, if any."""

    site: Site
    cases: list[Case]
    case: Case
    judgement: Judgement
    part: Part | None = None
    blame: tuple[str, str] = ("", "")
    misread: str = ""

    @property
    def is_converted(self) -> bool:
        return not self.judgement.detail.startswith(NotConverted.PREFIX)

    @property
    def is_wrong(self) -> bool:
        """Whether the target gave a result, and that is not PyTorch's."""
        return self.judgement.symptom in (Symptom.VALUES, Symptom.SHAPE, Symptom.DTYPE)


def on_telling_data(case: Case) -> Iterator[Case]:
    """Noise shows a wrong tap, but not a maximum that starts from zero, nor how a tie is broken."""
    yield case
    if "max" in case.op:
        yield replace(case, data="negative")
    if getattr(case.call, "return_indices", False):
        yield replace(case, data="ties")
    if "grid" in case.other_operands and case.call.mode == "nearest":
        yield with_operand(case, "grid", data="eighths")


def _obstacle(case: Case, offer: Offer) -> Judgement | None:
    """Why it cannot be put to the target at all."""
    try:
        parse_case(case_id(case))
    except UsageError as error:
        return verdict.not_run(f"it cannot be replayed: {str(error).partition(': ')[2]}")
    if case.op not in offer.signatures:
        return verdict.of_missing_operator(case.op)
    return None


def judged(
    worker: Worker, offer: Offer, lists: Sequence[Sequence[Case]]
) -> list[tuple[Case, Judgement]]:
    """Of each list, the first case that fails, or else its first. All are sent in one batch."""
    found = {case: _obstacle(case, offer) for cases in lists for case in cases}
    sent = [case for case, obstacle in found.items() if obstacle is None]
    for case, judgement in zip(sent, worker.judge(sent) if sent else (), strict=True):
        found[case] = verdict.in_an_audit(judgement) if offer.converts else judgement
    pairs = [[(case, each) for case in cases if (each := found[case])] for cases in lists]
    return [max(its, key=lambda pair: pair[1].fails) for its in pairs]


def _misread(judge: Judge, case: Case) -> str:
    """For an operator that only copies: which sources its first wrong outputs came from."""
    if case.operator.copies(case.call, case.shape, DTYPES[case.dtype]) is None:
        return ""
    trial = judge.trial(case)
    found, got, expected = trial.judgement.difference, trial.reply.values, trial.expected
    if found is None or got is None or expected is None or trial.x.ndim != got.ndim:
        return ""
    # Within one plane, a value of noise mostly occurs once, and so names its source.
    plane = found.where[:2] if case.shape[:2] == got.shape[:2] and got.ndim > 2 else ()

    def sources(where: tuple[int, ...]) -> Array | None:
        """The target's and PyTorch's, with an entry for each axis past the plane."""
        both = [np.argwhere(trial.x[plane] == each[where]) for each in (got, expected)]
        return np.concatenate(both) if list(map(len, both)) == [1, 1] else None

    if (first := sources(found.where)) is None:
        return ""
    axis = int((first[0] != first[1]).argmax()) + len(plane)
    line = (put(found.where, {axis: at}) for at in range(got.shape[axis]))
    wrong = list(islice((at for at in line if got[at] != expected[at]), _MOST_MISREAD))
    said = [
        "output {} reads source {}, where PyTorch reads {}".format(
            at[axis], *pair[:, axis - len(plane)]
        )
        for at in wrong
        if (pair := sources(at)) is not None
    ]
    return f"along axis {axis}, {'; '.join(said)}"


def _explained(lab: Lab, case: Case) -> Diagnosis | None:
    """Each new shape costs an export, so a tie, which the case itself shows, is tried first."""
    trial = lab.trial(case)
    if case.op == "interpolate" and (tie := ties(lab, trial)):
        return tie
    return None if trial.judgement.excused_by else explain(lab, dense(case), Context.NONE)


def _as_input(case: Case) -> Case:
    return replace(case, example=None, parameters=())


def _plainer(each: Replayed) -> Iterator[tuple[Explanation, Case]]:
    """The case without its dynamic sizes, then without its parameters; and what a pass means."""
    if each.judgement.verdict is Verdict.FAIL and each.case.example:
        yield ONLY_IF_DYNAMIC, replace(each.case, example=None)
    if each.is_wrong and each.case.parameters:
        yield ONLY_IF_FOLDED, _as_input(each.case)


def _explain_exports(worker: Worker, offer: Offer, failing: list[Replayed], seconds: float) -> None:
    """No case is shrunk: that would cost an export a step, and the model's own is the example."""
    plainer = {each: list(_plainer(each)) for each in failing}
    tried = [[case] for steps in plainer.values() for _, case in steps]
    passes = {case: not judgement.fails for case, judgement in judged(worker, offer, tried)}
    experiments = Experiments(worker, seconds)
    for each in failing:
        why = next((why for why, case in plainer[each] if passes[case]), None)
        if why is None and each.is_wrong:
            diagnosis = experiments.one(_explained, _as_input(each.case))
            why = diagnosis and diagnosis.why
        if why is None:
            why = as_seen(each.case, each.judgement) if each.is_converted else NOT_CONVERTING
        brief = example.brief(each.case, each.judgement)
        each.part = Part.bare(each.case.cell, each.judgement.verdict.value, why, 1, brief)


def by_cell(replayed: Sequence[Replayed]) -> dict[Cell, list[Replayed]]:
    cells = defaultdict(list)
    for each in replayed:
        cells[each.case.cell].append(each)
    return cells


def _explain_kernels(worker: Worker, cell: list[Replayed], seconds: float) -> None:
    cases = [each.judgement.instead or each.case for each in cell]
    for part, places in diagnose(worker, cases, [each.judgement for each in cell], seconds):
        for place in places:
            cell[place].part = part


def _ways(site: Site, offer: Offer) -> list[Case]:
    case = site.call.case if offer.converts else _as_input(site.call.case)
    examples = site.examples.values() if offer.dynamic else ()
    exports = [replace(case, example=each) for each in examples] or [case]
    return [each for export in exports for each in on_telling_data(export)]


def replay(worker: Worker, offer: Offer, sites: Sequence[Site], seconds: float) -> list[Replayed]:
    """One for each site. Sites with one and the same case share all but their `site`.

    `seconds` is for the experiments on one cell.
    """

    def key(cases: list[Case]) -> tuple[object, ...]:
        return tuple((case_id(each), each.example and case_id(each.example)) for each in cases)

    ways = {site: _ways(site, offer) for site in sites}
    firsts = {key(cases): site for site, cases in reversed(ways.items())}
    unique = [site for site in sites if firsts[key(ways[site])] is site]
    results = judged(worker, offer, [ways[site] for site in unique])
    replayed = {s: Replayed(s, ways[s], *each) for s, each in zip(unique, results, strict=True)}
    wrong = [each for each in replayed.values() if each.is_wrong and not each.case.is_vast]
    for each, words in zip(wrong, worker.run(_misread, [e.case for e in wrong]), strict=True):
        each.misread = words if isinstance(words, str) else ""
    for each in wrong if offer.converts else ():
        (found,) = worker.run(blame, [each.case])
        each.blame = (found.side, found.reason) if isinstance(found, Blame) else ("", "")
    for cell in by_cell(list(replayed.values())).values():
        if offer.converts:
            _explain_exports(worker, offer, [e for e in cell if e.judgement.fails], seconds)
        else:
            _explain_kernels(worker, cell, seconds)
    return [replace(replayed[firsts[key(ways[site])]], site=site) for site in sites]
