"""Which cases a run has: a tier and seed or given ids, narrowed by `-k` and `--sample`."""

import ast
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from opconform.conformance import matrix
from opconform.conformance.cases import Case, Cell
from opconform.conformance.ids import MAX_RANK, case_id, parse_case
from opconform.conformance.layouts import LAYOUTS
from opconform.conformance.pins import fingerprint
from opconform.conformance.typed import choice, plain_dtype
from opconform.implementations.errors import UsageError
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES
from opconform.spec.operators import FAMILIES, OPERATORS

MAX_EXPRESSION = 500

_OPTIONS = {"corners": "align_corners", "antialias": "antialias", "scale": "scale_factor"}
_MODES = (mode for cell in matrix.cells() + matrix.cells("all") for mode in cell.mode.split("/"))
_CELL_WORDS = tuple(
    dict.fromkeys([*OPERATORS, *FAMILIES, "forward", "backward", *filter(None, _MODES), *DTYPES])
)
WORDS = (
    *_CELL_WORDS,
    *(f"{rank}d" for rank in range(MAX_RANK + 1)),
    *LAYOUTS,
    *map(str, Standing),
    *_OPTIONS,
)
_SYNONYMS = {"contiguous": "dense", **{f"rank{rank}": f"{rank}d" for rank in range(MAX_RANK + 1)}}


def _cell_words(cell: Cell) -> set[str]:
    operator = OPERATORS[cell.op]
    direction = "backward" if operator.backward else "forward"
    return {cell.op, *cell.mode.split("/"), cell.dtype, operator.family, direction}


def words(case: Case) -> set[str]:
    """The words of `-k` that are true of a case."""
    owner = getattr(case.call, "convention", case.call)
    options = (word for word, name in _OPTIONS.items() if getattr(owner, name, None))
    return _cell_words(case.cell) | {
        f"{len(case.shape)}d",
        case.layout,
        case.ruling.standing,
        *options,
    }


def _word(text: str) -> str:
    spellings = {word.replace("-", "_"): word for word in WORDS}
    known = _SYNONYMS.get(text) or spellings.get(plain_dtype(text).replace("-", "_"))
    return known or choice(text, WORDS, "word")


def _truth(node: ast.expr, true: Collection[str], known: Collection[str]) -> bool | None:
    """None where the outcome rests on a word outside `known`."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value in true if node.value in known else None
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        inner = _truth(node.operand, true, known)
        return None if inner is None else not inner
    if not isinstance(node, ast.BoolOp):
        raise SyntaxError
    decisive = isinstance(node.op, ast.Or)
    parts = [_truth(value, true, known) for value in node.values]
    return decisive if decisive in parts else None if None in parts else not decisive


class Expression:
    """Words joined by and, or, not and parentheses. A word matches whole, never a part."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_EXPRESSION:
            raise UsageError(f"-k is longer than {MAX_EXPRESSION} characters")
        self.text = text
        tokens = re.findall(r"[()]|[^\s()]+", text.lower())
        syntax = ("and", "or", "not", "(", ")")
        try:
            # Each word is parenthesised, so that two in a row are an error and not one string.
            python = " ".join(t if t in syntax else f"({_word(t)!r})" for t in tokens)
            self._tree = ast.parse(python, mode="eval").body
            _truth(self._tree, (), ())
        except SyntaxError:
            raise UsageError(f"-k {text!r}: join words with and, or, not and ( )") from None
        except UsageError as error:
            raise UsageError(f"-k: {error}") from None

    def may_match(self, cell: Cell) -> bool:
        return _truth(self._tree, _cell_words(cell), _CELL_WORDS) is not False

    def matches(self, case: Case) -> bool:
        return bool(_truth(self._tree, words(case), _ALL_WORDS))


_ALL_WORDS = frozenset(WORDS)


def _spread(cases: list[Case], count: int, rng: random.Random) -> list[Case]:
    """Evenly spaced picks from the cases in order of their kind."""
    shuffled = rng.sample(cases, len(cases))
    ordered = sorted(shuffled, key=lambda case: (case.ruling.standing, case.dtype, case.layout))
    start = rng.random()
    return [ordered[int((i + start) * len(ordered) / count)] for i in range(count)]


