"""Arm Compute Library's OpenCL Scale kernels, on any OpenCL device.

The kernels are the library's. The host side is ours: it refuses, pads and launches as CLScale does.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from opconform.errors import Unsupported, UsageError
from opconform.implementations.libraries import acl_sources, spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, Library, require
from opconform.implementations.loading.builtin import acl_origin
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.resize.presets.acl import AclOpenCl

_LIBRARY = Library(
    AclOpenCl, lambda *call: AclOpenCl(**vars(LIBRARIES["acl"].closest(*call))), rank=4
)
_TYPES = {"uint8": "uchar", "int8": "char", "int16": "short", "float16": "half", "float32": "float"}
_SIDES = ("BOTTOM", "LEFT", "RIGHT", "TOP")
# The outputs that one work item of an NCHW kernel stores.
_VECTOR = 4
# The library compiles anew for each output height. This is the same number, from the arguments.
_HEIGHT = "(out_stride_w/out_stride_z)"
# The NHWC kernels take a remainder by this 0 and multiply it by 0. A CPU traps on that.
_REMAINDER = "_STRUCT_NO_STEP(in, {})"
# The library launches an NCHW kernel once for each plane. This calls it for all in one launch.
_EACH_PLANE = """
#define PLANE(t) t##_ptr + get_global_id(2) * t##_plane, t##_stride_x, t##_step_x, t##_stride_y, \\
    t##_step_y, t##_offset_first_element_in_bytes
__kernel void each_plane(IMAGE_DECLARATION(in), IMAGE_DECLARATION(out), float width, float height,
                         float step_x, float step_y, uint in_plane, uint out_plane) {
    KERNEL(PLANE(in), PLANE(out), width, height, step_x, step_y);
}
"""


@dataclass(frozen=True)
class _Launch:
    """`border` is the padding that the input needs, and `steps` are along the width and height."""

    program: str
    kernel: str
    options: str
    border: int
    steps: tuple[np.float32, ...]


def _step(n: int, m: int, aligned: bool) -> np.float32:
    cut = int(aligned and m > 1)
    return np.float32(n - cut) / np.float32(m - cut)


def _validate(x: Array, out: Shape, settings: AclOpenCl) -> None:
    spellings.of_preset(settings, AclOpenCl.name)
    for name, words in settings.choices.items():
        if isinstance(words[0], str) and getattr(settings, name) not in words:
            raise ValueError(f"Scale has no {name} {getattr(settings, name)!r}")
    if x.dtype.name not in _TYPES or (x.dtype == np.int8 and settings.scale is None):
        raise ValueError(f"Scale does not take plain {x.dtype}")
    if settings.output_scale not in (None, settings.scale):
        raise ValueError("the tensors differ in their quantization")
    if settings.align_corners and settings.sampling != "top-left":
        raise ValueError("aligned corners need top-left sampling")
    if x.ndim != 4 or len(out) != 4 or not (x.size and math.prod(out)):
        raise Unsupported("it takes four axes, none of them empty")
    if any(x.shape[at] != out[at] for at in range(4) if at not in settings.spatial(4)):
        raise Unsupported("it resizes only height and width")


def _launch(x: Array, out: Shape, settings: AclOpenCl) -> _Launch:
    _validate(x, out, settings)
    axes = reversed(settings.spatial(4))
    steps = tuple(_step(x.shape[at], out[at], settings.align_corners) for at in axes)
    if settings.mode == "area" and max(steps) > 1:
        raise ValueError("OpenCL does not shrink by area")
    is_nhwc, is_bilinear = settings.data_layout == "nhwc", settings.mode == "bilinear"
    border = int(is_nhwc or settings.border != "undefined")
    macros = [f"DATA_TYPE={_TYPES[x.dtype.name]}", f"BORDER_SIZE={border}"]
    macros.append("SAMPLING_POLICY_" + settings.sampling.upper().replace("-", "_"))
    # Each of these two goes only to the kernels that read it, which spares compilations.
    if settings.align_corners and not is_bilinear:
        macros.append("ALIGN_CORNERS")
    if settings.border == "replicate" and is_bilinear and is_nhwc:
        macros.append("BORDER_MODE_REPLICATE")
    program, kernel = "scale", "scale_bilinear" if is_bilinear else "scale_nearest_neighbour"
    if is_bilinear and settings.scale is not None and x.itemsize == 1:
        program, kernel = "scale_quantized", "scale_bilinear_quantized"
        macros += [f"SCALE={np.float32(settings.scale):f}", f"OFFSET={settings.zero_point}"]
    options = " ".join(f"-D{macro}" for macro in macros)
    return _Launch(program, f"{kernel}_{settings.data_layout}", options, border, steps)


class _Tensor:
    """A device buffer with padding about its last two axes. What is not written holds NaN."""

    def __init__(self, shape: Shape, dtype: DType, border: int = 0, tail: int = 0) -> None:
        *outer, rows, columns = shape
        padded = (*outer, rows + 2 * border, columns + 2 * border + tail)
        if math.prod(padded) * dtype.itemsize >= 2**31:
            raise Unsupported("its kernels hold offsets in 32 bits")
        self.whole = np.empty(padded, dtype)
        self.whole.view(np.uint8).fill(0xFF)
        self.inside = self.whole[..., border : border + rows, border : border + columns]
        self._first = border * sum(self.whole.strides[-2:])

    def upload(self, context: Any) -> None:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self.buffer = cl.Buffer(context, flags, hostbuf=self.whole)

    def arguments(self, rank: int, vector: int = 1) -> list[Any]:
        """The buffer, each axis's stride and step from the last axis on, and an offset."""
        strides = self.whole.strides[::-1][:rank]
        steps = (strides[0] * vector, *strides[1:])
        numbers = [number for pair in zip(strides, steps, strict=True) for number in pair]
        return [self.buffer, *map(np.uint32, [*numbers, self._first])]


