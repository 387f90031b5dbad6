"""What turns the gate red, and what does not."""

import json
import shlex
import tomllib

import pytest

from kernels.switchable import CRASH, DECLINED, KNOWN, PADS, SECOND, SPREAD, linear, padding, save
from opconform.conformance import matrix
from opconform.conformance.workers import worker

UPDATE = ["--update-baseline"]
LINEAR = ["-k", "linear and float64 and forward"]


def kinds(outcome):
    return [change["kind"] for change in outcome.saved["targets"][0]["gate"]["changes"]]


def test_the_same_kernel_passes_once_its_fault_is_recorded(gate):
    assert gate(KNOWN, options=UPDATE).status == 0
    again = gate(KNOWN, saving=True)
    assert again.status == 0
    assert again.counts["fail"] > 0
    assert "my_kernels matches its baseline" in again.output


@pytest.mark.parametrize(
    ("faults", "kind", "words"),
    [
        ((KNOWN, SECOND), "new", "a new fault: pad output-size"),
        ((SPREAD,), "spread", "a known fault has spread: pad mode"),
        ((), "gone", "a known fault is gone: pad mode"),
        ((KNOWN, DECLINED), "unsupported", "cases that ran before are now unsupported"),
        ((KNOWN + " + np.int16(1)",), None, "Changed for my_kernels"),
        ((KNOWN.replace("y = wrong()", "raise ValueError"),), None, "Changed for my_kernels"),
    ],
    ids=["second", "spread", "mended", "declined", "hidden in the same cases", "other symptom"],
)
def test_each_change_is_red_and_named(cli, runs, recorded, faults, kind, words):
    before = recorded.read_bytes()
    done = cli("report", runs(*faults), "--baseline", recorded, save=True)
    assert done.status == 1
    assert words in done.output
    assert kind is None or kinds(done) == [kind]
    assert recorded.read_bytes() == before


@pytest.mark.slow
def test_the_printed_command_accepts_the_change(cli, gate, recorded):
    red = gate(KNOWN, SECOND)
    assert red.status == 1
    command = shlex.split(red.output.partition("To accept this: ")[2].splitlines()[0])
    assert cli(*command[1:], "--jobs", 1).status == 0
    assert gate(KNOWN, SECOND).status == 0
    assert len(tomllib.loads(recorded.read_text())["known"]) == 2


@pytest.mark.parametrize(
    ("was", "now", "kind"),
    [((SPREAD,), (KNOWN,), "shrunk"), ((KNOWN, DECLINED), (KNOWN,), "supported")],
)
def test_an_improvement_must_be_recorded_too(cli, runs, was, now, kind):
    cli("report", runs(*was), "--baseline", "known.toml", *UPDATE)
    done = cli("report", runs(*now), "--baseline", "known.toml", save=True)
    assert (done.status, kinds(done)) == (1, [kind])


def test_an_operator_that_is_no_longer_offered_is_red(cli, kernel, recorded):
    kernel("full = reference.full")
    words = ["check", "my_kernels.py", "-k", "int16", "--baseline", recorded, "--jobs", 1]
    done = cli(*words, save=True)
    assert (done.status, kinds(done)) == (1, ["dropped"])
    assert cli(*words, *UPDATE).status == 0
    assert "pad reflect" not in recorded.read_text()


@pytest.mark.slow
def test_a_larger_error_is_red_and_the_last_bit_is_not(cli, tmp_path):
    def run(change):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        return save(folder, linear(change), *LINEAR, "--diagnosis-time", "0")  # the pins decide

    # An error of a few units in the last place puts many cases right at their bound.
    slight = "y * (1 + 5 * 2.0**-52)"
    first, noisy = run(slight), run(f"np.where(y == 0, y, np.nextafter({slight}, 2 * y))")
    failing = [
        json.loads(each.read_text())["targets"][0]["counts"]["fail"] for each in (first, noisy)
    ]
    assert 0 < failing[0] < failing[1]
    cli("report", first, "--baseline", "known.toml", *UPDATE)
    assert cli("report", noisy, "--baseline", "known.toml").status == 0

    cli("report", run("y * 1.1"), "--baseline", "known.toml", *UPDATE)
    worse = cli("report", run("y * 1.3"), "--baseline", "known.toml", save=True)
    assert (worse.status, kinds(worse)) == (1, ["worse"])
    assert "errors up to 3" in worse.output


