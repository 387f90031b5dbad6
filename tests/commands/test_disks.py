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


def test_a_disk_that_fills_under_a_worker_is_an_error_and_records_nothing(cli, kernel):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    run = cli("check", kernel(f"{limit}\n{PAD}"), *CELL, *RECORD)
    assert run.status == 2
    assert "cannot keep results" in run.output
    assert not Path("known.toml").exists()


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
