import pickle

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from scipy import ndimage
from torch.nn.functional import interpolate

from opconform import reference
from opconform.conformance.identify import probes
from opconform.conformance.identify.candidates import candidates
from opconform.conformance.identify.separation import separate
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize.convention import Convention
from opconform.spec.resize.presets import PRESETS

IMAGE = np.random.default_rng(0).random((13, 23), np.float32)
BATCH = np.random.default_rng(1).random((2, 3, 7, 5), np.float32)
RESIZED = interpolate(torch.tensor(BATCH), (4, 9), mode="bicubic").numpy()
BICUBIC = [{"size": [4, 9], "mode": "bicubic", "align_corners": False}]


@pytest.fixture
def identify(cli):
    def run(x, y, *options):
        np.save("x.npy", x)
        np.save("y.npy", y)
        return cli("identify", "--input", "x.npy", "--output", "y.npy", *options, save=True)

    return run


def pillow(filter):
    return np.asarray(Image.fromarray(IMAGE).resize((9, 19), filter))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "call", "library"),
    [
        (cv2.resize(IMAGE, (9, 19)), {"mode": "bilinear", "align_corners": False}, "opencv linear"),
        (
            cv2.resize(IMAGE, (9, 19), interpolation=cv2.INTER_CUBIC),
            {"mode": "bicubic", "align_corners": False},
            "opencv cubic",
        ),
        (
            cv2.resize(IMAGE, (9, 19), interpolation=cv2.INTER_NEAREST),
            {"mode": "nearest"},
            "opencv nearest",
        ),
        (pillow(Image.NEAREST), {"mode": "nearest-exact"}, "pillow nearest"),
        (
            pillow(Image.BICUBIC),
            {"mode": "bicubic", "align_corners": False, "antialias": True},
            "pillow bicubic",
        ),
        (
            ndimage.zoom(IMAGE, (19 / 13, 9 / 23), order=1, mode="nearest"),
            {"mode": "bilinear", "align_corners": True},
            "dfdx bilinear",
        ),
        (
            ndimage.zoom(IMAGE, (19 / 13, 9 / 23), order=1, mode="nearest", grid_mode=True),
            {"mode": "bilinear", "align_corners": False},
            "onnx linear",
        ),
    ],
    ids=["cv linear", "cv cubic", "cv nearest", "pil nearest", "pil bicubic", "zoom", "zoom grid"],
)
def test_real_libraries_are_traced_to_the_pytorch_call(identify, y, call, library):
    run = identify(IMAGE, y)
    assert run.status == 0
    assert run.saved["torch"] == [{"size": [19, 9], **call}]
    assert library in run.saved["fits"]
    again = interpolate(torch.tensor(IMAGE)[None, None], **run.saved["torch"][0])
    np.testing.assert_allclose(again[0, 0], y, atol=1e-5)


def test_a_tie_that_pytorch_breaks_otherwise_gives_no_call_but_the_closest(identify):
    image = IMAGE[:, :14].copy()
    run = identify(image, cv2.resize(image, (18, 19), interpolation=cv2.INTER_NEAREST))
    assert (run.status, run.saved["torch"], run.saved["fits"]) == (1, [], ["opencv nearest"])
    assert run.saved["closest"]["torch"]["mode"] == "nearest"


def test_noise_fits_nothing(identify):
    run = identify(IMAGE, np.random.default_rng(5).random((19, 9), np.float32))
    assert (run.status, run.saved["torch"], run.saved["fits"]) == (1, [], [])
    assert "nothing" in run.output


def test_one_wrong_plane_among_many_spoils_the_fit(identify):
    x = np.random.default_rng(2).random((1, 40, 5, 6), np.float32)
    y = reference.interpolate(x, (8, 4), mode="bilinear")
    assert identify(x, y).saved["fits"]
    y[0, 17, 3, 2] += 0.01
    assert identify(x, y).saved["fits"] == []


