"""`-k`: the words that are true of a case, and expressions of them."""

import ast
import re
from collections.abc import Collection

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import MAX_RANK
from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.typed import choice, usual
from opconform.errors import UsageError
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES
from opconform.spec.operators import FAMILIES, OPERATORS

MAX_EXPRESSION = 500

_OWN_WORDS = dict.fromkeys(word for operator in OPERATORS.values() for word in operator.words)
# A family that has the name of an operator is no word of its own.
_FAMILIES = [family for family in FAMILIES if family not in OPERATORS]
_MODES = (mode for cell in matrix.cells() + matrix.cells("all") for mode in cell.mode.split("/"))
_CELL_WORDS = tuple(
    dict.fromkeys([*OPERATORS, *_FAMILIES, "forward", "backward", *filter(None, _MODES), *DTYPES])
)
WORDS = (
    *_CELL_WORDS,
    *(f"{rank}d" for rank in range(MAX_RANK + 1)),
    *LAYOUTS,
    *map(str, Standing),
    *_OWN_WORDS,
)


def _cell_words(cell: Cell) -> set[str]:
    operator = OPERATORS[cell.op]
    direction = "backward" if operator.backward else "forward"
    family = [operator.family] if operator.family in _FAMILIES else []
    return {cell.op, operator.gradient_of, *family, *cell.mode.split("/"), cell.dtype, direction}


def words(case: Case) -> set[str]:
    """The words of `-k` that are true of a case."""
    options = (word for word, is_true in case.operator.words.items() if is_true(case.call))
    return _cell_words(case.cell) | {
        f"{len(case.shape)}d",
        case.layout,
        case.ruling.standing,
        *options,
    }


def _word(text: str) -> str:
    spellings = {word.replace("-", "_"): word for word in WORDS}
    return spellings.get(usual(text).replace("-", "_")) or choice(text, WORDS, "word")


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


def _wanted(node: ast.expr, is_wanted: bool = True) -> set[object]:
    if isinstance(node, ast.UnaryOp):
        return _wanted(node.operand, not is_wanted)
    if isinstance(node, ast.BoolOp):
        return {word for value in node.values for word in _wanted(value, is_wanted)}
    return {node.value} if is_wanted and isinstance(node, ast.Constant) else set()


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

    @property
    def spelling(self) -> str:
        """The same for expressions that differ only in spaces, parentheses or aliases."""
        return ast.unparse(self._tree).replace("'", "")

    def names(self, word: str) -> bool:
        """Whether it asks for this word, as against leaving it out with `not`."""
        return word in _wanted(self._tree)

    def may_match(self, cell: Cell) -> bool:
        return _truth(self._tree, _cell_words(cell), _CELL_WORDS) is not False

    def matches_all(self, cell: Cell) -> bool:
        return _truth(self._tree, _cell_words(cell), _CELL_WORDS) is True

    def matches(self, case: Case) -> bool:
        return bool(_truth(self._tree, words(case), _ALL_WORDS))


_ALL_WORDS = frozenset(WORDS)
