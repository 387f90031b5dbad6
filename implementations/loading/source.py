"""Finding a target from what the user typed, and importing it."""

import difflib
import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opconform.errors import UsageError
from opconform.implementations.loading import python_files
from opconform.implementations.loading.builtin import BUILTINS, Builtin, find
from opconform.implementations.loading.functions import find_convert
from opconform.implementations.programs import process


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
    def is_witness(self) -> bool:
        """Whether it is the very PyTorch that targets are held to."""
        return self.text == "torch" and self.array in (None, "torch")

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
        elif self.is_file:
            self._check_route()
            python_files.check(Path(self.place))

    def _check_route(self) -> None:
        """A mistyped route has a slash, as the path of a file does."""
        routes = [name for name, builtin in BUILTINS.items() if builtin.converts]
        close = difflib.get_close_matches(self.text.lower(), routes, n=1)
        if close and not (self.place.endswith(".py") or Path(self.place).exists()):
            raise UsageError(f"{self.text} is no converter and no file; did you mean {close[0]}?")

    def module(self) -> Any:
        """Imports or starts the target, and gives the object that has its functions."""
        imported = self._imported()
        if (convert := find_convert(imported, self.function)) is None:
            return imported
        from opconform.implementations.converters.kernels import Kernels

        return Kernels(convert, getattr(imported, "__version__", None))

    def _imported(self) -> Any:
        if self.command is not None:
            return process.kernels(self.command)
        if self.builtin:
            module, _, maker = self.builtin.location.partition(":")
            imported = importlib.import_module(module)
            given = {"device": self.builtin.device, "folder": self._own_build}
            options = {name: value for name, value in given.items() if value}
            return getattr(imported, maker)(**options) if maker else imported
        return python_files.import_file(Path(self.place)) if self.is_file else _import_module(self)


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
