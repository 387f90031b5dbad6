"""The built-in targets, and what each needs. Listing them imports no framework."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from opconform.implementations.command_lines import words_of

ACL_SERVER = "opconform-acl"
DFDX_SERVER = "opconform-dfdx"
_LIBRARIES = "opconform.implementations.libraries"
_PYTORCH = "opconform.implementations.pytorch"
_ROUTES = "opconform.implementations.converters.routes"


def compiler() -> list[str] | None:
    """The host's C++ compiler: $CXX, or the first of the usual names."""
    chosen = words_of(os.environ.get("CXX", ""))
    candidates = [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]
    return next((command for command in candidates if shutil.which(command[0])), None)


def _lacks_compiler() -> str | None:
    return None if compiler() else "a C++ compiler (install g++ or clang++, or set CXX)"


def _extra(extra: str, title: str, *modules: str) -> Callable[[], str | None]:
    need = f'{title} (the extra "{extra}": pip install ".[{extra}]")'
    return lambda: None if all(map(find_spec, modules)) else need


def _finds_device(module: str, test: str) -> bool:
    # A child process asks, because a process that has started CUDA cannot fork.
    ask = f"import {module}, sys; sys.exit(not {module}.{test}())"
    found = subprocess.run([sys.executable, "-c", ask], capture_output=True, check=False)
    return not found.returncode


@cache
def _lacks_gpu() -> str | None:
    if not find_spec("cupy"):
        return 'a GPU and CuPy (the extra "cuda12" or "cuda13": pip install ".[cuda13]")'
    return None if _finds_device("cupy", "is_available") else "a GPU, and CuPy finds none"


@cache
def _lacks_torch_gpu() -> str | None:
    if version("torch").endswith("+cpu"):
        return "a GPU and a CUDA build of PyTorch"
    return None if _finds_device("torch", "cuda.is_available") else "a GPU, and PyTorch finds none"


def _lacks_acl() -> str | None:
    return None if shutil.which(ACL_SERVER) else f"{ACL_SERVER} on PATH (.ci/setup-acl builds it)"


def acl_origin() -> Path | None:
    """Where Arm's OpenCL kernels are: $ACL_ROOT_DIR, or else an installed library that has them."""
    if named := os.environ.get("ACL_ROOT_DIR"):
        return Path(named).expanduser().absolute()
    folders = [Path("/usr/local/lib"), Path("/usr/lib")]
    if server := shutil.which(ACL_SERVER):
        folders.insert(0, Path(server).resolve().parents[1] / "acl/usr/lib")
    names = ("libarm_compute_core.so*", "*-linux-*/libarm_compute_core.so*")
    return next((path for at in folders for name in names for path in sorted(at.glob(name))), None)


def _lacks_acl_opencl() -> str | None:
    needs = [_extra("opencl", "PyOpenCL", "pyopencl")()]
    if not acl_origin():
        needs.append("Arm Compute Library (install it, or name a checkout in ACL_ROOT_DIR)")
    return " and ".join(filter(None, needs)) or None


def _lacks_dfdx() -> str | None:
    folder = Path(__file__).resolve().parents[1] / "programs/dfdx"
    need = f"{DFDX_SERVER} on PATH (cargo install --path {shlex.quote(str(folder))})"
    return None if shutil.which(DFDX_SERVER) else need


_lacks_jax = _extra("jax", "JAX", "jax")
_lacks_ggml = _extra("ggml", "--ggml-lib DIR or ggml-python", "ggml")


@dataclass(frozen=True)
class Builtin:
    """`location` is a module, or `module:function` for a function that makes the kernels.

    `sample` is the number of cases that a target too slow for the whole matrix runs by default.
    """

    location: str
    about: str
    array: str | None = None
    missing: Callable[[], str | None] = lambda: None
    sample: int | None = None
    device: str | None = None

    @property
    def is_adapter(self) -> bool:
        return self.location.startswith(_LIBRARIES)

    @property
    def converts(self) -> bool:
        return self.location.startswith(_ROUTES)


def _route(maker: str, about: str, extra: str, *modules: str) -> Builtin:
    missing = _extra(extra, " and ".join(modules), *modules)
    return Builtin(f"{_ROUTES}:{maker}", f"converter: {about}", missing=missing)


