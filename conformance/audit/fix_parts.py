"""What a written fix is made of. `fix_text` copies this source, so it imports only torch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

Options = dict[str, Any]
Rewritten = Callable[[torch.Tensor, Options], torch.Tensor]

# The parameters of each function after its input, in order, with their defaults.
WINDOW = {"kernel_size": None, "stride": None, "padding": 0}
POOLS: dict[str, Options] = {
    "avg_pool": {**WINDOW, "ceil_mode": False, "count_include_pad": True, "divisor_override": None},
    "max_pool": {**WINDOW, "dilation": 1, "ceil_mode": False, "return_indices": False},
    "adaptive_avg_pool": {"output_size": None},
    "adaptive_max_pool": {"output_size": None, "return_indices": False},
}
PARAMETERS: dict[str, Options] = {
    "interpolate": {
        "size": None,
        "scale_factor": None,
        "mode": "nearest",
        "align_corners": None,
        "recompute_scale_factor": None,
        "antialias": False,
    },
    "pad": {"pad": None, "mode": "constant", "value": None},
    **{f"{pool}{rank}d": POOLS[pool] for pool in POOLS for rank in (1, 2, 3)},
}
FLAGS = (
    *("align_corners", "recompute_scale_factor", "antialias"),
    *("ceil_mode", "count_include_pad", "return_indices"),
)
NAMES = {getattr(F, name): name for name in PARAMETERS}
# The options that have a value for each axis, with the one that leaves a length of 2 alone.
PER_AXIS = {
    "size": 2,
    "output_size": 2,
    "scale_factor": 1.0,
    "kernel_size": 1,
    "stride": 1,
    "dilation": 1,
    "padding": 0,
}


class Call(NamedTuple):
    """`lengths` are those of the last axes, which it works along. None stands for any."""

    name: str
    dtype: str
    lengths: tuple[int, ...] | None
    options: Options

    @property
    def kind(self) -> tuple[str, bool, Options]:
        """All of it that stays the same when the model's input has another size."""
        flags = {k: v for k, v in self.options.items() if k not in PER_AXIS and k != "pad"}
        return self.name, "scale_factor" in self.options, flags


def plain(value: Any) -> Any:
    """A tracer gives lengths as tensors, and a mode may be the member of an enum."""
    if isinstance(value, str):
        return str.__str__(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(plain, value)) if isinstance(value, tuple | list) else value


def bind(name: str, args: Any, kwargs: Options) -> tuple[torch.Tensor, Options]:
    """The input, and the options that were given: those of an axis as one value for each."""
    given = dict(zip(["input", *PARAMETERS[name]], args, strict=False)) | kwargs
    x = given.pop("input")
    for option in given.keys() & PER_AXIS.keys():
        if (value := given[option]) is not None:
            is_several = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
            values = tuple(value) if is_several else (value,)
            given[option] = values * axes_of(name, x, given) if len(values) == 1 else values or None
    return x, given


def axes_of(name: str, x: torch.Tensor, options: Options) -> int:
    if name == "pad":
        return len(options["pad"]) // 2
    return x.dim() - 2 if name == "interpolate" else int(name[-2])


def describe(name: str, x: torch.Tensor, given: Options) -> Call:
    """With only the options that are not at their defaults."""
    count, options = axes_of(name, x, given), {}
    for option, default in PARAMETERS[name].items():
        value = plain(given.get(option, default))
        if option in FLAGS:
            value = None if value is None and default is None else bool(value)
        elif option == "scale_factor" and value:
            value = tuple(map(float, value))
        if value != default and not (default is not None and value == (default,) * count):
            options[option] = value
    lengths = plain(x.shape[x.dim() - count :])
    return Call(name, str(x.dtype).removeprefix("torch."), lengths, options)


def taps(call: Call) -> dict[int, torch.Tensor]:
    """For each axis, the weight of each source in each output, as PyTorch gives it for impulses."""
    assert call.lengths
    count, matrices = len(call.lengths), {}
    for axis, n in enumerate(call.lengths):
        options = dict(call.options)
        for option in options.keys() & PER_AXIS.keys():
            values = enumerate(options[option])
            options[option] = [v if at == axis else PER_AXIS[option] for at, v in values]
        if axis and "divisor_override" in options:
            options["divisor_override"] = 1
        impulses = torch.eye(n, dtype=getattr(torch, call.dtype))
        impulses = impulses.reshape(1, n, n, *[1] * (count - 1)).repeat(1, 1, 1, *[2] * (count - 1))
        responses = getattr(F, call.name)(impulses.movedim(2, 2 + axis), **options)
        responses = responses.movedim(2 + axis, 2)
        matrices[axis - count] = responses.reshape(*responses.shape[1:3], -1)[..., 0].contiguous()
    return matrices


