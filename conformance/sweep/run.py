"""Every pair of sizes up to a limit, in each mode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeAlias

from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.results import tally
from opconform.conformance.results.record import Environment, Subject, TargetRun
from opconform.conformance.runner import RunOptions, environment
from opconform.conformance.sweep import choosing, converters
from opconform.conformance.sweep.mode import PLAIN, Pair, SweepMode, Variant, smallness
from opconform.conformance.sweep.pairs import Outcome, Result, Rows, batches, run_together, singly
from opconform.conformance.sweep.pinning import Pinned, recorded_name
from opconform.conformance.workers.lane import Loss
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.implementations.loading.source import Source

FORMAT = 1

Stretch: TypeAlias = tuple[int, int, int]


def stretches(pairs: Iterable[Pair]) -> list[Stretch]:
    groups = groupby(enumerate(sorted(pairs)), lambda p: (p[1][0], p[1][1] - p[0]))
    found = ([pair for _, pair in group] for _, group in groups)
    return [(*each[0], each[-1][1]) for each in found]


@dataclass(kw_only=True)
class Swept:
    """One mode. A pair is an input length and a second number, such as an output length.

    `diverging` has every pair whose result is not PyTorch's; `excused` and `crashed` (or hung) are
    parts of it, and `rules` are those that excused any. `example` is the case id of the smallest
    pair that is not excused. `refused` counts the pairs that PyTorch refuses, and that the target
    did not compute either. `partly` counts the unsupported pairs of which it computed some case,
    and `reason` says why the smallest unsupported pair is so. `unchecked` has where the
    `unsupported`, `partly`, `not_run` and `refused` pairs lie, each stretch as an input length and
    its first and last second number. An old sweep lacks it.

    If `pairs` are a sample, `sampled_from` counts those of the whole mode.
    """

    pairs: int = 0
    diverging: list[tuple[int, int]] = field(default_factory=list)
    excused: list[tuple[int, int]] = field(default_factory=list)
    crashed: list[tuple[int, int]] = field(default_factory=list)
    unsupported: int = 0
    not_run: int = 0
    refused: int = 0
    rules: list[str] = field(default_factory=list)
    example: str = ""
    partly: int = 0
    reason: str = ""
    sampled_from: int = 0
    unchecked: dict[str, list[Stretch]] = field(default_factory=dict)

    @property
    def checked(self) -> int:
        return 0 if self.computed_nothing else self.pairs - self.unsupported + self.partly

    @property
    def computed_nothing(self) -> bool:
        return self.unsupported + self.refused == self.pairs and not self.partly

    @property
    def failing(self) -> list[tuple[int, int]]:
        """The smallest first."""
        return sorted(set(self.diverging) - set(self.excused), key=smallness)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """`arguments` are the words that load the target on a command line.

    `judging` are those that say how it was judged. An `unfinished` sweep was stopped, and counts
    only the pairs that it had begun. `held` is the sweep as a baseline sees it, with its gate.
    """

    format: int = FORMAT
    kind: str = "sweep"
    environment: Environment
    target: str
    about: str
    arguments: list[str]
    max: int
    convention: str | None
    modes: dict[str, Swept]
    unfinished: bool = False
    variant: Variant = PLAIN
    judging: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    held: TargetRun | None = None

    @property
    def computed_nothing(self) -> bool:
        return all(mode.computed_nothing for mode in self.modes.values())

    @property
    def is_sample(self) -> bool:
        return any(mode.sampled_from for mode in self.modes.values())

    @property
    def conforms(self) -> bool:
        """Whether it agrees with PyTorch, whatever a baseline accepts."""
        failed = any(mode.failing or mode.not_run for mode in self.modes.values())
        return not (failed or self.computed_nothing or self.unfinished)

    @property
    def gated(self) -> TargetRun | None:
        """`held`, if a baseline has decided the sweep."""
        is_idle = self.unfinished or self.computed_nothing
        return self.held if self.held and self.held.gate and not is_idle else None

    @property
    def status(self) -> int:
        """The exit status."""
        return self.gated.status if self.gated else int(not self.conforms)


def _unchecked(result: Result) -> str:
    if not isinstance(result, Outcome):
        return "not_run" if result is None else ""
    if result.verdict is Verdict.UNSUPPORTED:
        return "partly" if result.computed else "unsupported"
    return "refused" if result.verdict is Verdict.PASS and not result.computed else ""


class _Count:
    """Builds the record of one mode. `computed` counts the pairs that got values."""

    def __init__(self, mode: SweepMode, pinned: Pinned | None) -> None:
        self.mode, self.pinned, self.swept = mode, pinned, Swept()
        self.computed = 0
        self._smallest: dict[bool, tuple[int, int, int]] = {}

    def take_sample(self, pairs: int, every: int) -> None:
        self.swept.sampled_from = every
        if self.pinned:
            self.pinned.sample = pairs

    def _is_smallest(self, pair: Pair, *, fails: bool) -> bool:
        size = smallness(pair)
        self._smallest[fails] = min(self._smallest.get(fails, size), size)
        return self._smallest[fails] == size

    def _add(self, pair: Pair, result: Outcome) -> None:
        swept = self.swept
        self.computed += result.computed
        if result.verdict is Verdict.PASS:
            swept.refused += not result.computed
        elif result.verdict is Verdict.UNSUPPORTED:
            swept.unsupported += 1
            swept.partly += result.computed
            if self._is_smallest(pair, fails=False):
                swept.reason = result.why
        elif result.verdict is Verdict.EXCUSED:
            swept.diverging.append(pair)
            swept.excused.append(pair)
            swept.rules = sorted({*swept.rules, result.why})
        else:
            swept.diverging.append(pair)
            if self._is_smallest(pair, fails=True):
                swept.example = case_id(self.mode.cases(*pair)[result.which])

    def add(self, pairs: int, results: dict[Pair, Result]) -> None:
        """The pairs that have no result got PyTorch's very bits."""
        self.swept.pairs += pairs
        self.computed += pairs - len(results)
        unchecked = defaultdict(list)
        for pair, result in results.items():
            if self.pinned:
                self.pinned.add(pair, result)
            if isinstance(result, Loss):
                self.swept.crashed.append(pair)
                self._add(pair, Outcome(Verdict.CRASH))
            elif result is None:
                self.swept.not_run += 1
            else:
                self._add(pair, result)
            if kind := _unchecked(result):
                unchecked[kind].append(pair)
        for kind, its in unchecked.items():
            self.swept.unchecked.setdefault(kind, []).extend(stretches(its))

    def finished(self) -> Swept:
        for found in (self.swept.diverging, self.swept.excused, self.swept.crashed):
            found.sort()
        self.swept.unchecked = {k: sorted(each) for k, each in sorted(self.swept.unchecked.items())}
        return self.swept


