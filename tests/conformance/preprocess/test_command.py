import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PIPELINES = """
import os, sys, time
import numpy as np
from PIL import Image

def original(x):
    return np.asarray(Image.fromarray(x).resize((48, 40), Image.BILINEAR)).transpose(2, 0, 1) / 255

def opencv(x):
    import cv2
    return cv2.resize(x, (48, 40)).transpose(2, 0, 1) / 255

def unruly(x):
    print("{not a reply}", flush=True)
    y, x[:] = original(x), 0
    np.seterr(all="raise")
    assert "torch" not in sys.modules and not sys.stdin.read()
    return y[None].astype(np.float32)

def picky(x):
    if min(x.shape[:2]) < 48:
        raise ValueError("<b>too small</b>")
    return original(x)

def nothing(x): pass
def mapping(x): return {"pixel_values": x}
def raising(x): raise ValueError("no\\x1b[2J")
def crashing(x): os.abort()
def leaving(x): sys.exit(0)
def hanging(x): time.sleep(600)
"""


@pytest.fixture
def preprocess(cli):
    Path("mine.py").write_text(PIPELINES)

    def run(port, *options, like="mine.py:original"):
        return cli("preprocess", port, "--like", like, *options, save=True)

    return run


@pytest.mark.slow
def test_a_port_that_prints_and_changes_its_input_still_conforms(preprocess):
    run = preprocess("mine.py:unruly")
    assert run.status == 0
    assert [run.saved[name] for name in ("format", "kind", "differs")] == [1, "preprocess", []]
    assert "not a reply" not in run.output


@pytest.mark.slow
def test_the_report_marks_the_step_and_draws_the_difference(preprocess):
    run = preprocess("mine.py:opencv", "--html", "page.html")
    assert (run.status, run.saved["differs"]) == (1, ["filter"])
    assert re.findall(r"(?m)^\* +(\w+)", run.output) == ["filter"]
    assert "OpenCV has no such resize. Use Pillow's" in run.output
    sources = re.findall(r'src="data:image/png;base64,([^"]+)"', Path("page.html").read_text())
    *_, difference = (Image.open(io.BytesIO(base64.b64decode(each))) for each in sources)
    assert (len(sources), difference.size) == (4, (48, 40))
    assert np.asarray(difference).min() < 100


@pytest.mark.slow
def test_a_port_that_refuses_some_images_differs_but_an_original_may(preprocess):
    run = preprocess("mine.py:picky", "--html", "page.html")
    assert (run.status, run.saved["differs"]) == (1, ["unexplained"])
    assert "&lt;b&gt;too small" in Path("page.html").read_text()
    run = preprocess("mine.py:original", like="mine.py:picky")
    assert (run.status, "Left out: 37x53" in run.output) == (0, True)


@pytest.mark.parametrize(
    ("port", "cause"),
    [
        ("mine.py:nothing", "returned None, not an array"),
        ("mine.py:mapping", "returned a dict, not an array"),
        ("mine.py:raising", "raised ValueError: no\\x1b"),
        ("mine.py:leaving", "raised SystemExit"),
        ("mine.py:crashing", "killed by SIGABRT"),
        ("mine.py:absent", "mine.py has no absent"),
        ("mine.py:np", "not a function"),
        ("mine.py", "names no function"),
        ("gone.py:f", "no such file"),
    ],
)
def test_what_cannot_run_gets_its_cause(preprocess, port, cause):
    run = preprocess(port)
    assert (run.status, run.saved) == (2, None)
    assert cause in run.output


@pytest.mark.slow
def test_a_port_that_hangs_is_stopped(preprocess):
    run = preprocess("mine.py:hanging", "--timeout", "3")
    assert (run.status, "no answer in 3 s" in run.output) == (2, True)