def sample(cases: list[Case], count: int, seed: int) -> list[Case]:
    """An equal share for each operator and mode, spread over validity, dtype and layout."""
    kinds = defaultdict(list)
    for case in cases:
        kinds[case.op, case.call.mode].append(case)
    groups = sorted(kinds.values(), key=len, reverse=True)
    turns = (i for turn in range(count) for i, group in enumerate(groups) if turn < len(group))
    shares = list(itertools.islice(turns, count))
    rng = random.Random(seed)
    chosen = {id(c) for i, each in enumerate(groups) for c in _spread(each, shares.count(i), rng)}
    return [case for case in cases if id(case) in chosen]


@dataclass(frozen=True)
class Selection:
    """`own` are the user's cases, which join the matrix. `shard` is (I, N), counted from 1.

    With `whole`, a cell that has one selected case is run with all of them, as a baseline needs.
    """

    tier: str = "quick"
    seed: int = 0
    expression: Expression | None = None
    cases: tuple[Case, ...] = ()
    sample: int | None = None
    convention: str | None = None
    own: tuple[Case, ...] = ()
    shard: tuple[int, int] | None = None
    whole: bool = False

    @property
    def by_convention(self) -> bool:
        """Whether targets are asked for `resize`, as against PyTorch's functions."""
        return bool(self.convention) or any(not case.operator.witnessed for case in self.cases)

    def drawing(self) -> Iterator[object]:
        """Draws, one at a time, the cells that a run is likely to need. The matrix keeps them."""
        for cell in () if self.cases or self.tier == "limits" else matrix.cells(self.convention):
            if self.expression is None or self.expression.may_match(cell):
                yield matrix.cases(cell, "quick", self.seed)

    @classmethod
    def parse(
        cls,
        tier: str,
        seed: int,
        keywords: str | None,
        ids: Iterable[str],
        sample: int | None,
        convention: str | None = None,
    ) -> Self:
        """Raises UsageError for keywords or an id that is not well formed."""
        expression = Expression(keywords) if keywords and keywords.strip() else None
        cases = tuple(map(parse_case, dict.fromkeys(ids)))
        if convention is not None:
            choice(convention, matrix.CONVENTIONS, "convention")
        if (
            len({case.operator.witnessed for case in cases} | ({False} if convention else set()))
            > 1
        ):
            raise UsageError("resize by a convention and PyTorch's functions need separate runs")
        return cls(tier, seed, expression, cases, sample, convention)


def _by_cell(cases: Iterable[Case]) -> dict[Cell, list[Case]]:
    cells: dict[Cell, list[Case]] = {}
    for case in cases:
        cells.setdefault(case.cell, []).append(case)
    return cells


@dataclass(frozen=True)
class Batch:
    """The selected cases of a cell, by the name of their lot. A `partial` one lacks some."""

    cell: Cell
    lots: dict[str, list[Case]]
    partial: bool = False

    @property
    def cases(self) -> list[Case]:
        return [case for lot in self.lots.values() for case in lot]

    @cached_property
    def ids(self) -> list[str]:
        return list(map(case_id, self.cases))

    def narrowed(self, keep: Callable[[Case], bool], whole: bool) -> "Batch":
        kept = {name: some for name, lot in self.lots.items() if (some := list(filter(keep, lot)))}
        if whole:
            return Batch(self.cell, {name: self.lots[name] for name in kept})
        shorter = any(len(lot) < len(self.lots[name]) for name, lot in kept.items())
        return Batch(self.cell, kept, self.partial or shorter)


