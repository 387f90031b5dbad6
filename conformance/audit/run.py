"""An audit from start to end: a model and its routes in, a saved audit out."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opconform.conformance import matrix, runner
from opconform.conformance.audit import mending, pinning, whole
from opconform.conformance.audit.fix_text import Rewrites, fix_text, key_of
from opconform.conformance.audit.nearby import nearby
from opconform.conformance.audit.process import ModelProcess
from opconform.conformance.audit.record import DIFFERS, FAILS, Audit, Nearby, Output, Route, gravest
from opconform.conformance.audit.replay import Replayed, on_telling_data, replay
from opconform.conformance.audit.shapes import shapes_text
from opconform.conformance.audit.sites import Recording, Site, distinct
from opconform.conformance.audit.summary import as_call
from opconform.conformance.cases.ids import case_id
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.results.record import Subject
from opconform.conformance.runner import RunOptions
from opconform.conformance.workers.lane import Loss
from opconform.conformance.workers.pool import Pool
from opconform.errors import Stopped, UsageError
from opconform.implementations.loading.source import Source
from opconform.spec.dtypes import Shape

# The timeouts that loading and recording a model may take. Exporting it gets a few, and one more
# for so many of its kernels, and for so many of its weights.
_LOADING, _EXPORTING, _KERNELS, _WEIGHTS = 30, 6, 40, 10**7


@dataclass(frozen=True, kw_only=True)
class Asked:
    """`named` is the place and the name of the model's function. `command` asks for all this."""

    named: tuple[str, str]
    sources: Sequence[Source]
    shapes: Sequence[tuple[Shape, ...]]
    tolerance: float
    wants_fix: bool
    command: list[str]


@dataclass(eq=False)
class _Ongoing:
    """One route while it is audited."""

    source: Source
    pool: Pool
    replayed: list[Replayed] = field(default_factory=list)
    nearby: list[list[Nearby]] = field(default_factory=list)
    tried: dict[Site, mending.Tried] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)
    mended: list[Output] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def work(self, stage: Callable[..., Any], *arguments: object) -> Any:
        done = self.pool.each(lambda worker, _: stage(worker, self.pool.offer, *arguments), [None])
        for result in done:
            return result
        raise Stopped


def _last_words(loss: Loss) -> str:
    return "; ".join([f"{loss.how} (see --timeout)" if loss.hung else loss.how, *loss.stderr])


def _check_modes(route: _Ongoing, sites: Sequence[Site]) -> None:
    for op in route.pool.offer.lacking_mode:
        if len({site.call.case.call.mode for site in sites if site.call.case.op == op}) > 1:
            raise UsageError(
                f"{op} in {route.source.text} has no mode parameter, and the model uses several"
            )


