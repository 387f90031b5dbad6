"""The outputs that came back from a device, as a target that knows only those calls."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.identify.dumps import mapped
from opconform.conformance.vectors import manifest
from opconform.conformance.vectors.experiments import Recording, recording_key
from opconform.conformance.vectors.export import request_of
from opconform.conformance.vectors.manifest import Entry
from opconform.errors import NotAnArray, Unsupported, UsageError
from opconform.implementations.loading.source import Source
from opconform.implementations.programs import protocol, requests
from opconform.implementations.programs.requests import Request
from opconform.implementations.surroundings import Surrounded
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

REPLIES = "replies.bin"
_ARRAYS = (".npy", ".bin")
_REASONS = (".refused", ".unsupported")


def _values(path: Path, view: Array, size: int) -> Array:
    """A result, or its whole buffer of `size` bytes, with its own dtype. Raises NotAnArray."""
    stored, shapes = manifest.stored_as(view.dtype), (view.shape, (size // view.itemsize,))
    if path.suffix == ".bin":
        found = path.stat().st_size
        if found not in (view.nbytes, size):
            expected = f"{view.nbytes:,}, or {size:,} with its guards"
            raise NotAnArray(f"{path} has {found:,} bytes, not {expected}")
        return np.fromfile(path, view.dtype).reshape(shapes[found != view.nbytes])
    values = mapped(path)
    if values.shape not in shapes:
        expected = f"{shapes[0]}, or {shapes[1]} with its guards"
        raise NotAnArray(f"{path} has shape {values.shape}, not {expected}")
    native = values.dtype.newbyteorder("=")
    # NumPy saves a dtype that it has no name for as opaque bytes.
    if native != stored and (stored == view.dtype or native != f"V{view.itemsize}"):
        raise NotAnArray(f"{path} holds {native}, not {stored}")
    return values.astype(native).view(view.dtype)


def _load(path: Path, result: Surrounded, size: int) -> None:
    values = _values(path, result.view, size)
    if values.shape != result.view.shape:
        result.memory[: values.nbytes] = values.view(np.uint8)
        return
    result.view[...] = values
    if result.view.tobytes() != values.tobytes():
        raise NotAnArray(f"{path} has two values for one place in memory")


class Exported(NamedTuple):
    """What is kept of a case's request: `sizes` has the bytes in each of its buffers."""

    sizes: dict[str, int]
    written: tuple[str, ...]
    version: int


@dataclass(frozen=True)
class Output:
    """Where one case's output is: in a file for each result, or in one that says why there is none.

    Or `position` is that of its reply, in a file of replies. `sizes` are as exported.
    """

    paths: tuple[Path, ...]
    sizes: dict[str, int]
    position: int | None = None

    def _replay(self, request: Request, position: int) -> None:
        with self.paths[0].open("rb") as stream:
            stream.seek(position)
            copies = protocol.read_reply(stream, sum(self.sizes.values()))
        for name, size in self.sizes.items():
            request.arrays[name].memory[:size], copies = copies[:size], copies[size:]

    def answer(self, request: Request) -> None:
        first = self.paths[0]
        if self.position is not None:
            self._replay(request, self.position)
        elif first.suffix in _REASONS:
            with first.open(encoding="utf-8-sig", errors="replace") as file:
                reason = file.readline(300).strip() or f"marked {first.suffix}"
            raise (protocol.Refusal if first.suffix == ".refused" else Unsupported)(reason)
        else:
            for name, path in zip(request.written, self.paths, strict=True):
                _load(path, request.arrays[name], self.sizes[name])


def _exported(folder: Path, entry: Entry) -> Exported:
    request = request_of(entry.case)
    if request is None or manifest.digest(request) != entry.digest:
        raise UsageError(
            f"the case of {entry.output} does not match its digest: {folder / manifest.NAME} "
            "was edited, or written by another version of opconform"
        )
    sizes = {name: array.memory.size for name, array in request.arrays.items()}
    return Exported(sizes, request.written, request.version)