def _computes(worker: Worker, modes: Sequence[SweepMode]) -> bool:
    """Whether the target gives values for a doubling in any of these modes."""
    tried = (singly(worker, Rows("", mode, range(0), 0, False), [(2, 4)]) for mode in modes)
    return any(isinstance(r, Outcome) and r.computed for each in tried for r in each.values())


def _hints(pool: Pool, counts: Sequence[_Count]) -> Iterator[str]:
    """For each function that computed nothing, whether it would with --scales, by experiment."""
    idle = {count.mode.op for count in counts} - {c.mode.op for c in counts if c.computed}
    for op in sorted(idle):
        modes = (c.mode for c in counts if c.mode.op == op and not c.mode.variant.scales)
        varied = (mode.varied(replace(mode.variant, scales=True)) for mode in modes)
        scaled = [mode for mode in varied if mode and mode.variant.scales]
        if any(list(pool.each(_computes, [scaled]))):
            yield f"{op} computed no call by size, but does take scale_factor: add --scales."


def _only_dynamic(pool: Pool, swept: Mapping[str, Swept]) -> Iterator[str]:
    """Drops each example that `check` would pass, since that exports it with fixed lengths."""
    keys = [key for key, mode in swept.items() if mode.example]
    cases = [parse_case(swept[key].example) for key in keys]
    for judgements in pool.each(Worker.judge, [cases]):
        for key, judgement in zip(keys, judgements, strict=True):
            if judgement.computed and not judgement.fails:
                swept[key].example = ""
                yield f"The smallest pair of {key} is right when it is exported with fixed lengths."


