"""A gate on a sample, or on the user's own cases alone."""

import pytest

from kernels.switchable import DECLINED, KNOWN, PADS, SECOND

SAMPLE = ("--sample", 30)
UPDATE = (*SAMPLE, "--update-baseline")


def test_a_pinned_sample_runs_alone_and_sees_a_change(gate):
    assert gate(KNOWN, options=UPDATE).status == 0
    same = gate(KNOWN, options=SAMPLE, saving=True)
    assert (same.status, sum(same.counts.values())) == (0, 30)
    assert same.counts["fail"]
    assert "NEW" in gate(KNOWN, SECOND, options=SAMPLE).output
    other = gate(KNOWN, options=("--sample", 31))
    assert (other.status, "does not pin 'sample 31" in other.output) == (2, True)


def test_a_pinned_case_that_is_now_declined_is_not_replaced_until_an_update(gate, tmp_path):
    gate(options=UPDATE)
    declining = gate(DECLINED, options=SAMPLE)
    assert (declining.status, "UNSUPPORTED" in declining.output) == (1, True)
    gate(DECLINED, options=UPDATE)
    assert "pad replicate" not in (tmp_path / "known.toml").read_text()
    again = gate(DECLINED, options=SAMPLE, saving=True)
    assert (again.status, again.counts["unsupported"], sum(again.counts.values())) == (0, 0, 30)


@pytest.mark.slow
def test_keywords_and_shards_narrow_a_pinned_sample(gate):
    gate(KNOWN, keywords="", options=UPDATE)
    some = gate(KNOWN, keywords="reflect", options=SAMPLE, saving=True)
    assert some.status == 0
    assert {cell["mode"] for cell in some.saved["targets"][0]["cells"]} == {"reflect"}
    shards = [
        gate(KNOWN, keywords="", options=(*SAMPLE, "--shard", f"{index}/2"), saving=True)
        for index in (1, 2)
    ]
    assert [shard.status for shard in shards] == [0, 0]
    assert sum(sum(shard.counts.values()) for shard in shards) == 30


def test_a_baseline_of_whole_cells_still_gets_them_whole(gate, recorded):
    run = gate(KNOWN, options=("--sample", 3), saving=True)
    assert run.status == 0
    assert sum(run.counts.values()) > 100
    assert "To pin the sample alone" in run.output


def test_a_damaged_id_is_refused_with_its_line(gate, tmp_path):
    gate(options=UPDATE)
    path = tmp_path / "known.toml"
    path.write_text(path.read_text().replace('["pad:', '["pod:', 1))
    run = gate(options=SAMPLE)
    assert run.status == 2
    assert "known.toml, line" in run.output


def test_the_tier_none_has_only_the_users_cases(gate, tmp_path):
    assert gate(options=("--tier", "none", "--update-baseline")).status == 2
    (tmp_path / "pyproject.toml").write_text(
        '[tool.opconform]\ntier = "none"\ncases = ["pad:int16:1x2x9:mode=reflect:pad=3,4"]'
    )
    assert gate(KNOWN, keywords=PADS, options=["--update-baseline"]).status == 0
    same = gate(KNOWN, saving=True)
    assert (same.status, same.counts["fail"], sum(same.counts.values())) == (0, 1, 1)
    assert gate().status == 1
