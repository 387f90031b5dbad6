"""A library's finding as a script that shares no code with its adapter, nor with opconform.

The script makes the very call that the report prints. If that goes wrong in the same way, the
fault is the library's.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.judging.comparison import admits, expectation
from opconform.spec.dtypes import DTYPES, Array

_SECONDS = 600
_RAISED = 3

_SCRIPT = '''\
"""{id}

Prints the library's result. Given a file's name, it also saves the result there.
"""

import sys
from cmath import inf, infj, nan, nanj

import ml_dtypes
import numpy as np

{prelude}

x = np.array({values}, "{dtype}").reshape({shape})
try:
    y = run(x)
except Exception as error:
    print("raised", repr(error))
    sys.exit({raised})
print(y)
if sys.argv[1:]:
    y.tofile(sys.argv[1])
    np.array(y.shape, np.int64).tofile(sys.argv[1] + ".shape")
'''

_PLANES = """

def run(images):
    planes = images.reshape(-1, *PLANE)
    return np.array([one(x) for x in planes]).reshape(RESULT)
"""

# In each, CALL is the library call, RESULT the shape that the case asks for, SOURCE the shape of
# the forward input and PLANE that of one of its planes.
_PRELUDES = {
    "numpy": """
def run(x):
    y = CALL
    return x if y is None else y
""",
    "scipy": """
import scipy.ndimage


def run(x):
    return np.array([[CALL for c in range(x.shape[1])] for n in range(x.shape[0])])
""",
    "jax.image": """
import jax


def run(x):
    return np.array(CALL)
""",
    "opencv": """
import cv2


def one(x):
    return CALL
"""
    + _PLANES,
    "pillow": """
from PIL import Image


def one(x):
    image = Image.fromarray(x)
    return np.array(CALL)
"""
    + _PLANES,
    "onnxruntime": """
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from onnx import helper, numpy_helper


def node(operator, dtype, inputs, **attributes):
    names = ["" if each is None else f"input{at}" for at, each in enumerate(inputs)]
    held = [numpy_helper.from_array(each, name) for each, name in zip(inputs, names) if name]
    y = helper.make_tensor_value_info("y", helper.np_dtype_to_tensor_dtype(dtype), None)
    nodes = [helper.make_node(operator, names, ["y"], **attributes)]
    graph = helper.make_graph(nodes, operator, [], [y], held)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})[0]


def Resize(x, scales=None, sizes=None, **attributes):
    given = [np.float32(scales)] if scales else [None, np.int64(sizes)]
    return node("Resize", x.dtype, [x, None, *given], **attributes)


def Pad(x, pads, mode, constant_value=0):
    value = np.array(float(constant_value)).astype(x.dtype)
    return node("Pad", x.dtype, [x, np.int64(pads), value], mode=mode)


def ConstantOfShape(shape, value):
    element = numpy_helper.from_array(np.array([value]).astype(x.dtype))
    return node("ConstantOfShape", x.dtype, [np.array(shape, np.int64)], value=element)


def run(x):
    return CALL
""",
    "ggml": """
import ctypes
import os

os.environ["GGML_NO_BACKTRACE"] = "1"
from ggml import *


def run(values):
    ctx = ggml_init(ggml_init_params(mem_size=2**28, mem_buffer=None, no_alloc=False))
    kind = GGML_TYPE_F16 if values.dtype == np.float16 else GGML_TYPE_F32
    lengths = (-1, *(1, 1, 1, *values.shape)[-3:])
    if values.ndim == 3 and "interpolate" in CALL_TEXT:
        lengths = (*values.shape[:2], 1, -1)
    x = ggml_new_tensor_4d(ctx, kind, *values.reshape(lengths).shape[::-1])
    ctypes.memmove(ggml_get_data(x), values.tobytes(), values.nbytes)
    y = CALL
    graph = ggml_new_graph(ctx)
    ggml_build_forward_expand(graph, y)
    ggml_graph_compute_with_ctx(ctx, graph, 1)
    content = ctypes.string_at(ggml_get_data(y), ggml_nbytes(y))
    return np.frombuffer(content, values.dtype).reshape(RESULT)
""",
    "acl": '''
import pathlib
import shutil
import subprocess
import tempfile

PROGRAM = """
#include <cstdio>
#include "arm_compute/runtime/NEON/functions/NEScale.h"
#include "arm_compute/runtime/Tensor.h"
using namespace arm_compute;

static void each_row(Tensor &t, bool read) {
    const TensorShape &n = t.info()->tensor_shape();
    for (size_t row = 0; row < n.total_size_upper(1); row++) {
        uint8_t *at = t.ptr_to_element(Coordinates(0, row %% n[1], row / n[1]));
        const size_t size = t.info()->element_size();
        read ? fread(at, size, n[0], stdin) : fwrite(at, size, n[0], stdout);
    }
}

