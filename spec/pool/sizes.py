"""An argument that has a number for each axis: as a caller gives it, and in a case id."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

from opconform.spec.rules import Refused

Sizes: TypeAlias = int | Sequence[int]
OutputSize: TypeAlias = int | Sequence[int | None]


def spread(value: Any, rank: int) -> tuple[Any, ...]:
    """One entry for each axis, if it has one entry in all."""
    entries = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    return entries * rank if len(entries) == 1 else entries


def per_axis(name: str, value: Any, rank: int, least: int) -> tuple[int, ...]:
    """Rule pool.args.1."""
    if type(value) is int and value >= least:
        return (value,) * rank
    entries = spread(value, rank)
    if len(entries) != rank:
        raise Refused("pool.args.1", f"{name} {value} does not have one entry for each axis")
    for entry in entries:
        if not isinstance(entry, (int, Integral)) or entry < least:
            raise Refused("pool.args.1", f"{name} {value} must be integers of at least {least}")
    return tuple(map(int, entries))


def _entry(text: str) -> int | float | None:
    if text == "none":
        return None
    number = int(text) if text.removeprefix("-").isdigit() else float(text)
    if not abs(number) < 2**31:
        raise ValueError(text)
    return number


def _read(text: str) -> Any:
    entries = text.strip("()[] ").replace("x", ",").split(",")
    if len(entries) == 1:
        return _entry(entries[0]) if entries[0] else ()
    return tuple(_entry(entry.strip()) for entry in (entries if entries[-1] else entries[:-1]))


def _write(value: Any) -> str:
    if not isinstance(value, tuple | list):
        return str(value).lower()
    return ",".join(map(_write, value)) + ("," if len(value) == 1 else "")


# The metadata of such a field. In an id, `3` is an int and `3,` a tuple of one.
IN_ID = {"read": _read, "write": _write}
