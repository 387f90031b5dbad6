import json
import textwrap
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from opconform.cli import main

HEAD = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


@dataclass
class Audited:
    status: int
    output: str
    saved: dict | None
    folder: Path

    @property
    def route(self):
        return self.saved["routes"][0]

    @property
    def calls(self):
        return self.route["calls"]


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    """Audits net.py:model in a fresh folder, unless one is given.

    Each keyword is a Python file, whose code begins on line 5, after the imports of torch.
    """

    def run(*words, model="net.py:model", folder=None, **files):
        folder = folder or tmp_path_factory.mktemp("audit")
        for name, code in files.items():
            (folder / f"{name}.py").write_text(HEAD + textwrap.dedent(code))
        saved = folder / "audit.json"
        saved.unlink(missing_ok=True)
        with chdir(folder):
            words = ["audit", model, *map(str, words), "--json", saved.name, "--jobs", "1"]
            result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert "Traceback" not in result.stderr, result.stderr
        loaded = json.loads(saved.read_text()) if saved.exists() else None
        return Audited(result.exit_code, result.output, loaded, folder)

    return run
