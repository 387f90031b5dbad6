"""From a call that PyTorch was asked to make, to the case that replays it."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from opconform.conformance.audit import fix_parts
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.layouts import LAYOUTS, OUT_LAYOUTS, geometry
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.fill.call import Fill
from opconform.spec.grid.call import MODES, PADDING_MODES, GridSample
from opconform.spec.operator import Operand
from opconform.spec.operators import OPERATORS

_FILLS: dict[Any, str] = {
    torch.full: "full",
    torch.Tensor.new_full: "full",
    torch.full_like: "full_like",
    torch.Tensor.fill_: "fill_",
}
_WITH_INDICES = {
    getattr(F, f"{name}_with_indices"): name for name in fix_parts.PARAMETERS if "max" in name
}
_PLAIN_LAYOUTS = set(OUT_LAYOUTS) - {"reversed", "flipped"}
_GRID_PARAMETERS = ("input", "grid", "mode", "padding_mode", "align_corners")
_UPSAMPLE = re.compile(r"_?upsample_([a-z_]+?)\dd(_aa)?")
_PAD_MODES = {"constant": "constant", "reflection": "reflect", "replication": "replicate"}


class Seen(NamedTuple):
    """One call. `options` are those of the operator's function, but for a grid."""

    op: str
    operands: dict[str, torch.Tensor]
    options: dict[str, Any]

    @property
    def in_a_fix(self) -> fix_parts.Call | None:
        """The call as `mended()` would describe it."""
        if self.op not in fix_parts.PARAMETERS:
            return None
        return fix_parts.describe(self.op, self.operands["x"], self.options)


def _bound(name: str, args: Any, kwargs: dict[str, Any]) -> Seen:
    x, options = fix_parts.bind(name, args, kwargs)
    return Seen(name, {"x": x}, options)


def _grid_sample(args: Any, kwargs: dict[str, Any]) -> Seen:
    given = dict(zip(_GRID_PARAMETERS, args, strict=False)) | kwargs
    operands = {"x": given.pop("input"), "grid": given.pop("grid")}
    options = {name: fix_parts.plain(value) for name, value in given.items()}
    return Seen("grid_sample", operands, options | {"align_corners": bool(given["align_corners"])})


def of_function(function: Any, args: Any, kwargs: dict[str, Any]) -> Seen | None:
    """A call as the model's author wrote it."""
    if function in fix_parts.NAMES:
        return _bound(fix_parts.NAMES[function], args, kwargs)
    if function in _WITH_INDICES:
        return _bound(_WITH_INDICES[function], args, kwargs | {"return_indices": True})
    if function is F.grid_sample:
        return _grid_sample(args, kwargs)
    if op := _FILLS.get(function):
        value = next((kwargs[key] for key in ("fill_value", "value") if key in kwargs), None)
        return Seen(op, {}, {"value": fix_parts.plain(args[-1] if value is None else value)})
    return None


def _upsample(function: Any, mode: str, antialias: bool, args: Any) -> Seen:
    x, size, *rest = args
    corners = None if mode.startswith("nearest") else rest.pop(0)
    scales = rest[0] if function._overloadname == "vec" else rest
    by_scale = bool(scales) and None not in scales and len(scales) == x.dim() - 2
    lengths = {"scale_factor": scales} if by_scale else {"size": size}
    options = {"mode": mode.replace("_", "-"), "align_corners": corners, "antialias": antialias}
    return _bound("interpolate", [x], lengths | options)


def of_kernel(function: Any, args: Any, kwargs: dict[str, Any]) -> Seen | None:
    """A call as the dispatcher has it, which also sees into PyTorch's functions and TorchScript."""
    if function.namespace != "aten" or "out" in kwargs:
        return None
    name = function.overloadpacket.__name__
    if found := _UPSAMPLE.fullmatch(name):
        return _upsample(function, found[1], bool(found[2]), args)
    if found := re.fullmatch(r"(constant|reflection|replication)_pad(_nd|\dd)", name):
        return _bound("pad", [*args[:2], _PAD_MODES[found[1]], *args[2:]], kwargs)
    if re.fullmatch(r"grid_sampler(_\dd)?", name):
        x, grid, mode, padding, corners = args
        return _grid_sample([x, grid, MODES[mode], PADDING_MODES[padding], corners], {})
    if (op := name.removeprefix("_").removesuffix("_with_indices")) in fix_parts.PARAMETERS:
        indices = {"return_indices": True} if name.endswith("_with_indices") else {}
        return _bound(op, args, kwargs | indices)
    return None


def _likeness(shape: Shape, strides: Shape) -> tuple[Shape, Shape, bool]:
    """What two layouts can have in common, the most telling first. Short axes have no stride."""
    long = {axis: strides[axis] for axis, length in enumerate(shape) if length > 1}
    return tuple(long.values()), tuple(sorted(long, key=long.__getitem__)), 1 in long.values()


def layout_of(tensor: torch.Tensor) -> tuple[str, bool]:
    """The layout that is nearest to the tensor's, and whether it has its very strides."""
    shape = tuple(tensor.shape)
    own = _likeness(shape, tensor.stride())
    known = {name: _likeness(shape, geometry(name, shape).strides) for name in LAYOUTS}
    # One whose elements share memory cannot hold the values of any other.
    fitting = [name for name in LAYOUTS if name in _PLAIN_LAYOUTS or known[name] == own]
    best = max(fitting, key=lambda name: [a == b for a, b in zip(known[name], own, strict=True)])
    return best, known[best] == own


def dtype_of(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def is_known(seen: Seen, result: Any) -> bool:
    """Whether the spec has its dtype, and it is a plain strided tensor."""
    first = seen.operands.get("x", result)
    return dtype_of(first) in DTYPES and first.layout is torch.strided and not first.is_meta


def as_case(seen: Seen, result: Any) -> Case:
    """A fill is told by its result, which has the shape and the dtype that it was asked for."""
    if seen.op in _FILLS.values():
        layout = "dense" if seen.op == "full" else layout_of(result)[0]
        shape, call = tuple(result.shape), Fill(seen.options["value"])
        return Case(seen.op, dtype_of(result), shape, call, layout)
    x = seen.operands["x"]
    if described := seen.in_a_fix:
        made = OPERATORS[seen.op].call(**described.options)
    else:
        grid = seen.operands["grid"]
        operand = Operand(tuple(grid.shape), layout=layout_of(grid)[0], data="around")
        made = replace(GridSample(operand), **seen.options)
    return Case(seen.op, dtype_of(x), tuple(x.shape), made, layout_of(x)[0])
