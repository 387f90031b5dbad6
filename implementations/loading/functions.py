"""The functions that a target may offer, and how to call one whose signature is shorter."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from opconform.errors import Unsupported, UsageError
from opconform.spec.operator import Call
from opconform.spec.operators import OPERATORS

# Looked for only under --convention, since many modules have some other function of such a name.
BY_CONVENTION = tuple(name for name, operator in OPERATORS.items() if not operator.witnessed)
AS_PYTORCH = tuple(name for name in OPERATORS if name not in BY_CONVENTION)

_WRAPPER = "def interpolate(x, size): return {}(x, size)"
_OPEN = (Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD))


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled functions often do not publish a signature
        return list(_OPEN)


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


def is_newer(operator: str) -> bool:
    """Whether a target that was written for the first edition may use this name for other ends."""
    return OPERATORS[operator].edition > 1


def forward_names(operators: Iterable[str]) -> str:
    return ", ".join(name for name in operators if not OPERATORS[name].backward)


def _fits(operator: str, function: Callable[..., Any]) -> bool:
    try:
        Signature(operator, _parameters(function))
    except UsageError:
        return False
    return True


def is_pytorchs(function: Callable[..., Any]) -> bool:
    return str(getattr(function, "__module__", "")).partition(".")[0] == "torch"


def find_convert(module: Any, name: str | None) -> Callable[..., Any] | None:
    """The function that makes this module a converter. `name` is the one that the user named.

    Beside kernels, a `convert` may be a helper of theirs: then it must take `example_inputs`.
    """
    function: Callable[..., Any] | None = getattr(module, name or "convert", None)
    if not callable(function):
        return None
    names = {parameter.name for parameter in _parameters(function)}
    if "example_inputs" in names:
        return function
    if name:
        is_operator = any(operator.resembles(name, names) for operator in OPERATORS.values())
        return function if name == "convert" and not is_operator else None
    kernels = filter(callable, (getattr(module, operator, None) for operator in OPERATORS))
    return function if all(map(is_pytorchs, kernels)) else None


def guess_operator(name: str, function: Callable[..., Any]) -> str:
    """Which of the signatures a lone function has."""
    names = {parameter.name for parameter in _parameters(function)}
    alike = [op for op in (*BY_CONVENTION, *AS_PYTORCH) if OPERATORS[op].resembles(name, names)]
    if name in AS_PYTORCH:
        # What the first edition took it for, it still is.
        alike = [op for op in alike if is_newer(name) and not is_newer(op) and _fits(op, function)]
        if not alike:
            return name
    if not alike:
        raise UsageError(
            f"cannot tell which operator {name} is: name it, or its parameters, after one of "
            f"{forward_names(OPERATORS)}; or wrap it, as in {_WRAPPER.format(name)}"
        )
    gradients = [op for op in alike if OPERATORS[op].gradient_of == alike[0]]
    return gradients[0] if gradients and names & {"input_shape", "grad_output"} else alike[0]


class Signature:
    """How one function takes an operator's arguments. It holds nothing of the target's own.

    Raises UsageError for parameters that no call of the operator could fill.
    """

    def __init__(self, operator: str, parameters: Sequence[Parameter]) -> None:
        self.operator, wanted = operator, OPERATORS[operator]
        kinds = {parameter.kind for parameter in parameters}
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        positional = [p for p in named if p.kind is not p.KEYWORD_ONLY and p.name != "out"]
        leading = positional[: len(wanted.leading)]
        rest = {p.name: p for p in named if p not in leading}
        # The leading arguments that it takes only by name.
        self.by_name = () if Parameter.VAR_POSITIONAL in kinds else wanted.leading[len(leading) :]
        # The options that it takes only by position, each with the text of its default.
        self.slots = {p.name: repr(p.default) for p in rest.values() if p.kind is p.POSITIONAL_ONLY}
        known = {"out", *wanted.options, *self.by_name}
        # Its parameters that are never given.
        self.unknown = [name for name in rest if name not in known]
        self._taken = known if Parameter.VAR_KEYWORD in kinds else set(rest)
        self._required = {name for name, p in rest.items() if p.default is Parameter.empty}
        self._always = {"mode", *self._required}
        self.takes_out = "out" in rest and not wanted.in_place and len(wanted.results) == 1
        self.requires_out = self.takes_out and "out" in self._required
        self.lacks_mode = "mode" in wanted.options and "mode" not in self._taken
        if lacking := [name for name in self.by_name if name not in self._taken]:
            raise UsageError(
                f"{operator} lacks the parameter {lacking[0]}; it should be {self.expected}"
            )
        if unfilled := [name for name in self.unknown if name in self._required]:
            raise UsageError(
                f"{operator} requires {unfilled[0]}, which is not part of {self.expected}: "
                "rename the parameter, or call your function from one that has these"
            )

    @property
    def expected(self) -> str:
        wanted = OPERATORS[self.operator]
        return f"{self.operator}({', '.join([*wanted.leading, *wanted.options])})"

    def lacking(self, call: Call) -> list[str]:
        """The options that this call needs, and that the function has no parameter for."""
        wanted = OPERATORS[self.operator]
        return [
            name
            for name, default in wanted.options.items()
            if name not in self._taken
            and name != "mode"
            and not _is_default(getattr(call, name), default)
            and not wanted.can_omit(call, name)
        ]

    def keywords(self, call: Call) -> dict[str, Any]:
        """The options to pass. One left at PyTorch's default is passed only if it is required."""
        if lacking := self.lacking(call):
            raise Unsupported(f"{self.operator} has no parameter {lacking[0]}")
        return {
            name: getattr(call, name)
            for name, default in OPERATORS[self.operator].options.items()
            if name in self._taken
            and (name in self._always or not _is_default(getattr(call, name), default))
        }

    def arranged(
        self, leading: Sequence[Any], keywords: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments as the function takes them. `defaults` fill the slots that have none."""
        count = len(leading) - len(self.by_name)
        named = {**dict(zip(self.by_name, leading[count:], strict=True)), **keywords}
        slots = [named.pop(name, defaults[name]) for name in self.slots]
        return [*leading[:count], *slots], named


class Function:
    """One function of a target."""

    def __init__(self, operator: str, function: Callable[..., Any]) -> None:
        parameters = _parameters(function)
        self.signature, self._function = Signature(operator, parameters), function
        self._defaults = {parameter.name: parameter.default for parameter in parameters}

    def __call__(self, leading: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if not (self.signature.by_name or self.signature.slots):
            return self._function(*leading, **keywords)
        positional, named = self.signature.arranged(leading, keywords, self._defaults)
        return self._function(*positional, **named)