class Kernels:
    def __init__(self) -> None:
        origin = acl_origin()
        assert origin is not None
        self._programs = acl_sources.programs(origin)
        try:
            self._device = cl.choose_devices(interactive=False)[0]
        except (cl.Error, RuntimeError) as error:
            raise UsageError(
                f"acl:opencl finds no OpenCL device ({error}): install a driver such as Debian's "
                "pocl-opencl-icd, or mend PYOPENCL_CTX"
            ) from None
        self._context = cl.Context([self._device])
        self._queue = cl.CommandQueue(self._context)
        self._kernels: dict[tuple[str, str], Any] = {}
        self.__version__ = (
            f"{acl_sources.RELEASE} (from {origin.name}), "
            f"device {self._device.name.strip()} ({self._device.platform.name.strip()})"
        )

    def _kernel(self, program: str, name: str, options: str) -> Any:
        if (name, options) not in self._kernels:
            text = self._programs[program].replace(_REMAINDER.format(0), _REMAINDER.format(1))
            common = f"-DDEPTH_OUT={_HEIGHT} -DARM_COMPUTE_OPENCL_FP16_ENABLED=1 -w"
            entry = name
            if name.endswith("_nchw"):
                text, entry = text + _EACH_PLANE.replace("KERNEL", name), "each_plane"
            built = cl.Program(self._context, text).build(f"{options} {common}")
            self._kernels[name, options] = cl.Kernel(built, entry)
        return self._kernels[name, options]

    def _run(self, kernel: Any, items: Shape, given: list[Any]) -> None:
        # PoCL compiles anew for each size of work group. Only the event tells of a failed launch.
        kernel(self._queue, items, (1, 1, 1), *given).wait()

    def _fill_border(self, source: _Tensor, settings: AclOpenCl) -> None:
        *outer, rows, columns = source.inside.shape
        dtype = source.whole.dtype
        given = [*source.arguments(3), np.uint32(columns), np.uint32(rows), np.zeros(2, np.int32)]
        name = "fill_image_borders_replicate"
        if settings.border != "replicate":
            name = "fill_image_borders_constant"
            given.append(dtype.type(settings.constant))
        options = [f"-DDATA_TYPE={_TYPES[dtype.name]}", *(f"-DBORDER_SIZE_{s}=1" for s in _SIDES)]
        kernel = self._kernel("fill_border", name, " ".join(options))
        self._run(kernel, (columns + 2 + rows, 1, math.prod(outer)), given)

    def resize(self, x: Array, shape: Shape, convention: AclOpenCl) -> Array:
        launch = _launch(x, shape, convention)
        if x.dtype == np.float16 and "cl_khr_fp16" not in self._device.extensions:
            raise Unsupported("this device has no float16")
        is_nhwc = convention.data_layout == "nhwc"
        source = _Tensor(x.shape, x.dtype, border=launch.border)
        result = _Tensor(shape, x.dtype, tail=0 if is_nhwc else -shape[3] % _VECTOR)
        source.inside[...] = x
        source.upload(self._context)
        result.upload(self._context)
        if launch.border:
            self._fill_border(source, convention)
        vector, rank = (1, 4) if is_nhwc else (_VECTOR, 2)
        given = [*source.arguments(rank, vector), *result.arguments(rank, vector)]
        given += [np.float32(x.shape[at]) for at in reversed(convention.spatial(4))]
        given += launch.steps
        if not is_nhwc:
            given += [np.uint32(each.whole.strides[1]) for each in (source, result)]
        items = math.ceil(shape[3] / vector), shape[2], shape[0] * shape[1]
        self._run(self._kernel(launch.program, launch.kernel, launch.options), items, given)
        cl.enqueue_copy(self._queue, result.whole, result.buffer)
        return np.array(result.inside)

    def interpolate(self, x: Array, **options: Any) -> Array:
        require(x.dtype, "float32", "float16", "uint8", "int16")
        return _LIBRARY.interpolate(self.resize, x, **options)

    def describe_call(self, operator: str, x: Array, *rest: Any, **options: Any) -> str:
        convention, shape = _LIBRARY.arguments(operator, x, *rest, **options)
        if operator == "interpolate":
            x = x.reshape(_LIBRARY.own_shape(x.shape, convention))
        launch = _launch(x, shape, convention)
        steps = dict(zip(("scale_x", "scale_y"), map(float, launch.steps), strict=True))
        return spellings.written(launch.kernel, "x", options=launch.options, **steps)
