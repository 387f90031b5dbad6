"""One ggml operation on a strided view, run inside copies of the guarded buffers."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from opconform.errors import NotAnArray, Unsupported
from opconform.implementations.geometry import Geometry
from opconform.implementations.libraries.ggml_backend import Backend, Parameters
from opconform.implementations.surroundings import Surrounded
from opconform.spec.dtypes import Array

TYPES = {"float32": 0, "float16": 1}
THREADS = (1, 3)
_CONTEXT_BYTES = 2**16
_GRAPH_NODES = 16
_BYTES = 24  # GGML_TYPE_I8
# Each backend's own alignment divides this, and the guard before a dense view.
_ALIGNMENT = 2048


@dataclass(frozen=True)
class Operation:
    """`doubts` are the preconditions that some ggml asserts, and that this call breaks."""

    function: str
    arguments: Sequence[Any]
    doubts: tuple[str, ...] = ()
    needs_contiguous: bool = False


def _four_axes(geometry: Geometry) -> tuple[list[int], list[int]]:
    """Lengths and strides in ggml's order. Axes past the fourth must merge into it."""
    lengths, strides = list(geometry.shape[::-1]), list(geometry.strides[::-1])
    if min(strides, default=0) < 0:
        raise Unsupported("it has no negative strides")
    while len(lengths) > 4:
        length, stride = lengths.pop(), strides.pop()
        if lengths[-1] == 1:
            strides[-1] = stride
        elif length > 1 and stride != strides[-1] * lengths[-1]:
            raise Unsupported("it has only four axes")
        lengths[-1] *= length
    while len(lengths) < 4:
        strides.append(max((s * n for s, n in zip(strides, lengths, strict=True)), default=1))
        lengths.append(1)
    return lengths, strides


class Graphs:
    def __init__(self, ggml: Backend) -> None:
        self._ggml = ggml
        self._asserts: dict[tuple[str, tuple[str, ...]], bool] = {}

    def _view(self, context: int, x: Surrounded) -> list[int]:
        """The whole buffer, a view of it whose first axis is packed, and that view permuted."""
        ggml, size = self._ggml, x.view.itemsize
        lengths, strides = _four_axes(x.geometry)
        packed = [axis for axis in range(4) if strides[axis] == 1 or lengths[axis] == 1]
        if not packed:
            raise Unsupported("a view needs one axis whose stride is 1")
        order = [packed[0], *(axis for axis in range(4) if axis != packed[0])]
        # ggml_view_4d wants room for a dense tensor, even if strides of 0 need less.
        length = max(x.memory.size // size, x.geometry.offset + x.view.size)
        whole = ggml("ggml_new_tensor_1d", context, TYPES[x.view.dtype.name], length)
        steps = [strides[axis] * size for axis in order[1:]]
        shape = [lengths[axis] for axis in order]
        view = ggml("ggml_view_4d", context, whole, *shape, *steps, x.geometry.offset * size)
        return [whole, view, *([ggml("ggml_permute", context, view, *order)] if order[0] else [])]

    def _build(self, context: int, sources: Sequence[int], operation: Operation) -> int:
        """An assertion is how ggml's constructors say that they do not take a call.

        A child process asks this build, so that one which has lifted a limit gets tested.
        """
        doubts = operation.doubts
        if operation.needs_contiguous and not self._ggml("ggml_is_contiguous", sources[0]):
            doubts += ("a view that is not contiguous",)
        arguments, key = (context, *sources, *operation.arguments), (operation.function, doubts)
        if doubts and key not in self._asserts:
            if not (child := os.fork()):
                try:
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                    self._ggml(operation.function, *arguments)
                finally:
                    os._exit(0)
            self._asserts[key] = bool(os.waitpid(child, 0)[1])
        if doubts and self._asserts[key]:
            raise Unsupported(f"{operation.function} rules out {' or '.join(doubts)}")
        node: int = self._ggml(operation.function, *arguments)
        if not self._ggml("ggml_backend_supports_op", self._ggml.handle, node):
            raise Unsupported(f"the backend says that it does not support this {key[0]}")
        return node

    def _place(self, stack: ExitStack, tensor: int, size: int) -> tuple[int, int]:
        """Gives a tensor a buffer of its own, and returns the buffer and its address."""
        ggml = self._ggml
        buffer = ggml("ggml_backend_alloc_buffer", ggml.handle, size + _ALIGNMENT)
        if not buffer:
            raise Unsupported("the device has too little memory")
        stack.callback(ggml, "ggml_backend_buffer_free", buffer)
        address = ggml("ggml_backend_buffer_get_base", buffer)
        ggml("ggml_backend_tensor_alloc", buffer, tensor, address)
        return buffer, address

    def _compute(self, graph: int, held: Sequence[tuple[int, Surrounded]], threads: int) -> Array:
        """The bytes of the buffers after one run, which starts from the host's."""
        ggml = self._ggml
        if ggml.set_threads:
            ggml.set_threads(ggml.handle, threads)
        for tensor, array in held:
            ggml("ggml_backend_tensor_set", tensor, array.memory.ctypes.data, 0, array.memory.size)
        if status := ggml("ggml_backend_graph_compute", ggml.handle, graph):
            raise RuntimeError(f"ggml_backend_graph_compute returned {status}")
        copies = [np.empty_like(array.memory) for _, array in held]
        for (tensor, _), copy in zip(held, copies, strict=True):
            ggml("ggml_backend_tensor_get", tensor, copy.ctypes.data, 0, copy.size)
        return np.concatenate(copies)

    def run(self, operation: Operation, operands: Sequence[Array], out: Array | None) -> None:
        """`out` is dense, or None for an operation in place."""
        ggml, sources = self._ggml, list(map(Surrounded.of, operands))
        with ExitStack() as stack:
            context = ggml("ggml_init", Parameters(_CONTEXT_BYTES, None, True))
            stack.callback(ggml, "ggml_free", context)
            tensors = [self._view(context, source) for source in sources]
            node = self._build(context, [views[-1] for views in tensors], operation)
            held = []
            for source, (whole, *views) in zip(sources, tensors, strict=True):
                self._place(stack, whole, source.memory.size + source.view.nbytes)
                for view in views:
                    ggml("ggml_backend_view_init", view)
                held.append((whole, source))
            if out is None:
                ggml("ggml_backend_view_init", node)
            else:
                result = Surrounded.of(out)
                around = ggml("ggml_new_tensor_1d", context, _BYTES, result.memory.size)
                buffer, address = self._place(stack, around, result.memory.size)
                start = address + result.geometry.offset * out.itemsize
                ggml("ggml_backend_tensor_alloc", buffer, node, start)
                held.append((around, result))
            graph = ggml("ggml_new_graph_custom", context, _GRAPH_NODES, False)
            ggml("ggml_build_forward_expand", graph, node)
            runs = [self._compute(graph, held, n) for n in THREADS[: 2 if ggml.set_threads else 1]]
        if not np.array_equal(runs[0], runs[-1]):
            raise NotAnArray(f"the result with {THREADS[1]} threads differs from that with one")
        ends = np.cumsum([array.memory.size for _, array in held])
        for (_, array), copy in zip(held, np.split(runs[0], ends), strict=False):
            array.update(copy)


def fits(out: Array) -> bool:
    """Whether ggml could have allocated this destination itself."""
    return (
        out.flags.c_contiguous
        and not Surrounded.of(out).geometry.offset * out.itemsize % _ALIGNMENT
    )
