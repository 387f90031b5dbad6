"""Faults in the axes that a call ought to leave alone."""

from dataclasses import replace

from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.judging.judge import Trial


def mixed_planes(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a case that passes once its batch and channels are cut down to one."""
    case, family = trial.case, family_of(trial.case.op)
    several = {at: 1 for at in family.plain_axes(case) if case.shape[at] > 1}
    if not several or not lab.passes(family.with_lengths(case, several)):
        return None
    why = Explanation(
        "axes-mixed",
        "a single plane is right, but with several, batch or channels are mixed up",
        "index the batch and the channels apart, each with its own length and stride",
        "call.result.1",
    )
    return Diagnosis(why)


def some_planes(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A wrong table spoils every plane of noise, so a plane that is right points elsewhere."""
    noisy = lab.trial(replace(trial.case, data="noise"))
    if (wrong := wrong_mask(noisy)) is None:
        return None
    spoilt = wrong.any(axis=tuple(family_of(trial.case.op).worked_axes(trial.case)))
    few_but_thoroughly = 0 < spoilt.mean() <= 0.5 and wrong.mean() > spoilt.mean() / 2
    return mixed_planes(lab, noisy) if few_but_thoroughly else None
