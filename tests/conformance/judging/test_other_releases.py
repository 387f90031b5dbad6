"""The quirks of PyTorch releases other than the one that the spec describes.

These pass on any release. `tox -e oldest` and `tox -e newest` run them on two more.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from opconform import reference
from opconform.conformance.cases.ids import parse_case
from opconform.implementations import pytorch_hazards
from opconform.spec.rules import quirks

EMPTIED = "pad:float32:1x4:mode=constant:pad=-1,-3,1,0"
INDICES = "adaptive_max_pool1d:bfloat16:1x600:output_size=50:return_indices=true"
NEAR_TIE = f"full:float16:2:value={1 + 2**-11 + 2**-30}"
VOLUME = "grid_sample:float32:1x2x5x4x6:mode=bicubic:grid=1x1x1x1x3"
GRADIENT = "adaptive_max_pool2d_backward:bfloat16:1x20x13:output_size=7,5"


def refuse(*leading, **options):
    raise ValueError("no")


def changing_indices(change):
    def pool(x, output_size, return_indices=False):
        values, indices = reference.adaptive_max_pool1d(x, output_size, True)
        return values, change(indices, x.dtype).astype(np.int64)

    return pool


def giving(value):
    return lambda shape, _, dtype: np.full(shape, value, dtype)


def tricubic(cubic):
    def grid_sample(x, grid, mode, padding_mode="zeros", align_corners=False):
        """For one image and one point: Keys's cubic along each axis in turn, with zeros outside."""
        y = x[0]
        for g in grid.ravel():
            n = y.shape[-1]
            d = np.abs(((g + 1) * n - 1) / 2 - np.arange(n))
            near = (cubic + 2) * d**3 - (cubic + 3) * d**2 + 1
            y = y @ np.where(d < 1, near, (d < 2) * cubic * (d - 1) * (d - 2) ** 2)
        return y.reshape(1, -1, 1, 1, 1).astype(x.dtype)

    return grid_sample


ROUNDED = changing_indices(lambda indices, dtype: indices.astype(np.float32).astype(dtype))


@pytest.fixture
def verdict(judge_of, witness, monkeypatch):
    """On one function. The probes of the quirks in `shown` are taken to have shown them."""

    def judge(case, function, shown=()):
        case, installed = parse_case(case), witness.installed
        probes = installed.quirks | dict.fromkeys(shown, True)
        monkeypatch.setattr(witness, "installed", replace(installed, quirks=probes))
        return judge_of(SimpleNamespace(**{case.op: function})).trial(case).judgement

    return judge


@pytest.mark.parametrize(
    ("rule", "case", "function"),
    [
        ("quirk.empty.3", EMPTIED, refuse),
        ("quirk.empty.3", "pad_backward:float32:1x4:mode=constant:pad=-1,-3,1,0", refuse),
        ("quirk.empty.3", "pad_backward:float32:2x0:mode=constant:pad=1,1,-1,0", refuse),
        ("quirk.pool-index.2", INDICES, ROUNDED),
        ("quirk.rounding.1", NEAR_TIE, giving(1 + 2**-10)),
        (
            "quirk.rounding.1",
            f"full:bfloat16:2:value={-(2**60) - 2**52 - 1}",
            giving(-(2.0**53) * 129),
        ),
        ("quirk.tricubic.1", VOLUME, tricubic(-0.75)),
    ],
)
def test_a_quirk_excuses_only_where_its_probe_shows_it(verdict, witness, rule, case, function):
    assert verdict(case, function).fails != witness.installed.quirks[rule]
    assert not verdict(case, function, [rule]).fails


@pytest.mark.parametrize(
    ("case", "function"),
    [
        ("pad:float32:1x4:mode=constant:pad=-1,-3", refuse),
        ("pad:float32:1x4:mode=constant:pad=-1,-2,1,0", refuse),
        ("pad_backward:float32:2x0:mode=constant:pad=1,1", refuse),
        (INDICES, changing_indices(lambda indices, dtype: indices + (indices > 256))),
        (INDICES.replace("bfloat16", "float16"), changing_indices(lambda i, dtype: i // 2 * 2)),
        ("pad:float32:1x2x4:mode=reflect:pad=-1,-2,0,0", refuse),
        (f"full:float16:2:value={1 + 2**-11 - 2**-30}", giving(1 + 2**-10)),
        (f"full:float16:2:value={1 + 2**-11}", giving(1 + 2**-10)),
        (VOLUME, tricubic(-0.5)),
    ],
)
def test_it_excuses_no_neighbouring_fault(verdict, case, function):
    assert verdict(case, function, [rule.id for rule in quirks() if rule.since]).fails


def test_an_empty_reflection_may_be_refused_on_any_release(verdict):
    assert not verdict("pad:float32:1x2x4:mode=reflect:pad=-1,-3,0,0", refuse).fails


def test_the_spec_alone_judges_a_gradient_that_pytorch_would_write_astray(verdict, monkeypatch):
    monkeypatch.setattr(pytorch_hazards, "_rounds_indices", lambda: True)
    monkeypatch.setattr(torch.autograd, "grad", lambda *_, **__: pytest.fail("PyTorch was asked"))
    right = verdict(GRADIENT, reference.adaptive_max_pool2d_backward)
    assert (right.verdict, right.identical, right.departure) == ("pass", None, "")
    assert verdict(GRADIENT, refuse).fails
    assert verdict(GRADIENT, lambda grad_output, x, output_size: np.zeros_like(x)).fails


def test_pytorch_is_given_every_gradient_that_it_can_take(verdict, witness):
    largest = "adaptive_max_pool1d_backward:bfloat16:1x257:output_size=7"
    assert verdict(largest, reference.adaptive_max_pool1d_backward).identical is not None
    is_asked = verdict(GRADIENT, reference.adaptive_max_pool2d_backward).identical is not None
    assert is_asked != witness.installed.quirks["quirk.pool-index.2"]
