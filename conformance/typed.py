"""Words, dtypes and shapes as people type them."""

import difflib
import re
from collections.abc import Collection

from opconform.errors import UsageError
from opconform.spec.dtypes import DTYPES, Shape

_PREFIXES = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "s": "int", "u": "uint"}
# Other names that people give to a dtype, a layout and a library.
ALIASES = {
    **{"half": "float16", "float": "float32", "double": "float64"},
    "contiguous": "dense",
    **{"onnx": "onnxruntime", "ort": "onnxruntime", "cv2": "opencv", "pil": "pillow"},
}
# Modes that a library takes under another name too.
MODE_ALIASES = {"jax.image": {"bilinear": "linear", "trilinear": "linear", "bicubic": "cubic"}}


def choice(text: str, known: Collection[str], what: str) -> str:
    """The text if it is known. Otherwise raises UsageError, with the closest word."""
    if text in known:
        return text
    close = difflib.get_close_matches(text.lower(), known, n=1)
    hint = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"
    raise UsageError(f"unknown {what} {text!r}; {hint}")


def usual(text: str) -> str:
    """`float32` for `f32`, `torch.float32` and `GGML_TYPE_F32`; `4d` for `rank4`."""
    name = text.strip().lower().rpartition(".")[2].removeprefix("ggml_type_")
    if (numbered := re.fullmatch(r"([a-z]+)(\d+)", name)) and numbered[1] in _PREFIXES:
        return _PREFIXES[numbered[1]] + numbered[2]
    return ALIASES.get(name, re.sub(r"^rank(\d)$", r"\1d", name))


def parse_dtype(text: str, known: Collection[str] = DTYPES) -> str:
    return choice(usual(text), known, "dtype")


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
