"""Who is hit by a finding: how unusual its most usual failing calls are, and a sentence on them.

Rarity is a sum of steps away from the most usual call, which is a forward one in the default mode,
in float32, on a dense input, with no option set. The steps are a judgement, not a measurement.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.diagnosis.traits import worded
from opconform.conformance.results.record import CellCounts, Share, TargetRun
from opconform.spec.dtypes import COMPLEX, FLOAT8, HALVES
from opconform.spec.operators import OPERATORS

_DTYPES = {"float32": 0, **dict.fromkeys((*HALVES, "uint8"), 2)}
_DTYPES |= dict.fromkeys((*COMPLEX, *FLOAT8), 8)
_OTHER_DTYPE = 4
_LAYOUTS = {"dense": 0, "channels-last": 2}
_OTHER_LAYOUT = 3
_ODD_VALUES, _INVALID = 3, 16
# The steps for a trait that all of a cell's failures have.
_TRAITS = {
    r"aligned corners|align_corners|antialias|a scale factor|a value given|ceil_mode": 1,
    r"return_indices|dilation|count_include_pad=False|a padding other than zeros": 1,
    r"recompute_scale_factor|divisor_override|no change of size|more outputs than inputs": 2,
    r"an? (input|output) (length|axis of length) (of )?1|a last window that is dropped": 2,
    r"a negative amount|an amount of the axis's length or more|0-D": 3,
    r"an axis longer than (32768|65535)|beside an unreadable page": 3,
    r"(nonfinite|bits|large|tiny|huge|mixed|nans|lowest) data( in \w+)?": 4,
    r"an empty axis|calls that PyTorch refuses": 6,
}
# What a cause needs: the traits that would say so, and else the steps and the words.
_CAUSES = {
    "launch-limit": ("longer than", 3, "at very large sizes"),
    "overflow": ("longer than| data", 3, "at very large sizes or values"),
    "non-finite": (" data", 4, "where NaN or Inf is involved"),
    "negative-pad": ("negative amount", 3, "with a negative amount"),
    "wrap": ("an amount of|width 0", 3, "with an amount of 0 or of the axis's length or more"),
    "unit-axis": ("length.* 1", 2, "with a length of 1"),
}
_PHRASES = {
    r"C > 1": "with several channels",
    r"C > (\d+)": r"with more than \1 channels",
    r"N > 1": "with a batch of several",
    r"(\d+)-D": r"with \1 axes",
    r"(nonfinite|nans) data(.*)": r"with NaN or Inf\2",
    r"(bits|mixed|lowest) data(.*)": r"with special values\2",
    r"(large|tiny|huge|negative) data(.*)": r"with \1 values\2",
    r"contrast data(.*)": r"with extreme values\1",
    r"\w+ data(.*)": r"with certain values\1",
    r"calls that PyTorch refuses": "with arguments that PyTorch itself refuses",
    r"((after|beside|called) .*)": r"\1",
    r"(.*)": r"with \1",
}
# Fewer cases than this say nothing of how many calls fail.
_ENOUGH = 20


@cache
def _steps(trait: str) -> int:
    return next((steps for words, steps in _TRAITS.items() if re.fullmatch(words, trait)), 0)


def _phrase(trait: str) -> str:
    found = ((re.fullmatch(words, trait, re.DOTALL), said) for words, said in _PHRASES.items())
    return next(match.expand(said) for match, said in found if match)


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@dataclass(frozen=True)
class Place:
    """A cell in which a finding shows."""

    finding: Finding
    cell: CellCounts
    share: Share

    @property
    def is_default_mode(self) -> bool:
        return self.cell.mode in ("", OPERATORS[self.cell.op].options.get("mode"))

    @property
    def layout(self) -> str:
        """The most usual one. Empty if it is that of another array than the first which matters."""
        layouts = dict(self.share.layouts)
        if self.finding.cause == "strides":
            layouts.pop("dense", None)
        return min(layouts, key=lambda e: (_LAYOUTS.get(e, _OTHER_LAYOUT), -layouts[e]), default="")

    @cached_property
    def needs(self) -> list[str]:
        shared, conditions = self.share.part.shared, self.finding.conditions
        traits = worded(each for each in shared if _steps(each) or each in conditions)
        return [each for each in traits if not re.match("layout |not dense|without ", each)]

    @property
    def is_widespread(self) -> bool:
        return 2 * self.share.part.cases > max(self.cell.computed, _ENOUGH)

    @property
    def implied(self) -> tuple[int, str]:
        """The steps and the words for what the cause needs, where no trait says it."""
        cause = self.finding.cause
        if cause == "accepts-invalid":
            return _INVALID, ""
        if cause == "value-cast" and not self.is_widespread:
            return _ODD_VALUES, ""
        traits, steps, words = _CAUSES.get(cause, ("", 0, ""))
        return (0, "") if any(re.search(traits, each) for each in self.needs) else (steps, words)

    @cached_property
    def rarity(self) -> int:
        return (
            _DTYPES.get(self.cell.dtype, _OTHER_DTYPE)
            + _LAYOUTS.get(self.layout, _OTHER_LAYOUT)
            + (not self.is_default_mode)
            + OPERATORS[self.cell.op].backward
            + sum(map(_steps, self.needs))
            + self.implied[0]
        )


def places(target: TargetRun) -> dict[int, list[Place]]:
    """By the number of the finding. The most usual is first, and side effects come last."""
    found = defaultdict(list)
    for cell in (each for each in target.cells if each.op in OPERATORS):  # not an audit's model
        for share in cell.shares:
            found[share.finding].append(Place(target.findings[share.finding], cell, share))

    def order(place: Place) -> tuple[bool, int, int]:
        part = place.share.part
        return part.explanation.cause != place.finding.cause, place.rarity, -part.cases

    return {number: sorted(its, key=order) for number, its in found.items()}


def _calls(place: Place) -> str:
    cell = place.cell
    mode = f"its default mode ({cell.mode})" if place.is_default_mode else f"mode {cell.mode}"
    return f"{cell.op} in {mode}" if cell.mode else cell.op


def _arrays(place: Place) -> str:
    dtype, layout = place.cell.dtype, place.layout
    if not OPERATORS[place.cell.op].operands:
        return f"for {dtype}"
    if layout == "dense":
        return f"on dense {dtype} input"
    return f"on {dtype} arrays that are not dense" + (f" (such as {layout})" if layout else "")


def _conditions(place: Place) -> str:
    needs = place.needs
    if any(each.startswith("padding_mode=") for each in needs):
        needs = [each for each in needs if each != "a padding other than zeros"]
    phrases = [*map(_phrase, needs), place.implied[1]]
    having = [each.removeprefix("with ") for each in phrases if each.startswith("with ")]
    others = [each for each in phrases if not each.startswith("with ")]
    return "".join(f", {each}" for each in [having and f"with {joined(having)}", *others] if each)


def _elsewhere(cells: Iterable[CellCounts]) -> str:
    columns = zip(*((cell.op, cell.mode, cell.dtype) for cell in cells), strict=True)
    names = zip(("operators", "modes", "dtypes"), columns, strict=True)
    others = [name for name, column in names if len(set(column)) > 1]
    return f"; other {joined(others)} show it too" if others else ""


def when(its: Sequence[Place]) -> str:
    """One sentence on the most usual calls that fail."""
    if not its:
        return ""
    first = its[0]
    if first.finding.verdict == "not_run":
        return f"Nothing is known of these calls, such as some of {_calls(first)}."
    if first.finding.cause == "accepts-invalid":
        return (
            f"This matters only if you count on an error from an invalid call of {first.cell.op}."
        )
    conditions, others = _conditions(first), _elsewhere(each.cell for each in its)
    calls = "most calls" if first.is_widespread and not conditions else "some calls"
    return f"This affects {calls} of {_calls(first)} {_arrays(first)}{conditions}{others}."
