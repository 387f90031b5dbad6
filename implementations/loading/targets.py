"""A loaded target: its functions, and the library of the arrays that they are handed."""

import difflib
import inspect
import itertools
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from opconform.errors import UsageError, describe
from opconform.implementations.loading.array_libraries import library
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import (
    AS_PYTORCH,
    BY_CONVENTION,
    Function,
    Signature,
    forward_names,
    guess_operator,
    is_newer,
    is_pytorchs,
)
from opconform.implementations.loading.source import Source
from opconform.implementations.programs import process
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

if TYPE_CHECKING:
    from opconform.implementations.converters.converter import Converter
    from opconform.implementations.converters.kernels import Kernels

# The cases that a converter runs when the user names no number.
CONVERTER_SAMPLE = 128


@dataclass(frozen=True)
class Offer:
    """All that other processes know of a target.

    `signatures` has that of the function which answers each operator: a forward one, where
    automatic differentiation gives the gradient. `library` is the name of its array library, and
    `mutable` is whether those arrays can be written to. `sample` is the number of cases to run
    when the user names none, or None for all. `doubts` say where the functions that were found
    may not be those that the user means. `misfits` says, of each function that only shares the name
    of an operator, why it is not checked. A target that `converts` is a converter, and is `dynamic`
    if it can export for several shapes at once.
    """

    signatures: dict[str, Signature]
    library: str
    mutable: bool
    about: str
    sample: int | None = None
    doubts: tuple[str, ...] = ()
    misfits: dict[str, str] = field(default_factory=dict)
    converts: bool = False
    dynamic: bool = False

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(self.signatures)

    @property
    def lacking_mode(self) -> tuple[str, ...]:
        return tuple(name for name, signature in self.signatures.items() if signature.lacks_mode)


@dataclass(frozen=True)
class Target:
    """`describer` gives the text of the library call that an adapter makes of its arguments.

    `in_first_edition` takes the same arguments. It returns or raises what a built-in target did
    in that edition, or returns None where it does so still.
    """

    functions: dict[str, Function]
    arrays: Arrays
    about: str
    sample: int | None = None
    describer: Callable[..., str] | None = None
    doubts: tuple[str, ...] = ()
    misfits: dict[str, str] = field(default_factory=dict)
    in_first_edition: Callable[..., Array | None] | None = None
    converted: "Kernels | None" = None

    @property
    def converter(self) -> "Converter | None":
        return self.converted.converter if self.converted else None

    @property
    def offer(self) -> Offer:
        signatures = {}
        for name, operator in OPERATORS.items():
            if name in self.functions:
                signatures[name] = self.functions[name].signature
            elif self.arrays.differentiates and operator.gradient_of in self.functions:
                signatures[name] = self.functions[operator.gradient_of].signature
        name, mutable = self.arrays.name, self.arrays.mutable
        facts = self.about, self.sample, self.doubts, self.misfits
        dynamic = bool(self.converter and self.converter.dynamic)
        return Offer(signatures, name, mutable, *facts, bool(self.converter), dynamic)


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
        others = "a gradient" if source.by_convention else "a gradient, nor convert"
        raise UsageError(f"{source.place} defines none of {forward_names(names)}, nor {others}")
    return functions


def _misfit(name: str, function: Callable[..., Any], arrays: Arrays) -> str:
    """Why a function with the name of a newer operator is taken for something else, or ""."""
    if is_pytorchs(function) and not arrays.name.startswith("torch"):
        return f"imported from PyTorch, which takes no {arrays.name} arrays"
    try:
        signature = Function(name, function).signature
    except UsageError as error:
        return str(error)
    if signature.lacks_mode:
        return f"{name} has no mode parameter; it should be {signature.expected}"
    return ""


def _misfits(found: dict[str, Callable[..., Any]], arrays: Arrays) -> dict[str, str]:
    """Only a target that has an operator of the first edition can be older than the others."""
    if all(map(is_newer, found)):
        return {}
    reasons = {name: _misfit(name, each, arrays) for name, each in found.items() if is_newer(name)}
    return {name: reason for name, reason in reasons.items() if reason}


def _doubts(
    source: Source, module: Any, found: dict[str, Callable[..., Any]], misfits: dict[str, str]
) -> Iterator[str]:
    own = [name for name in found if is_pytorchs(found[name]) and name not in misfits]
    for name in itertools.filterfalse(is_newer, own):
        yield f"{name} in {source.text} is PyTorch's own function, imported under that name."
    if newer := ", ".join(filter(is_newer, own)):
        yield f"In {source.text}, PyTorch's own functions are imported as {newer}."
    for reason in dict.fromkeys(misfits.values()):
        names = ", ".join(name for name in misfits if misfits[name] == reason)
        yield f"Not checked: {names} in {source.text}: {reason}."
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


def _converter(source: Source, kernels: "Kernels", about: list[str]) -> Target:
    if source.array:
        raise UsageError(f"--array is for Python kernels, and {source.text} is a converter")
    if source.by_convention:
        raise UsageError(f"{source.text} is a converter: it takes PyTorch's calls, no convention")
    functions = {name: Function(name, getattr(kernels, name)) for name in kernels.operators}
    text = "; ".join(about) if source.builtin else f"converter: {'; '.join(about)}"
    return Target(
        functions, Arrays(), text, CONVERTER_SAMPLE, kernels.describe_call, converted=kernels
    )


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
    about = [builtin.about if builtin else source.text]
    if isinstance(version := getattr(module, "__version__", None), str):
        about.append(version)
    if getattr(type(module), "converts", False):
        return _converter(source, module, about)
    arrays = library(source.array or own)
    if source.array:
        about += [f"{arrays.name} arrays", arrays.note]
    callables = _callables(source, module)
    misfits = {} if builtin else _misfits(callables, arrays)
    functions = {n: Function(n, each) for n, each in callables.items() if n not in misfits}
    if builtin:
        doubts = getattr(module, "preset_doubts", ()) if source.by_convention else ()
    else:
        doubts = tuple(_doubts(source, module, callables, misfits))
    return Target(
        functions,
        arrays,
        "; ".join(filter(None, about)),
        builtin.sample if builtin else None,
        getattr(module, "describe_call", None),
        doubts,
        misfits,
        getattr(module, "in_first_edition", None) if builtin else None,
    )
