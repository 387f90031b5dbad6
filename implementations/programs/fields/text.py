"""Fields, and the text of their values."""

from math import copysign, isnan
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]


def text(value: Any) -> str:
    """A field's value in a form that C's strtod and strtoll read back exactly."""
    if isinstance(value, tuple | list):
        return ",".join(map(text, value))
    if isinstance(value, float) and isnan(value) and copysign(1, value) < 0:
        return "-nan"
    return str(int(value) if isinstance(value, bool) else value)
