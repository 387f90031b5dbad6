"""Every pair of sizes up to a limit, in each mode."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opconform.conformance.cases.ids import case_id
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.results.record import Environment
from opconform.conformance.runner import RunOptions, environment
from opconform.conformance.selection import gaps
from opconform.conformance.sweep.families import CONVENTION_MODES, modes, quick_pass
from opconform.conformance.sweep.mode import SweepMode
from opconform.conformance.typed import choice
from opconform.conformance.workers.lane import Loss
from opconform.conformance.workers.worker import Worker
from opconform.errors import UsageError
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Offer
from opconform.spec.answers import Standing

FORMAT = 1
_PAIRS_PER_BATCH = 2048
_SEVERITY = (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.EXCUSED, Verdict.FAIL)


@dataclass(kw_only=True)
class Swept:
    """One mode. A pair is an input length and a second number, such as an output length.

    `diverging` has every pair whose result is not PyTorch's; `excused` and `crashed` (or hung) are
    parts of it, and `rules` are those that excused any. `example` is the case id of the smallest
    pair that is not excused. `refused` counts the pairs that PyTorch refuses, and that the target
    did not compute either.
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

    @property
    def computed_nothing(self) -> bool:
        return self.unsupported + self.refused == self.pairs

    @property
    def failing(self) -> list[tuple[int, int]]:
        """The smallest first."""
        return sorted(set(self.diverging) - set(self.excused), key=smallness)


def smallness(pair: tuple[int, int]) -> tuple[int, int, int]:
    return max(map(abs, pair)), sum(map(abs, pair)), pair[0]


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """`arguments` are the words that load the target on a command line.

    An `unfinished` sweep was stopped, and counts only the pairs that it had begun.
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

    @property
    def computed_nothing(self) -> bool:
        return all(mode.computed_nothing for mode in self.modes.values())

    @property
    def conforms(self) -> bool:
        failed = any(mode.failing or mode.not_run for mode in self.modes.values())
        return not (failed or self.computed_nothing or self.unfinished)


class _Item(NamedTuple):
    mode: SweepMode
    pair: tuple[int, int]


class _Outcome(NamedTuple):
    """`which` is the place, among its pair's cases, of the one with this verdict."""

    verdict: Verdict
    rule: str = ""
    which: int = 0


def _try_pair(judge: Judge, item: _Item) -> _Outcome | bool:
    """The worst outcome among the pair's cases. For a pass, whether anything was computed."""
    outcomes, computed = [], False
    for which, case in enumerate(item.mode.cases(*item.pair)):
        judgement, standing = judge.judgement(case), case.ruling.standing
        computed |= judgement.computed
        if standing is Standing.UNDEFINED and not judgement.fails:
            outcomes.append(_Outcome(Verdict.UNSUPPORTED))
        # Where PyTorch has no answer, the spec's is no divergence from it.
        elif judgement.fails or standing is not Standing.OPTIONAL:
            outcomes.append(_Outcome(judgement.verdict, judgement.rule, which))
    worst = max(outcomes, key=lambda each: _SEVERITY.index(each.verdict), default=None)
    return computed if worst is None or worst.verdict is Verdict.PASS else worst


_Result = _Outcome | bool | Loss | None


@dataclass(frozen=True)
class _Rows:
    """Some input lengths of one mode, each to be paired with every other number."""

    key: str
    mode: SweepMode
    firsts: range
    limit: int


