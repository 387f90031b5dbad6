"""From an image, as people save them, and what a pipeline made of it."""

import tarfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from kernels import pipelines

NOISE = np.random.default_rng(0).integers(0, 256, (90, 131, 3), np.uint8)


def photograph():
    """Smooth, with a few edges, and with channels that go together."""
    random = np.random.default_rng(1)
    field = ndimage.gaussian_filter(random.normal(size=(90, 131, 3)), (4, 4, 0.7))
    field = 128 + 30 * field / field.std() + 45 * (field[..., :1] > 0.02)
    return (field + random.normal(size=field.shape)).clip(0, 255).astype(np.uint8)


PHOTO = photograph()
process = pipelines.changed(size=partial(pipelines.short_side, side=48), side=40)
STEPS = {
    "size": "90x131 -> 48x69",
    "crop": "40x40 from top 4, left 14",
    "pad": "none",
    "channels": "RGB, CHW",
    "normalize": "(x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]",
}


@pytest.fixture
def identify(cli):
    def run(x, y):
        if not isinstance(x, str):
            np.save("x.npy", x)
        np.save("y.npy", y)
        name = x if isinstance(x, str) else "x.npy"
        return cli("identify", "--input", name, "--output", "y.npy", save=True)

    return run


@pytest.mark.parametrize("image", [NOISE, PHOTO], ids=["noise", "photograph"])
def test_pixel_values_are_traced_to_their_steps(identify, image):
    Image.fromarray(image).save("in.PNG")
    run = identify("in.PNG", process(image)[None])
    assert (run.status, "pillow bicubic" in run.saved["fits"]) == (0, True)
    assert STEPS.items() <= run.saved["steps"].items()


def test_a_letterbox_of_a_float_batch_is_traced(identify):
    images = np.stack([PHOTO, NOISE])
    y = np.stack([pipelines.letterbox(each[..., ::-1], side=64) for each in images])
    run = identify(images.transpose(0, 3, 1, 2) / np.float32(255), y.transpose(0, 2, 3, 1))
    steps = run.saved["steps"]
    assert steps["pad"] == "top 10, bottom 10, with level 114"
    assert (steps["channels"], steps["normalize"]) == ("BGR, HWC", "none")
    assert "opencv linear" in run.saved["fits"]
    y[1, 0, 30, 30] += 0.1
    assert identify(images, y).saved["fits"] == []


def test_an_hwc_dump_is_not_taken_for_a_volume(identify):
    y = np.random.default_rng(2).random((3, 20, 24), np.float32)
    run = identify(NOISE[:30, :40].astype(np.float32), y)
    assert (run.status, "trilinear" in run.output) == (1, False)


@pytest.mark.parametrize(
    "image",
    [np.zeros_like(NOISE), np.broadcast_to(np.arange(131, dtype=np.uint8)[:, None], NOISE.shape)],
    ids=["zeros", "a slope"],
)
def test_a_plain_image_is_said_to_be_so(identify, image):
    run = identify(image, process(image))
    assert (run.status, run.saved["steps"], "too plain to tell" in run.output) == (1, {}, True)


def test_a_flat_dump_fits_every_call_but_tells_nothing(identify):
    run = identify(np.zeros((1, 3, 48, 64), np.float32), np.zeros((1, 3, 22, 22), np.float32))
    assert (run.status, "too plain to tell" in run.output) == (0, True)


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "a.png"), ("P", "a.png"), ("RGBA", "a.png"), ("RGB", "a.jpg")]
)
def test_images_are_read_as_pillow_converts_them(identify, mode, name):
    image = Image.fromarray(PHOTO).convert(mode)
    if mode == "RGBA":
        image.putalpha(Image.fromarray(NOISE[..., 0]))
    image.save(name)
    run = identify(name, process(np.asarray(Image.open(name).convert("RGB"))))
    channels = "grey 3 times, CHW" if mode == "L" else "RGB, CHW"
    assert (STEPS | {"channels": channels}).items() <= run.saved["steps"].items()


@pytest.mark.parametrize(("turned", "note"), [(True, "turned upright"), (False, "not turned")])
def test_it_is_told_whether_exif_was_heeded(identify, turned, note):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PHOTO).save("a.jpg", exif=exif)
    image = Image.open("a.jpg")
    run = identify(
        "a.jpg", process(np.asarray(ImageOps.exif_transpose(image) if turned else image))
    )
    assert (run.saved["steps"]["channels"], note in run.output) == ("RGB, CHW", True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("deep.png", "16-bit"),
        ("deep grey.png", "16-bit"),
        ("print.jpg", "CMYK"),
        ("cut.png", "truncated"),
        ("text.jpg", "no PNG or JPEG"),
        ("a.webp", ".webp format is not read"),
        ("webp.png", "is WEBP, which is not read"),
        ("old.pt", "legacy format"),
        ("alpha.png", "alpha channel"),
    ],
)
def test_what_is_not_read_is_refused_by_name(identify, name, cause):
    image = Image.fromarray(PHOTO)
    cv2.imwrite("deep.png", PHOTO.astype(np.uint16) * 257)
    cv2.imwrite("deep grey.png", PHOTO[..., 0].astype(np.uint16) * 257)
    image.convert("CMYK").save("print.jpg")
    image.save("a.webp")
    image.save("webp.png", "WEBP")
    Image.fromarray(np.dstack([PHOTO, NOISE[..., 0]])).save("alpha.png")
    Path("cut.png").write_bytes(Path("alpha.png").read_bytes()[:5000])
    Path("text.jpg").write_text("no image")
    with tarfile.open("old.pt", "w") as archive:
        archive.add("text.jpg", "pickle")
    run = identify(name, process(NOISE))
    assert (run.status, cause in run.output) == (2, True), run.output


@pytest.mark.slow
def test_one_wrong_value_spoils_the_fit_of_a_large_dump(identify):
    x = np.random.default_rng(3).random((1030, 1100), np.float32)
    y = cv2.resize(x, (64, 64))
    assert "opencv linear" in identify(x, y).saved["fits"]
    y[30, 37] += 0.01
    assert identify(x, y).saved["fits"] == []
