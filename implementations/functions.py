"""The functions that a target may offer, and how to call one whose signature is shorter."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from opconform.implementations.errors import Unsupported, UsageError
from opconform.spec.operators import OPERATORS
from opconform.spec.resize import MODES

# Looked for only under --convention, since many modules have some other function called resize.
BY_CONVENTION = tuple(name for name, operator in OPERATORS.items() if not operator.witnessed)
AS_PYTORCH = tuple(name for name in OPERATORS if name not in BY_CONVENTION)

_FLAGS = ("align_corners", "recompute_scale_factor", "antialias")
_WRAPPER = "def interpolate(x, size): return {}(x, size)"
_OPEN = (Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD))


def _is_idle(name: str, options: Mapping[str, Any]) -> bool:
    """Whether False says the same as leaving the option out. Some modes refuse even that."""
    mode = MODES.get(options.get("mode", ""))
    refused = name == "align_corners" and mode is not None and not mode.interpolates
    return name in _FLAGS and not options[name] and not refused


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled functions often do not publish a signature
        return list(_OPEN)


def guess_operator(name: str, function: Callable[..., Any]) -> str:
    """Which of the signatures a lone function has."""
    if name in AS_PYTORCH:
        return name
    names = {parameter.name for parameter in _parameters(function)}
    direction = "_backward" if names & {"input_shape", "grad_output"} else ""
    if "convention" in names:
        return "resize" + direction
    if names & {"size", "scale_factor"}:
        return "interpolate" + direction
    if "pad" in names:
        return "pad" + direction
    if {"value", "dtype"} <= names:
        return "full"
    if "value" in names and ("like" in name or "fill" in name or name.endswith("_")):
        return "full_like" if "like" in name else "fill_"
    raise UsageError(
        f"cannot tell which operator {name} is: name it, or its parameters, after one of "
        f"{', '.join(OPERATORS)}; or wrap it, as in {_WRAPPER.format(name)}"
    )


class Function:
    """One function of a target."""

    def __init__(self, operator: str, function: Callable[..., Any]) -> None:
        self.operator, self._function = operator, function
        self._signature = signature = OPERATORS[operator]
        parameters = _parameters(function)
        kinds = {parameter.kind for parameter in parameters}
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        positional = [p for p in named if p.kind is not p.KEYWORD_ONLY and p.name != "out"]
        leading = positional[: len(signature.leading)]
        self._by_name = signature.leading[len(leading) :]
        self._rest = {p.name: p for p in named if p not in leading}
        self._open = Parameter.VAR_KEYWORD in kinds
        if Parameter.VAR_POSITIONAL in kinds:
            self._by_name = ()
        expected = f"{operator}({', '.join([*signature.leading, *signature.options])})"
        for name in self._by_name:
            if not self.takes(name):
                raise UsageError(f"{operator} lacks the parameter {name}; it should be {expected}")
        for name, parameter in self._rest.items():
            known = name == "out" or name in signature.options or name in self._by_name
            if not known and parameter.default is Parameter.empty:
                raise UsageError(
                    f"{operator} requires {name}, which is not part of {expected}: "
                    "rename the parameter, or call your function from one that has these"
                )
        self._slots = [p for p in self._rest.values() if p.kind is p.POSITIONAL_ONLY]
        self._options = [
            (name, default, self.takes(name), name == "mode" or self._requires(name))
            for name, default in signature.options.items()
        ]
        self.takes_out = "out" in self._rest and not signature.in_place

    def takes(self, name: str) -> bool:
        return self._open or name in self._rest

    def _requires(self, name: str) -> bool:
        return name in self._rest and self._rest[name].default is Parameter.empty

    @property
    def lacks_mode(self) -> bool:
        return "mode" in self._signature.options and not self.takes("mode")

    @property
    def requires_out(self) -> bool:
        return self.takes_out and self._requires("out")

    def keywords(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options to pass. One left at PyTorch's default is passed only if it is required."""
        keywords = {}
        for name, default, taken, always in self._options:
            value = options[name]
            if taken:
                if always or value is not default:
                    keywords[name] = value
            elif name != "mode" and value is not default and not _is_idle(name, options):
                raise Unsupported(f"{self.operator} has no parameter {name}")
        return keywords

    def arranged(
        self, leading: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments as this function takes them: by position, and by name."""
        count = len(leading) - len(self._by_name)
        named = {**dict(zip(self._by_name, leading[count:], strict=True)), **keywords}
        slots = [named.pop(parameter.name, parameter.default) for parameter in self._slots]
        return [*leading[:count], *slots], named

    def __call__(self, leading: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if not (self._by_name or self._slots):
            return self._function(*leading, **keywords)
        positional, named = self.arranged(leading, keywords)
        return self._function(*positional, **named)