def test_a_partly_selected_cell_is_run_whole(gate, runs, recorded):
    done = gate(SPREAD, keywords="int16 and reflect and 2d", saving=True)
    whole = next(
        cell
        for cell in json.loads(runs(SPREAD).read_text())["targets"][0]["cells"]
        if cell["mode"] == "reflect"
    )
    assert (done.status, kinds(done)) == (1, ["spread"])
    assert sum(done.counts.values()) == sum(whole["counts"].values())


def test_entries_outside_the_selection_are_left_alone(gate, recorded):
    before = recorded.read_bytes()
    assert gate(keywords="int16 and circular").status == 0
    assert gate(keywords="int16 and circular", options=UPDATE).status == 0
    assert recorded.read_bytes() == before


def test_a_run_of_partial_cells_cannot_be_gated_afterwards(cli, recorded, tmp_path):
    saved = save(tmp_path, padding(), "-k", "int16 and reflect and 2d")
    done = cli("report", saved, "--baseline", recorded)
    assert done.status == 2
    assert "only a part of some cells" in done.output


@pytest.mark.slow
def test_one_baseline_serves_both_tiers(gate, recorded):
    full = {"keywords": "int16 and reflect", "options": ["--tier", "full"]}
    unrecorded = gate(KNOWN, **full, saving=True)
    assert (unrecorded.status, kinds(unrecorded)) == (2, ["unrecorded"])
    assert "has no record of 1 cell" in unrecorded.output
    gate(KNOWN, keywords=full["keywords"], options=[*full["options"], *UPDATE])
    assert '"full: pad reflect int16"' in recorded.read_text()
    assert gate(KNOWN, keywords=full["keywords"]).status == 0


def test_more_cases_in_a_newer_matrix_are_not_blamed_on_the_target(gate, monkeypatch):
    with monkeypatch.context() as older:
        cases = matrix.cases
        older.setattr(matrix, "cases", lambda *arguments: cases(*arguments)[::2])
        gate(KNOWN, options=UPDATE)
    done = gate(KNOWN, saving=True)
    assert (done.status, set(kinds(done))) == (2, {"outdated"})
    assert "opconform's own cases have changed in 3 cells" in done.output


def test_another_diagnosis_of_the_same_failures_is_green(cli, runs, recorded):
    text = recorded.read_text()
    recorded.write_text(text.replace('cause = "mode"', 'cause = "unexplained"'))
    assert recorded.read_text() != text
    assert cli("report", runs(KNOWN), "--baseline", recorded).status == 0


def test_an_entry_that_varies_accepts_its_own_cause_alone(cli, runs, recorded):
    recorded.write_text(recorded.read_text().replace('reason = ""', 'reason = ""\nvaries = true'))
    done = cli("report", runs(SPREAD), "--baseline", recorded)
    assert done.status == 0
    assert "accepted without a pin" in done.output
    assert cli("report", runs(KNOWN, SECOND), "--baseline", recorded).status == 1


@pytest.mark.slow
def test_cases_that_were_not_run_need_an_entry_of_their_own(gate, monkeypatch, tmp_path):
    circular = "int16 and circular"
    assert gate(CRASH, keywords=circular, options=UPDATE).status == 0
    monkeypatch.setattr(worker, "_TOLERANT_SECONDS", 0.0)
    red = gate(CRASH, keywords=circular, saving=True)
    assert red.status == 1
    assert "not run" in kinds(red)
    gate(CRASH, keywords=circular, options=UPDATE)
    assert 'verdict = "not_run"' in (tmp_path / "known.toml").read_text()
    green = gate(CRASH, keywords=circular, saving=True)
    assert green.status == 0
    assert f"{green.counts['not_run']} cases not run" in green.output


def test_a_target_that_computes_nothing_is_never_recorded(gate, tmp_path):
    done = gate("raise NotImplementedError", keywords=PADS, options=UPDATE)
    assert done.status == 1
    assert not (tmp_path / "known.toml").exists()
