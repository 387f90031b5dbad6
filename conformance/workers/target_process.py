"""The process of a target, and the judge's way of calling it.

A target may do anything to its process. So that process makes no data and decides nothing: it is
sent buffers, calls a function on them, and sends them back with whatever was returned.
"""

import gc
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from opconform.conformance.cases.buffers import aligned
from opconform.conformance.judging.invocation import (
    Buffers,
    Glimpse,
    InProcess,
    Invocation,
    Question,
)
from opconform.conformance.judging.reply import Reply
from opconform.conformance.workers.channel import Channel
from opconform.conformance.workers.clock import Clock
from opconform.conformance.workers.isolation import Setup, isolated
from opconform.errors import UsageError, describe
from opconform.implementations.loading.targets import Offer, load
from opconform.spec.dtypes import DTYPES, Array, Shape

# A result with more elements than this, beyond those that its case has, is of the wrong shape.
_SPARE_ELEMENTS = 2**24
_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# A result's shape, its dtype, and whether its bytes follow.
_Form = tuple[Shape, Any, bool]


class TargetLost(Exception):
    """The target's process has stopped answering, or answers nonsense."""


@contextmanager
def _or_lost() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise TargetLost from error


class Remote:
    """A target in its own process, seen from the judge. Raises UsageError if it does not load."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        with _or_lost():
            loaded: tuple[Offer, float] = self._receive()
        self.offer, self.load_seconds = loaded

    def _receive(self) -> Any:
        if isinstance(message := self._channel.receive(), UsageError):
            raise message
        return message

    def _send(self, method: str, calls: Sequence[tuple[Invocation, Buffers]], *more: Any) -> None:
        listed = [
            (tuple(invocation), [(name, _NAMES[b.dtype], b.nbytes) for name, b in buffers.items()])
            for invocation, buffers in calls
        ]
        self._channel.send((method, listed, more))
        for _, buffers in calls:
            for buffer in buffers.values():
                self._channel.send_array(buffer)
        self._channel.flush()

    def _result(self, shape: Shape, kind: Any, has_bytes: bool) -> Array:
        dtype = DTYPES.get(kind, kind)
        if not has_bytes:
            return np.broadcast_to(np.zeros((), dtype), shape)
        self._channel.receive_into(values := np.empty(shape, dtype))
        return values

    def _reply(self, buffers: Buffers) -> Reply:
        forms, forward, earlier, *rest = self._receive()
        for buffer in buffers.values():
            self._channel.receive_into(buffer)
        reply = Reply(tuple(self._result(*form) for form in forms), *rest)
        reply.earlier = earlier
        reply.forward = forward and self._result(*forward)
        return reply

    def run(self, calls: Sequence[tuple[Invocation, Buffers]]) -> list[Reply]:
        with _or_lost():
            self._send("run", calls)
            return [self._reply(buffers) for _, buffers in calls]

    def glance(
        self, invocation: Invocation, buffers: Buffers, variants: Sequence[dict[str, Any]]
    ) -> list[Glimpse | None]:
        with _or_lost():
            self._send("glance", [(invocation, buffers)], variants)
            return list(self._receive())

    def describe(self, invocation: Invocation, buffers: Buffers) -> str:
        with _or_lost():
            self._send("describe", [(invocation, buffers)])
            return str(self._receive())

    def of_export(self, invocation: Invocation, buffers: Buffers, question: Question) -> Any:
        with _or_lost():
            self._send("of_export", [(invocation, buffers)], question)
            return self._receive()


def _form(values: Array, invocation: Invocation) -> _Form:
    """Of anything but a plausible array of numbers, the shape and dtype say enough."""
    plausible = values.size <= 2 * invocation.elements + _SPARE_ELEMENTS
    if values.dtype in _NAMES:
        return values.shape, _NAMES[values.dtype], plausible
    return values.shape, np.dtype(values.dtype.str), plausible and values.dtype.kind in "iufc"


def _answer(channel: Channel, target: InProcess, invocation: Invocation, buffers: Buffers) -> None:
    reply = target.invoke(invocation, buffers)
    arrays = reply.results if reply.forward is None else (*reply.results, reply.forward)
    forms = [_form(values, invocation) for values in arrays]
    forward = None if reply.forward is None else forms[-1]
    said = reply.error, reply.declined, reply.fault, reply.later_fault, reply.order
    channel.send((forms[: len(reply.results)], forward, reply.earlier, *said))
    for buffer in buffers.values():
        channel.send_array(buffer)
    for values, (_, _, has_bytes) in zip(arrays, forms, strict=True):
        if has_bytes:
            channel.send_array(values)


def _serve(channel: Channel, target: InProcess) -> None:
    """One request. Its buffers are all read before any reply is written, or both could wait."""
    method, listed, more = channel.receive()
    calls = []
    for invocation, parts in listed:
        buffers = {name: aligned(size).view(DTYPES[dtype]) for name, dtype, size in parts}
        for buffer in buffers.values():
            channel.receive_into(buffer)
        calls.append((Invocation(*invocation), buffers))
    if method == "run":
        target.prepare(calls)
    for call in calls:
        if method == "run":
            _answer(channel, target, *call)
        else:
            channel.send(getattr(target, method)(*call, *more))
    target.forget()
    channel.flush()


def load_backends(setup: Setup) -> None:
    """Installed backends, which PyTorch would load by itself were that not kept from the judge."""
    if setup.environment.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        return
    for backend in entry_points(group="torch.backends"):
        try:
            backend.load()()
        except Exception as error:
            cause = f"PyTorch's backend {backend.name} does not load: {describe(error)}"
            raise UsageError(cause) from None


def main(setup: Setup, clock: Clock, end: socket.socket) -> None:
    with isolated(setup):
        import torch

        # Workers already fill the cores. A target that wants more threads sets them as it loads.
        torch.set_num_threads(1)
        channel = Channel(end)
        channel.receive()  # the judge is now there to end this process, should the parent die
        try:
            began = time.monotonic()
            load_backends(setup)
            target = InProcess(load(setup.source), clock)
            channel.send((target.offer, time.monotonic() - began))
            channel.flush()
            gc.freeze()
            gc.set_threshold(20_000)
            while True:
                _serve(channel, target)
        except UsageError as error:
            channel.send(error)
            channel.flush()
            channel.receive()  # to end now would pass for a crash
