"""For each library, the part of a standalone script that makes a call on it."""

from opconform.conformance.discrepancies import route_preludes

_PLANES = """

def run(images):
    planes = images.reshape(-1, *PLANE)
    return np.array([one(x) for x in planes]).reshape(RESULT)
"""

# In each, CALL is the library call, RESULT the shape that the case asks for, and PLANE that of one
# plane of the input. POOLED is the number of pooled axes, and IS_ROWS whether only one axis moves.
# `run` is given the first operand. Each other is a variable of its own name, as listed in OTHERS,
# but a gradient's x is `forward`.
PRELUDES = {
    **route_preludes.PRELUDES,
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
from onnx import TensorProto, helper, numpy_helper


def node(operator, dtype, inputs, outputs=1, opset=19, **attributes):
    names = ["" if each is None else f"input{at}" for at, each in enumerate(inputs)]
    held = [numpy_helper.from_array(each, name) for each, name in zip(inputs, names) if name]
    kinds = [("y", helper.np_dtype_to_tensor_dtype(dtype)), ("indices", TensorProto.INT64)]
    made = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds[:outputs]]
    nodes = [helper.make_node(operator, names, [each.name for each in made], **attributes)]
    graph = helper.make_graph(nodes, operator, [], made, held)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    return results if outputs > 1 else results[0]


def Resize(x, scales=None, sizes=None, **attributes):
    given = [np.float32(scales)] if scales else [None, np.int64(sizes)]
    return node("Resize", x.dtype, [x, None, *given], **attributes)


def Pad(x, pads, mode, constant_value=0):
    value = np.array(float(constant_value)).astype(x.dtype)
    return node("Pad", x.dtype, [x, np.int64(pads), value], mode=mode)


def ConstantOfShape(shape, value):
    element = numpy_helper.from_array(np.array([value]).astype(x.dtype))
    return node("ConstantOfShape", x.dtype, [np.array(shape, np.int64)], value=element)


def pool(operator):
    def call(x, outputs=1, **attributes):
        batch = x if x.ndim == POOLED + 2 else x[None]
        results = node(operator, x.dtype, [batch], outputs, **attributes)
        if outputs == 1:
            return results if batch is x else results[0]
        # PyTorch's indices count from the start of each plane.
        y, indices = results
        starts = np.arange(batch.size).reshape(batch.shape)[(..., *[slice(1)] * POOLED)]
        return tuple(each if batch is x else each[0] for each in (y, indices - starts))

    return call


AveragePool, GlobalAveragePool = pool("AveragePool"), pool("GlobalAveragePool")
MaxPool, GlobalMaxPool = pool("MaxPool"), pool("GlobalMaxPool")


def GridSample(x, grid, **attributes):
    return node("GridSample", x.dtype, [x, grid], opset=20, **attributes)


def run(x):
    return CALL
""",
    "ggml": """
import ctypes
import os

os.environ["GGML_NO_BACKTRACE"] = "1"
from ggml import *


def tensor(ctx, values):
    if IS_ROWS:
        values = values[..., None, :]
    values = values.reshape(-1, *(1, 1, 1, *values.shape)[-3:])
    memory = values if values.flags.c_contiguous else values.base
    kind = GGML_TYPE_F16 if values.dtype == np.float16 else GGML_TYPE_F32
    whole = ggml_new_tensor_1d(ctx, kind, memory.size)
    ctypes.memmove(ggml_get_data(whole), memory.tobytes(), memory.nbytes)
    lengths, strides = values.shape[::-1], values.strides[::-1]
    if memory is values:
        return ggml_reshape_4d(ctx, whole, *lengths)
    # The first axis of a view is packed, and a permutation then puts it in its place.
    order = sorted(range(4), key=lambda at: lengths[at] > 1 and strides[at] != values.itemsize)
    steps, offset = [strides[at] for at in order[1:]], values.ctypes.data - memory.ctypes.data
    view = ggml_view_4d(ctx, whole, *(lengths[at] for at in order), *steps, offset)
    return ggml_permute(ctx, view, *order)


