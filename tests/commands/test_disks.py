"""A disk that is full or read-only, and folders with awkward names."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

PAD = "pad = reference.pad"
CELL = ("-k", "replicate and int8", "--jobs", "1")
RECORD = ("--baseline", "known.toml", "--update-baseline")


@pytest.mark.slow
def test_a_disk_that_fills_under_a_worker_is_an_error_and_records_nothing(kernel, tmp_path):
    # No file of the run may pass 4 KiB, which is room for the baseline but not for the results.
    limited = ["bash", "-c", 'ulimit -f 4 && exec "$@"', "bash", sys.executable, "-m", "opconform"]
    command = [*limited, "check", kernel(PAD), "-k", "replicate and float32", *RECORD]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 2
    assert "cannot keep results" in run.stderr
    assert not (tmp_path / "known.toml").exists()


@pytest.mark.parametrize("option", [RECORD, ("--json", "known.toml")], ids=["baseline", "run"])
def test_a_disk_that_fills_while_writing_leaves_the_old_file(cli, kernel, monkeypatch, option):
    path = kernel(PAD)
    assert cli("check", path, "-k", "replicate and int16", *option).status == 0
    before = {each: each.read_bytes() for each in Path().iterdir() if each.is_file()}
    write = Path.write_bytes

    def half(self, content):
        write(self, content[: len(content) // 2])
        if content:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", half)
    run = cli("check", path, *CELL, *option)
    assert run.status == 2
    assert "cannot write known.toml: No space left" in run.output
    assert {each: each.read_bytes() for each in Path().iterdir() if each.is_file()} == before


@pytest.mark.slow
def test_it_needs_no_home_and_no_cache_and_takes_any_folder_name(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "noyau à moi.py").write_text(f"from opconform import reference\n{PAD}")
    # Nothing can be made under a device, even by root.
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], f"{os.devnull}/none")
    targets = ["noyau à moi.py", "cupy-host", "jax"]
    command = [sys.executable, "-m", "opconform", "check", *targets, *CELL]
    command += ["--baseline", "déjà vu.toml", "--update-baseline"]
    run = subprocess.run(command, cwd=folder, env=os.environ | nowhere, capture_output=True)
    assert run.returncode == 0, run.stderr
    assert "noyau à moi" in (folder / "déjà vu.toml").read_text("utf-8")
