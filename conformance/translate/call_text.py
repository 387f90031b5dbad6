"""Calls as people write them: a line of Python, or `name=value` words. Nothing is executed."""

import ast
import operator
import re
from dataclasses import dataclass, fields
from typing import Any

from opconform.conformance.typed import MODE_ALIASES, choice
from opconform.errors import UsageError
from opconform.spec.pad import call as pad
from opconform.spec.pad.call import Pad
from opconform.spec.resize import interpolate as resize
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset

MAX_LENGTH = 1000

_SHORT = {"scale": "scale_factor", "corners": "align_corners"}
# torch.nn's layers, and the arguments that each fixes.
_LAYERS: dict[str, dict[str, Any]] = {
    "Upsample": {},
    "UpsamplingNearest2d": {"mode": "nearest"},
    "UpsamplingBilinear2d": {"mode": "bilinear", "align_corners": True},
}
_MODE_KEYWORDS = ("mode", "interpolation", "resample", "method")
_SIZE_KEYWORDS = ("size", "sizes", "dsize", "shape")
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_MODE_PREFIX = r"^(.*\.)?(inter_|ggml_scale_(mode|flag)_)?"


class Name(str):
    """The text of an expression that is not a literal, such as `x` or `cv2.INTER_AREA`."""


@dataclass(frozen=True)
class _Written:
    function: str
    leading: list[Any]
    options: dict[str, Any]


def _worked_out(node: ast.expr) -> Any:
    """A literal, in which numbers may be sums, products and quotients such as 16.1 / 37."""
    if isinstance(node, ast.Tuple | ast.List):
        entries = list(map(_worked_out, node.elts))
        return tuple(entries) if isinstance(node, ast.Tuple) else entries
    if not (isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC):
        return ast.literal_eval(node)
    sides = _worked_out(node.left), _worked_out(node.right)
    if not all(type(side) in (int, float) for side in sides):
        raise ValueError(ast.unparse(node))
    try:
        return _ARITHMETIC[type(node.op)](*sides)
    except ArithmeticError as error:
        raise UsageError(f"cannot work out {ast.unparse(node)}: {error}") from None


def _value(text: str) -> Any:
    spelled = {"true": "True", "false": "False", "none": "None"}.get(text.lower(), text)
    if number := re.fullmatch(r"(?:float\(')?([-+]?(?:inf|nan))(?:'\))?", spelled):
        return float(number[1])
    try:
        return _worked_out(ast.parse(spelled.strip(), mode="eval").body)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return Name(text)


def _read(text: str) -> _Written:
    text = " ".join(text.split())
    if len(text) > MAX_LENGTH:
        raise UsageError(f"the call is longer than {MAX_LENGTH} characters")
    if re.match(r"[\w.]+ ?\(", text):
        try:
            call = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            call = None
        if not isinstance(call, ast.Call):
            raise UsageError(f"cannot read {text!r} as one call")
        function, leading = ast.unparse(call.func), list(map(ast.unparse, call.args))
        pairs = [(each.arg or "**", ast.unparse(each.value)) for each in call.keywords]
    else:
        stray, *parts = re.split(r"(?:^|,? )(\w+) ?= ?", text)
        if stray:
            raise UsageError(f"cannot read {stray!r}: expected NAME=VALUE, as in mode=bilinear")
        function, leading, pairs = "", [], list(zip(parts[::2], parts[1::2], strict=True))
    options = {name: _value(value) for name, value in pairs}
    if len(options) < len(pairs):
        raise UsageError("the call gives an argument twice")
    return _Written(function.rpartition(".")[2], list(map(_value, leading)), options)


def _numbers(name: str, value: Any, *kinds: type) -> Any:
    entries = value if isinstance(value, tuple | list) else [value]
    if not all(type(entry) in kinds for entry in entries):
        raise UsageError(f"{name} must hold {kinds[0].__name__} numbers, not {value}")
    if any(type(entry) is int and abs(entry) >= 2**64 for entry in entries):
        raise UsageError(f"{name} does not fit in 64 bits")
    return tuple(value) if isinstance(value, list) else value


def _flag(name: str, value: Any) -> bool:
    if value not in (0, 1):
        raise UsageError(f"{name} must be True or False, not {value}")
    return bool(value)


def _argument(name: str, value: Any) -> Any:
    if name == "mode":
        return str(value).lower()
    if name in ("size", "pad"):
        return _numbers(name, value, int)
    if name in ("scale_factor", "value"):
        return _numbers(name, value, float, int)
    return _flag(name, value)