@pytest.mark.slow
def test_several_fits_come_with_a_size_that_separates_them(identify):
    run = identify(IMAGE, IMAGE.repeat(2, 0).repeat(2, 1))
    assert {call["mode"] for call in run.saved["torch"]} == {"nearest", "nearest-exact", "area"}
    results = {
        str(
            [
                interpolate(torch.arange(float(n))[None, None], m, mode=mode)
                for n, m in run.saved["separating"]
            ]
        )
        for mode in ("nearest", "nearest-exact", "area")
    }
    assert len(results) == 3


def test_a_scale_factor_is_recovered(identify):
    y = interpolate(torch.tensor(BATCH), scale_factor=1.6, mode="bicubic")
    (call,) = identify(BATCH, y).saved["torch"]
    assert call == {"scale_factor": [1.6, 1.6], "mode": "bicubic", "align_corners": False}


def raw(order):
    return lambda path, values: values.transpose(order).tofile(path)


@pytest.mark.parametrize(
    ("suffix", "save", "options"),
    [
        (".npy", lambda path, values: np.save(path, np.asfortranarray(values, ">f4")), ""),
        (".npy", lambda path, values: np.save(path, values.transpose(0, 2, 3, 1)), ""),
        (".npz", lambda path, values: np.savez_compressed(path, values), ""),
        (".PT", lambda path, values: torch.save({"t": torch.tensor(values)}, path), ""),
        (
            ".safetensors",
            lambda path, v: safetensors.torch.save_file({"t": torch.tensor(v)}, path),
            "",
        ),
        (".bin", raw((0, 1, 2, 3)), "--shape 2x3x7x5 --shape (2,3,4,9) --dtype torch.float32"),
        (".raw", raw((0, 2, 3, 1)), "--shape 2,7,5,3 --shape 2,4,9,3 --dtype F32 --layout NHWC"),
        (".bin", raw((0, 1, 2, 3)), "--shape 5,7,3,2 --shape 9,4,3,2 --dtype fp32 --layout ggml"),
    ],
)
def test_every_format_gives_the_same_answer(cli, suffix, save, options):
    names = [f"my d\u00fcmp {role}{suffix}" for role in ("in", "out")]
    save(names[0], BATCH)
    save(names[1], RESIZED)
    run = cli("identify", "--input", names[0], "--output", names[1], *options.split(), save=True)
    assert run.saved["torch"] == BICUBIC


def test_two_arrays_in_one_file_are_picked_by_name(cli):
    np.savez("both.npz", a=BATCH, b=RESIZED)
    assert "both.npz:NAME" in cli("identify", "--input", "both.npz", "--output", "both.npz").output
    run = cli("identify", "--input", "both.npz:a", "--output", "both.npz:b", save=True)
    assert run.saved["torch"] == BICUBIC


class Planted:
    def __reduce__(self):
        return open, ("planted", "w")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cut.npy", "", "truncated"),
        ("cut.npz", "", "truncated"),
        ("cut.pt", "", "truncated"),
        ("cut.safetensors", "", "truncated"),
        ("cut.bin", "--shape 2,3,7,5 --dtype f32", "has 500 bytes, but shape (2, 3, 7, 5)"),
        ("whole.bin", "--shape 2,3,7,4 --dtype f32", "needs 672"),
        ("whole.bin", "--shape 2,3,7,5 --dtype float23", "unknown dtype 'float23'"),
        ("whole.bin", "--shape 2,three --dtype f32", "cannot read the shape"),
        ("whole.bin", "", "need --shape and --dtype"),
        ("whole.bin", "--shape 6,7,5 --dtype f32", "the ranks differ"),
        ("whole.bin", "--shape 3,2,7,5 --dtype f32", "no resize"),
        ("text.npy", "", "unknown dtype"),
        ("objects.npy", "", "not a plain array"),
        ("objects.pt", "", "not unpickled"),
        ("absent.npy", "", "no such file"),
    ],
)
def test_a_bad_dump_gets_its_cause(cli, tmp_path, name, options, cause):
    np.save("y.npy", RESIZED)
    np.save("whole.npy", BATCH)
    np.savez("whole.npz", BATCH)
    torch.save(torch.tensor(BATCH), "whole.pt")
    safetensors.torch.save_file({"t": torch.tensor(BATCH)}, "whole.safetensors")
    BATCH.tofile("whole.bin")
    for whole in tmp_path.glob("whole.*"):
        whole.with_stem("cut").write_bytes(whole.read_bytes()[:500])
    np.save("text.npy", np.array(["a"]))
    np.save("objects.npy", np.array([Planted()]))
    torch.save(Planted(), "objects.pt", pickle_protocol=pickle.DEFAULT_PROTOCOL - 2)
    run = cli("identify", "--input", name, "--output", "y.npy", *options.split())
    assert run.status == 2
    assert cause in run.output
    assert not (tmp_path / "planted").exists()


