import json

import pytest

from kernels.switchable import KNOWN, PADS, SECOND, padding, save

WIDER = "(int16 or int8) and (reflect or replicate or circular)"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """One run, and its four shards."""
    folder, paths = tmp_path_factory.mktemp("shards"), []
    for shard in ([], *(["--shard", f"{index}/4"] for index in range(1, 5))):
        path = save(folder, padding(KNOWN, SECOND), "-k", WIDER, *shard)
        paths.append(path.rename(folder / f"{len(paths)}.json"))
    return paths


def test_four_shards_merge_into_the_very_run_that_they_split(cli, saved):
    merged = cli("report", *reversed(saved[1:]), save=True)
    assert merged.status == 1
    assert len(merged.findings) == 2
    assert merged.saved == json.loads(saved[0].read_text())


def test_merged_shards_are_held_to_a_baseline(cli, saved):
    cli("report", saved[0], "--baseline", "known.toml", "--update-baseline")
    assert cli("report", *saved[1:], "--baseline", "known.toml").status == 0


def test_a_missing_or_doubled_shard_is_refused(cli, saved):
    missing, doubled = cli("report", *saved[1:4]), cli("report", *saved[1:], saved[2])
    assert (missing.status, doubled.status) == (2, 2)
    assert "a shard of my_kernels is missing: 4/4" in missing.output
    assert "shard 2/4 of my_kernels is given twice" in doubled.output


def test_a_shard_of_another_matrix_is_refused(cli, saved, tmp_path):
    seeded = save(tmp_path, padding(), "-k", WIDER, "--shard", "4/4", "--seed", "1")
    done = cli("report", *saved[1:4], seeded)
    assert done.status == 2
    assert "differ in their selection" in done.output
    data = json.loads(saved[4].read_text())
    data["targets"][0]["shard"]["matrix"] = "0" * 16
    seeded.write_text(json.dumps(data))
    done = cli("report", *saved[1:4], seeded)
    assert done.status == 2
    assert "is from another matrix" in done.output


def test_each_shard_is_gated_on_its_own_cells_and_keeps_its_baseline(cli, gate, recorded):
    names = [f"{index}.json" for index in range(1, 5)]
    done = [gate(options=["--shard", f"{i}/4", "--json", name]) for i, name in enumerate(names, 1)]
    assert sorted(each.status for each in done) == [0, 0, 0, 1]
    assert "has no case in this shard" in done[3].output
    recorded.unlink()
    merged = cli("report", *names)
    assert merged.status == 1
    assert "a known fault is gone" in merged.output


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "1/0", "a/b", "1/100000"])
def test_a_bad_shard_is_a_usage_error(cli, shard):
    done = cli("check", "reference", "-k", PADS, "--shard", shard)
    assert done.status == 2
    assert "expected I/N" in done.output