def _held(
    swept: Sweep, counts: Sequence[_Count], names: Sequence[str], lacking: set[str]
) -> TargetRun:
    strict = "--strict" in swept.judging
    subject = Subject(
        name=recorded_name(swept.target, strict=strict),
        strict=strict,
        about=swept.about,
        command=["opconform", "check", *swept.arguments, *swept.judging],
        lacking=sorted(lacking),
        sampled_from=None,
        shard=None,
        edition=matrix.EDITION,
        unfinished=swept.unfinished,
    )
    cells = (c.pinned.cell(c.swept.pairs, c.computed) for c in counts if c.pinned and c.swept.pairs)
    again = ["opconform", "sweep", *swept.arguments]
    if not (swept.is_sample and names):  # with both, a converter would run every pair
        again += ["--max", str(swept.max)]
    again += [word for name in names for word in ("--mode", name)]
    command = [*again, *swept.variant.arguments, *swept.judging]
    return replace(tally.target_run(subject, cells), command=command)


def sweep(
    source: Source,
    limit: int,
    options: RunOptions,
    names: Sequence[str] = (),
    convention: str | None = None,
    *,
    each_offered: bool = False,
    variant: Variant = PLAIN,
    is_pinned: bool = False,
    whole: bool = False,
) -> Sweep:
    """Sweeps the named modes, or all. Raises UsageError if the target offers none of them.

    With `each_offered`, it must offer every one. With `is_pinned`, the result has `held`. A
    converter runs a sample of the pairs that need an export each, unless it is to be `whole`.
    """
    asked = choosing.asked(names, convention, variant)
    source.check()
    with options.pool(source) as pool:
        modes = choosing.offered(source, pool.offer, asked, each=each_offered)
        counts = {
            key: _Count(mode, Pinned(key, mode, limit, convention) if is_pinned else None)
            for key, mode in modes.items()
        }
        rows = {k: batches(k, mode, limit, is_pinned=is_pinned) for k, mode in modes.items()}
        jobs, notes = [[each] for its in rows.values() for each in its], list(pool.offer.doubts)
        if pool.offer.converts:
            plan = converters.Plan(rows, pool.offer.dynamic, whole)
            jobs, notes = plan.jobs, list(plan.notes())
            for key, (sample, every) in plan.sampled.items():
                counts[key].take_sample(sample, every)
        for done in options.progress(pool.each(run_together, jobs), source.name, len(jobs)):
            for key, pairs, results in done:
                counts[key].add(pairs, results)
        if pool.offer.converts:
            notes += _only_dynamic(pool, {key: counts[key].swept for key in plan.shared})
        notes += _hints(pool, list(counts.values()))
    swept = Sweep(
        environment=environment(pool.installed),
        target=source.name,
        about=pool.offer.about,
        arguments=source.arguments,
        max=limit,
        convention=convention,
        modes={key: count.finished() for key, count in counts.items()},
        unfinished=options.stop.is_set(),
        variant=variant,
        judging=options.arguments,
        notes=notes,
    )
    if not is_pinned:
        return swept
    lacking = {mode.op for mode in asked.modes.values()} - {mode.op for mode in modes.values()}
    return replace(swept, held=_held(swept, list(counts.values()), asked.names, lacking))
