from functools import cache

import pytest

from gate.switchable import KNOWN, PADS, padding, save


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
