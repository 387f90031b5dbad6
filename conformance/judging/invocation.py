"""One call of a target's function. This is all of judging that runs where the target does."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from opconform.conformance.cases.pages import HAS_PAGES, against_page
from opconform.conformance.judging.memory_format import axis_order
from opconform.conformance.judging.reply import Reply, Symptom
from opconform.errors import NotAnArray, Unsupported, describe
from opconform.implementations.converters.forms import Export
from opconform.implementations.geometry import Geometry
from opconform.implementations.loading import devices
from opconform.implementations.loading.arrays import Held
from opconform.implementations.loading.targets import Offer, Target
from opconform.implementations.programs.guards import Provided, StrayWrite
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.operators import OPERATORS

_MOST_GLIMPSED = 2**16
# The timeouts that an export may take, and the calls in it that earn it one more.
_EXPORT_PATIENCE, _CALLS_A_TIMEOUT = 3, 4

# What a converter can be asked of a call: the graph that it exported, or the time of a run.
Question = Literal["graph", "seconds"]


class Invocation(NamedTuple):
    """Plain values that say how to call the function of `operator`, apart from the buffers.

    `leading` has None in the place of each operand. `views` says where each operand, and any
    `out`, lies in the buffer of that name. With `x_shape`, the function is differentiated.
    """

    operator: str
    dtype: DType
    leading: list[Any]
    keywords: dict[str, Any]
    views: dict[str, Geometry]
    x_shape: Shape | None = None
    # The name of the view that holds the result afterwards, if it is not returned.
    written: str = ""
    # Whether the result of the invocation before it must stay as it is.
    keeps_earlier: bool = False
    # For the parent, should it crash or hang: which case of several it is, whether it is that
    # case's second call, and how many timeouts it may take.
    place: int = 0
    is_second: bool = False
    patience: float = 1.0
    # Those of the case, which bound a result that is worth sending back.
    elements: int = 0
    # The side of each view on which it is to have an unreadable page.
    page: str | None = None
    # Only a converter is told this.
    export: Export | None = None


Buffers = Mapping[str, Array]
# The shape, the dtype's text and the bytes of an array.
Glimpse = tuple[Shape, str, bytes]


def glimpse(values: Array) -> Glimpse:
    return values.shape, values.dtype.str, values.tobytes()


class Caller(Protocol):
    """A target, in this process or in another."""

    offer: Offer

    def run(self, calls: Sequence[tuple[Invocation, Buffers]]) -> list[Reply]:
        """Leaves the buffers as the target did. Replies have only the arrays that it returned."""

    def glance(
        self, invocation: Invocation, buffers: Buffers, variants: Sequence[dict[str, Any]]
    ) -> list[Glimpse | None]:
        """The result of a NumPy function of `x` alone, with each set of further keywords.

        This costs far less a call than `run`. Whatever `run` could find fault with is None.
        """

    def describe(self, invocation: Invocation, buffers: Buffers) -> str:
        """The library call that this becomes, or "" if there is none to show."""

    def of_export(self, invocation: Invocation, buffers: Buffers, question: Question) -> Any:
        """Only for a converter. None if it cannot tell."""


class DeviceLost(SystemExit):
    """Every later call would fail too. This ends the process, so the verdict is a crash."""


def _end_if_lost(error: Exception) -> None:
    if devices.is_lost(error):
        raise DeviceLost(f"The device is unusable after {describe(error)}") from None


class Timer(Protocol):
    def timing(self, invocation: Invocation) -> AbstractContextManager[None]: ...


def _leading(invocation: Invocation, operands: Mapping[str, Any]) -> list[Any]:
    names = OPERATORS[invocation.operator].leading
    return [operands.get(n, value) for n, value in zip(names, invocation.leading, strict=True)]


def _views(invocation: Invocation, buffers: Buffers) -> dict[str, Array]:
    return {name: geometry.view(buffers[name]) for name, geometry in invocation.views.items()}


def _form(view: Any) -> tuple[object, ...]:
    """What a function can change of an array object, other than its values."""
    if hasattr(view, "is_deleted"):  # a JAX array can only be deleted or donated
        return (view.is_deleted(),)
    is_tensor, shape = hasattr(view, "data_ptr"), tuple(view.shape)
    strides = view.stride() if is_tensor else view.strides
    used = [stride for n, stride in zip(shape, strides, strict=True) if n > 1 and all(shape)]
    return shape, view.dtype, used, is_tensor and view.data_ptr()


def _shares_writable(a: Array, b: Array) -> bool:
    return bool(a.flags.writeable and np.may_share_memory(a, b))


class InProcess:
    """A target that was loaded into this process.

    The witness is trusted to leave its arguments' shapes and its earlier results alone. Only with
    a `timer` are views put against unreadable pages: then a parent is watching, should this die.
    """

    def __init__(
        self, target: Target, timer: Timer | None = None, is_witness: bool = False
    ) -> None:
        self._is_witness = is_witness
        self._target, self._timer, self.offer = target, timer, target.offer
        self._latest: Sequence[Array] = ()

    def _timing(self, invocation: Invocation) -> AbstractContextManager[None]:
        return self._timer.timing(invocation) if self._timer else nullcontext()

    def _exporting(self, invocation: Invocation, calls: int) -> AbstractContextManager[None]:
        patience = invocation.patience * _EXPORT_PATIENCE + calls // _CALLS_A_TIMEOUT
        return self._timing(invocation._replace(patience=patience))

    def _request(self, invocation: Invocation, views: Mapping[str, Any]) -> Any:
        assert self._target.converted is not None
        call = invocation.operator, _leading(invocation, views), invocation.keywords
        return self._target.converted.request(*call, invocation.export)

    def prepare(self, calls: Sequence[tuple[Invocation, Buffers]]) -> None:
        """Lets a converter export these calls together, before each is invoked."""
        if converted := self._target.converted:
            requests = [self._request(call[0], _views(*call)) for call in calls]
            slowest = max((call[0] for call in calls), key=lambda each: each.patience)
            converted.batches.prepare(requests, partial(self._exporting, slowest))

    def of_export(self, invocation: Invocation, buffers: Buffers, question: Question) -> Any:
        assert self._target.converted is not None
        request = self._request(invocation, _views(invocation, buffers))
        with self._exporting(invocation, 1):
            return getattr(self._target.converted.batches, question)(request)

    def _returned(self, invocation: Invocation, views: Mapping[str, Any]) -> Sequence[Any]:
        keywords = invocation.keywords
        if "out" in views:
            keywords = {**keywords, "out": views["out"]}
        if self._target.converted:
            returned = self._target.converted.answer(self._request(invocation, views))
        else:
            function = self._target.functions[invocation.operator]
            returned = function(_leading(invocation, views), keywords)
        may_be_several = len(OPERATORS[invocation.operator].results) > 1
        if may_be_several and isinstance(returned, tuple | list) and returned:
            return returned
        return (returned,)

    def _differentiated(
        self, invocation: Invocation, views: Mapping[str, Any], x_shape: Shape
    ) -> tuple[Any, Sequence[Any]]:
        """The first forward result, and its gradient with respect to each operand."""
        names, arrays = OPERATORS[invocation.operator].operands, self._target.arrays
        grad = views["grad_output"]
        return arrays.gradients(
            lambda *at: self._returned(invocation, dict(zip(names, at, strict=True)))[0],
            [views[name] if name in views else arrays.ones(x_shape, grad) for name in names],
            grad,
        )

    def _as_indices(self, values: Array) -> Array:
        """A library that has no int64, as JAX by default, can only give indices as int32."""
        if values.dtype == np.int32:
            try:
                self._target.arrays.require(np.dtype(np.int64))
            except Unsupported:
                return values.astype(np.int64)
        return values

    def _read(self, returned: Sequence[Any], held: dict[str, Held], written: str) -> Reply:
        read = self._target.arrays.read
        if written:
            # It need return nothing, or may return a status. Another array is compared.
            (result,) = returned
            is_array = hasattr(result, "shape") and not isinstance(result, np.generic)
            return Reply((read(result),) if is_array and result is not held[written].view else ())
        try:
            reply = Reply(tuple(map(read, returned)))
        except NotImplementedError as error:  # as for a tensor on the meta device
            unreadable = Symptom.NO_ARRAY, f"its result cannot be read: {describe(error)}"
            return Reply(error=describe(error), declined=True, later_fault=unreadable)
        reply.results = (reply.results[0], *map(self._as_indices, reply.results[1:]))
        has_no_strides = isinstance(returned[0], Provided) or self.offer.converts
        if self.offer.mutable and not has_no_strides:
            reply.order = axis_order(reply.results[0])
        for result, values in zip(returned, reply.results, strict=True):
            if values.size and any(each.overlaps(result) for each in held.values()):
                reply.fault = Symptom.ALIASING, "the result is a view of the input, not a copy"
        return reply

    def _reply(self, invocation: Invocation, buffers: Buffers, held: dict[str, Held]) -> Reply:
        arrays = self._target.arrays
        arrays.require(invocation.dtype)
        for name, geometry in invocation.views.items():
            arrays.require(buffers[name].dtype)
            held[name] = arrays.hold(buffers[name], geometry)
        views = {name: each.view for name, each in held.items()}
        watched = () if self._is_witness else views.values()
        forms = list(map(_form, watched))
        if invocation.x_shape is None:
            reply = self._read(self._returned(invocation, views), held, invocation.written)
        else:
            forward, gradients = self._differentiated(invocation, views, invocation.x_shape)
            reply = self._read(gradients, held, "")
            reply.forward = arrays.read(forward) if "x" in views else None
        if forms != list(map(_form, watched)):
            detail = "changed the shape, strides or memory of an argument itself"
            reply.later_fault = Symptom.INPUT_MODIFIED, detail
        return reply

    def _attempt(self, invocation: Invocation, buffers: Buffers) -> Reply:
        held: dict[str, Held] = {}
        try:
            try:
                return self._reply(invocation, buffers, held)
            finally:
                for each in held.values():
                    each.sync()
        except StrayWrite as error:
            return Reply(error.results, fault=(Symptom.STRAY_WRITE, str(error)))
        except NotAnArray as error:
            return Reply(fault=(Symptom.NO_ARRAY, str(error)))
        except NotImplementedError as error:
            return Reply(error=describe(error), declined=True)
        except Exception as error:
            _end_if_lost(error)
            devices.check_toolkit(error)
            return Reply(error=describe(error))

    def _earlier(self, invocation: Invocation, buffers: Buffers) -> Reply | None:
        if (function := self._target.in_first_edition) is None:
            return None
        views = {name: geometry.view(buffers[name]) for name, geometry in invocation.views.items()}
        try:
            result = function(
                invocation.operator, *_leading(invocation, views), **invocation.keywords
            )
        except Exception as error:
            return Reply(error=describe(error), declined=isinstance(error, NotImplementedError))
        return None if result is None else Reply((result,))

    def _at_pages(self, invocation: Invocation, buffers: Buffers, side: str) -> Reply:
        paged = {n: against_page(buffers[n], view, side) for n, view in invocation.views.items()}
        moved = invocation._replace(views={name: each.geometry for name, each in paged.items()})
        reply = self._attempt(moved, {name: each.buffer for name, each in paged.items()})
        for each in paged.values():
            each.original[...] = each.buffer
        return reply

    def invoke(self, invocation: Invocation, buffers: Buffers) -> Reply:
        """The results may be the target's own memory, and hold only until the next call."""
        earlier = self._latest if invocation.keeps_earlier else ()
        kept = [each.tobytes() for each in earlier]
        with self._timing(invocation):
            if invocation.page and self._timer and HAS_PAGES:
                reply = self._at_pages(invocation, buffers, invocation.page)
            else:
                reply = self._attempt(invocation, buffers)
            reply.earlier = self._earlier(invocation, buffers)
        if kept != [each.tobytes() for each in earlier] and not reply.fault:
            reply.fault = Symptom.REUSED, "the call changed the previous call's result"
        if any(_shares_writable(a, b) for a in reply.results for b in earlier):
            reply.later_fault = Symptom.SHARED, "two calls returned the same writable memory"
        self._latest = reply.results
        if invocation.written and not reply.error:
            self._latest = [buffers[invocation.written]]
        return reply

    def forget(self) -> None:
        """Lets go of the last result, which may be vast."""
        self._latest = ()

    def run(self, calls: Sequence[tuple[Invocation, Buffers]]) -> list[Reply]:
        replies: list[Reply] = []
        self.prepare(calls)
        for invocation, buffers in calls:
            if replies and not self._is_witness:  # the next call may write to the same memory
                replies[-1].results = tuple(map(np.array, replies[-1].results))
            replies.append(self.invoke(invocation, buffers))
        self.forget()
        return replies

    def glance(
        self, invocation: Invocation, buffers: Buffers, variants: Sequence[dict[str, Any]]
    ) -> list[Glimpse | None]:
        function, buffer = self._target.functions[invocation.operator], buffers["x"]
        x, before = invocation.views["x"].view(buffer), buffer.tobytes()
        seen: list[Glimpse | None] = [None] * len(variants)
        for place, variant in enumerate(variants):
            view = x[...]
            try:
                with self._timing(invocation):
                    y = function([view, *invocation.leading[1:]], invocation.keywords | variant)
                is_plain = type(y) is np.ndarray and y.size <= _MOST_GLIMPSED
                is_same = (view.shape, view.strides, view.dtype) == (x.shape, x.strides, x.dtype)
                if is_plain and is_same and not np.may_share_memory(y, buffer):
                    seen[place] = glimpse(y)
            except Exception as error:
                _end_if_lost(error)
            if buffer.tobytes() != before:
                seen[place] = None
                break
        return seen

    def describe(self, invocation: Invocation, buffers: Buffers) -> str:
        if (describer := self._target.describer) is None:
            return ""
        try:
            leading = _leading(invocation, _views(invocation, buffers))
            return str(describer(invocation.operator, *leading, **invocation.keywords))
        except Exception:  # a call that the target refuses reaches no library
            return ""