def run(values):
    ctx = ggml_init(ggml_init_params(mem_size=2**28, mem_buffer=None, no_alloc=False))
    x = tensor(ctx, values)
    if IS_BACKWARD:
        grad, x = x, tensor(ctx, forward)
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
    "acl:opencl": """
import os
import pathlib
import re
import shutil

import pyopencl as cl


def included(path):
    text = path.read_text("utf-8")
    return re.sub('#include "(.*?)"', lambda name: included(path.with_name(name[1])), text)


def program_text():
    server = pathlib.Path(shutil.which("opconform-acl") or "/usr/bin/none").resolve()
    folders = map(pathlib.Path, [server.parents[1] / "acl/usr/lib", "/usr/local/lib", "/usr/lib"])
    names = ("libarm_compute_core.so*", "*-linux-*/libarm_compute_core.so*")
    installed = (path for at in folders for name in names for path in at.glob(name))
    origin = pathlib.Path(os.environ.get("ACL_ROOT_DIR") or next(installed)).expanduser()
    if origin.is_dir():
        return included(origin / "src/core/CL/cl_kernels/scale.cl")
    strings = origin.read_bytes().split(bytes(1))
    return next(each for each in strings if b"void scale_bilinear_nchw(" in each).decode()


def kernel(name):
    def launch(x, options, scale_x, scale_y):
        queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        options += " -DARM_COMPUTE_OPENCL_FP16_ENABLED"
        scale = cl.Kernel(cl.Program(queue.context, program_text()).build(options), name)
        height, width = (1, *RESULT[2:])[-2:]
        # The input has a replicated border, and a work item stores four outputs.
        source, y = np.pad(x, 1, "edge"), np.zeros((height, -(-width // 4) * 4), x.dtype)
        flags, given = cl.mem_flags.COPY_HOST_PTR, []
        for image, first in ((source, sum(source.strides)), (y, 0)):
            row, size = image.strides
            given.append(cl.Buffer(queue.context, flags, hostbuf=image))
            given += list(np.uint32([size, 4 * size, row, row, first]))
        lengths = np.float32([*x.shape[::-1], scale_x, scale_y])
        scale(queue, (y.shape[1] // 4, height), None, *given, *lengths).wait()
        cl.enqueue_copy(queue, y, given[6])
        return y[:, :width]

    return launch


scale_bilinear_nchw = kernel("scale_bilinear_nchw")
scale_nearest_neighbour_nchw = kernel("scale_nearest_neighbour_nchw")


def one(x):
    return CALL
"""
    + _PLANES,
    "dfdx": '''
import pathlib
import subprocess
import tempfile

MANIFEST = """
[package]
name = "upscale"
edition = "2021"
version = "0.0.0"

[dependencies]
dfdx = { version = "=0.13.0", default-features = false, features = ["std"] }
"""
PROGRAM = """
use dfdx::prelude::*;

fn main() {
    let device = Cpu::default();
    let text = std::io::read_to_string(std::io::stdin()).unwrap();
    let values = text.split_whitespace().map(|word| word.parse::<%s>().unwrap()).collect();
    let x = device.tensor_from_vec(values, (%s));
    %s
    y.as_vec().iter().for_each(|value| println!("{value:e}"));
}
"""
FORWARD = "let y = CALL;"
BACKWARD = """
    let grad = x;
    let x = device.ones_like(&(%s));
    let y = CALL.get(&x);
"""


def run(x):
    def lengths(shape):
        return ", ".join(f"{length}usize" for length in shape)

    body = BACKWARD % lengths(RESULT) if IS_BACKWARD else FORWARD
    source = PROGRAM % (f"f{8 * x.itemsize}", lengths(x.shape), body)
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "Cargo.toml").write_text(MANIFEST)
        pathlib.Path(folder, "src").mkdir()
        pathlib.Path(folder, "src/main.rs").write_text(source)
        if subprocess.run(["cargo", "build", "--quiet"], cwd=folder).returncode:
            sys.exit("the program does not build")
        command, values = ["cargo", "run", "--quiet"], " ".join(map(str, x.flat))
        printed = subprocess.check_output(command, cwd=folder, input=values, text=True)
    return np.array(printed.split(), x.dtype).reshape(RESULT)
''',
    "torch:compile": """
import torch
import torch.nn.functional as F


def tensor(values):
    content = torch.from_numpy(values.flatten().view(np.uint8))
    return content.view(getattr(torch, values.dtype.name)).reshape(values.shape)


def array(y):
    content = y.detach().contiguous().reshape(-1).view(torch.uint8).numpy()
    return content.view(str(y.dtype).removeprefix("torch.")).reshape(y.shape)


def run(values):
    x, others = tensor(values), {name: tensor(globals()[name]) for name in OTHERS}
    if IS_BACKWARD:
        grad, x = x, tensor(forward)
        leaves = [each.requires_grad_() for each in (x, *others.values())]
    y = (lambda x, grid=None: CALL)(x, **others)
    if IS_BACKWARD:
        y = torch.autograd.grad(y, leaves, grad)
    return tuple(map(array, y if isinstance(y, tuple) else [y]))
""",
}