class _Auditor:
    """The whole model runs in a process of its own for each route, while its calls are replayed."""

    def __init__(self, asked: Asked, options: RunOptions, stack: ExitStack) -> None:
        self._asked, self._options, self._stack = asked, options, stack
        self._shapes = [(), *asked.shapes]
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="opconform-")))
        self._numbers = count()
        self._threads = ThreadPoolExecutor(options.jobs)
        self._routes: list[_Ongoing] = []
        self._rewrites: Rewrites = {}
        self.fix = ""

    def close(self) -> None:
        self._options.stop.set()
        self._threads.shutdown(cancel_futures=True)

    def _process(self) -> ModelProcess:
        folder, options = self._folder / str(next(self._numbers)), self._options
        model = Source(":".join(self._asked.named))
        process = ModelProcess(model, folder, options.timeout, frozenset(), options.stop)
        self._stack.callback(process.end)
        return process

    def _load(self, process: ModelProcess) -> None:
        seconds = _LOADING * self._options.timeout
        arguments = seconds, "record", self._asked.named, self._shapes
        recording = self._threads.submit(process.ask, *arguments)
        for source in self._asked.sources:
            pool = self._stack.enter_context(self._options.pool(source, 1))
            self._routes.append(_Ongoing(source, pool, notes=list(pool.offer.doubts)))
        if isinstance(found := recording.result(), Loss):
            raise UsageError(f"running {':'.join(self._asked.named)} failed: {_last_words(found)}")
        self._recording: Recording = found
        self._sites = distinct(found)
        for route in self._routes:
            _check_modes(route, self._sites)

    def _whole(self, route: _Ongoing, process: ModelProcess, fix: str = "") -> list[Output]:
        passes, tolerance = self._recording.passes, self._asked.tolerance
        patience = _EXPORTING + passes[0].kernels / _KERNELS + self._recording.weights / _WEIGHTS
        is_dynamic = route.pool.offer.dynamic and not (fix and self._fixes_sizes)
        try:
            # A process that has yet to load the model is given the time for that apart.
            runs = process.ask(_LOADING * self._options.timeout, "prepare", self._asked.named)
            if not isinstance(runs, Loss):
                seconds = round(patience * len(passes) * self._options.timeout, 1)
                arguments = self._asked.named, self._shapes, route.source, fix, is_dynamic
                runs = process.ask(
                    seconds, "run_whole", *arguments, any(each.hazards for each in passes)
                )
        finally:
            process.end()
        inputs = [shapes_text(each.inputs) for each in passes]
        if isinstance(runs, Loss):
            detail = f"{'hangs' if runs.hung else 'crashes'}: {_last_words(runs)}"
            return [Output(inputs=each, outcome=FAILS, detail=detail) for each in inputs]
        if runs[0].substituted is not None:
            route.notes.append(
                f"The whole model ran in PyTorch, with {runs[0].substituted} of its "
                f"{len(passes[0].calls)} calls computed by {route.source.name}."
            )
        return [whole.compare(*each, tolerance) for each in zip(runs, inputs, strict=True)]

    @property
    def _fixes_sizes(self) -> bool:
        """Whether the fix refuses a dynamic export of the model."""
        fixed = {site.call.kind for site in self._sites if site.call.written in self._rewrites}
        return any(s.call.kind in fixed for s in self._sites if s.examples or s.is_pinned)

    def _calls(self, route: _Ongoing) -> None:
        route.replayed = route.work(replay, self._sites, self._options.diagnosis_time)
        route.nearby = route.work(nearby, route.replayed)

    def _written(self, rewrites: Rewrites) -> Path:
        path = self._folder / f"fix{next(self._numbers)}.py"
        notes = [f"For: {shlex.join(self._asked.command)}"]
        path.write_text(fix_text(self._sites, rewrites, notes), encoding="utf-8")
        return path

    def _mend(self) -> None:
        routes = [route for route in self._routes if route.pool.offer.converts]
        if rewrites := mending.candidates([route.replayed for route in routes]):
            path = self._written(rewrites)
            for route in routes:
                route.tried = route.work(mending.try_out, route.replayed, rewrites, path)
            self._rewrites = mending.kept(rewrites, [(e.replayed, e.tried) for e in routes])

    def steps(self) -> Iterator[None]:
        """Yields after recording, after mending, and twice for each route."""
        first = self._process()
        self._load(first)
        yield
        wholes: dict[_Ongoing, Future[list[Output]]] = {}
        replays = []
        for route in self._routes:
            process = self._process() if wholes else first
            wholes[route] = self._threads.submit(self._whole, route, process)
            replays.append(self._threads.submit(self._calls, route))
        for each in replays:
            yield each.result()
        self._mend()
        yield
        mended = {}
        if self._asked.wants_fix and self._rewrites:
            path = self._written(self._rewrites)
            self.fix = path.read_text(encoding="utf-8")
            for route in (route for route in self._routes if route.pool.offer.converts):
                mended[route] = self._threads.submit(self._whole, route, self._process(), str(path))
        for route in self._routes:
            route.outputs = wholes[route].result()
            route.mended = mended[route].result() if route in mended else []
            yield
        if self._options.stop.is_set():
            raise Stopped

    def _notes(self, route: _Ongoing) -> Iterator[str]:
        yield from route.notes
        if gravest(route.outputs) == DIFFERS:
            yield from self._recording.passes[0].hazards
        offer = route.pool.offer
        pinned = ", ".join(dict.fromkeys(s.call.place for s in self._sites if s.is_pinned))
        if offer.dynamic and pinned:
            yield (
                f"Not checked in a dynamic export: the calls at {pinned}. At another shape they "
                "have other options, or are other calls, so each was exported at its own size."
            )
        if offer.converts and self._asked.shapes and not offer.dynamic:
            yield "Its convert takes no dynamic_shapes, so each shape was converted on its own."
        if offer.dynamic and self._fixes_sizes:
            yield "The fix refuses a dynamic export: under it, export once for each shape."
        others = ", ".join(
            dict.fromkeys(s.call.place for s in self._sites if not s.call.has_its_strides)
        )
        if others and not offer.converts:
            yield f"Replayed in the nearest layout, not with their very strides: {others}."

    def _finished(self, route: _Ongoing) -> Route:
        offer, source = route.pool.offer, route.source
        checking = ["opconform", "check", *source.arguments, "--strict"]
        subject = Subject(
            name=pinning.recorded_name(source.name),
            about=offer.about,
            command=checking,
            lacking=[],
            sampled_from=None,
            shard=None,
            edition=matrix.EDITION,
            strict=True,
        )
        outputs = pinning.with_lots(Source(":".join(self._asked.named)).name, route.outputs)
        held = pinning.held(subject, route.replayed, outputs)
        calls = []
        for each, lengths in zip(route.replayed, route.nearby, strict=True):
            call = as_call(each, self._recording, checking)
            mend = None
            if offer.converts and call.fails:
                is_kept = bool(key_of(each.site, self._rewrites))
                mend = mending.mend_of(each, route.tried.get(each.site), is_kept)
            lot, finding = pinning.lot_of(each), pinning.finding_of(held, each)
            calls.append(replace(call, nearby=lengths, mend=mend, lot=lot, finding=finding))
        return Route(
            name=source.name,
            model=gravest(route.outputs),
            calls=calls,
            about=offer.about,
            converts=offer.converts,
            is_whole=not (offer.dynamic and any(site.is_pinned for site in self._sites)),
            outputs=outputs,
            mended=route.mended,
            notes=list(self._notes(route)),
            held=replace(held, command=self._asked.command),
        )

    def result(self) -> Audit:
        runnable = (
            e for e in self._routes[0].replayed if e.judgement.verdict is not Verdict.NOT_RUN
        )
        cases = (replace(each.site.call.case, parameters=()) for each in runnable)
        return Audit(
            model=":".join(self._asked.named),
            root=self._recording.name,
            command=self._asked.command,
            environment=runner.environment(self._routes[0].pool.installed),
            tolerance=self._asked.tolerance,
            notes=self._recording.passes[0].notes,
            routes=list(map(self._finished, self._routes)),
            cases=list(dict.fromkeys(case_id(e) for case in cases for e in on_telling_data(case))),
        )


def audit(asked: Asked, options: RunOptions) -> tuple[Audit, str]:
    """With the text of the fix, if one is wanted and mends anything. It sets `options.stop`.

    Raises UsageError if the model or a target cannot be loaded, and Stopped if it is stopped.
    """
    for source in asked.sources:
        source.check()
    with ExitStack() as stack:
        auditor = _Auditor(asked, replace(options, strict=True), stack)
        try:
            list(options.progress(auditor.steps(), "audit", 2 + 2 * len(asked.sources)))
        finally:
            auditor.close()
        return auditor.result(), auditor.fix
