"""A loaded target: its functions, and the library of the arrays that they are handed."""

import difflib
import inspect
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from opconform.errors import UsageError, describe
from opconform.implementations.loading.array_libraries import library
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import (
    AS_PYTORCH,
    BY_CONVENTION,
    Function,
    Signature,
    guess_operator,
)
from opconform.implementations.loading.source import Source
from opconform.implementations.programs import process
from opconform.spec.operators import OPERATORS


@dataclass(frozen=True)
class Offer:
    """All that other processes know of a target.

    `signatures` has that of the function which answers each operator: a forward one, where
    automatic differentiation gives the gradient. `library` is the name of its array library, and
    `mutable` is whether those arrays can be written to. `sample` is the number of cases to run
    when the user names none, or None for all. `doubts` say where the functions that were found
    may not be those that the user means.
    """

    signatures: dict[str, Signature]
    library: str
    mutable: bool
    about: str
    sample: int | None = None
    doubts: tuple[str, ...] = ()

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(self.signatures)

    @property
    def lacking_mode(self) -> tuple[str, ...]:
        return tuple(name for name, signature in self.signatures.items() if signature.lacks_mode)


@dataclass(frozen=True)
class Target:
    """`describer` gives the text of the library call that an adapter makes of its arguments."""

    functions: dict[str, Function]
    arrays: Arrays
    about: str
    sample: int | None = None
    describer: Callable[..., str] | None = None
    doubts: tuple[str, ...] = ()

    @property
    def offer(self) -> Offer:
        signatures = {}
        for name, operator in OPERATORS.items():
            if name in self.functions:
                signatures[name] = self.functions[name].signature
            elif self.arrays.differentiates and operator.gradient_of in self.functions:
                signatures[name] = self.functions[operator.gradient_of].signature
        return Offer(
            signatures, self.arrays.name, self.arrays.mutable, self.about, self.sample, self.doubts
        )


def _import_failure(source: Source, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}, line {error.lineno}: syntax error: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    where = [f" at {f.filename}, line {f.lineno}" for f in frames if f.name == "<module>"]
    return f"importing {source.place} failed{where[0] if where else ''}: {describe(error)}"


def _callables(source: Source, module: Any) -> dict[str, Callable[..., Any]]:
    if source.function:
        function = getattr(module, source.function, None)
        if not callable(function):
            raise UsageError(f"{source.place} has no function {source.function}")
        return {guess_operator(source.function, function): function}
    names = BY_CONVENTION if source.by_convention else AS_PYTORCH
    found = {name: getattr(module, name, None) for name in names}
    functions = {name: function for name, function in found.items() if callable(function)}
    if not functions:
        raise UsageError(f"{source.place} defines none of {', '.join(names)}")
    return functions


def _doubts(source: Source, module: Any, found: dict[str, Callable[..., Any]]) -> Iterator[str]:
    for name, function in found.items():
        if str(getattr(function, "__module__", "")).partition(".")[0] == "torch":
            yield f"{name} in {source.text} is PyTorch's own function, imported under that name."
    absent = [name for name in OPERATORS if name not in found]
    for name in () if source.function else absent:
        if name in vars(module) and not callable(vars(module)[name]):
            yield f"Not checked: {name} in {source.text} is not a function."
    for name, function in () if source.function else vars(module).items():
        is_own = inspect.isfunction(function) and function.__module__ == vars(module).get(
            "__name__"
        )
        close = difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.88)
        if is_own and close and name not in OPERATORS and not name.startswith("_"):
            yield f"Not checked: {name} in {source.text} is no operator; did you mean {close[0]}?"


def load(source: Source) -> Target:
    """Runs the target's module in this process. Raises UsageError if that cannot be done."""
    try:
        module = source.module()
    except (UsageError, process.Lost):
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(_import_failure(source, error)) from None
    builtin, own = source.builtin, "numpy"
    if builtin and builtin.array:
        own = ":".join(filter(None, [builtin.array, builtin.device]))
    arrays = library(source.array or own)
    about = [builtin.about if builtin else source.text]
    if isinstance(version := getattr(module, "__version__", None), str):
        about.append(version)
    if source.array:
        about += [f"{arrays.name} arrays", arrays.note]
    callables = _callables(source, module)
    functions = {name: Function(name, each) for name, each in callables.items()}
    return Target(
        functions,
        arrays,
        "; ".join(filter(None, about)),
        builtin.sample if builtin else None,
        getattr(module, "describe_call", None),
        () if builtin else tuple(_doubts(source, module, callables)),
    )