struct Scale : NEScale {
    void configure(Tensor &x, Tensor &y) { CALL; }
};

int main() {
    Tensor x, y;
    x.allocator()->init(TensorInfo(TensorShape(%d, %d, %d), 1, DataType::%s));
    y.allocator()->init(TensorInfo(TensorShape(%d, %d, %d), 1, DataType::%s));
    Scale scale;
    scale.configure(x, y);
    x.allocator()->allocate();
    y.allocator()->allocate();
    each_row(x, true);
    scale.run();
    each_row(y, false);
}
"""


def run(x):
    kind = {"uint8": "U8", "int16": "S16", "float32": "F32"}[x.dtype.name]

    def described(shape):
        return shape[-1], shape[2] if len(shape) == 4 else 1, shape[0] * shape[1], kind

    usr = pathlib.Path(shutil.which("opconform-acl")).resolve().parents[1] / "acl/usr"
    lib, include = (f"{usr}/{part}/aarch64-linux-gnu" for part in ("lib", "include"))
    with tempfile.TemporaryDirectory() as folder:
        build = ["aarch64-linux-gnu-g++-12", "-xc++", "-", "-o", f"{folder}/scale", f"-I{include}"]
        link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-larm_compute", "-larm_compute_core"]
        source = PROGRAM % (*described(x.shape), *described(RESULT))
        if subprocess.run(build + link, input=source, text=True).returncode:
            sys.exit("the program does not build")
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", f"{folder}/scale"]
        content = subprocess.check_output(command, input=x.tobytes())
    return np.frombuffer(content, x.dtype).reshape(RESULT)
''',
    "torch:compile": """
import torch
import torch.nn.functional as F


def run(values):
    dtype = getattr(torch, values.dtype.name)
    x = torch.from_numpy(values.reshape(-1).view(np.uint8)).view(dtype).reshape(values.shape)
    if IS_BACKWARD:
        grad, x = x, torch.ones(SOURCE, dtype=dtype, requires_grad=True)
    y = CALL
    if IS_BACKWARD:
        (y,) = torch.autograd.grad(y, x, grad)
    content = y.detach().contiguous().reshape(-1).view(torch.uint8).numpy()
    return content.view(values.dtype).reshape(y.shape)
""",
}


def _input(case: Case) -> Array:
    x = next(iter(make_inputs(case).values()), None)
    return x.view.copy() if x else np.empty(0, DTYPES[case.dtype])


def script(system: str, case: Case, call: str) -> str:
    """`call` is the library call that the case's finding shows. The input is made dense."""
    x = _input(case)
    height = x.shape[-2:-1] if x.ndim == 4 or case.op == "pad" else ()
    words = {
        "CALL_TEXT": repr(call.partition("(")[0]),
        "RESULT": case.result_shape,
        "SOURCE": case.shape,
        "PLANE": (1, 1, *height, *x.shape[-1:])[-2:],
        "IS_BACKWARD": case.operator.backward,
        "CALL": call,
    }
    prelude = _PRELUDES[system].strip() + "\n"
    for word, text in words.items():
        prelude = prelude.replace(word, str(text))
    return _SCRIPT.format(
        id=case_id(case),
        prelude=prelude,
        values=x.reshape(-1).tolist(),
        dtype=case.dtype,
        shape=x.shape,
        raised=_RAISED,
    )


def outcome(text: str, case: Case) -> str:
    """Runs a script: "agrees" with the spec, "differs", "raises", "crashes" or "is broken"."""
    with TemporaryDirectory(prefix="opconform-") as folder:
        saved = Path(folder, "result")
        command = [sys.executable, "-", str(saved)]
        try:
            ran = subprocess.run(
                command, input=text.encode(), capture_output=True, cwd=folder, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            return "is broken"
        if ran.returncode:
            # A script's own mistakes must not pass for the library's refusal.
            raised = ran.returncode == _RAISED and not ran.stdout.startswith(b"raised NameError")
            return "crashes" if ran.returncode < 0 else "raises" if raised else "is broken"
        shape = np.fromfile(f"{saved}.shape", np.int64)
        y = np.fromfile(saved, DTYPES[case.dtype]).reshape(shape)
    return "agrees" if admits(expectation(case, _input(case)).answer, y) else "differs"


def confirms(text: str, finding: Finding) -> bool:
    wanted = {"crash": "crashes", "refuses-valid": "raises"}.get(finding.cause, "differs")
    if finding.example.detail.startswith("raised "):
        wanted = "raises"
    return outcome(text, parse_case(finding.smallest)) == wanted