@pytest.mark.slow
def test_the_probes_tell_all_conventions_apart():
    every = candidates(2, DTYPES["float32"])
    assert separate(every, probes.PAIRS)[0] == separate(every)[0]


def test_probes_go_to_a_device_and_come_back(cli, tmp_path):
    assert cli("probe", "p").status == 0
    assert "no output yet" in cli("identify", "p").output
    for number, probe in enumerate(probes.probes(), 1):
        x = np.fromfile(f"p/probe-{number}.input.bin", "<f4").reshape(probe.input_shape)
        y = reference.resize(x, probe.output_shape, PRESETS["ggml"]())
        y.tofile(f"p/probe-{number}.output.bin")
    run = cli("identify", "p", save=True)
    assert "ggml nearest" in run.saved["fits"]
    assert (len(run.saved["groups"]), run.saved["torch"]) == (1, [])
    (tmp_path / "p/probe-2.output.bin").write_bytes(b"1234")
    assert "truncated" in cli("identify", "p").output


def test_a_live_kernel_is_named_by_what_it_does_not_by_its_label(cli, kernel):
    path = kernel("""
        def interpolate(x, size, mode):
            if mode != "bilinear":
                raise NotImplementedError
            return reference.interpolate(x, size, mode="bicubic", align_corners=True)
    """)
    run = cli("identify", path, save=True)
    assert run.saved["torch"] == [{"mode": "bicubic", "align_corners": True}]
    assert list(run.saved["modes"]) == ["bilinear"]


def _port(offset_lost=True):
    """An image, and its bilinear resize; by default without the half-pixel offset."""
    x = np.random.default_rng(0).random((1, 3, 14, 23), np.float32)
    coordinate = "top-left" if offset_lost else "half-pixel"
    return x, reference.resize(x, (1, 3, 19, 9), Convention(filter="linear", coordinate=coordinate))


def _identify(cli, x, y):
    np.save("x.npy", x)
    np.save("y.npy", y)
    return cli("identify", "--input", "x.npy", "--output", "y.npy", save=True)


def test_a_convention_is_contrasted_with_pytorchs(cli):
    run = _identify(cli, *_port())
    assert run.saved["closest"]["torch"]["mode"] == "bilinear"
    assert "coordinate = i * in / out; PyTorch has coordinate = (i + 0.5) *" in run.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("saving", "note"),
    [
        (lambda x, y: (x, np.moveaxis(y, 1, -1)), "channels first, and the output does not"),
        (lambda x, y: (np.moveaxis(x, 1, -1), y), "channels last, and the output does not"),
        (lambda *both: [np.moveaxis(a, 1, -1).reshape(a.shape) for a in both], "the bytes do not"),
        (lambda x, y: (x, y[:, ::-1]), "RGB to BGR"),
        (lambda x, y: (x, y.astype(np.float16).astype(np.float32)), "is a float16"),
    ],
)
def test_dumps_that_were_saved_unalike_are_still_traced(cli, saving, note):
    run = _identify(cli, *saving(*_port(offset_lost=False)))
    assert "bilinear" in [call["mode"] for call in run.saved["torch"]]
    assert note in run.output
