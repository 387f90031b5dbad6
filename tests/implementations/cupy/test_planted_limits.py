"""A 32-bit index planted in our general kernels passes small cases, and fails `limits`."""

import pytest

pytestmark = pytest.mark.limits


PLANTED = """
    from opconform.implementations.cupy.device import source
    from opconform.implementations.cupy.host import Host
    from opconform.implementations.cupy.kernels import Kernels

    assert {right!r} in source()
    kernels = Kernels(Host(source().replace({right!r}, {wrong!r})), fast_below=0)
    interpolate, pad, full = kernels.interpolate, kernels.pad, kernels.full
"""


@pytest.mark.parametrize(
    ("right", "wrong", "keywords"),
    [
        ("i < (count);", "i < (int)(count);", "full and int8"),
        ("(a.out.data + out) =", "(a.out.data + (int)out) =", "constant and float32 and forward"),
        ("(a.in.data + in) :", "(a.in.data + in % (1LL << 31)) :", "nearest-exact and uint8"),
    ],
    ids=["count", "offset", "source"],
)
def test_it_is_caught(cli, kernel, right, wrong, keywords):
    path = kernel(PLANTED.format(right=right, wrong=wrong))
    assert cli("check", path, "-k", keywords).status == 0
    run = cli("check", path, "-k", keywords, "--tier", "limits", save=True)
    assert run.status == 1
    assert run.counts["fail"] + run.counts["crash"] == 1
    assert run.causes in (["launch-limit"], ["crash"])
