"""Case ids, such as `pad:float32:2x5x7:mode=reflect:pad=1,2:layout=stepped:seed=3`.

After the operator, dtype and shape come `name=value` fields. One at its default is left out.
A further operand is its shape under its name, as in `grid=1x4x4x2:grid.layout=stepped`.
A call's field may bring its own text, as the functions "read" and "write" in its metadata.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, Field, fields
from enum import StrEnum
from functools import cache, partial
from hashlib import blake2b
from typing import Any, cast

from opconform.conformance.cases.case import EARLIER_CALLS, NO_OUT, PAGES, VAST, Case
from opconform.conformance.cases.data import KINDS
from opconform.conformance.cases.layouts import LAYOUTS, OUT_LAYOUTS
from opconform.conformance.typed import choice, listed, parse_dtype
from opconform.errors import UsageError
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.operator import Operand, Operator
from opconform.spec.operators import OPERATORS

MAX_LENGTH = 1000
MAX_RANK = 8
MAX_ELEMENTS = VAST
MAX_COPIED = 2**33
MAX_WORK = 2**28

Reader = Callable[[str], Any]

_CASE_FIELDS = [
    f for f in fields(Case) if f.default is not MISSING and f.metadata.get("in_id", True)
]


def fingerprint(text: str) -> int:
    """64 bits that stand for an id, or for several."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def short_name(field: Field[Any]) -> str:
    return str(field.metadata.get("short", field.name))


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
def _written(kind: Any) -> list[tuple[str, str, Any, Mapping[str, Any]]]:
    """Each field's name, short name, default and metadata, in the id's order.

    The mode comes first, and is never left out.
    """
    owned = sorted(_CASE_FIELDS if kind is Case else fields(kind), key=lambda f: f.name != "mode")
    return [
        (f.name, short_name(f), MISSING if f.name == "mode" else f.default, f.metadata)
        for f in owned
    ]


def _fields(owner: Any) -> Iterator[str]:
    for name, short, default, metadata in _written(owner.__class__):
        value = getattr(owner, name)
        if value == default:
            continue
        if "kinds" in metadata:
            yield f"{short}={value.name}"
            yield from _fields(value)
        elif isinstance(value, Operand):
            yield f"{short}={shape_text(value.shape)}"
            yield from (f"{short}.{each}" for each in itertools.islice(_fields(value), 1, None))
        else:
            yield f"{short}={metadata.get('write', _text)(value)}"


def case_id(case: Case) -> str:
    parts = [case.op, case.dtype, shape_text(case.shape)]
    return ":".join([*parts, *_fields(case.call), *_fields(case)])


def _flag(text: str) -> bool:
    return choice(text, ("true", "false"), "truth value") == "true"


def _real(text: str) -> int | float:
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text)


def _finite(text: str) -> int | float:
    if not abs(value := _real(text)) < 2**64:
        raise ValueError(text)
    return value


def _scalar(text: str) -> bool | int | float | complex:
    if text in ("true", "false"):
        return _flag(text)
    return complex(text) if text.endswith("j") else _real(text)


def _several(read: Reader) -> Reader:
    return lambda text: tuple(map(read, listed(text)))


def _shape(text: str) -> Shape:
    return () if text == "scalar" else tuple(map(int, listed(text or "?")))


def _word(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]+", text):
        raise ValueError(text)
    return text


_layout = partial(choice, known=LAYOUTS, what="layout")
_data = partial(choice, known=KINDS, what="kind of data")
# For the fields of a Case and of an Operand.
_READERS: dict[str, Reader] = {
    "dtype": parse_dtype,
    "layout": _layout,
    "data": _data,
    "out": partial(choice, known=(*OUT_LAYOUTS, NO_OUT), what="destination layout"),
    "after": partial(choice, known=EARLIER_CALLS, what="earlier call"),
    "page": partial(choice, known=PAGES, what="side for a page"),
    "x_layout": _layout,
    "x_data": _data,
    "parameters": lambda text: tuple(map(str.strip, text.split(","))),
    "seed": int,
}


@cache
def _reader(field: Field[Any]) -> Reader:
    """For any other field, by its annotation. A `Sequence[int]` may hold a float, to be refused."""
    if read := field.metadata.get("read"):
        return cast(Reader, read)
    if isinstance(field.type, type) and issubclass(field.type, StrEnum):
        return partial(choice, known=[word.value for word in field.type], what=field.name)
    words = set(re.findall(r"\w+", str(field.type))) - {"class", "None"}
    if words & {"tuple", "Sequence"}:
        return _several(float if "float" in words else int if "tuple" in words else _real)
    plain: dict[str, Reader] = {"bool": _flag, "int": int, "float": _finite, "str": _word}
    return plain.get(" ".join(words), _scalar)


def _read(name: str, text: str, reader: Reader) -> Any:
    try:
        return reader(text)
    except ValueError:
        raise UsageError(f"cannot read {text!r} as its {name}") from None


