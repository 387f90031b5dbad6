import gc
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# Before NumPy loads. Idle BLAS threads would spin on the core of pytest-xdist's other worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from click.testing import CliRunner
from hypothesis import settings

from kernels.switchable import KNOWN, PADS, padding, save
from opconform import console
from opconform.cli import main
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.witness import Witness
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import Function
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Target, load
from opconform.spec.operators import OPERATORS

pytest_plugins = ["markers"]

# Saved runs that are compared must have one date, also at midnight. This is 2023-11-14.
os.environ["SOURCE_DATE_EPOCH"] = "1700000000"
# Nor may what a command prints depend on how long it takes.
console.PAUSES = (86_400.0,)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    """As in the commands: the matrix is many small objects, which need no searching for cycles."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def without_our_kernels(request):
    """transformers imports a package that is also named `kernels`."""
    if request.node.get_closest_marker("models"):
        others = [each for each in sys.path if Path(each) != Path(__file__).parent]
        request.getfixturevalue("monkeypatch").setattr(sys, "path", others)


@dataclass
class Outcome:
    status: int
    output: str
    saved: dict | None = None

    @property
    def counts(self):
        return self.saved["targets"][0]["counts"]

    @property
    def findings(self):
        return self.saved["targets"][0]["findings"]

    @property
    def causes(self):
        return [finding["cause"] for finding in self.findings]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command line in an empty folder. In this process, so PyTorch is imported once."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, save=False):
        saved = tmp_path / "saved.json"
        saved.unlink(missing_ok=True)
        words = [*map(str, arguments), *(["--json", str(saved)] if save else [])]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        loaded = json.loads(saved.read_text()) if saved.exists() else None
        return Outcome(result.exit_code, result.output, loaded)

    return run


@pytest.fixture
def kernel(tmp_path):
    """Writes a target that starts with NumPy and the reference imported, and gives its path."""

    def write(code, name="my_kernels.py"):
        path = tmp_path / name
        head = "import numpy as np\nfrom opconform import reference\n"
        path.write_text(head + textwrap.dedent(code))
        return path

    return write


@pytest.fixture
def catalogued(kernel):
    """Writes a target that is one of the kernels under tests/kernels, given as an expression."""

    def write(expression):
        return kernel(f"""
            import sys
            sys.path.insert(0, {str(Path(__file__).parent)!r})
            from kernels import confined, correct, fast_paths, misleading, narrow, plain, wrong
            from kernels.catalogue import WRONG, both
            globals().update(plain.functions({expression}))
        """)

    return write


@pytest.fixture(scope="session")
def witness():
    return Witness()


@pytest.fixture(scope="session", params=["reference", "jax", "cupy-host"])
def ours(request):
    """Each of our three implementations, as the object that has its functions."""
    return Source(request.param).module()


@pytest.fixture(scope="session")
def judge_of(witness):
    """Judges in this process, given a built-in name or an object that has the functions."""

    def make(target, **options):
        if isinstance(target, str):
            return Judge(InProcess(load(Source(target))), witness, **options)
        functions = {name: getattr(target, name, None) for name in OPERATORS}
        offered = {name: Function(name, each) for name, each in functions.items() if each}
        return Judge(InProcess(Target(offered, Arrays(), "a test")), witness, **options)

    return make


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """The saved run of the pad kernel with these faults. Each is made once."""
    return cache(lambda *faults: save(tmp_path_factory.mktemp("run"), padding(*faults), "-k", PADS))


@pytest.fixture
def gate(cli, kernel, tmp_path):
    """Checks a pad kernel with these faults against known.toml."""

    def run(*faults, keywords=PADS, options=(), saving=False):
        # Python would take a kernel that is rewritten within a second from its cache.
        for cached in tmp_path.glob("__pycache__/*"):
            cached.unlink()
        kernel(padding(*faults))
        words = ["my_kernels.py", "-k", keywords, "--baseline", "known.toml", "--jobs", 1]
        return cli("check", *words, *options, save=saving)

    return run


@pytest.fixture
def recorded(cli, runs, tmp_path):
    """known.toml, with the one known fault."""
    done = cli("report", runs(KNOWN), "--baseline", "known.toml", "--update-baseline")
    assert done.status == 0, done.output
    return tmp_path / "known.toml"


_BUILDS = {
    "c": (["make", "--silent", "CFLAGS=-O1 -std=c99 -Wall -Wextra -Werror"], "kernel.c", "kernel"),
    "rust": (["cargo", "build", "--quiet", "--offline"], "src/main.rs", "target/debug/kernel"),
}


@pytest.fixture
def starter(cli, tmp_path):
    """Writes a starter, edits its kernel, builds it, and gives the program's path."""

    def build(language, *edits):
        command, source, program = _BUILDS[language]
        folder = tmp_path / "my starter"
        assert cli("init", language, folder).status == 0
        text = (folder / source).read_text()
        for old, new in edits:
            assert text.count(old) == 1
            text = text.replace(old, new)
        (folder / source).write_text(text)
        subprocess.run(command, cwd=folder, check=True)
        return folder / program

    return build


@pytest.fixture
def run_vectors():
    """Feeds a folder's requests to a program, as a device without Python would."""

    def run(program, folder):
        with Path(folder, "requests.bin").open("rb") as requests:
            replies = subprocess.check_output([program], stdin=requests)
        Path(folder, "replies.bin").write_bytes(replies)

    return run