def _batches(key: str, mode: SweepMode, limit: int) -> list[_Rows]:
    rows = max(_PAIRS_PER_BATCH // limit, 1)
    starts = range(1, limit + 1, rows)
    return [_Rows(key, mode, range(at, min(at + rows, limit + 1)), limit) for at in starts]


def _run(worker: Worker, rows: _Rows) -> tuple[str, int, list[tuple[_Item, _Result]]]:
    """The mode's key, its number of pairs, and the results of those that needed judging."""
    mode, limit = rows.mode, rows.limit
    doubted = [mode.seconds(n, limit) for n in rows.firsts]
    pairs, lost = sum(map(len, doubted)), {}
    if glance := quick_pass(mode):
        glances = worker.run(glance, [(mode, n, limit) for n in rows.firsts])
        doubted = [g if isinstance(g, list) else d for g, d in zip(glances, doubted, strict=True)]
        lost = {n: g for n, g in zip(rows.firsts, glances, strict=True) if isinstance(g, Loss)}
    items = [_Item(mode, (n, m)) for n, row in zip(rows.firsts, doubted, strict=True) for m in row]
    results = dict(zip(items, worker.run(_try_pair, items), strict=True))
    for n, loss in lost.items():
        # A death that no single pair repeats is put down to the row's last.
        row = [item for item in items if item.pair[0] == n]
        if not any(isinstance(results[item], Loss) for item in row):
            results[row[-1]] = loss
    return rows.key, pairs, list(results.items())


class _Count:
    """Builds the record of one mode."""

    def __init__(self) -> None:
        self.swept = Swept()
        self._smallest: tuple[int, int, int] | None = None

    def add(self, item: _Item, result: _Result) -> None:
        swept = self.swept
        if isinstance(result, Loss):
            swept.crashed.append(item.pair)
            result = _Outcome(Verdict.CRASH)
        if not isinstance(result, _Outcome):
            swept.not_run += result is None
            swept.refused += result is False
        elif result.verdict is Verdict.UNSUPPORTED:
            swept.unsupported += 1
        elif result.verdict is Verdict.EXCUSED:
            swept.diverging.append(item.pair)
            swept.excused.append(item.pair)
            swept.rules = sorted({*swept.rules, result.rule})
        else:
            swept.diverging.append(item.pair)
            if self._smallest is None or smallness(item.pair) < self._smallest:
                self._smallest = smallness(item.pair)
                swept.example = case_id(item.mode.cases(*item.pair)[result.which])


def _named(known: dict[str, SweepMode], names: Sequence[str]) -> dict[str, SweepMode]:
    """A mode's bare name brings its options with it."""
    words = dict.fromkeys([*(key.partition("+")[0] for key in known), *known])
    wanted = {choice(name.strip().lower(), words, "mode") for name in names}
    return {k: mode for k, mode in known.items() if not names or {k, k.partition("+")[0]} & wanted}


def _offered(source: Source, offer: Offer, chosen: dict[str, SweepMode]) -> dict[str, SweepMode]:
    offered = {key: mode for key, mode in chosen.items() if mode.op in offer.operators}
    gaps.of_functions(source, offer, {mode.op for mode in offered.values()}, lenient=False)
    if not offered:
        raise UsageError(
            f"{source.text} offers only {', '.join(offer.operators)}: nothing to sweep"
        )
    for op in offer.lacking_mode:
        names = sorted({key.partition("+")[0] for key, mode in offered.items() if mode.op == op})
        if len(names) > 1:
            raise UsageError(
                f"{op} in {source.text} has no mode parameter: add one, or say which mode it "
                f"implements, as in --mode {names[0]}"
            )
    return offered


def sweep(
    source: Source,
    limit: int,
    options: RunOptions,
    names: Sequence[str] = (),
    convention: str | None = None,
    *,
    each_offered: bool = False,
) -> Sweep:
    """Sweeps the named modes, or all. Raises UsageError if the target offers none of them.

    With `each_offered`, it must offer every one.
    """
    chosen = _named(modes(convention and choice(convention, CONVENTION_MODES, "convention")), names)
    source.check()
    with options.pool(source) as pool:
        lacking = [key for key, mode in chosen.items() if mode.op not in pool.offer.operators]
        if lacking and each_offered and len(lacking) < len(chosen):
            raise UsageError(
                f"{source.text} has no {chosen[lacking[0]].op} for --mode {lacking[0]}"
            )
        chosen = _offered(source, pool.offer, chosen)
        counts = {key: _Count() for key in chosen}
        batches = [rows for key, mode in chosen.items() for rows in _batches(key, mode, limit)]
        finished = options.progress(pool.each(_run, batches), source.name, len(batches))
        for key, pairs, results in finished:
            counts[key].swept.pairs += pairs
            for item, result in results:
                counts[key].add(item, result)
    for count in counts.values():
        for found in (count.swept.diverging, count.swept.excused, count.swept.crashed):
            found.sort()
    return Sweep(
        environment=environment(pool.installed),
        target=source.name,
        about=pool.offer.about,
        arguments=source.arguments,
        max=limit,
        convention=convention,
        modes={key: count.swept for key, count in counts.items()},
        unfinished=options.stop.is_set(),
    )
