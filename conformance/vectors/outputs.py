"""The outputs that came back from a device, as a target that knows only those calls."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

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
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

REPLIES = "replies.bin"
_SUFFIXES = (".npy", ".bin", ".refused", ".unsupported")


@dataclass(frozen=True)
class Output:
    """Where one case's output is. `position` is that of its reply, in a file of replies.

    `sizes` are the bytes in the exported buffers, the result's last.
    """

    path: Path
    sizes: tuple[int, ...]
    position: int | None = None

    def _replay(self, request: Request, position: int) -> None:
        with self.path.open("rb") as stream:
            stream.seek(position)
            copies = protocol.read_reply(stream, sum(self.sizes))
        for array, size in zip(request.arrays.values(), self.sizes, strict=True):
            array.memory[:size], copies = copies[:size], copies[size:]

    def _values(self, request: Request) -> Array:
        """The result or its whole buffer, with the request's dtype. Raises NotAnArray."""
        view, stored = request.result.view, manifest.stored_as(request.dtype)
        shapes = (view.shape, (self.sizes[-1] // view.itemsize,))
        if self.path.suffix == ".bin":
            size = self.path.stat().st_size
            if size not in (view.nbytes, self.sizes[-1]):
                expected = f"{view.nbytes:,}, or {self.sizes[-1]:,} with its guards"
                raise NotAnArray(f"{self.path} has {size:,} bytes, not {expected}")
            return np.fromfile(self.path, view.dtype).reshape(shapes[size != view.nbytes])
        values = mapped(self.path)
        if values.shape not in shapes:
            expected = f"{shapes[0]}, or {shapes[1]} with its guards"
            raise NotAnArray(f"{self.path} has shape {values.shape}, not {expected}")
        native = values.dtype.newbyteorder("=")
        # NumPy saves a dtype that it has no name for as opaque bytes.
        if native != stored and (stored == view.dtype or native != f"V{view.itemsize}"):
            raise NotAnArray(f"{self.path} holds {native}, not {stored}")
        return values.astype(native).view(view.dtype)

    def answer(self, request: Request) -> None:
        if self.position is not None:
            return self._replay(request, self.position)
        if self.path.suffix in (".refused", ".unsupported"):
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                reason = file.readline(300).strip() or f"marked {self.path.suffix}"
            raise (protocol.Refusal if self.path.suffix == ".refused" else Unsupported)(reason)
        values, result = self._values(request), request.result
        if values.shape != result.view.shape:
            result.memory[: values.nbytes] = values.view(np.uint8)
            return None
        result.view[...] = values
        if result.view.tobytes() != values.tobytes():
            raise NotAnArray(f"{self.path} has two values for one place in memory")
        return None


def _sizes(folder: Path, entry: Entry) -> tuple[int, ...]:
    request = request_of(entry.case)
    if request is None or manifest.digest(request) != entry.digest:
        raise UsageError(
            f"the case of {entry.output} does not match its digest: {folder / manifest.NAME} "
            "was edited, or written by another version of opconform"
        )
    return tuple(array.memory.size for array in request.arrays.values())


def _replies(path: Path, sizes: Sequence[tuple[int, ...]]) -> Iterator[Output]:
    """The replies up to where the file ends, as it does when the program crashed."""
    with path.open("rb") as stream:
        position = 0
        try:
            protocol.read_greeting(stream)
            for each in sizes:
                position = stream.tell()
                with suppress(Unsupported, protocol.Refusal):
                    protocol.read_reply(stream, sum(each))
                yield Output(path, each, position)
        except protocol.Ended:
            return
        except protocol.Garbled as error:
            raise UsageError(f"{path} breaks the protocol at byte {position}: {error}") from None
        if stream.read(1):
            raise UsageError(f"{path} has more replies than the manifest has cases")


def collect(folder: Path, entries: Sequence[Entry]) -> dict[str, Output]:
    """The outputs that are there, by digest. Raises UsageError for one that is unreadable."""
    sizes = [_sizes(folder, entry) for entry in entries]
    found: dict[str, Output] = {}
    if (folder / REPLIES).is_file():
        replies = list(_replies(manifest.inside(folder, folder / REPLIES), sizes))
        found = dict(zip((entry.digest for entry in entries), replies, strict=False))
    for entry, size in zip(entries, sizes, strict=True):
        for path in filter(Path.is_file, map(entry.output.with_suffix, _SUFFIXES)):
            if entry.digest in found:
                raise UsageError(f"{found[entry.digest].path} and {path} answer the same case")
            found[entry.digest] = Output(manifest.inside(folder, path), size)
            if path.suffix == ".npy":
                mapped(path)
    return found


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
