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
from opconform.implementations.builtin import BUILTINS, Builtin, find
from opconform.implementations.errors import UsageError, describe
from opconform.implementations.functions import AS_PYTORCH, BY_CONVENTION, Function, guess_operator
from opconform.implementations.programs import process
from opconform.spec.operators import OPERATORS


@dataclass(frozen=True)
class Source:
    """Where a target is: a built-in name, `exec:COMMAND`, or a file or module and a `:function`.

    With `by_convention` it is asked for `resize` and its backward, not for PyTorch's functions.
    `ggml_lib` is a folder with a build of ggml, and matters only to the ggml targets.
    """

    text: str
    array: str | None = None
    by_convention: bool = False
    ggml_lib: str | None = None

    @property
    def builtin(self) -> Builtin | None:
        return find(self.text)

    @property
    def command(self) -> str | None:
        """The command of an `exec:` target."""
        return self.text.removeprefix("exec:") if self.text.startswith("exec:") else None

    @property
    def _is_python(self) -> bool:
        return self.builtin is None and self.command is None

    @property
    def _own_build(self) -> str | None:
        return self.ggml_lib if self.text.partition(":")[0] == "ggml" else None

    @property
    def _parts(self) -> tuple[str, str | None]:
        match = self._is_python and re.fullmatch(r"(.{2,}):([^\W\d]\w*)", self.text)
        return (match[1], match[2]) if match else (self.text, None)

    @property
    def place(self) -> str:
        return self._parts[0]

    @property
    def function(self) -> str | None:
        return self._parts[1]

    @property
    def is_file(self) -> bool:
        is_module = all(map(str.isidentifier, self.place.replace("-", "_").split(".")))
        return self._is_python and (self.place.endswith(".py") or not is_module)

    @property
    def name(self) -> str:
        if self.builtin:
            return self.text
        if self.command is not None:
            return "exec:" + " ".join(Path(word).name for word in process.split(self.command))
        stem = Path(self.place).stem if self.is_file else self.place.rpartition(".")[2]
        return f"{stem}:{self.function}" if self.function else stem

    @property
    def arguments(self) -> list[str]:
        """The words that load this target on a command line."""
        given = {"--array": self.array, "--ggml-lib": self._own_build}
        return [self.text, *(word for pair in given.items() if pair[1] for word in map(str, pair))]

    def check(self) -> None:
        """Raises UsageError for what can be seen to be missing without loading anything."""
        if self.array and (self.command is not None or (self.builtin and self.builtin.is_adapter)):
            raise UsageError(f"--array is for Python kernels, not for {self.text}")
        if self.command is not None:
            process.check(self.command)
        elif self.builtin:
            if not self._own_build and (need := self.builtin.missing()):
                raise UsageError(f"target {self.text} needs {need}")
        elif self.is_file and not Path(self.place).is_file():
            raise UsageError(f"{self.place}: no such file")
        elif self.is_file and not self.place.endswith(".py"):
            with Path(self.place).open("rb") as file:
                if b"\0" in file.read(1024):
                    raise UsageError(f"{self.place} is not Python; run a program as exec:COMMAND")

    def module(self) -> Any:
        """Imports or starts the target, and gives the object that has its functions."""
        if self.command is not None:
            return process.kernels(self.command)
        if self.builtin:
            module, _, maker = self.builtin.location.partition(":")
            imported = importlib.import_module(module)
            given = {"device": self.builtin.device, "folder": self._own_build}
            options = {name: value for name, value in given.items() if value}
            return getattr(imported, maker)(**options) if maker else imported
        return _import_file(Path(self.place)) if self.is_file else _import_module(self)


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
        offered = {name: found for name in OPERATORS if (found := self.function(name))}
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


def _import_module(source: Source) -> Any:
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
    functions = {name: Function(name, each) for name, each in _callables(source, module).items()}
    return Target(
        functions,
        arrays,
        "; ".join(filter(None, about)),
        builtin.sample if builtin else None,
        getattr(module, "describe_call", None),
    )
