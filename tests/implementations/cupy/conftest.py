from pathlib import Path

import pytest

from opconform.implementations.cupy.device import source
from opconform.implementations.cupy.host import Host


@pytest.fixture(scope="session")
def built():
    """The kernels of resize, pad and fill, compiled once."""
    return Host(source("fill.cu", "gather.cu", "tables.cu", "weigh.cu", "fast.cu"))


@pytest.fixture
def launches(monkeypatch):
    """The benchmark that needs no GPU."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from benchmarks import launches

    return launches