class Plan:
    """The selected cases of the operators that a target offers, cell by cell.

    `stated` is the sample that a target too slow for the matrix runs instead of it. `lacking`
    has the selected operators that it does not offer.
    """

    def __init__(
        self, selection: Selection, operators: Collection[str], stated: int | None = None
    ) -> None:
        self._selection, expression = selection, selection.expression
        self._given, self._own = _by_cell(selection.cases), _by_cell(selection.own)
        self._matrix = matrix.cells(
            selection.convention or ("all" if selection.by_convention else None)
        )
        self._fixed: dict[Cell, Batch] = {}
        self.sampled_from: int | None = None
        own = [c for c in self._own if OPERATORS[c.op].witnessed != selection.by_convention]
        self.cells = [
            cell
            for cell in self._given or dict.fromkeys([*self._matrix, *own])
            if expression is None or expression.may_match(cell)
        ]
        self.lacking = sorted({cell.op for cell in self.cells} - set(operators))
        self.cells = [cell for cell in self.cells if cell.op in operators]
        if stated and not selection.cases:
            self._stand_in(selection.sample or stated, operators)
        elif selection.sample:
            self._sample(selection.sample)

    def _lot(self, cell: Cell, *origin: str) -> str:
        seed = [f"seed {self._selection.seed}"] * bool(self._selection.seed)
        prefix = ", ".join([*origin, *seed])
        return " ".join(filter(None, [prefix and f"{prefix}:", *cell]))

    def _drawn(self, cell: Cell) -> dict[str, list[Case]]:
        """What `full` adds is a lot of its own, so that one baseline serves both tiers."""
        tier, seed = self._selection.tier, self._selection.seed
        if cell not in self._matrix:
            return {}
        cases = matrix.cases(cell, tier, seed)
        if tier != "full":
            return {self._lot(cell, *[tier] * (tier != "quick")): cases}
        quick = len(matrix.cases(cell, "quick", seed))
        return {self._lot(cell): cases[:quick], self._lot(cell, tier): cases[quick:]}

    def _replayed(self, cell: Cell) -> dict[str, list[Case]]:
        given = {case_id(case): case for case in self._given[cell]}
        lots = {}
        for name, lot in (self._drawn(cell) if self._selection.whole else {}).items():
            if found := given.keys() & map(case_id, lot):
                lots[name] = lot
                given = {id: case for id, case in given.items() if id not in found}
        return lots | {id: [case] for id, case in given.items()}

    def _matching(self, batch: Batch) -> Batch:
        expression = self._selection.expression
        matches = expression.matches if expression else lambda case: True
        return batch.narrowed(matches, self._selection.whole)

    def _generated(self, cell: Cell) -> Batch:
        if cell not in self._fixed:
            lots = self._replayed(cell) if self._given else self._drawn(cell)
            return self._matching(Batch(cell, lots))
        return self._fixed[cell]

    def _pick(self, batches: list[Batch], count: int, whole: bool) -> list[Batch]:
        every = [case for batch in batches for case in batch.cases]
        if count >= len(every):
            return batches
        chosen = set(sample(every, count, self._selection.seed))
        picked = [batch.narrowed(chosen.__contains__, whole) for batch in batches]
        if sum(len(batch.cases) for batch in picked) < len(every):
            self.sampled_from = len(every)
        return picked

    def _fix(self, batches: Iterable[Batch]) -> None:
        self._fixed = {batch.cell: batch for batch in batches}
        self.cells = [cell for cell in self.cells if self.batch(cell).lots]

    def _sample(self, count: int) -> None:
        self._fix(self._pick(list(map(self._generated, self.cells)), count, self._selection.whole))

    def _stand_in(self, count: int, operators: Collection[str]) -> None:
        """A baseline needs the same sample whatever -k says, so there -k comes second."""
        if self._selection.expression and not self._selection.whole:
            self._sample(count)
            return
        every = [Batch(cell, self._drawn(cell)) for cell in self._matrix if cell.op in operators]
        origin = f"{count} of {self._selection.tier}"
        self._fix(
            self._matching(Batch(batch.cell, {self._lot(batch.cell, origin): batch.cases}))
            for batch in self._pick(every, count, whole=False)
        )

    def keep_shard(self, index: int, count: int) -> str:
        """Gives a digest of the cases of all shards. The largest cell goes to the emptiest."""
        sizes, digest = {}, 0
        for cell in self.cells:
            ids = self.batch(cell).ids
            sizes[cell] = len(ids)
            digest ^= fingerprint(" ".join(ids))
        loads, mine = [0] * count, set()
        for cell in sorted(sizes, key=lambda cell: (-sizes[cell], cell)):
            emptiest = loads.index(min(loads))
            loads[emptiest] += sizes[cell]
            if emptiest == index - 1:
                mine.add(cell)
        self.cells = [cell for cell in self.cells if cell in mine]
        return f"{digest:016x}"

    def batch(self, cell: Cell) -> Batch:
        batch = self._generated(cell)
        own = {case_id(case): [case] for case in self._own.get(cell, ())}
        return Batch(cell, batch.lots | self._matching(Batch(cell, own)).lots, batch.partial)

    def cases(self, cell: Cell) -> list[Case]:
        return self.batch(cell).cases

    def batches(self) -> Iterator[list[Case]]:
        return map(self.cases, self.cells)

    def modes(self, operator: str) -> set[str]:
        """Up to two of the modes that have a selected case."""
        found: set[str] = set()
        for cell in self.cells:
            if cell.op == operator and cell.mode not in found and len(found) < 2:
                found |= {cell.mode} if self.cases(cell) else set()
        return found
