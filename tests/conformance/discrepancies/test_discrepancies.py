import subprocess
import sys
from pathlib import Path

import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone

RESIZE = "interpolate:float32:1x2x3x4:mode=bilinear:size=5,6"


@pytest.mark.slow
def test_the_page_has_each_confirmed_finding_and_pytorchs_defects(cli):
    chosen = ("-k", "area and float32 and 3d", "--max", 5, "--jobs", 1)
    outcome = cli("discrepancies", "opencv", *chosen, "--output", "page.md", "--scripts", "kept")
    page = Path("page.md").read_text()
    assert outcome.status == 0
    assert "opencv" in outcome.output.lower()
    assert outcome.output.strip() in page
    assert "cv2.resize(x, (2, 1), interpolation=cv2.INTER_AREA)" in page
    assert "in mode area" in page
    assert "repeats its first row (quirk.column.1)" in page
    script = min(Path("kept").iterdir())
    assert "opconform" not in script.read_text()
    assert "0.33333" in subprocess.check_output([sys.executable, script], text=True)


@pytest.mark.slow
def test_an_update_runs_one_system_and_keeps_the_others(cli):
    chosen = ("-k", "linear and float32 and stepped", "--max", 2, "--jobs", 1, "--output")
    assert cli("discrepancies", "opencv", "scipy", *chosen, "page.md").status == 0
    whole = Path("page.md").read_text()
    Path("page.md").write_text(whole.replace("ndimage.zoom", "stale").replace("| scipy ", "| x "))
    assert cli("discrepancies", "scipy", "--update", *chosen, "page.md").status == 0
    assert Path("page.md").read_text() == whole
    Path("page.md").write_text(whole.replace("with Python 3", "with Python 2"))
    refused = cli("discrepancies", "scipy", "--update", *chosen, "page.md")
    assert (refused.status, "write it anew" in refused.output) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "call", "outcome"),
    [
        ("opencv", "cv2.resize(x, (6, 5), interpolation=cv2.INTER_LINEAR)", "agrees"),
        ("opencv", "cv2.resize(x, (6, 5), interpolation=cv2.INTER_CUBIC)", "differs"),
        ("opencv", "cv2.resize(x, (6, 5), interpolation=99)", "raises"),
        ("opencv", "resize(x)", "is broken"),
        ("pillow", "image.resize((6, 5), Image.Resampling.BILINEAR)", "agrees"),
        ("onnxruntime", "Resize(x, sizes=[1, 2, 5, 6], mode='linear')", "agrees"),
        (
            "scipy",
            "scipy.ndimage.zoom(x[n, c], (5 / 3, 1.5), None, 1, 'nearest', grid_mode=1)",
            "agrees",
        ),
    ],
)
def test_a_script_confirms_only_what_the_library_does(system, call, outcome):
    case = parse_case(RESIZE)
    assert standalone.outcome(standalone.script(system, case, call), case) == outcome
