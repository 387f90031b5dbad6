"""The register of wrong kernels."""

from types import SimpleNamespace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernels.plain import Plain

WRONG = {}


def wrong(cause, select, overrides, base=Plain, into=WRONG):
    """Registers a function that replaces one method of Plain.

    It gets the right method first. `select` is a part of the quick tier that catches it.
    """

    def register(function):
        def method(self, *arguments, **options):
            right = getattr(super(kind, self), overrides)
            return function(right, *arguments, **options)

        kind = type(function.__name__, (base,), {overrides: method})
        into[function.__name__] = SimpleNamespace(make=kind, cause=cause, select=select)
        return function

    return register


def as_if_dense(x):
    """The memory from the first element on, whatever the strides say."""
    return as_strided(x, x.shape, np.empty(x.shape, x.dtype).strides)


def but(c, **changes):
    return SimpleNamespace(**{**vars(c), **changes})


def both(first, second):
    return type("Both", (WRONG[first].make, WRONG[second].make), {})()
