"""Vast cases, at the smallest size that is one. `tox -e limits` runs those past 2^31."""

from types import SimpleNamespace

import psutil
import pytest

from opconform.conformance.cases.ids import parse_case

FILL = "fill_:int8:2x33554435:value=18"
PAD = "pad:uint8:1x8193x8195:mode=constant:pad=1,2,2,1:value=18"
NEAREST = "interpolate:uint8:1x2x2049x1025:mode=nearest:size=8196,4100"


@pytest.mark.slow
@pytest.mark.parametrize("id", [FILL, PAD, NEAREST])
def test_our_kernels_pass(judge_of, ours, id):
    judgement = judge_of(ours).judgement(parse_case(id))
    assert (judgement.verdict, judgement.computed) == ("pass", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "id", "cause"),
    [
        ("def fill_(x, value): x.reshape(-1)[: 2**26] = value", FILL, "launch-limit"),
        (
            "def pad(x, pad, mode, value):\n"
            "    wrapped = np.resize(x.reshape(-1)[: 2**26], x.shape)\n"
            "    return reference.pad(wrapped, pad, mode, value)",
            PAD,
            "launch-limit",
        ),
        ("def pad(x, pad, mode, value): return reference.pad(x, pad, mode)", PAD, "value-cast"),
        (
            "def fill_(x, v): np.lib.stride_tricks.as_strided(x, (x.size + 1,), (1,))[:] = v",
            FILL,
            "stray-write",
        ),
    ],
    ids=["count", "index", "not the size", "stray"],
)
def test_a_fault_at_the_far_end_is_caught(cli, kernel, code, id, cause):
    run = cli("check", kernel(code), "--case", id, "--repro", "out", save=True)
    assert (run.status, run.causes) == (1, [cause])


def test_a_case_that_memory_cannot_hold_is_not_run(judge_of, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**20))
    judgement = judge_of("reference").judgement(parse_case(FILL))
    assert judgement.verdict == "not_run"
    assert "it needs 0.3 GiB" in judgement.detail
