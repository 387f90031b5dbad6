"""The example project's workflow and tox file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.interchange


WORKFLOW = ".github/workflows/conformance.yml"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "examples/backend", tmp_path / "backend")


def test_the_workflow_passes_actionlint(project):
    assert subprocess.run(["actionlint", WORKFLOW], cwd=project, check=False).returncode == 0


def test_the_workflows_commands_pass_and_write_the_summary(project):
    import yaml

    jobs = yaml.safe_load((project / WORKFLOW).read_text())["jobs"]
    shards = jobs["check"]["strategy"]["matrix"]["shard"]
    for job, shard in [*(("check", shard) for shard in shards), ("report", "")]:
        (line,) = (s["run"] for s in jobs[job]["steps"] if s.get("run", "").startswith("opconform"))
        given = os.environ | {"SHARD": str(shard), "GITHUB_STEP_SUMMARY": "summary.md"}
        subprocess.run(["bash", "-ec", line], cwd=project, env=given, check=True)
    assert "`tiny` matches its baseline" in (project / "summary.md").read_text()
    assert "KNOWN" in (project / "report.html").read_text()


def test_its_tox_file_runs_the_suite(project):
    # Installing PyTorch again would take a minute, so the pytest at hand stands in.
    lent = ["--skip-env-install", "--override", "testenv.allowlist_externals=pytest"]
    command = [sys.executable, "-m", "tox", "-e", "torch213", *lent]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "2 xfailed" in done.stdout
    assert (project / "torch213.json").exists()
