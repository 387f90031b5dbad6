"""Targets that misbehave, and runs that are cut short."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from opconform.conformance.workers import starting, worker
from processes import survivors

CASES = [word for n in range(1, 7) for word in ("--case", f"full:int8:{n}:value=1")]
HEAD = """
    import ctypes, os, subprocess, sys, threading, time

    calls = []

    def full(shape, value, dtype):
        calls.append(shape)
"""
TAIL = """
        return reference.full(shape, value, dtype)
"""


@pytest.fixture
def target(kernel):
    return lambda line: kernel(f"{HEAD}        {line}{TAIL}")


@pytest.mark.parametrize(
    ("death", "said"),
    [
        ("ctypes.string_at(0)", "killed by SIGSEGV"),
        ("os.abort()", "killed by SIGABRT"),
        ("os._exit(0)", "exited with status 0"),
        ("sys.exit(3)", "exited with status 3"),
    ],
)
def test_a_death_is_pinned_to_its_case_and_the_run_goes_on(cli, target, death, said):
    path = target(f"if shape == (3,): print('last words', file=sys.stderr, flush=True); {death}")
    run = cli("check", path, *CASES, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"], run.counts["crash"]) == (1, 5, 1)
    (finding,) = run.findings
    assert (finding["cause"], finding["smallest"]) == ("crash", "full:int8:3:value=1")
    assert f"{said}; confirmed alone" in run.output
    assert finding["example"]["stderr"] == ["last words"]


def test_a_crash_is_shrunk(cli, target):
    run = cli(
        "check",
        target("if shape[-1] > 2: os.abort()"),
        "--case",
        "full:float32:4x9:value=1",
        save=True,
    )
    assert run.findings[0]["smallest"] == "full:float32:3:value=1"


def test_a_crash_that_needs_earlier_cases_is_said_to(cli, target):
    run = cli("check", target("if len(calls) == 4: os.abort()"), *CASES, "--jobs", 1, save=True)
    assert (run.status, run.counts["crash"]) == (1, 1)
    assert "it needs earlier cases" in run.output


def test_a_hang_is_a_timeout(cli, target):
    run = cli("check", target("while shape == (2,): pass"), *CASES, "--timeout", 1, save=True)
    assert (run.counts["pass"], run.counts["timeout"], run.causes) == (5, 1, ["timeout"])


def test_what_is_given_up_is_not_run_and_never_passed(cli, target, monkeypatch):
    monkeypatch.setattr(worker, "_TOLERANT_SECONDS", 0.5)
    monkeypatch.setattr(worker, "_TOTAL_SECONDS", 1.5)
    path = target("if sum(shape) % 3 == 0: time.sleep(60)")
    run = cli("check", path, "-k", "full", "--timeout", 0.5, "--jobs", 1, save=True)
    assert run.status == 1
    assert run.counts["not_run"] > 1000 > run.counts["pass"]


@pytest.mark.parametrize(
    "mischief",
    [
        "print('\\x00' * 100_000); os.write(1, b'\\x80junk'); os.write(2, b'\\xff' * 100_000)",
        "sys.stdin.read()",
        "os.chdir('/')",
        "threading.Thread(target=time.sleep, args=(600,)).start()",
        "sys.stdout.close(); np.seterr(all='raise')",
    ],
)
def test_what_else_a_target_does_cannot_damage_a_result(cli, target, mischief):
    run = cli("check", target(mischief), *CASES, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"]) == (0, 6)


@pytest.mark.slow
def test_a_lock_that_a_target_holds_is_freed_in_silence(target):
    path = target("import multiprocessing; calls.append(multiprocessing.Lock())")
    command = [sys.executable, "-m", "opconform", "check", path, *CASES]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


@pytest.mark.slow
def test_a_target_that_leaks_gets_fresh_workers(cli, kernel):
    path = kernel("""
        import os, time
        hoard = []

        def full(shape, value, dtype):
            hoard.append(np.ones(400 * 2**20, np.uint8))
            time.sleep(0.02)
            if len(hoard) > 5:
                os.abort()
            return reference.full(shape, value, dtype)
    """)
    # Each is too large to be judged together with another.
    cases = [word for n in range(7) for word in ("--case", f"full:int8:20000{n}:value=1")]
    run = cli("check", path, *cases, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"]) == (0, 7)


def test_a_reused_buffer_spoils_no_other_case_but_is_a_finding(cli, kernel):
    path = kernel("""
        buffer = np.empty(100, np.int8)

        def full(shape, value, dtype):
            return reference.fill_(buffer[: shape[0]], value)
    """)
    cases = [word for n in range(1, 7) for word in ("--case", f"full:int8:5:value={n}")]
    run = cli("check", path, *cases, "--case", "full:int8:5:value=7:after=options", save=True)
    assert (run.counts["pass"], run.counts["fail"], run.causes) == (6, 1, ["stale-state"])
    assert "overwrites the result of the call before" in run.output


def test_a_target_that_answers_differently_each_time_is_said_to(cli, kernel):
    path = kernel("""
        def pad(x, pad, mode):
            y = reference.pad(x, pad, mode)
            return y + np.random.default_rng().random(y.shape, y.dtype)
    """)
    run = cli("check", path, "--case", "pad:float32:2x5:mode=reflect:pad=1,2")
    assert run.status == 1
    assert "differently each time" in run.output


@pytest.mark.slow
def test_an_earlier_targets_pass_is_no_help_to_another_reply(cli, kernel):
    right = kernel("pad = reference.pad", "right.py")
    wrong = [
        "y[..., -1] += 1",
        "y = y.view(np.uint8)",
        "y = y.reshape(-1)",
        "x[...] = 0",
        "raise ValueError",
    ]
    head = "def pad(x, pad, mode):\n    y = reference.pad(x, pad, mode)\n"
    paths = [kernel(f"{head}    {line}\n    return y", f"k{n}.py") for n, line in enumerate(wrong)]
    case = ("--case", "pad:int8:2x5:mode=reflect:pad=1,2")
    run = cli("check", right, *paths, "reference", *case, save=True)
    assert [each["counts"]["pass"] for each in run.saved["targets"]] == [1, 0, 0, 0, 0, 0, 1]


def test_a_worker_that_is_killed_from_outside_fails_the_run(cli, target):
    once = "if not os.path.exists('dead'): open('dead', 'w').close(); os.kill(os.getpid(), 9)"
    run = cli("check", target(once), *CASES, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"], run.counts["crash"]) == (1, 5, 1)
    assert "killed by SIGKILL" in run.output


@pytest.mark.slow
def test_workers_also_start_as_on_windows_and_macos(cli, target, monkeypatch):
    monkeypatch.setattr(starting, "context", partial(multiprocessing.get_context, "spawn"))
    run = cli("check", target("if shape == (6,): os.abort()"), *CASES, "--jobs", 1, save=True)
    assert (run.status, run.counts["pass"], run.counts["crash"]) == (1, 5, 1)


def test_a_targets_words_cannot_drive_the_terminal(cli, target):
    run = cli("check", target("raise ValueError('\\x1b[2Jgone')"), *CASES)
    assert run.status == 1
    assert "\\x1b[2Jgone" in run.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)],
    ids=["SIGINT", "SIGTERM", "SIGKILL"],
)
def test_a_run_that_is_stopped_leaves_no_process_and_no_finished_run(
    target, tmp_path, stop, status
):
    path = target(
        "subprocess.Popen(['sleep', '600']); open('started', 'w').close(); time.sleep(600)"
    )
    command = [sys.executable, "-m", "opconform", "check", path, "-k", "full", "--json", "run.json"]
    # A shell ignores Ctrl-C in what it runs in the background, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    (scratch := tmp_path / "t").mkdir()
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "preexec_fn": heed}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, **options) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert len(family) > 2
    assert survivors(family) == []
    if stop == signal.SIGTERM:
        assert json.loads((tmp_path / "run.json").read_text())["targets"][0]["unfinished"]
    else:
        assert not (tmp_path / "run.json").exists()
    assert list(scratch.glob("opconform-*")) == []
