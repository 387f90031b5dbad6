"""Words, dtypes and shapes as people type them."""

import difflib
import re
from collections.abc import Collection

from opconform.implementations.errors import UsageError
from opconform.spec.dtypes import DTYPES, Shape

_SHORT = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "s": "int", "u": "uint"}
_C_NAMES = {"half": "float16", "float": "float32", "double": "float64"}


def choice(text: str, known: Collection[str], what: str) -> str:
    """The text if it is known. Otherwise raises UsageError, with the closest word."""
    if text in known:
        return text
    close = difflib.get_close_matches(text.lower(), known, n=1)
    hint = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"
    raise UsageError(f"unknown {what} {text!r}; {hint}")


def plain_dtype(text: str) -> str:
    """`float32` for `f32`, `fp32`, `torch.float32` and `GGML_TYPE_F32`. It may not be a dtype."""
    name = text.strip().lower().rpartition(".")[2].removeprefix("ggml_type_")
    if (short := re.fullmatch(r"([a-z]+)(\d+)", name)) and short[1] in _SHORT:
        name = _SHORT[short[1]] + short[2]
    return _C_NAMES.get(name, name)


def parse_dtype(text: str, known: Collection[str] = DTYPES) -> str:
    return choice(plain_dtype(text), known, "dtype")


def parse_shape(text: str) -> Shape:
    """Takes `1,3,8,8`, `1x3x8x8`, `(1, 3, 8, 8)` and `torch.Size([1, 3, 8, 8])` alike."""
    lengths = listed(text)
    if not lengths or not all(re.fullmatch(r"[0-9]{1,18}", length) for length in lengths):
        raise UsageError(f"cannot read the shape {text[:100]!r}; write it as 1,3,8,8")
    return tuple(map(int, lengths))


def listed(text: str) -> list[str]:
    """The entries of a list, whatever its brackets and separators."""
    inner = text.strip().lower().removeprefix("torch.size").strip("()[] ").removesuffix(",")
    return re.split(r"\s*[,x\u00d7;]\s*|\s+", inner) if inner else []
