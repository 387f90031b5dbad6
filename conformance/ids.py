"""Case ids, such as `interpolate:float32:1x2x5x7:mode=bilinear:size=9,4:layout=stepped:seed=3`.

After the operator, dtype and shape come `name=value` fields. One at its default is left out.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, Field, fields
from enum import StrEnum
from functools import cache
from typing import Any

from opconform.conformance.cases import AFTERS, VAST, Case
from opconform.conformance.data import KINDS
from opconform.conformance.layouts import LAYOUTS, OUT_LAYOUTS
from opconform.conformance.typed import choice, listed, parse_dtype
from opconform.implementations.errors import UsageError
from opconform.spec.answers import Standing
from opconform.spec.convention import WORDED
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.operators import OPERATORS
from opconform.spec.resample import SETTINGS

MAX_LENGTH = 1000
MAX_RANK = 8
MAX_ELEMENTS = VAST
MAX_COPIED = 2**33

_SHORT = {
    "scale_factor": "scale",
    "align_corners": "corners",
    "recompute_scale_factor": "recompute",
}
_CASE_FIELDS = [field for field in fields(Case) if field.default is not MISSING]


def _text(value: Any) -> str:
    if type(value) in (int, str):
        return str(value)
    if isinstance(value, tuple | list):
        return ",".join(map(_text, value))
    if isinstance(value, complex):
        imaginary = _text(value.imag)
        return f"{_text(value.real)}{'' if imaginary[0] == '-' else '+'}{imaginary}j"
    if isinstance(value, float) and math.isnan(value) and math.copysign(1, value) < 0:
        return "-nan"
    return str(value).lower() if isinstance(value, bool) else str(value)


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


@cache
def _defaults(kind: Any) -> list[tuple[str, Any]]:
    """The fields in the order of an id. The mode comes first, and is never left out."""
    owned = _CASE_FIELDS if kind is Case else fields(kind)
    pairs = [(field.name, MISSING if field.name == "mode" else field.default) for field in owned]
    return sorted(pairs, key=lambda pair: pair[0] != "mode")


def _fields(owner: Any) -> Iterator[str]:
    for name, default in _defaults(owner.__class__):
        value = getattr(owner, name)
        if name == "convention":
            yield f"convention={value.name}"
            yield from _fields(value)
        elif value != default:
            yield f"{_SHORT.get(name, name)}={_text(value)}"


def case_id(case: Case) -> str:
    parts = [case.op, case.dtype, shape_text(case.shape)]
    return ":".join([*parts, *_fields(case.call), *_fields(case)])


def _flag(text: str) -> bool:
    return choice(text, ("true", "false"), "truth value") == "true"


def _real(text: str) -> int | float:
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text)


def _scalar(text: str) -> bool | int | float | complex:
    if text in ("true", "false"):
        return _flag(text)
    return complex(text) if text.endswith("j") else _real(text)


def _several(read: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    return lambda text: tuple(map(read, listed(text)))


def _word(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]+", text):
        raise ValueError(text)
    return text


_READERS: dict[str, Callable[[str], Any]] = {
    "scale_factor": _several(float),
    "align_corners": _flag,
    "recompute_scale_factor": _flag,
    "antialias": _flag,
    "to": _several(int),
    "layout": lambda text: choice(text, LAYOUTS, "layout"),
    "data": lambda text: choice(text, KINDS, "kind of data"),
    "out": lambda text: choice(text, OUT_LAYOUTS, "destination layout"),
    "after": lambda text: choice(text, AFTERS, "earlier call"),
    "seed": int,
}


def _read(name: str, text: str, reader: Callable[[str], Any]) -> Any:
    try:
        return reader(text)
    except ValueError:
        raise UsageError(f"cannot read {text!r} as its {name}") from None


def _option_reader(name: str, default: Any) -> Callable[[str], Any]:
    """For a field of a preset or a Convention, which its default describes."""
    if name == "filter" or isinstance(default, StrEnum):
        return lambda text: choice(text, [word.value for word in WORDED[name]], name)
    if isinstance(default, bool | str):
        return _flag if isinstance(default, bool) else _word
    return int if name in ("lobes", "broadcast", "zero_point") else _finite


def _finite(text: str) -> int | float:
    if not abs(value := _real(text)) < 2**64:
        raise ValueError(text)
    return value


def _reader(field: Field[Any]) -> Callable[[str], Any]:
    """A field that has no reader of its own is read by its annotation."""
    if field.name in _READERS:
        return _READERS[field.name]
    if re.search("tuple|Sequence", str(field.type)):
        return _several(_real)
    return _word if field.type is str else _scalar


def _take(given: dict[str, str], owner: Any, owned: Iterable[Field[Any]]) -> dict[str, Any]:
    """Reads these fields, and removes them from `given`."""
    values = {}
    for field in owned:
        short = _SHORT.get(field.name, field.name)
        if field.name == "convention" and short in given:
            setting = SETTINGS[given.pop(short)]
            values[field.name] = setting(**_take(given, setting, fields(setting)))
        elif short in given:
            is_option = owner in SETTINGS.values()
            reader = _option_reader(field.name, field.default) if is_option else _reader(field)
            values[field.name] = _read(short, given.pop(short), reader)
        elif field.default is MISSING:
            raise UsageError(f"it needs the field {short}")
    return values


def _is_plain_copy(case: Case) -> bool:
    """Whether the case, if it is vast, can be judged in slabs."""
    fills = case.operator.family == "fill"
    copies = fills or case.op == "pad" or (case.op == "interpolate" and "nearest" in case.call.mode)
    plain = case.after is None and case.layout in OUT_LAYOUTS and DTYPES[case.dtype].kind != "c"
    # Each axis of a pad or a resize has an index table.
    short = fills or max(case.shape + case.forward_shape, default=0) <= MAX_ELEMENTS
    return copies and plain and short and case.is_vast and case.ruling.standing is Standing.VALID


def _check_limits(case: Case) -> None:
    if len(case.shape) > MAX_RANK:
        raise UsageError(f"it has more than {MAX_RANK} axes")
    if case.operator.has_input and min(case.shape, default=0) < 0:
        raise UsageError("its shape has a negative length")
    try:
        # The passes of a separable kernel can hold the larger length of every axis at once.
        lengths = zip(case.shape, case.forward_shape, strict=True)
        needed = math.prod(max(abs(n), m, 1) for n, m in lengths)
    except OverflowError:
        needed = MAX_COPIED + 1
    limit = MAX_COPIED if needed <= MAX_COPIED and _is_plain_copy(case) else MAX_ELEMENTS
    if needed > limit:
        raise UsageError(
            f"it needs more than {MAX_ELEMENTS:,} elements; only a valid, forward fill, pad or "
            f"nearest of real numbers may have up to {MAX_COPIED:,}"
        )


def _parse(text: str) -> Case:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"it is longer than {MAX_LENGTH} characters")
    if text.count(":") < 2:
        raise UsageError("expected OPERATOR:DTYPE:SHAPE and then NAME=VALUE fields")
    op, dtype, shape, *rest = map(str.strip, text.split(":"))
    operator = OPERATORS[choice(op, OPERATORS, "operator")]
    options = [f for f in fields(operator.call) if not (operator.backward and f.name == "value")]
    given: dict[str, str] = {}
    for short, _, value in (re.sub(" *=", "=", part).partition("=") for part in rest):
        if short in given:
            raise UsageError(f"it gives {short} twice")
        given[short] = value.strip()
    known = options + _CASE_FIELDS
    if "convention" in given and not operator.witnessed:
        known += fields(SETTINGS[choice(given["convention"], SETTINGS, "convention")])
    for short in given:
        choice(short, [_SHORT.get(field.name, field.name) for field in known], "field")
    call = operator.call(**_take(given, operator.call, options))
    lengths = () if shape == "scalar" else _read("shape", shape or "?", _several(int))
    case = Case(op, parse_dtype(dtype), lengths, call, **_take(given, Case, _CASE_FIELDS))
    _check_limits(case)
    return case


def parse_case(text: str) -> Case:
    """Raises UsageError, with the cause, for an id that is not well formed or is too large."""
    try:
        return _parse(text.strip().lower())
    except (UsageError, ValueError) as error:
        raise UsageError(f"bad case id {text[:200]}: {error}") from None
