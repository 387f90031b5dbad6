import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_made_from_the_source_archive_has_every_file_of_the_package(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, ROOT], check=True)
    folders = ["conformance", "implementations", "reference", "reports", "spec", "src/opconform"]
    tracked = subprocess.check_output(["git", "ls-files", *folders], cwd=ROOT, text=True)
    files = [name for name in tracked.splitlines() if not (ROOT / name).is_symlink()]
    wanted = {f"opconform/{name.removeprefix('src/opconform/')}" for name in files}
    assert wanted - set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()) == set()