def _replies(path: Path, exported: Sequence[Exported]) -> Iterator[Output]:
    """The replies up to where the file ends, as it does when the program crashed."""
    version = max(each.version for each in exported)
    if version > 1 and not path.stat().st_size:
        raise UsageError(
            f"{path} is empty. These vectors need a program that speaks version {version} of the "
            "protocol: opconform init writes starters that do"
        )
    with path.open("rb") as stream:
        position = 0
        try:
            protocol.read_greeting(stream, version)
            for each in exported:
                position = stream.tell()
                with suppress(Unsupported, protocol.Refusal):
                    protocol.read_reply(stream, sum(each.sizes.values()))
                yield Output((path,), each.sizes, position)
        except protocol.Ended:
            return
        except protocol.Garbled as error:
            raise UsageError(f"{path} breaks the protocol at byte {position}: {error}") from None
        if stream.read(1):
            raise UsageError(f"{path} has more replies than the manifest has cases")


def _saved(folder: Path, output: Path, suffixes: Sequence[str], others: list[Path]) -> Path | None:
    """The file that was saved in place of `output`. `others` already answer the same case."""
    paths = list(filter(Path.is_file, map(output.with_suffix, suffixes)))
    if len(both := others + paths) > 1:
        raise UsageError(f"{both[0]} and {both[1]} answer the same case")
    for path in paths:
        if manifest.inside(folder, path).suffix == ".npy":
            mapped(path)
    return paths[0] if paths else None


def collect(folder: Path, entries: Sequence[Entry]) -> tuple[dict[str, Output], dict[str, Path]]:
    """By digest, the outputs that are whole; and for each other case, a file that it lacks.

    Raises UsageError for an output that is unreadable.
    """
    exported = [_exported(folder, entry) for entry in entries]
    found: dict[str, Output] = {}
    if (folder / REPLIES).is_file():
        replies = list(_replies(manifest.inside(folder, folder / REPLIES), exported))
        found = dict(zip((entry.digest for entry in entries), replies, strict=False))
    lacking: dict[str, Path] = {}
    for entry, each in zip(entries, exported, strict=True):
        replied = list(found[entry.digest].paths[:1]) if entry.digest in found else []
        first = _saved(folder, entry.output, _ARRAYS + _REASONS, replied)
        settled = [first] if first and first.suffix in _REASONS else replied
        further = [manifest.further(entry.output, name) for name in each.written[1:]]
        saved = {entry.output: first} | {p: _saved(folder, p, _ARRAYS, settled) for p in further}
        if not settled and (absent := [wanted for wanted, path in saved.items() if not path]):
            lacking[entry.digest] = absent[0]
        elif first:
            found[entry.digest] = Output(tuple(filter(None, saved.values())), each.sizes)
    return found, lacking


@dataclass(frozen=True)
class Returned(Source):
    """`text` is `vectors:` and the folder, so that no folder is taken for a built-in target."""

    outputs: dict[str, Output] = field(default_factory=dict, compare=False)
    typical: tuple[Case, ...] = ()

    @property
    def _is_python(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return Path(self.text.removeprefix("vectors:")).resolve().name

    @cached_property
    def _recordings(self) -> dict[object, Recording]:
        found: dict[object, Recording] = {}
        for request in filter(None, map(request_of, self.typical)):
            with suppress(KeyError, Unsupported, protocol.Refusal, NotAnArray):
                self.outputs[manifest.digest(request)].answer(request)
                found[recording_key(request)] = Recording(request)
        return found

    def _answer(self, request: Request) -> None:
        if output := self.outputs.get(manifest.digest(request)):
            return output.answer(request)
        recording = self._recordings.get(recording_key(request))
        result = recording.result(request.arrays["x"].view) if recording else None
        if result is None:
            raise Unsupported("this call was not exported")
        request.result.view[...] = result.reshape(request.result.view.shape)
        return None

    def module(self) -> SimpleNamespace:
        made = requests.kernels(self._answer, OPERATORS)
        made.__version__ = "outputs that were computed elsewhere"
        return made
