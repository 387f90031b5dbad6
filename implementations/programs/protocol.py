"""The bytes that pass to and from a program. docs/other-languages.md is the description."""

import re
from io import BufferedIOBase
from typing import NamedTuple

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.programs.requests import Request
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

END = b"opconform end\n"
MAX_LINE = 4096


class Garbled(Exception):
    """The program broke the protocol, so nothing more that it says can be trusted."""


class Ended(Garbled):
    """The program closed its output too early."""


class Refusal(Exception):
    """The program's own answer that a call has no meaning."""


class Greeting(NamedTuple):
    """`versions` are those of the protocol that the program speaks."""

    versions: list[str]
    operators: list[str]
    about: str

    def speaks(self, version: int) -> bool:
        return str(version) in self.versions


def hello(version: int) -> bytes:
    """The first line to a program, with the version that it must speak at least."""
    return b"opconform %d\n" % version


def _line(stream: BufferedIOBase, what: str) -> str:
    line = stream.readline(MAX_LINE)
    if not line:
        raise Ended(f"its output ended before the {what}")
    if not line.endswith(b"\n") and len(line) < MAX_LINE:
        raise Ended(f"its output ended in the middle of the {what}: {line[:60]!r}")
    if not line.endswith(b"\n"):
        raise Garbled(f"its {what} is not a line of at most {MAX_LINE} bytes: {line[:60]!r}")
    return line.decode(errors="replace").rstrip()


def read_greeting(stream: BufferedIOBase, version: int) -> Greeting:
    """The answer to the hello of this version."""
    line = _line(stream, "greeting")
    match = re.fullmatch(r"serves (\d+(?:,\d+)*) (\S+) ?(.*)", line)
    if not match:
        raise Garbled(f"expected the greeting 'serves {version} OPERATORS', got {line[:60]!r}")
    greeting = Greeting(match[1].split(","), match[2].split(","), match[3][:200])
    if not greeting.speaks(version):
        raise Garbled(
            f"it speaks version {match[1][:20]} of the protocol, not {version}; "
            "a program that speaks both 1 and 2 greets with 'serves 1,2'"
        )
    if unknown := [name for name in greeting.operators if name not in OPERATORS]:
        raise Garbled(f"it offers {unknown[0][:60]!r}, which is not one of {', '.join(OPERATORS)}")
    return greeting


def write_request(stream: BufferedIOBase, request: Request) -> None:
    stream.write(" ".join(request.words("shape", "strides", "offset", "bytes")).encode() + b"\n")
    for array in request.arrays.values():
        stream.write(array.memory.data)
    stream.flush()


def _payload(stream: BufferedIOBase, size: int) -> bytearray:
    received = bytearray()
    while len(received) < size + len(END):
        chunk = stream.read1(size + len(END) - len(received))
        received += chunk
        # The closing line shows a short reply at once, where waiting for the rest would hang.
        early = received.endswith(END) and len(received) < size + len(END)
        if early or not chunk:
            count = min(len(received) - len(END) * early, size)
            problem = f"its reply stopped after {count:,} of {size:,} bytes"
            raise Garbled(problem) if early else Ended(f"{problem}, with no closing line")
    if not received.endswith(END):
        raise Garbled(f"its reply does not close with {END.decode()!r} after {size:,} bytes")
    return received


def read_reply(stream: BufferedIOBase, size: int) -> Array:
    """The buffers after the call, `size` bytes. Or raises Unsupported, Refusal or Garbled."""
    line = _line(stream, "reply")
    status, _, rest = line.partition(" ")
    if status == "unsupported":
        raise Unsupported(rest or "the program declined")
    if status == "refused":
        raise Refusal(rest)
    if status != "ok":
        raise Garbled(f"expected a reply of ok, refused or unsupported, got {line[:60]!r}")
    if rest != str(size):
        raise Garbled(f"it announced {rest[:40]!r} bytes, but the buffers have {size}")
    return np.frombuffer(_payload(stream, size), np.uint8, size)
