"""Other calls of a pool, made from the axes of a given one."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis.pool.model import Axes, Axis, axes_of, call_of
from opconform.conformance.diagnosis.variations import shorter, with_arguments
from opconform.spec.pool.call import AdaptivePool

_FIELDS = {"k": "kernel_size", "s": "stride", "p": "padding", "d": "dilation"}
# Length, kernel, stride, padding and dilation. With ceil_mode, the windows of some overhang the
# end, and the last of others would start in the padding or past it.
_FIXED = (
    *((7, 2, 3, 0, 1), (8, 3, 2, 1, 2), (5, 2, 2, 1, 1), (9, 4, 3, 2, 2)),
    *((6, 3, 1, 0, 2), (6, 1, 3, 0, 1), (7, 2, 1, 1, 3), (10, 5, 4, 1, 1)),
)
# The two lengths. The last two are where a step in floats misses a whole number.
_ADAPTIVE = ((7, 3), (10, 4), (5, 8), (9, 6), (8, 2), (11, 5), (14, 26), (30, 22))
_ORDINARY_KERNEL = 7
_SEEDS = 10


def is_adaptive(case: Case) -> bool:
    return isinstance(case.call, AdaptivePool)


def data_field(case: Case) -> str:
    """The field of a case that has the kind of the values that are pooled."""
    return "x_data" if case.operator.backward and call_of(case).is_max else "data"


def with_axes(case: Case, axes: Axes) -> Case:
    """An argument that stays the same keeps its form, such as one int for every axis."""
    fields = {"m": "output_size"} if is_adaptive(case) else _FIELDS
    shape, before = (*case.shape[: -len(axes)], *(a.n for a in axes)), axes_of(case)
    changes = {}
    for name, field in fields.items():
        values = tuple(getattr(a, name) for a in axes)
        if hasattr(case.call, field) and values != tuple(getattr(a, name) for a in before):
            changes[field] = values if len(values) > 1 else values[0]
    return with_arguments(replace(case, shape=shape), **changes)


def with_axis(case: Case, place: int, **changes: int) -> Case:
    axes = axes_of(case)
    return with_axes(case, [_changed(a, changes) if a.place == place else a for a in axes])


def _changed(a: Axis, changes: Mapping[str, int]) -> Axis:
    return replace(a, **changes)  # type: ignore[arg-type]


def with_options(case: Case, **options: object) -> Case:
    """With those of the options that the operator has."""
    own = case.operator.options
    return with_arguments(case, **{name: options[name] for name in options if name in own})


def with_planes(case: Case, batch: int, channels: int) -> Case:
    rank = call_of(case).rank
    return replace(case, shape=(batch, channels, *case.shape[-rank:])[-len(case.shape) :])


def longer(case: Case) -> list[Case]:
    """With more windows and the same ends; and with longer windows."""

    def grown(a: Axis, times: int) -> Axis:
        if not a.k:
            return replace(a, n=a.n * times, m=a.m * times)
        return replace(a, n=a.n + a.s * (times - a.place - 1))

    cases = [with_axes(case, [grown(a, times) for a in axes_of(case)]) for times in (2, 3)]
    last = axes_of(case)[-1]
    return [*cases, with_axis(case, -1, n=2 * last.n + 3 * last.d, k=2 * last.k + 3)]


def typical(case: Case) -> list[Case]:
    """An unusually large kernel is replaced too."""

    def usual(a: Axis, turn: int) -> Axis:
        if not a.k:
            n, m = _ADAPTIVE[(turn - a.place) % 4]
            return replace(a, n=n, m=m)
        if max(a.k, a.s, a.d) > _ORDINARY_KERNEL:
            a = replace(a, k=3, s=min(a.s, 2), p=min(a.p, 1), d=min(a.d, 2))
        return replace(a, n=a.extent + a.s * (1 + -a.place % 3) + turn)

    if not (axes := axes_of(case)):
        return []
    batch, channels = (1, *case.shape[: -len(axes)])[-2:]
    plain = with_planes(
        replace(case, data="noise", seed=0), min(batch, 2) or 1, min(channels, 5) or 1
    )
    return [with_axes(plain, [usual(a, turn) for a in axes]) for turn in (0, 1)]


def panel(case: Case) -> list[Case]:
    """Each axis has other arguments, and each option is met both ways."""
    # All that it does not keep is made the same, so that the cases of a cell share their panel.
    rank = call_of(case).rank
    call = case.operator.call(1, **{
        name: getattr(case.call, name) for name in {"return_indices"} & {*case.operator.options}
    })  # fmt: skip
    blank = replace(case, shape=(*case.shape[:-rank], *[1] * rank), call=call, seed=0)
    return _panel(case_id(blank))


@lru_cache(maxsize=64)
def _panel(blank: str) -> list[Case]:
    case = parse_case(blank)
    axes, cases = axes_of(case), []
    for turn in range(len(_ADAPTIVE) if is_adaptive(case) else 12):
        if is_adaptive(case):
            rows = [_ADAPTIVE[turn if a.place == -1 else (turn - a.place) % 6] for a in axes]
            new = [replace(a, n=n, m=m) for a, (n, m) in zip(axes, rows, strict=True)]
        else:
            picks = [_FIXED[(turn + a.place * (1 + turn // 8)) % len(_FIXED)] for a in axes]
            new = [
                _changed(a, dict(zip("nkspd", row, strict=True)))
                for a, row in zip(axes, picks, strict=True)
            ]
        other = with_axes(replace(case, seed=turn), new)
        options = {
            "stride": None if turn == 11 else tuple(a.s for a in new),
            "ceil_mode": turn % 4 != 2,
            "count_include_pad": turn % 3 != 1,
            "divisor_override": {5: 3, 10: -2}.get(turn),
        }
        cases.append(with_options(other, **options))
    return cases


def _smaller(a: Axis, least: int) -> Iterator[Mapping[str, int]]:
    if not a.k:
        pairs = sorted(itertools.product(range(least, least + 5), repeat=2), key=sum)
        common = math.gcd(a.n, a.m) or 1
        pairs += [(a.n // common, a.m // common), (a.n // 2, a.m // 2)]
        pairs += [(n, a.m) for n in shorter(a.n, least)] + [(a.n, m) for m in shorter(a.m, 1)]
        yield from ({"n": n, "m": m} for n, m in pairs if least <= n and n + m < a.n + a.m)
        return
    yield {"n": min(least, a.n), "k": 1, "s": 1, "p": 0, "d": 1}
    # Whole strides are cut, so that the last window ends as it did.
    yield from (
        {"n": a.n - a.s * (a.m - m)} for m in shorter(a.m, 1) if a.n - a.s * (a.m - m) >= least
    )
    for k in shorter(a.k, 1):
        yield {"k": k, "n": max(a.n - a.d * (a.k - k), min(least, a.n)), "p": min(a.p, k // 2)}
    yield from ({"p": p} for p in shorter(a.p, 0))


def smaller(case: Case, least: int) -> Iterator[Case]:
    """One axis at a time, the boldest steps first."""
    steps = [[(a.place, each) for each in _smaller(a, least)] for a in axes_of(case)]
    for place, changes in filter(None, itertools.chain(*itertools.zip_longest(*steps))):
        yield with_axis(case, place, **changes)


def misses_input(case: Case) -> bool:
    return bool(axes_of(case)) and call_of(case).lower(case.shape).misses_input


def single_windows(case: Case) -> Iterator[Case]:
    """Two taps of a max pool. With fewer values, a tie or a NaN shows only at some seeds."""
    axes, field = axes_of(case), data_field(case)
    is_special = getattr(case, field) not in (None, "noise", "index")
    if not (axes and call_of(case).is_max and is_special and math.prod(case.shape) > 2):
        return
    lengths = [*[1] * (len(axes) - 1), 2]
    pair = [replace(a, n=n, m=1, k=n, s=n, p=0, d=1) for a, n in zip(axes, lengths, strict=True)]
    small = with_planes(with_axes(case, pair), 1, 1)
    for seed, kind in itertools.product(range(_SEEDS), ("negative", "ties", "lowest", "nans")):
        data: dict[str, Any] = {field: kind}
        yield replace(small, seed=seed, **data)
