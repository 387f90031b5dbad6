"""Lends a tox environment the packages of a shared one, as PyTorch takes a minute to install.

    python .ci/borrow.py FOLDER PIP_ARGUMENT...

FOLDER gets a virtual environment for this version of Python, and pip installs into it. That is
done again only when the arguments or the project's requirements change. The environment that runs
this script sees those packages, after its own, through a .pth file:
https://docs.python.org/3/library/site.html
"""

import fcntl
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

REQUIREMENTS = ["pyproject.toml", "constraints.txt"]


def install(shared: Path, arguments: list[str]) -> None:
    wanted = repr([sys.version, arguments, [Path(name).read_text() for name in REQUIREMENTS]])
    record = shared / "installed.txt"
    if record.exists() and record.read_text() == wanted:
        return
    record.unlink(missing_ok=True)
    venv.create(shared, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", shared / "bin/python"]
    if status := subprocess.call([*pip, "install", *arguments]):
        sys.exit(status)
    record.write_text(wanted)


def borrow(shared: Path) -> None:
    own = Path(sysconfig.get_path("purelib"))
    theirs = shared / own.relative_to(sys.prefix)
    # pip keeps a plain path out of its isolated builds. addsitedir reads the .pth files there, of
    # which the editable install has one.
    lines = f"{theirs}\nimport site; site.addsitedir({str(theirs)!r})\n"
    (own / "borrowed.pth").write_text(lines)
    # A command must start this environment's Python, or it would miss this environment's packages.
    their_python = bytes(shared / "bin/python")
    for command in (shared / "bin").iterdir():
        if not command.is_symlink() and their_python in (script := command.read_bytes()):
            copy = Path(sys.prefix, "bin", command.name)
            copy.write_bytes(script.replace(their_python, bytes(copy.with_name("python"))))
            copy.chmod(0o755)


def main(folder: str, *arguments: str) -> None:
    shared = Path(folder, sys.implementation.cache_tag).absolute()
    shared.mkdir(parents=True, exist_ok=True)
    with (shared / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # for `tox run-parallel`
        install(shared, list(arguments))
    borrow(shared)


if __name__ == "__main__":
    main(*sys.argv[1:])
