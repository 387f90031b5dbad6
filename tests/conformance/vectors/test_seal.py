import json
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("kept", [[0], [0] * 10], ids=["cut", "repeated"])
def test_a_manifest_that_lost_cases_is_refused(cli, kept):
    cli("vectors", "v", *(w for n in range(1, 11) for w in ("--case", f"full:int8:{n}:value=7")))
    path = Path("v/manifest.json")
    manifest = json.loads(path.read_text())
    for length, case in enumerate(manifest["cases"], 1):
        np.save(Path("v", case["output"]), np.full(length, 7, np.int8))
    assert cli("grade", "v", "--jobs", 1, save=True).counts["pass"] == 10
    path.write_text(json.dumps(manifest | {"cases": [manifest["cases"][at] for at in kept]}))
    run = cli("grade", "v")
    assert (run.status, f"it lists {len(kept)} of the 10 cases" in run.output) == (2, True)
