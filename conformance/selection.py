"""Which cases a run has: a tier and seed or given ids, narrowed by `-k` and `--sample`."""

import ast
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from opconform.conformance import matrix
from opconform.conformance.cases import Case, Cell
from opconform.conformance.ids import MAX_RANK, choice, parse_case
from opconform.conformance.layouts import LAYOUTS
from opconform.conformance.operators import OPERATORS
from opconform.implementations.errors import UsageError
from opconform.spec import pad, resize
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES

MAX_EXPRESSION = 500

_OPTIONS = {"corners": "align_corners", "antialias": "antialias", "scale": "scale_factor"}
_MODES = (
    *resize.MODES,
    *pad.MODES,
    *(m for cell in matrix.cells("all") for m in cell.mode.split("/")),
)
_CELL_WORDS = (*OPERATORS, "fill", "forward", "backward", *dict.fromkeys(_MODES), *DTYPES)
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
    return (
        _SYNONYMS.get(text) or spellings.get(text.replace("-", "_")) or choice(text, WORDS, "word")
    )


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
    tier: str = "quick"
    seed: int = 0
    expression: Expression | None = None
    cases: tuple[Case, ...] = ()
    sample: int | None = None
    convention: str | None = None

    @property
    def by_convention(self) -> bool:
        """Whether targets are asked for `resize`, as against PyTorch's functions."""
        return bool(self.convention) or any(not case.operator.witnessed for case in self.cases)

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


class Plan:
    """The selected cases of the operators that a target offers, cell by cell."""

    def __init__(self, selection: Selection, operators: Collection[str]) -> None:
        self._selection, expression = selection, selection.expression
        self._listed = _by_cell(selection.cases)
        self.cells = [
            cell
            for cell in self._listed or matrix.cells(selection.convention)
            if cell.op in operators and (expression is None or expression.may_match(cell))
        ]
        self.sampled_from: int | None = None
        if selection.sample is not None:
            every = [case for batch in self.batches() for case in batch]
            if selection.sample < len(every):
                self._listed = _by_cell(sample(every, selection.sample, selection.seed))
                self.cells = list(self._listed)
                self.sampled_from = len(every)

    def cases(self, cell: Cell) -> list[Case]:
        selection = self._selection
        cases = self._listed.get(cell) or matrix.cases(cell, selection.tier, selection.seed)
        expression = selection.expression
        return cases if expression is None else list(filter(expression.matches, cases))

    def batches(self) -> Iterator[list[Case]]:
        return map(self.cases, self.cells)

    def modes(self, operator: str) -> set[str]:
        """Up to two of the modes that have a selected case."""
        found: set[str] = set()
        for cell in self.cells:
            if cell.op == operator and cell.mode not in found and len(found) < 2:
                found |= {cell.mode} if self.cases(cell) else set()
        return found
