"""The rules as text for a terminal, and as the spec page of the docs."""

import itertools
import textwrap
from collections.abc import Iterable

from opconform.spec.rules import Rule

_WIDTH = 100
_SECTIONS = {
    "call": "Every call",
    "resize": "interpolate",
    "pad": "pad",
    "fill": "full, full_like and fill_",
    "pool": "The pools",
    "grid": "grid_sample",
    "convention": "resize and conventions",
    "preset": "Other libraries' presets",
    "accuracy": "Accuracy",
    "allow": "Allowances",
    "quirk": "PyTorch's quirks",
}
_PREFACE = """\
# The spec

<!-- Generated from the rules: opconform spec --markdown > docs/spec.md -->

`opconform spec RULE` prints any of these. The tests run each example on the reference, and on
PyTorch where it has the function. In the examples, `array(values, rank=3, dtype=float32)` adds
leading axes of length 1, `bits` is the first element's bit pattern, `bound` is the error bound of
an `interpolate` call or its gradient, and `preset(name, ...)` makes a preset. Results drop axes of
length 1 and keep six digits.

A quirk is a place where PyTorch contradicts itself or its documentation. Its example is also
its probe: every run evaluates it on the installed PyTorch, and a quirk that is gone excuses
nothing, unless it depends on the processor."""


def _example(rule: Rule) -> str:
    lines = [f">>> {rule.example}", rule.gives]
    if rule.pytorch not in (None, rule.gives):
        where = (" on some processors" if rule.cpu else "") + f" {rule.since}".rstrip()
        lines.append(f"PyTorch{where}: {rule.pytorch}")
    return "\n".join(lines)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def text(rules: Iterable[Rule]) -> str:
    return "\n\n".join(
        f"{rule.id}  {rule.title}\n{_wrapped(rule.text, '  ')}\n"
        + textwrap.indent(_example(rule), "    ")
        for rule in rules
    )


def markdown(rules: Iterable[Rule]) -> str:
    blocks = [_PREFACE]
    for section, members in itertools.groupby(rules, lambda rule: rule.section):
        blocks.append(f"## {_SECTIONS.get(section, section)}")
        for rule in members:
            example = f"```\n{_example(rule)}\n```"
            blocks += [f"### {rule.id}: {rule.title}", rule.text, example]
    return "\n\n".join(blocks)
