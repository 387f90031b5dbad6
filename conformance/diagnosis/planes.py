"""Faults in the axes that a call ought to leave alone."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis import thresholds
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, worst_place, wrong_mask
from opconform.conformance.judging.judge import Trial

# Mixed axes show in so many planes. A fault that needs more has met a limit.
_FEW = 5


def _reads_other_planes(lab: Lab, trial: Trial) -> bool:
    """Whether a wrong element changes with the input of the other planes alone."""
    case, where, got = trial.case, worst_place(trial), trial.reply.values
    if where is None or got is None or len(where) != trial.x.ndim:
        return False
    plain = family_of(case.op).plain_axes(case)
    plane = tuple(index if at in plain else slice(None) for at, index in enumerate(where))
    alone = np.zeros_like(trial.x)
    alone[plane] = trial.x[plane]
    outputs = [lab.output(case, x) for x in (trial.x, alone, trial.x)]
    if outputs[0] is None or outputs[1] is None or outputs[2] is None:
        return False
    first, other, again = (each[plane].tobytes() for each in outputs if each is not None)
    return first == again != other


def mixed_planes(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a case that passes once its batch and channels are cut down to one."""
    case, family = trial.case, family_of(trial.case.op)
    several = {at: 1 for at in family.plain_axes(case) if case.shape[at] > 1}
    if not several or not lab.passes(family.with_lengths(case, several)):
        return None
    few = {at: min(case.shape[at], _FEW) for at in several}
    if not lab.fails(family.with_lengths(case, few)) or not _reads_other_planes(lab, trial):
        return thresholds.of_planes(lab, trial)
    why = Explanation(
        "axes-mixed",
        "batch or channels are mixed up, once there is more than one plane",
        "index the batch and the channels apart, each with its own length and stride",
        "call.result.1",
    )
    return Diagnosis(why, measured="one plane of the result changes with the input of the others")


def some_planes(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A wrong table spoils every plane of noise, so a plane that is right points elsewhere."""
    noisy = lab.trial(replace(trial.case, data="noise"))
    if (wrong := wrong_mask(noisy)) is None:
        return None
    spoilt = wrong.any(axis=tuple(family_of(trial.case.op).worked_axes(trial.case)))
    few_but_thoroughly = 0 < spoilt.mean() <= 0.5 and wrong.mean() > spoilt.mean() / 2
    return mixed_planes(lab, noisy) if few_but_thoroughly else None