def pytorch_call(text: str) -> Interpolate | Pad:
    """A size that is not written in numbers is left open. Raises UsageError."""
    written = _read(text)
    known = ("interpolate", *_LAYERS, "pad")
    function = written.function or ("pad" if "pad" in written.options else "interpolate")
    kind = Pad if choice(function, known, "function") == "pad" else Interpolate
    names = [field.name for field in fields(kind)]
    leading = written.leading[function not in _LAYERS :]
    options = {_SHORT.get(k, k): v for k, v in written.options.items() if k != "input"}
    if len(leading) > len(names) or options.keys() & names[: len(leading)]:
        raise UsageError(f"the call gives {function} too many arguments")
    given = dict(zip(names, leading, strict=False)) | options | _LAYERS.get(function, {})
    if isinstance(given.get("size"), Name):
        del given["size"]
    arguments = {
        choice(name, names, "argument"): _argument(name, value)
        for name, value in given.items()
        if value is not None
    }
    if kind is Pad and not isinstance(arguments.get("pad"), tuple):
        raise UsageError("pad needs its amounts, as in pad=1,2")
    if isinstance(arguments.get("value"), tuple):
        raise UsageError("value must be one number")
    call = kind(**arguments)
    choice(call.mode, pad.MODES if kind is Pad else resize.MODES, "mode")
    return call


def _mode_words(value: Any) -> list[str]:
    """`cv2.INTER_NEAREST_EXACT` gives nearest_exact, and flags joined by | give one word each."""
    return [re.sub(_MODE_PREFIX, "", word.strip().lower()) for word in str(value).split("|")]


def _option(preset: type[Preset], name: str, value: Any) -> Any:
    known = preset.choices[name]
    if isinstance(known[0], str):
        word = re.sub(r".*(::|\.)", "", str(value)).lower()
        aliases = MODE_ALIASES.get(preset.name, {}) | {
            each.replace("-", "_"): each for each in known
        }
        return choice(aliases.get(word, word), known, name)
    if isinstance(known[0], bool):
        return _flag(name, value)
    if type(value) not in (int, float) or not abs(value) < 2**64:
        raise UsageError(f"{name} must be a number, not {value}")
    return value


def _names_a_mode(value: Any) -> bool:
    return type(value) is str or (isinstance(value, Name) and bool(re.search("[A-Z]{4}", value)))


def _opencv_by_name(written: _Written) -> _Written:
    names = ("src", "dsize", "dst", "fx", "fy", "interpolation")
    given = dict(zip(names, written.leading, strict=False)) | written.options
    for name in ("dst", "fx", "fy"):
        if "INTER_" in str(given.get(name)):
            raise UsageError(
                f"cv2.resize takes {given[name]} there as {name}, not as the mode, and resizes "
                f"with INTER_LINEAR: write interpolation={given[name]}"
            )
    # A scale of 0 is OpenCV's way to give none.
    idle = ["src", "dst", *(name for name in ("fx", "fy") if not given.get(name))]
    return _Written(written.function, [], {k: v for k, v in given.items() if k not in idle})


def library_settings(text: str, preset: type[Preset]) -> Preset:
    """Arrays and sizes are passed over, since every size gets run. Raises UsageError."""
    if text.strip().lower().endswith(".onnx"):
        raise UsageError("models are not read: give the attributes of a Resize, as in mode=linear")
    written = _read(text)
    if preset.name == "opencv":
        written = _opencv_by_name(written)
    if written.options.keys() & {"scales", "fx", "fy"}:
        raise UsageError("--from runs sizes only: for scales, use --to with a scale_factor")
    options = {k: v for k, v in written.options.items() if k not in _SIZE_KEYWORDS}
    modes = [options.pop(name) for name in _MODE_KEYWORDS if name in options]
    for at, value in enumerate(written.leading):
        if _names_a_mode(value):
            modes.append(value)
        elif isinstance(value, bool):
            raise UsageError(f"give {value} by its name, as in antialias={value}")
        elif value is not None and any(map(_names_a_mode, written.leading[:at])):
            raise UsageError(f"give {value} by its name, since it may change the result")
    words = [word for value in modes for word in _mode_words(value)]
    options |= {word: True for word in words if word in preset.choices}
    words = [word for word in words if word not in preset.choices]
    if len(words) != 1:
        raise UsageError(f"name one mode, as in mode={preset.choices['mode'][0]}")
    given = {choice(name, preset.choices, "setting"): value for name, value in options.items()}
    given["mode"] = words[0]
    return preset(**{name: _option(preset, name, value) for name, value in given.items()})