def by_index(call: Call) -> Rewritten:
    """One index_select for each axis. PyTorch's own result for a ramp gives the indices."""
    assert call.lengths
    count, indices = len(call.lengths), {}
    for axis, n in enumerate(call.lengths):
        ramp = torch.arange(n, dtype=torch.float32).reshape(n, *[1] * (count - 1 - axis))
        sources = getattr(F, call.name)(ramp.expand(1, 1, *call.lengths).clone(), **call.options)
        indices[axis - count] = sources[0, 0].movedim(axis, -1)[(0,) * (count - 1)].long()

    def run(x: torch.Tensor, options: Options) -> torch.Tensor:
        for axis, index in indices.items():
            x = x.index_select(axis, index.to(x.device))
        return x

    return run


def by_matrices(call: Call) -> Rewritten:
    """One matrix product for each axis. It spreads a NaN or Inf of the input over its plane."""
    matrices = taps(call)

    def run(x: torch.Tensor, options: Options) -> torch.Tensor:
        for axis, matrix in matrices.items():
            x = (x.transpose(axis, -1) @ matrix.to(x.device)).transpose(axis, -1)
        return x

    return run


def by_maxima(call: Call) -> Rewritten:
    """For each axis, an index_select of every window, and its maximum."""
    windows = {}
    for axis, matrix in taps(call).items():
        inside = matrix.T == 1
        sources = inside.int().argsort(dim=1, descending=True, stable=True)
        sources = sources[:, : int(inside.sum(1).max())]
        # A short window repeats its first source.
        windows[axis] = sources.where(inside.gather(1, sources), sources[:, :1])
    tables = [(axis, each.flatten(), tuple(each.shape)) for axis, each in windows.items()]

    def run(x: torch.Tensor, options: Options) -> torch.Tensor:
        for axis, index, shape in tables:
            picked = x.transpose(axis, -1).index_select(-1, index.to(x.device))
            x = picked.reshape(*picked.shape[:-1], *shape).amax(-1).transpose(axis, -1)
        return x

    return run


def by_means(call: Call) -> Rewritten:
    """One matrix product for each axis. The graph works the windows out, so any size will do."""

    def run(x: torch.Tensor, options: Options) -> torch.Tensor:
        sizes = options.get("size") or options["output_size"]
        for axis, m in enumerate(sizes, -len(sizes)):
            if m is not None:
                n = x.shape[axis]
                sources = torch.arange(n, device=x.device)[:, None] * m
                starts = torch.arange(m, device=x.device) * n
                inside = ((sources + m > starts) & (sources < starts + n)).to(x.dtype)
                x = (x.transpose(axis, -1) @ (inside / inside.sum(0))).transpose(axis, -1)
        return x

    return run


class mended(TorchFunctionMode):
    """Inside `with mended():`, each of CALLS that has a rewrite is replaced by it."""

    def __init__(self) -> None:
        super().__init__()
        self.calls = [(call, rewrite and rewrite(call)) for call, rewrite in CALLS]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not any(known.name == NAMES.get(func) for known, _ in self.calls):
            return func(*args, **kwargs)
        x, options = bind(NAMES[func], args, kwargs)
        call = describe(NAMES[func], x, options)
        alike = [(known, run) for known, run in self.calls if known.kind == call.kind]
        is_dynamic = any(isinstance(n, torch.SymInt) for n in call.lengths or ())
        for known, run in alike:
            if known.lengths is None and run:
                return run(x, options)
            if known.lengths and not is_dynamic and known == call:
                if run is None:
                    return func(*args, **kwargs)
                # A traced graph then refuses other lengths too, where it would read wrong sources.
                return run(x.expand(*x.shape[: -len(known.lengths)], *known.lengths), options)
        if alike:
            sizes = "; ".join(f"{known.lengths} with {known.options}" for known, _ in alike)
            raise ValueError(
                f"this fix was not made for {call.name} of the size "
                f"{call.lengths} with {call.options} in {call.dtype}, only for {sizes}: "
                "run opconform audit --fix at the size that you export"
            )
        return func(*args, **kwargs)


# Each call with its rewrite. Those with None are left as they are.
CALLS: list[tuple[Call, Callable[[Call], Rewritten] | None]] = []