def _names(given: dict[str, str], owned: Iterable[Field[Any]]) -> Iterator[str]:
    """The names that an id with these fields may use."""
    for field in owned:
        yield (short := short_name(field))
        if field.type is Operand:
            yield from (f"{short}.{each.name}" for each in fields(Operand)[1:])
        elif short in given and (kinds := field.metadata.get("kinds")):
            yield from _names(given, fields(kinds[choice(given[short], kinds, short)]))


def _operand(name: str, given: dict[str, str]) -> Operand:
    keys = {each.name: f"{name}.{each.name}" for each in fields(Operand)[1:]}
    details = {part: _READERS[part](given[key]) for part, key in keys.items() if key in given}
    return Operand(_read(name, given[name], _shape), **details)


def _values(given: dict[str, str], owned: Iterable[Field[Any]]) -> dict[str, Any]:
    values = {}
    for field in owned:
        short = short_name(field)
        if short not in given:
            if field.default is MISSING:
                raise UsageError(f"it needs the field {short}")
        elif kinds := field.metadata.get("kinds"):
            kind = kinds[given[short]]
            values[field.name] = kind(**_values(given, fields(kind)))
        elif field.type is Operand:
            values[field.name] = _operand(short, given)
        else:
            reader = _READERS[field.name] if field in _CASE_FIELDS else _reader(field)
            values[field.name] = _read(short, given[short], reader)
    return values


def _is_plain_copy(case: Case) -> bool:
    """Whether the case, if it is vast, can be judged in slabs."""
    dtype = DTYPES[case.dtype]
    if not case.is_vast or case.ruling.standing is not Standing.VALID:
        return False
    plain = not (case.after or case.page) and case.layout in OUT_LAYOUTS and dtype.kind != "c"
    # Each axis along which values move has an index table.
    short = not case.operator.reads_values or max(case.shape + case.forward_shape) <= MAX_ELEMENTS
    return plain and short and case.operator.copies(case.call, case.shape, dtype) is not None


def _needed(case: Case) -> int:
    """The elements of the largest array that a kernel may need."""
    shapes = [case.shape, case.forward_shape]
    if len(case.shape) == len(case.forward_shape) and not case.other_operands:
        # The passes of a separable kernel can hold the larger length of every axis at once.
        shapes = [tuple(max(abs(n), m) for n, m in zip(*shapes, strict=True))]
    return max(math.prod(max(abs(n), 1) for n in shape) for shape in shapes)


def _check_size(case: Case) -> None:
    others = [operand.shape for operand in case.other_operands.values()]
    if max(map(len, [case.shape, *others])) > MAX_RANK:
        raise UsageError(f"it has more than {MAX_RANK} axes")
    if case.operator.operands and min(itertools.chain(case.shape, *others), default=0) < 0:
        raise UsageError("its shape has a negative length")
    try:
        needed = _needed(case)
    except OverflowError:
        needed = MAX_COPIED + 1
    if case.operator.work(case.call, case.shape) > MAX_WORK:
        raise UsageError(f"its outputs read more than {MAX_WORK:,} elements in all")
    limit = MAX_COPIED if needed <= MAX_COPIED and _is_plain_copy(case) else MAX_ELEMENTS
    if needed > limit or any(math.prod(max(n, 1) for n in each) > VAST for each in others):
        raise UsageError(
            f"it needs more than {MAX_ELEMENTS:,} elements; only a valid, forward copy of real "
            f"numbers may have up to {MAX_COPIED:,}"
        )


def _fields_of(operator: Operator) -> tuple[list[Field[Any]], list[Field[Any]]]:
    """Those of the call and of the case. A gradient lacks some options, and has its own `x`."""
    if not operator.backward:
        return list(fields(operator.call)), [f for f in _CASE_FIELDS if not f.name.startswith("x_")]
    lacked = OPERATORS[operator.gradient_of].options.keys() - operator.options.keys()
    return [f for f in fields(operator.call) if f.name not in lacked], _CASE_FIELDS


def _parse(text: str) -> Case:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"it is longer than {MAX_LENGTH} characters")
    if text.count(":") < 2:
        raise UsageError("expected OPERATOR:DTYPE:SHAPE and then NAME=VALUE fields")
    op, dtype, shape, *rest = map(str.strip, text.split(":"))
    operator = OPERATORS[choice(op, OPERATORS, "operator")]
    given: dict[str, str] = {}
    for short, _, value in (re.sub(" *=", "=", part).partition("=") for part in rest):
        if short in given:
            raise UsageError(f"it gives {short} twice")
        given[short] = value.strip()
    of_call, of_case = _fields_of(operator)
    known = list(_names(given, of_call + of_case))
    for short in given:
        choice(short, known, "field")
    call = operator.call(**_values(given, of_call))
    lengths = _read("shape", shape, _shape)
    case = Case(op, parse_dtype(dtype), lengths, call, **_values(given, of_case))
    for name in case.parameters:
        choice(name, operator.operands, "operand")
    _check_size(case)
    return case


def parse_case(text: str) -> Case:
    """Raises UsageError, with the cause, for an id that is not well formed or is too large."""
    try:
        return _parse(text.strip().lower())
    except (UsageError, ValueError) as error:
        raise UsageError(f"bad case id {text[:200]}: {error}") from None
