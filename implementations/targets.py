"""Finding a target from what the user typed, and loading its functions."""

import difflib
import importlib
import importlib.machinery
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opconform.implementations.arrays import Arrays, library
from opconform.implementations.builtin import BUILTINS, Builtin
from opconform.implementations.errors import UsageError, describe
from opconform.implementations.functions import (
    AS_PYTORCH,
    BY_CONVENTION,
    SIGNATURES,
    Function,
    guess_operator,
)


@dataclass(frozen=True)
class Source:
    """Where a target is: a built-in name, a file or a module, perhaps with `:function`.

    With `by_convention` it is asked for `resize` and its backward, not for PyTorch's functions.
    """

    text: str
    array: str | None = None
    by_convention: bool = False

    @property
    def builtin(self) -> Builtin | None:
        return BUILTINS.get(self.text)

    @property
    def _parts(self) -> tuple[str, str | None]:
        match = re.fullmatch(r"(.{2,}):([^\W\d]\w*)", self.text)
        return (match[1], match[2]) if match else (self.text, None)

    @property
    def place(self) -> str:
        return self._parts[0]

    @property
    def function(self) -> str | None:
        return self._parts[1]

    @property
    def is_file(self) -> bool:
        return self.place.endswith(".py") or not all(map(str.isidentifier, self._module_parts))

    @property
    def _module_parts(self) -> list[str]:
        return self.place.replace("-", "_").split(".")

    @property
    def name(self) -> str:
        if self.text in BUILTINS:
            return self.text
        stem = Path(self.place).stem if self.is_file else self.place.rpartition(".")[2]
        return f"{stem}:{self.function}" if self.function else stem

    @property
    def arguments(self) -> list[str]:
        """The words that load this target on a command line."""
        return [self.text, *(["--array", self.array] if self.array else [])]

    def check(self) -> None:
        """Raises UsageError for what can be seen to be missing without loading anything."""
        if self.text in BUILTINS:
            builtin = BUILTINS[self.text]
            if need := builtin.missing():
                raise UsageError(f"target {self.text} needs {need}")
        elif self.is_file and not Path(self.place).is_file():
            raise UsageError(f"{self.place}: no such file")


@dataclass(frozen=True)
class Offer:
    """What the rest of a run needs to know about a target that a worker has loaded.

    `sample` is the number of cases to run when the user names none, or None for all.
    """

    operators: tuple[str, ...]
    lacking_mode: tuple[str, ...]
    about: str
    sample: int | None = None


@dataclass(frozen=True)
class Target:
    functions: dict[str, Function]
    arrays: Arrays
    about: str
    sample: int | None = None
    describer: Callable[..., str] | None = None

    def describe_call(
        self, operator: str, leading_arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> str:
        """The library call that these arguments become, or "" if there is none to show."""
        if self.describer is None:
            return ""
        try:
            return str(self.describer(operator, *leading_arguments, **keywords))
        except Exception:  # a call that the target refuses reaches no library
            return ""

    def function(self, operator: str) -> Function | None:
        """The function that answers an operator: a forward one, where autodiff gives backward."""
        if operator not in self.functions and self.arrays.differentiates:
            operator = operator.removesuffix("_backward")
        return self.functions.get(operator)

    @property
    def offer(self) -> Offer:
        offered = {name: found for name in SIGNATURES if (found := self.function(name))}
        lacking = tuple(name for name, function in offered.items() if function.lacks_mode)
        return Offer(tuple(offered), lacking, self.about, self.sample)


def _import_file(path: Path) -> Any:
    sys.path.insert(0, str(path.resolve().parent))
    # A file called torch.py or random.py must not replace the module of that name.
    name = f"_target_{path.stem}" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(name, str(path.resolve()))
    found = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    assert found is not None
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    loader.exec_module(module)
    return module


def _import(source: Source) -> Any:
    if source.text in BUILTINS:
        module, _, maker = BUILTINS[source.text].location.partition(":")
        imported = importlib.import_module(module)
        return getattr(imported, maker)() if maker else imported
    if source.is_file:
        return _import_file(Path(source.place))
    sys.path.insert(0, str(Path.cwd()))
    try:
        return importlib.import_module(source.place)
    except ModuleNotFoundError as error:
        if not f"{source.place}.".startswith(f"{error.name}."):
            raise
    close = difflib.get_close_matches(source.text, BUILTINS, n=1)
    hint = f"did you mean {close[0]}?" if close else "see opconform targets"
    raise UsageError(f"{source.place} is not a built-in target, a .py file or a module; {hint}")


def _import_failure(source: Source, error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: syntax error: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    where = [f" at {f.filename}, line {f.lineno}" for f in frames if f.name == "<module>"]
    return f"importing {source.place} failed{where[0] if where else ''}: {describe(error)}"


def _callables(source: Source, module: Any) -> dict[str, Callable[..., Any]]:
    if source.function and source.text not in BUILTINS:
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


def load(source: Source) -> Target:
    """Runs the target's module in this process. Raises UsageError if that cannot be done."""
    try:
        module = _import(source)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(_import_failure(source, error)) from None
    builtin = BUILTINS.get(source.text)
    arrays = library(source.array or (builtin and builtin.array) or "numpy")
    about = [builtin.about if builtin else source.text]
    if source.array:
        about += [f"{arrays.name} arrays", arrays.note]
    functions = {name: Function(name, each) for name, each in _callables(source, module).items()}
    return Target(
        functions,
        arrays,
        "; ".join(filter(None, about)),
        builtin.sample if builtin else None,
        getattr(module, "describe_call", None),
    )
