"""The connection between a judge's process and its target's: messages, and the bytes of arrays."""

import pickle
import socket
from typing import Any

import numpy as np

from opconform.spec.dtypes import Array

# A chunk of small cases fits, so that it costs few system calls and few switches of process.
_BUFFER = 2**20


class Channel:
    """Raises EOFError or OSError once the other side is gone."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # whatever default timeout the process has
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        self._reader, self._writer = end.makefile("rb", _BUFFER), end.makefile("wb", _BUFFER)
        self.flush = self._writer.flush

    def send(self, message: object) -> None:
        content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._writer.write(len(content).to_bytes(8) + content)

    def receive(self) -> Any:
        return pickle.loads(self._reader.read(int.from_bytes(self._reader.read(8))))

    def send_array(self, values: Array) -> None:
        self._writer.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)

    def receive_into(self, values: Array) -> None:
        """`values` must be dense."""
        if self._reader.readinto(values.reshape(-1).view(np.uint8).data) != values.nbytes:
            raise EOFError
