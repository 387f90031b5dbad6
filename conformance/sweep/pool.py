"""The sweeps of the pools: every length with every small window, or with every output length."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from opconform.conformance.cases.case import Case
from opconform.conformance.sweep.mode import PLAIN, Pairing, SweepMode, Variant
from opconform.spec.pool.call import CALLS, AdaptivePool, AvgPool, MaxPool, out_length

_LARGEST_KERNEL, _USUAL_STRIDE, _LARGEST_DILATION = 7, 4, 3
# A maximum shows a wrong tap only in the rows where that tap wins.
_ROWS_OF_A_MAXIMUM = 48
# The word for each option in the key of a mode, with the value that it stands for.
_OPTIONS = {
    "ceil": ("ceil_mode", True),
    "exclude_pad": ("count_include_pad", False),
    "indices": ("return_indices", True),
}


class Window(NamedTuple):
    """Along one axis. The second number of a pair has a digit for each field."""

    kernel: int
    stride: int
    padding: int
    dilation: int

    @property
    def code(self) -> int:
        return int("".join(map(str, self)))

    @classmethod
    def of(cls, code: int) -> "Window":
        return cls(*map(int, f"{abs(code):04}"[-4:]))


def _spelled(code: int) -> str:
    kernel, stride, padding, dilation = Window.of(code)
    return f"k{kernel} s{stride} p{padding}" + (f" d{dilation}" if dilation > 1 else "")


@cache
def _windows(limit: int, largest_dilation: int) -> list[Window]:
    every = (
        Window(kernel, stride, padding, dilation)
        for kernel in range(1, _LARGEST_KERNEL + 1)
        for stride in range(1, max(kernel, _USUAL_STRIDE) + 1)
        for padding in range(kernel // 2 + 1)
        for dilation in range(1, largest_dilation + 1)
    )
    return [window for window in every if max(window) <= limit]


@dataclass(frozen=True)
class PoolMode(SweepMode):
    """One function with some of its options. Its other spatial axes have length 2, and keep it."""

    function: str
    words: tuple[str, ...]
    variant: Variant = PLAIN

    @property
    def op(self) -> str:
        return self.function

    @property
    def groups(self) -> tuple[str, ...]:
        return "pool", CALLS[self.op].kind

    def _each_axis(self, swept: int, other: int) -> int | tuple[int, ...]:
        dims = CALLS[self.op].rank
        return self.variant.along(dims, swept, other) if dims > 1 else swept

    def _case(self, n: int, **arguments: Any) -> Case:
        call = CALLS[self.op](**arguments, **dict(_OPTIONS[word] for word in self.words))
        channels = _ROWS_OF_A_MAXIMUM >> (call.rank - 1) if call.is_max else 2
        shape = (1, channels, *self.variant.along(call.rank, n, 2))
        return Case(self.op, self.variant.dtype, shape, call)

    def varied(self, variant: Variant) -> SweepMode | None:
        fitted = variant.fitted([CALLS[self.op].rank])
        return replace(self, variant=fitted) if fitted else None


class AdaptiveMode(PoolMode):
    def cases(self, n: int, m: int) -> list[Case]:
        return [self._case(n, output_size=self._each_axis(m, 2))]


class WindowMode(PoolMode):
    pairing = Pairing(
        "window",
        " by ",
        spell=_spelled,
        legend='"5 by k3 s2 p1 d2" is length 5, with kernel_size 3, stride 2, padding 1 and '
        "dilation 2.",
    )

    def cases(self, n: int, code: int) -> list[Case]:
        window = Window.of(code)
        arguments = {
            "kernel_size": self._each_axis(window.kernel, 1),
            "stride": self._each_axis(window.stride, 1),
        }
        if window.padding:
            arguments["padding"] = self._each_axis(window.padding, 0)
        if window.dilation > 1:
            arguments["dilation"] = self._each_axis(window.dilation, 1)
        return [self._case(n, **arguments)]

    def seconds(self, first: int, limit: int) -> list[int]:
        """The windows that fit this length."""
        dilation = _LARGEST_DILATION if issubclass(CALLS[self.op], MaxPool) else 1
        windows, ceil = _windows(limit, dilation), "ceil" in self.words
        return [window.code for window in windows if out_length(first, *window, ceil) >= 1]


def _choices(name: str) -> Iterator[tuple[str, ...]]:
    """Each set of the function's options."""
    call = CALLS[name]
    has = {
        "ceil": not issubclass(call, AdaptivePool),
        "exclude_pad": issubclass(call, AvgPool),
        "indices": "max" in call.kind,
    }
    words = [word for word in _OPTIONS if has[word]]
    for count in range(len(words) + 1):
        yield from itertools.combinations(words, count)


def modes() -> dict[str, SweepMode]:
    found: dict[str, SweepMode] = {}
    for name, call in CALLS.items():
        kind = AdaptiveMode if issubclass(call, AdaptivePool) else WindowMode
        found |= {"+".join([name, *words]): kind(name, words) for words in _choices(name)}
    return found
