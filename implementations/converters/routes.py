"""The built-in converters. Each function here makes one, and imports only what that needs."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch

from opconform.implementations.converters import graphs, openvino_graphs
from opconform.implementations.converters.converter import DynamicShapes, Readable
from opconform.implementations.loading.tensors import to_numpy
from opconform.spec.dtypes import Array

Tensors = tuple[torch.Tensor, ...]
# Writes a module to an ONNX file, given the names of its inputs.
Exporter = Callable[[torch.nn.Module, Tensors, Path, list[str], DynamicShapes | None], None]
# Loads an ONNX file, and gives a function of named arrays. It may be given more than it needs.
Runtime = Callable[[Path], Callable[[dict[str, Array]], Sequence[Array]]]


def _by_dynamo(
    module: torch.nn.Module, inputs: Tensors, path: Path, names: list[str], dynamic: Any
) -> None:
    program = torch.onnx.export(
        module, inputs, input_names=names, dynamic_shapes=dynamic, dynamo=True, verbose=False
    )
    assert program is not None
    program.save(path)


def _by_script(
    module: torch.nn.Module, inputs: Tensors, path: Path, names: list[str], dynamic: Any
) -> None:
    axes = {name: list(its) for name, its in zip(names, dynamic or (), strict=False) if its}
    torch.onnx.export(module, inputs, path, input_names=names, dynamic_axes=axes, dynamo=False)


def _onnxruntime(path: Path) -> Callable[[dict[str, Array]], Sequence[Array]]:
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)  # each error also arrives as an exception
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    needed = [each.name for each in session.get_inputs()]
    return lambda arrays: session.run(None, {name: arrays[name] for name in needed})


@cache
def _core() -> Any:
    import openvino

    return openvino.Core()


def _compiled(model: Any) -> Any:
    """Unless it is told, OpenVINO computes in bfloat16 on a processor that has it."""
    told = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    return _core().compile_model(model, "CPU", told)


def _openvino(path: Path) -> Callable[[dict[str, Array]], Sequence[Array]]:
    compiled = _compiled(_core().read_model(path))
    ports = [each.get_names() for each in compiled.inputs]
    return lambda arrays: compiled(
        [next(arrays[name] for name in names if name in arrays) for names in ports]
    ).to_tuple()


def _through_onnx(
    export: Exporter,
    runtime: Runtime,
    module: torch.nn.Module,
    example_inputs: Tensors,
    dynamic_shapes: DynamicShapes | None = None,
) -> Readable:
    names = [f"input_{place}" for place in range(len(example_inputs))]

    def named(inputs: Sequence[torch.Tensor]) -> dict[str, Array]:
        return dict(zip(names, map(to_numpy, inputs), strict=True))

    with TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "model.onnx"
        export(module, example_inputs, path, names, dynamic_shapes)
        run, written = runtime(path), path.read_bytes()
    return Readable(
        lambda *inputs: run(named(inputs)), lambda inputs: graphs.of_onnx(written, named(inputs))
    )


def _directly(
    module: torch.nn.Module, example_inputs: Tensors, dynamic_shapes: DynamicShapes | None = None
) -> Readable:
    """`convert_model` leaves every axis dynamic unasked."""
    import openvino

    model = openvino.convert_model(module, example_input=example_inputs)
    compiled = _compiled(model)
    return Readable(
        lambda *inputs: compiled(list(map(to_numpy, inputs))).to_tuple(),
        lambda inputs: openvino_graphs.read(model, list(map(to_numpy, inputs))),
    )


def _route(convert: Callable[..., Readable], runtime: str, *others: str) -> SimpleNamespace:
    # A runtime may be installed under another name, such as onnxruntime-gpu.
    versions = [f"{runtime} {import_module(runtime).__version__.partition('-')[0]}"]
    versions += [*(f"{each} {version(each)}" for each in others), f"PyTorch {torch.__version__}"]
    return SimpleNamespace(convert=convert, __version__=", ".join(versions))


def _keep_registry() -> None:
    """Two thirds of a small export go into building the same table of ONNX's operators anew.

    PyTorch has no option to keep it. An export changes it only if given translations of its own.
    """
    with suppress(ImportError, AttributeError):  # then exports are only slower
        registry = import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
        registry.from_torchlib = staticmethod(cache(registry.from_torchlib))


def _dynamo_route(runtime: Runtime, name: str) -> SimpleNamespace:
    # These take seconds to import, which must not count against the first case's timeout.
    import_module("onnxscript.function_libs.torch_lib.ops")
    import_module("torch._dynamo")
    _keep_registry()
    return _route(partial(_through_onnx, _by_dynamo, runtime), name, "onnxscript")


def onnx_onnxruntime() -> SimpleNamespace:
    return _dynamo_route(_onnxruntime, "onnxruntime")


def onnx_openvino() -> SimpleNamespace:
    return _dynamo_route(_openvino, "openvino")


def script_onnxruntime() -> SimpleNamespace:
    return _route(partial(_through_onnx, _by_script, _onnxruntime), "onnxruntime")


def script_openvino() -> SimpleNamespace:
    return _route(partial(_through_onnx, _by_script, _openvino), "openvino")


def direct_openvino() -> SimpleNamespace:
    return _route(_directly, "openvino")
