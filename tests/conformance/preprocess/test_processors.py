"""Hugging Face's real processors. The expected steps are those of each one's published settings."""

import json
from pathlib import Path

import pytest

from kernels import pipelines

pytestmark = pytest.mark.models
IMAGENET = "(x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]"
SHORT = "short side {0}, long side long * {0} / short, truncated"
CENTRE = "to 224x224, top = (h - 224) // 2, left = (w - 224) // 2"


@pytest.mark.parametrize(
    ("name", "port", "size", "filter", "crop", "normalize"),
    [
        ("facebook/dinov2-small", "classifier", SHORT.format(256), "bicubic", CENTRE, IMAGENET),
        ("microsoft/resnet-50", "classifier", SHORT.format(256), "bicubic", CENTRE, IMAGENET),
        (
            "google/vit-base-patch16-224",
            "vit",
            "224x224",
            "bilinear",
            "none",
            "(x / 255 - 0.5) / 0.5",
        ),
        (
            "facebook/detr-resnet-50",
            "detr",
            f"{SHORT.format(800)}; if the long side would pass 1333",
            "bilinear",
            "none",
            IMAGENET,
        ),
    ],
    ids=["dinov2", "resnet", "vit", "detr"],
)
def test_a_processor_is_described_and_its_pillow_port_conforms(
    cli, name, port, size, filter, crop, normalize
):
    run = cli("preprocess", f"{pipelines.__file__}:{port}", "--like", name, save=True)
    assert (run.status, run.saved["differs"]) == (0, []), run.output
    steps = run.saved["original"]["steps"]
    assert steps.pop("size").startswith(size)
    assert f"pytorch {filter}+antialias" in steps.pop("filter")
    assert steps == {"crop": crop, "pad": "none", "channels": "RGB, CHW", "normalize": normalize}
    assert " backend" in run.saved["original"]["about"]


def test_remote_code_is_never_run(cli):
    Path("remote").mkdir()
    Path("remote/code.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    settings = {"image_processor_type": "Own", "auto_map": {"AutoImageProcessor": "code.Own"}}
    Path("remote/preprocessor_config.json").write_text(json.dumps(settings))
    run = cli("preprocess", f"{pipelines.__file__}:vit", "--like", "remote")
    assert (run.status, "remote code" in run.output) == (2, True), run.output
    assert not Path("ran").exists()