BUILTINS = {
    "reference": Builtin("opconform.reference", "plain NumPy kernels"),
    "jax": Builtin(
        "opconform.implementations.jax.target:kernels", "JAX kernels", missing=_lacks_jax
    ),
    "cupy": Builtin(
        "opconform.implementations.cupy", "CUDA kernels, run on a GPU", missing=_lacks_gpu
    ),
    "cupy-host": Builtin(
        "opconform.implementations.cupy.host:kernels",
        "CUDA kernels, compiled for the host and run on the CPU, not on a GPU",
        missing=_lacks_compiler,
    ),
    "torch": Builtin(f"{_PYTORCH}:on_device", "PyTorch, eager, on the CPU", "torch"),
    "torch:compile": Builtin(
        f"{_PYTORCH}:compiled",
        "PyTorch under torch.compile, on the CPU",
        "torch",
        _lacks_compiler,
        sample=40,
    ),
    "torch:cuda": Builtin(
        f"{_PYTORCH}:on_device",
        "PyTorch, eager, on a GPU",
        "torch",
        _lacks_torch_gpu,
        device="cuda",
    ),
    "torch:DEVICE": Builtin(f"{_PYTORCH}:on_device", "PyTorch, eager, on any device", "torch"),
    "ggml": Builtin(f"{_LIBRARIES}.ggml:Kernels", "ggml's CPU backend", missing=_lacks_ggml),
    "ggml:DEVICE": Builtin(
        f"{_LIBRARIES}.ggml:Kernels", "ggml on any backend", missing=_lacks_ggml
    ),
    "onnxruntime": Builtin(
        f"{_LIBRARIES}.onnxruntime",
        "ONNX Runtime's Resize, Pad, ConstantOfShape, pools and GridSample, on the CPU",
        missing=_extra("onnxruntime", "ONNX Runtime", "onnxruntime", "onnx"),
    ),
    "onnx/onnxruntime": _route(
        "onnx_onnxruntime",
        "torch.onnx.export with dynamo, then ONNX Runtime",
        "onnx",
        "onnxscript",
        "onnxruntime",
    ),
    "onnx/openvino": _route(
        "onnx_openvino",
        "torch.onnx.export with dynamo, then OpenVINO",
        "openvino",
        "onnxscript",
        "openvino",
    ),
    "onnx-script/onnxruntime": _route(
        "script_onnxruntime",
        "torch.onnx.export without dynamo, then ONNX Runtime",
        "onnxruntime",
        "onnx",
        "onnxruntime",
    ),
    "onnx-script/openvino": _route(
        "script_openvino",
        "torch.onnx.export without dynamo, then OpenVINO",
        "openvino",
        "onnx",
        "openvino",
    ),
    "openvino": _route("direct_openvino", "openvino.convert_model", "openvino", "openvino"),
    "opencv": Builtin(
        f"{_LIBRARIES}.opencv",
        "OpenCV's resize and copyMakeBorder",
        missing=_extra("opencv", "OpenCV", "cv2"),
    ),
    "pillow": Builtin(
        f"{_LIBRARIES}.pillow", "Pillow's Image.resize", missing=_extra("pillow", "Pillow", "PIL")
    ),
    "scipy": Builtin(
        f"{_LIBRARIES}.scipy", "SciPy's ndimage.zoom", missing=_extra("scipy", "SciPy", "scipy")
    ),
    "numpy": Builtin(f"{_LIBRARIES}.numpy", "NumPy's pad, full, full_like and fill"),
    "jax.image": Builtin(
        f"{_LIBRARIES}.jax_image", "jax.image.resize", missing=_lacks_jax, sample=200
    ),
    "acl": Builtin(
        f"{_LIBRARIES}.acl:Kernels", "Arm Compute Library's NEScale", missing=_lacks_acl
    ),
    "acl:opencl": Builtin(
        f"{_LIBRARIES}.acl_opencl:Kernels",
        "Arm Compute Library's OpenCL Scale kernels, launched by opconform's own host code",
        missing=_lacks_acl_opencl,
    ),
    "dfdx": Builtin(
        f"{_LIBRARIES}.dfdx:Kernels", "the dfdx crate's upscale2d, on the CPU", missing=_lacks_dfdx
    ),
    "dfdx-model": Builtin(
        "opconform.implementations.dfdx_model",
        "a NumPy model of the dfdx crate, not the crate itself",
    ),
}


def find(text: str) -> Builtin | None:
    """The built-in target of this name, where any device may stand for DEVICE."""
    family, _, device = text.partition(":")
    if device and text not in BUILTINS.keys() - {f"{family}:DEVICE"}:
        generic = BUILTINS.get(f"{family}:DEVICE")
        return generic and replace(
            generic, about=generic.about.replace("any", f"the {device}"), device=device
        )
    return BUILTINS.get(text)


def default_targets() -> tuple[list[str], list[str]]:
    """The targets of a bare `opconform check`, and a line for each one left out."""
    wanted = ["reference", "jax", "cupy-host" if _lacks_gpu() else "cupy"]
    missing = {name: BUILTINS[name].missing() for name in wanted}
    return (
        [name for name in wanted if not missing[name]],
        [f"Left out {name}: it needs {need}." for name, need in missing.items() if need],
    )
