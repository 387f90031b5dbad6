import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from kernels.switchable import CRASH, DECLINED, KNOWN, PADS, SECOND, padding

PLUGINS = ["-p", "opconform.pytest_plugin", "-p", "xdist.plugin", "--disable-plugin-autoload"]


@pytest.fixture
def suite(kernel, tmp_path, monkeypatch, capsys):
    """Runs pytest on a suite of the pad kernel. In this process, so PyTorch is imported once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(code, *words, plugins=PLUGINS, **options):
        for cached in tmp_path.glob("__pycache__/*"):
            cached.unlink()
        kernel(code)
        call = f"opconform.suite('my_kernels.py', **{ {'keywords': PADS} | options })"
        (tmp_path / "test_mine.py").write_text(f"import opconform\ntest_pad = {call}\n")
        sys.modules.pop("test_mine", None)
        # Under tox, all sessions would otherwise share one record of the last failures.
        own = ["-o", f"cache_dir={tmp_path / 'cache'}", "--junitxml=out.xml", "--assert=plain"]
        status = pytest.main([*plugins, *own, "-ra", *words])
        verdicts = {
            case.get("name"): next((each.get("type", each.tag) for each in case), "passed")
            for case in ElementTree.parse("out.xml").iter("testcase")
        }
        return status, verdicts, capsys.readouterr().out

    return run


@pytest.mark.slow
def test_each_cell_is_a_test_and_a_crash_is_its_failure(suite):
    status, verdicts, output = suite(padding(KNOWN, DECLINED, CRASH))
    assert status == 1
    assert verdicts == {
        "pad-reflect-int16": "failure",
        "pad-replicate-int16": "pytest.skip",
        "pad-circular-int16": "failure",
    }
    assert "replay" in output
    assert "killed by SIGABRT" in output


@pytest.mark.slow
def test_k_x_and_last_failed_select_cells(suite):
    code = padding(KNOWN, SECOND)
    assert suite(code, "-k", "replicate")[:2] == (0, {"pad-replicate-int16": "passed"})
    first = suite(code, "-x")[1]
    assert list(first.values()).count("failure") == 1
    assert suite(code, "--lf")[1] == {name: v for name, v in first.items() if v == "failure"}


@pytest.mark.slow
def test_a_known_fault_is_a_strict_expected_failure(suite, recorded):
    recorded.write_text(recorded.read_text().replace('reason = ""', 'reason = "bug 7"'))
    status, verdicts, output = suite(padding(KNOWN), baseline="known.toml")
    assert (status, verdicts["pad-reflect-int16"]) == (0, "pytest.xfail")
    assert "mode: bug 7" in output
    status, verdicts, output = suite(padding(), baseline="known.toml")
    assert (status, verdicts["pad-reflect-int16"]) == (1, "failure")
    assert "a known fault is gone" in output


def test_an_operator_that_is_no_longer_offered_fails(suite, recorded):
    status, verdicts, _ = suite("full = reference.full", baseline="known.toml", keywords="int16")
    assert (status, verdicts) == (1, {"full-int16": "passed", "pad": "failure"})


@pytest.mark.slow
def test_two_processes_give_the_verdicts_and_findings_of_one_run(suite, runs, tmp_path):
    code = padding(KNOWN, SECOND)
    assert suite(code, "-n", "2", "--opconform-json", "run.json")[:2] == suite(code)[:2]
    spread, whole = (
        json.loads(path.read_text())["targets"][0]
        for path in (tmp_path / "run.json", runs(KNOWN, SECOND))
    )
    assert spread["cells"] == whole["cells"]
    assert [f["smallest"] for f in spread["findings"]] == [f["smallest"] for f in whole["findings"]]


def test_tests_that_all_skip_are_no_pass(suite):
    status, verdicts, output = suite(padding("raise NotImplementedError"))
    assert (status, set(verdicts.values())) == (1, {"pytest.skip"})
    assert "computed no case at all" in output


def test_a_target_that_does_not_load_is_an_error_of_collection(suite):
    status, _, output = suite("import no_such_module")
    assert status == 2
    assert "opconform: importing my_kernels.py failed" in output


def test_a_suite_fails_where_the_plugin_is_not_loaded(suite):
    status, _, output = suite(padding(), plugins=["--disable-plugin-autoload"])
    assert status == 1
    assert "needs opconform's pytest plugin" in output


def test_an_unused_plugin_imports_no_library(tmp_path):
    heavy = {"numpy", "torch", "click", "msgspec", "jinja2", "opconform.conformance"}
    test = f"import sys\ndef test(): assert not {heavy} & sys.modules.keys()"
    (tmp_path / "test_plain.py").write_text(test)
    done = subprocess.run([sys.executable, "-m", "pytest", *PLUGINS], cwd=tmp_path, check=False)
    assert done.returncode == 0


@pytest.mark.slow
def test_each_test_searches_its_own_cell(suite):
    options = {"tier": "none", "keywords": "int16 and (reflect or circular)"}
    status, verdicts, output = suite(padding(KNOWN), "--opconform-search=1", **options)
    assert status == 1
    assert verdicts == {"pad-reflect-int16": "failure", "pad-circular-int16": "passed"}
    assert "To pin what only the search found" in output
