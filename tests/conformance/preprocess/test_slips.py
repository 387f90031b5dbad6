"""Ports in the real libraries. They run in this process, which saves starting two for each."""

import re
from functools import partial

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from kernels import pipelines
from opconform.conformance.preprocess.comparison import compare_callees
from opconform.conformance.preprocess.images import Sketch

pytestmark = pytest.mark.slow
PHOTO = np.moveaxis(Sketch(333, 517).planes(), 0, -1).copy()


class Here:
    text = about = dtype = ""

    def __init__(self, function, library=""):
        self._function, self.library = function, library

    def __call__(self, image):
        return self._function(image.copy())


def compare(port, original, library=""):
    return compare_callees(Here(port, library), Here(original))[0]


@pytest.mark.parametrize("name", pipelines.SLIPS)
def test_a_slip_is_told_its_step_and_no_other(name):
    port, original, steps = pipelines.SLIPS[name]
    found = compare(port, original)
    assert found.differs == steps.split()
    assert found.mended == found.tried
    for difference in found.differences:
        image = np.moveaxis(Sketch(*difference.image).planes(), 0, -1).copy()
        assert not np.array_equal(port(image), original(image))


@pytest.mark.parametrize("name", pipelines.FAITHFUL)
def test_a_faithful_port_conforms(name):
    assert compare(*pipelines.FAITHFUL[name]).differs == []


def small(x, resize=pipelines.pillow):
    return pipelines.vit(x, resize, (40, 48))


def spoiled(x, where, levels):
    y = small(x).copy()
    y[where] += levels / 127.5
    return y


@pytest.mark.parametrize(
    "port",
    [
        partial(spoiled, where=np.s_[1, 7, 9], levels=3),
        partial(spoiled, where=np.s_[:, ::3, ::3], levels=1),
        partial(spoiled, where=np.s_[0, 0, 0], levels=np.nan),
        lambda x: small(x) * (x.shape[0] < 1000),
    ],
    ids=["one value", "a level in many values", "NaN", "large images"],
)
def test_a_fault_in_no_step_is_unexplained(port):
    assert compare(port, small).differs == ["unexplained"]


def test_pipelines_that_fit_nothing_conform_if_they_agree():
    assert compare(pipelines.tiled, pipelines.tiled).differs == []


def test_two_slips_are_both_told():
    found = compare(lambda x: small(x[..., ::-1], pipelines.opencv), small)
    assert found.differs == ["filter", "channels"]


@pytest.mark.parametrize(
    ("library", "wrong", "right"),
    [
        ("opencv", partial(pipelines.opencv, flag=cv2.INTER_CUBIC), pipelines.opencv),
        ("pillow", partial(pipelines.pillow, filter=Image.LANCZOS), pipelines.pytorch),
        ("pytorch", partial(pipelines.pytorch, antialias=False), pipelines.pillow),
    ],
)
def test_the_printed_call_mends_the_real_port(library, wrong, right):
    (difference,) = compare(
        *(partial(small, resize=e) for e in (wrong, right)), library
    ).differences
    call = re.fullmatch(r"(\S+\(.*\)) on (the )?uint8( image)?", difference.fix)[1]
    x = PHOTO
    if library == "pytorch":
        x = torch.from_numpy(PHOTO).permute(2, 0, 1)[None]
    names = {"cv2": cv2, "F": F, "Image": Image, "image": Image.fromarray(PHOTO), "x": x}
    y = eval(call, names | {"h": 40, "w": 48})
    y = y[0].permute(1, 2, 0).numpy() if library == "pytorch" else np.asarray(y)
    assert np.abs(y.astype(int) - right(PHOTO, (40, 48))).max() <= 1
