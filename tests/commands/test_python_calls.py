import importlib
import subprocess
import sys

import pytest

import opconform
from kernels.switchable import KNOWN, PADS, padding

SMALL = {"keywords": PADS, "jobs": 1}


def test_check_returns_the_run(kernel):
    run = opconform.check(kernel(padding(KNOWN)), **SMALL)
    assert (run.status, run.conforms) == (1, False)
    assert [finding.cause for finding in run.targets[0].findings] == ["mode"]


def test_assert_conforms_fails_with_the_finding_unless_it_is_known(kernel, recorded):
    path = kernel(padding(KNOWN))
    with pytest.raises(AssertionError, match=r"FAIL +my_kernels +pad +mode"):
        opconform.assert_conforms(path, **SMALL)
    opconform.assert_conforms(path, baseline=recorded, **SMALL)


def test_a_module_or_a_function_is_a_target(kernel, tmp_path, monkeypatch):
    kernel(padding(), "imported_kernels.py")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("imported_kernels")
    run = opconform.check(module, module.pad, keywords="int16 and reflect and 2d", jobs=1)
    assert [target.name for target in run.targets] == ["imported_kernels", "imported_kernels:pad"]
    assert run.status == 0


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (lambda x, pad: x, {}, "top level of a module"),
        ("reference", {"teir": "full"}, "did you mean tier"),
        ("reference", {"jobs": 0}, "jobs: expected"),
        ("missing.py", {}, "no such file"),
    ],
)
def test_a_bad_call_names_its_cause(target, options, cause):
    with pytest.raises(opconform.UsageError, match=cause):
        opconform.check(target, **options)


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    call = 'opconform.check("reference", keywords="int16 and reflect and 2d", jobs=1)'
    script.write_text(f"import opconform\nprint({call}.status)")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "0\n"
