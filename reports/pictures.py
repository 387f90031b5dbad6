"""What the page draws of a finding: shaded tables of numbers."""

import cmath
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from opconform.conformance.diagnosis.finding import Grid, Picture

# A difference below this share of the largest is rounding, beside the fault that is shown.
_SLIGHT = 1e-3
_DIGITS = range(3, 18)

# An int, a float or a complex. None is one of NaN and Inf, in an old run that does not say which.
_Number: TypeAlias = complex | None


@dataclass(frozen=True)
class Square:
    """`shade` runs from 0 to 1."""

    text: str
    exact: str
    shade: float
    differs: bool


def _read(value: float | str | None) -> _Number:
    if not isinstance(value, str):
        return value
    try:
        if re.fullmatch(r"-?\d{1,20}", value):
            return int(value)
        return complex(value) if "j" in value else float(value)
    except ValueError:
        return None


def _size(value: complex) -> float:
    """Unlike abs, it cannot overflow."""
    return max(abs(value.real), abs(value.imag))


def _finite(values: Iterable[_Number]) -> list[complex]:
    return [value for value in values if value is not None and cmath.isfinite(value)]


def _minus(got: _Number, expected: _Number) -> _Number:
    """None if they differ by no finite number."""
    if repr(got) == repr(expected):
        return 0
    if got is None or expected is None:
        return None
    if isinstance(got, int) or isinstance(expected, int):  # past what a float holds
        whole = [int(each.real) for each in _finite([got, expected]) if each == each.real // 1]
        return whole[0] - whole[1] if len(whole) == 2 else None
    return got - expected if cmath.isfinite(got - expected) else None


def _text(value: _Number, digits: int) -> str:
    if value is None:
        return "n/f"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and 1000 <= abs(value) < 1e6 and digits == _DIGITS[0]:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def _weight(value: _Number, digits: int) -> str:
    if not isinstance(value, float):
        return _text(value, digits)
    short = round(value, digits - 1)
    return re.sub(r"^(-?)0\.", r"\1.", f"{short:.{digits}g}") if short else ""


def _wrong(pairs: list[tuple[_Number, _Number]]) -> list[bool]:
    gaps = [_minus(got, expected) for expected, got in pairs]
    # Beside a NaN or Inf that is wrong, only a difference that is plain to see is no rounding.
    scale = _finite(expected for expected, _ in pairs) if None in gaps else []
    largest = max(map(_size, _finite(gaps) + scale), default=0.0)
    if not largest and None not in gaps:  # all that can differ is the sign of a zero
        return [expected == got and _text(expected, 3) != _text(got, 3) for expected, got in pairs]
    return [gap is None or _size(gap) > _SLIGHT * largest for gap in gaps]


def _flat(grid: Grid) -> list[_Number]:
    return [_read(value) for row in grid for value in row]


def panels(picture: Picture, weights: bool) -> list[list[list[Square]]]:
    """What was expected, what the target gave, and the second less the first.

    Two values that differ get the digits that tell them apart. `weights` are mostly zero and below
    one, so they are written short. There are no panels if they would show no difference.
    """
    pairs = list(zip(_flat(picture.expected), _flat(picture.got), strict=False))
    wrong, written = _wrong(pairs), _weight if weights else _text
    if not any(wrong):
        return []
    largest = max(map(_size, _finite(_minus(got, each) for each, got in pairs)), default=0.0)
    # Halves, since the span of two finite numbers can overflow.
    halves = [value.real / 2 for value in _finite(expected for expected, _ in pairs)] or [0.0]
    low, span = min(halves), max(halves) - min(halves)

    def square(value: _Number, digits: int, differs: bool) -> Square:
        if value is None:
            return Square("n/f", "NaN or Inf", 0.0, differs)
        shade = (value.real / 2 - low) / span if span and math.isfinite(value.real) else 0.0
        return Square(written(value, digits), repr(value), round(min(max(shade, 0), 1), 2), differs)

    def squares(expected: _Number, got: _Number, differs: bool) -> tuple[Square, Square, Square]:
        telling = (n for n in _DIGITS if not differs or written(expected, n) != written(got, n))
        digits, gap = next(telling, _DIGITS[0]), _minus(got, expected)
        if differs and gap:
            third = Square(f"{gap:+.2g}", repr(gap), round(_size(gap) / largest, 2), True)
        else:
            third = Square("\N{NOT EQUAL TO}" * differs, "", 0.0, differs)
        return square(expected, digits, differs), square(got, digits, differs), third

    every = [squares(*pair, differs) for pair, differs in zip(pairs, wrong, strict=True)]
    width = max(map(len, picture.expected))
    rows = [every[start : start + width] for start in range(0, len(every), width)]
    return [[[each[panel] for each in row] for row in rows] for panel in range(3)]
