"""The adding up of gradients, and the mistake of storing them instead."""

from functools import partial

import numpy as np

from opconform.conformance.diagnosis.fitting.model import Mistake, mistakes
from opconform.spec.dtypes import Array


def add_up(index: Array, terms: Array, size: int) -> Array:
    """Both have a row for each plane. An index of -1 is nowhere."""
    total = np.zeros((len(terms), size + 1))
    np.add.at(total, (np.arange(len(terms))[:, None], index), terms)
    return total[:, :size]


def _stored(order: int, index: Array, terms: Array, size: int) -> Array:
    total = np.zeros((len(terms), size + 1))
    total[np.arange(len(terms))[:, None], index[:, ::order]] = terms[:, ::order]
    return total[:, :size]


def overwriting(rule: str) -> list[Mistake]:
    """For a model with the step `add_up`."""
    summary = "where several outputs read one input, one gradient overwrites the others"
    fix = "zero the result, then add each gradient to it, atomically if in parallel"
    ways = [(summary, {"add_up": partial(_stored, order)}) for order in (1, -1)]
    return mistakes("gradient", "overwrite", rule, fix, ways)
