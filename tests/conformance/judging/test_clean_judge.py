"""Whatever a target does to its process, it is held to the answers of a clean one."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

REFLECT = "pad:float32:1x2x5:mode=reflect:pad=1,2"
CROP = "pad:float32:2x5:mode=constant:pad=-1,2"
SUBNORMAL = "full:float32:3:value=1e-40"
RIGHT = "pad = reference.pad"
ZEROS = """
def pad(x, pad, mode):
    return np.zeros((*x.shape[:-1], x.shape[-1] + sum(pad)), x.dtype)
"""
NO_CROP = """
def pad(x, pad, mode):
    if min(pad) < 0:
        raise ValueError("negative")
    return reference.pad(x, pad, mode)
"""
OWN_KERNEL = """
import torch
library = torch.library.Library("aten", "IMPL")
zeros = lambda x, pad: x.new_zeros(*x.shape[:-1], x.shape[-1] + sum(pad))
library.impl("reflection_pad1d", zeros, "CPU")
"""
PATCHED_TORCH = """
import torch
torch._C._nn.pad = lambda x, pad, *rest: x.new_zeros(*x.shape[:-1], x.shape[-1] + sum(pad))
"""
PATCHED_SPEC = """
from opconform.spec import answers
answers.Bits.compare = lambda self, got: answers.Comparison(None)
"""
META = "import torch\ntorch.set_default_device('meta')"


@pytest.mark.parametrize(
    ("habit", "case", "wrong"),
    [
        (OWN_KERNEL, REFLECT, ZEROS),
        (PATCHED_TORCH, REFLECT, ZEROS),
        (PATCHED_SPEC, REFLECT, ZEROS),
        (META, CROP, NO_CROP),
        ("np.seterr(all='raise')", f"{REFLECT}:data=tiny", ZEROS),
    ],
    ids=["torch.library", "patched-torch", "patched-spec", "meta", "seterr"],
)
def test_a_habit_passes_no_wrong_kernel_and_fails_no_right_one(cli, kernel, habit, case, wrong):
    paths = kernel(f"{habit}\n{wrong}", "wrong.py"), kernel(f"{habit}\n{RIGHT}", "right.py")
    run = cli("check", *paths, "--case", case, save=True)
    counts = [each["counts"] for each in run.saved["targets"]]
    assert (run.status, counts[0]["fail"], counts[1]["pass"]) == (1, 1, 1)
    assert run.saved["witness"] == []


def test_tensors_are_handed_over_whatever_the_default_device(cli, kernel):
    path = kernel(f"{META}\ntorch.set_grad_enabled(False)\npad = torch.nn.functional.pad")
    cases = "--case", REFLECT, "--case", REFLECT.replace("pad:", "pad_backward:")
    assert cli("check", path, "--array", "torch", *cases, save=True).counts["pass"] == 2


FAST_MATH = """
#include <stdint.h>
extern "C" void by_cast(float *out, long n, double value) { while (n--) out[n] = value; }
extern "C" void by_bits(uint32_t *out, long n, uint32_t bits) { while (n--) out[n] = bits; }
"""
CALLS_C = """
import ctypes, torch
library = ctypes.CDLL("./fast.so")
torch.set_flush_denormal(True)  # as the library itself does, if GCC 12 or older built it

def full(shape, value, dtype):
    out = np.empty(shape, dtype)
    library.{}(ctypes.c_void_p(out.ctypes.data), ctypes.c_long(out.size), {})
    return out
"""


def test_flush_to_zero_does_not_reach_the_expected_value(cli, kernel):
    build = ["c++", "-ffast-math", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", "fast.so"]
    subprocess.run(build, input=FAST_MATH, text=True, check=True)
    wrong = kernel(CALLS_C.format("by_cast", "ctypes.c_double(value)"), "wrong.py")
    right = kernel(CALLS_C.format("by_bits", "round(value * 2.0**149)"), "right.py")
    run = cli("check", wrong, right, "--case", SUBNORMAL, save=True)
    assert [each["counts"]["pass"] for each in run.saved["targets"]] == [0, 1]
    assert run.findings[0]["example"]["expected"] == "[1e-40]"


def python(folder, code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


@pytest.mark.slow
def test_an_installed_backend_loads_beside_the_target_and_not_beside_the_witness(kernel, tmp_path):
    (info := tmp_path / "site/vendor-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: vendor\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[torch.backends]\nvendor = vendor:start\n")
    (tmp_path / "site/vendor.py").write_text(f"{OWN_KERNEL}\ndef start(): pass")
    kernel("import torch\npad = torch.nn.functional.pad")
    code = f"""
        import opconform
        print(opconform.check("my_kernels.py", array="torch", cases=[{REFLECT!r}],
                              keywords="reflect and float32 and 3d and dense and forward").status)
    """
    path = os.pathsep.join([str(tmp_path / "site"), *sys.path])
    assert python(tmp_path, code, PYTHONPATH=path) == "1\n"


@pytest.mark.slow
def test_a_python_caller_and_its_check_leave_each_other_alone(kernel, tmp_path):
    kernel(f"{OWN_KERNEL}\n{ZEROS}\nnp.seterr(all='raise')\nfull = reference.full")
    code = """
        import json, multiprocessing, os, signal, sys
        import my_kernels, opconform

        def state():
            start = multiprocessing.get_start_method(allow_none=True)
            return dict(os.environ), [*sys.warnoptions], signal.getsignal(signal.SIGTERM), start

        before = state()
        words = "float32 and (full or reflect and forward and valid and 3d and dense)"
        (target,) = opconform.check(my_kernels, keywords=words, jobs=1).targets
        print(json.dumps([state() == before, {c.op: c.failing > 0 for c in target.cells}]))
    """
    assert json.loads(python(tmp_path, code)) == [True, {"full": False, "pad": True}]


@pytest.mark.slow
def test_flush_to_zero_in_every_process_is_refused(cli, kernel, tmp_path):
    (tmp_path / "site").mkdir()
    flush = "import torch\ntorch.set_flush_denormal(True)"
    (tmp_path / "site/sitecustomize.py").write_text(flush)
    path = kernel("def full(shape, value, dtype): return np.zeros(shape, dtype)")
    command = [sys.executable, "-m", "opconform", "check", path, "--case", SUBNORMAL]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, "flushes tiny numbers to zero" in run.stderr) == (2, True)
