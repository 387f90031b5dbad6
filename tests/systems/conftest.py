import subprocess
from pathlib import Path

import pytest

# Each needs a tool that a plain checkout lacks. Named on the command line, it runs or fails.
collect_ignore = ["acl", "ggml", "rust", "vulkan"]

_BUILDS = {
    "c": (["make", "--silent", "CFLAGS=-O1 -std=c99 -Wall -Wextra -Werror"], "kernel.c", "kernel"),
    "rust": (["cargo", "build", "--quiet", "--offline"], "src/main.rs", "target/debug/kernel"),
}


@pytest.fixture
def starter(cli, tmp_path):
    """Writes a starter, edits its kernel, builds it, and gives the program's path."""

    def build(language, *edits):
        command, source, program = _BUILDS[language]
        folder = tmp_path / "my starter"
        assert cli("init", language, folder).status == 0
        text = (folder / source).read_text()
        for old, new in edits:
            assert text.count(old) == 1
            text = text.replace(old, new)
        (folder / source).write_text(text)
        subprocess.run(command, cwd=folder, check=True)
        return folder / program

    return build


@pytest.fixture
def run_vectors():
    """Feeds a folder's requests to a program, as a device without Python would."""

    def run(program, folder):
        with Path(folder, "requests.bin").open("rb") as requests:
            replies = subprocess.check_output([program], stdin=requests)
        Path(folder, "replies.bin").write_bytes(replies)

    return run
