"""The wheel, the source archive and a git URL each install, and work away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.interchange


ROOT = Path(__file__).parents[2]
LAYERS = ["conformance", "implementations", "reference", "reports", "spec"]
MINE = """
import cv2, torch

def model():
    return torch.nn.Upsample(scale_factor=2), (torch.ones(1, 1, 3, 3),)

def halve(image):
    return cv2.resize(image, (32, 32))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is made from the source archive."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "-o", folder, ROOT], check=True)
    return folder


def test_the_wheel_has_every_file_of_the_package(built):
    command = ["git", "ls-files", *LAYERS, "src/opconform"]
    tracked = subprocess.check_output(command, cwd=ROOT, text=True)
    files = [name for name in tracked.splitlines() if not (ROOT / name).is_symlink()]
    wanted = {f"opconform/{name.removeprefix('src/opconform/')}" for name in files}
    assert wanted - set(zipfile.ZipFile(next(built.glob("*.whl"))).namelist()) == set()


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_it_installs_and_each_kind_of_check_runs(built, tmp_path, source):
    site = tmp_path / "site"
    where = f"git+{ROOT.as_uri()}" if source == "git" else next(built.glob(source))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, where]
    subprocess.run(install, check=True)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *words]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    modules = ", ".join(f"opconform.{layer}" for layer in LAYERS)
    paths = python("-c", f"import {modules}\nfor each in {modules}: print(each.__file__)")
    assert all(site in Path(path).parents for path in paths.splitlines())
    python("-m", "opconform", "init", "python", "mine")
    check = ["check", "cupy-host", "mine/my_kernels.py", "-k", "nearest and float64"]
    assert python("-m", "opconform", *check, "--html", "run.html").count("conforms") == 2
    if source != "*.tar.gz":  # the wheel was made from it
        (tmp_path / "mine.py").write_text(MINE)
        audit = ["audit", "mine.py:model", "--on", "onnx-script/onnxruntime", "--html", "a.html"]
        assert "output agrees" in python("-m", "opconform", *audit)
        preprocess = ["preprocess", "mine.py:halve", "--like", "mine.py:halve", "--html", "p.html"]
        assert "conforms" in python("-m", "opconform", *preprocess)
