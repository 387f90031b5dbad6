"""The baseline as a file that people edit."""

import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from kernels.switchable import DECLINED, KNOWN, SECOND, SPREAD, hostile_run
from opconform import baselines, saved

REASON = "reason = '''\nTracked as bug #7.\n\n[not a table]\n'''  # beside the reason"


@pytest.fixture
def update(cli, runs, recorded):
    def run(*faults):
        done = cli("report", runs(*faults), "--baseline", recorded, "--update-baseline")
        assert done.status == 0, done.output
        return done.output

    return run


def annotate(path):
    text = path.read_text().replace("[[known]]", "# above the entry\n[[known]]")
    text = text.replace('reason = ""', REASON).replace(" }\n", " }  # beside a cell\n")
    path.write_text(f"{text}# at the end\n")


def test_an_update_that_finds_nothing_new_changes_no_byte(update, recorded):
    annotate(recorded)
    before = recorded.read_bytes()
    update(KNOWN)
    assert recorded.read_bytes() == before


def test_an_update_keeps_reasons_and_comments_in_their_places(update, recorded):
    annotate(recorded)
    update(SPREAD, SECOND)
    text = recorded.read_text()
    assert [entry["cause"] for entry in tomllib.loads(text)["known"]] == ["mode", "output-size"]
    assert text.count(REASON) == 1
    assert text.index("# above the entry\n[[known]]") < text.index(REASON)
    assert re.search(r'"pad reflect int16" = .* # beside a cell\n', text)
    assert text.endswith("# at the end\n")


@pytest.mark.slow
def test_a_removed_entry_takes_only_its_own_comments(update, recorded):
    update(KNOWN, SECOND)
    numbers = iter("12")
    text = re.sub(
        r"\[\[known]]", lambda m: f"# entry {next(numbers)}\n{m[0]}", recorded.read_text()
    )
    recorded.write_text(text.replace('reason = ""', 'reason = "waiting for a fix"', 1))
    assert "whose reason was: waiting for a fix" in update(SECOND)
    assert "# entry 1" not in recorded.read_text()
    assert "# entry 2\n[[known]]" in recorded.read_text()


def test_a_file_from_windows_gates_the_same_and_keeps_its_line_ends(cli, runs, update, recorded):
    annotate(recorded)
    recorded.write_bytes(b"\xef\xbb\xbf" + recorded.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("report", runs(KNOWN), "--baseline", recorded).status == 0
    update(SPREAD)
    assert recorded.read_bytes().count(b"\r\n") == recorded.read_bytes().count(b"\n")
    assert REASON in recorded.read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('reason = ""', 'reason = "open', "not TOML"),
        ('reason = ""', "<<<<<<< HEAD", "a merge conflict is not resolved"),
        ('reason = ""', 'reson = "x"', "unknown key 'reson'; did you mean reason?"),
        ('reason = ""', "reason = 7", "reason: expected `str`"),
        ('digest = "', 'digest = "x', "digest: not as opconform wrote it"),
        ("cases = ", "cases = -", "cases: expected `int` >= 0"),
        ('verdict = "fail"', 'verdict = "pass"', "expected one of fail"),
        ("format = 1", "format = 2", "it has format 2"),
        ('target = "my_kernels"', 'target = "other"', "no [recorded] table for other"),
        ('"pad circular" = "int16 ', '"pad circular" = "int16 many ', "is not a dtype, a count"),
        ('reason = ""', 'reason = "caf\udce9"', "not UTF-8"),
    ],
)
def test_a_damaged_file_gets_its_line_and_is_not_overwritten(gate, recorded, old, new, cause):
    text = recorded.read_text()
    line = text[: text.index(old)].count("\n") + 1
    damaged = text.replace(old, new, 1).encode(errors="surrogateescape")
    recorded.write_bytes(damaged)
    for options in ([], ["--update-baseline"]):
        done = gate(KNOWN, options=options)
        assert done.status == 2
        assert f"known.toml, line {line}: " in done.output
        assert cause in done.output
    assert recorded.read_bytes() == damaged


def test_no_cut_off_file_lets_a_newly_declined_mode_pass(cli, runs, recorded):
    lines = recorded.read_text().splitlines(keepends=True)
    for kept in range(len(lines)):
        recorded.write_text("".join(lines[:kept]))
        assert cli("report", runs(KNOWN, DECLINED), "--baseline", recorded).status != 0, kept


def test_a_missing_file_or_target_is_no_pass(cli, gate, recorded):
    other = cli("check", "reference", "--baseline", recorded)
    assert other.status == 2
    assert "no record of reference, only of my_kernels" in other.output
    recorded.unlink()
    missing, unnamed = gate(), cli("check", "reference", "--update-baseline")
    assert (missing.status, unnamed.status) == (2, 2)
    assert "there is no baseline known.toml" in missing.output
    assert "give --baseline" in unnamed.output


def test_a_file_past_the_limit_is_refused(gate, recorded):
    recorded.write_text("#" * (baselines.MAX_MEGABYTES * 2**20 + 1))
    done = gate()
    assert done.status == 2
    assert "larger than the limit" in done.output


def test_no_report_may_overwrite_the_baseline(gate, recorded):
    before = recorded.read_bytes()
    done = gate(options=["--html", "known.toml"])
    assert (done.status, recorded.read_bytes()) == (2, before)
    assert "would overwrite known.toml" in done.output


def test_updates_side_by_side_lose_nothing(runs, tmp_path):
    run, path = saved.load(runs(KNOWN)), tmp_path / "with space é.toml"
    names = [f'exec:kernel "{number}".x' for number in range(8)]
    each = [replace(run, targets=[replace(run.targets[0], name=name)]) for name in names]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda one: baselines.apply(one, path, None), each))
    assert sorted(tomllib.loads(path.read_text())["recorded"]) == names


def test_a_targets_words_stay_text_in_the_file(cli, tmp_path):
    run = hostile_run(tmp_path)
    assert cli("report", run, "--baseline", "known.toml", "--update-baseline").status == 0
    assert cli("report", run, "--baseline", "known.toml").status == 0
