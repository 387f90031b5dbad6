"""The comparison of a port with its original, as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from opconform.conformance.identify.pipeline.words import size
from opconform.conformance.preprocess.comparison import Comparison, Difference
from opconform.conformance.preprocess.trials import Gap
from opconform.reports.terminal import table
from opconform.reports.wording import counted, plain

_COLUMN, _LINE = 40, 84


def _wrapped(rows: Iterable[Sequence[str]], width: int) -> Iterator[Sequence[str]]:
    for row in rows:
        cells = (
            textwrap.wrap(c, width, break_on_hyphens=False, break_long_words=False) for c in row
        )
        yield from zip_longest(*cells, fillvalue="")


def levels(gap: Gap) -> str:
    if not gap.is_finite:
        return f"NaN or Inf; {gap.share:.1%} of the values differ"
    if gap.largest < 0.005:
        return "the values are the same"
    largest = f"{gap.largest:,.0f}" if gap.largest > 100 else f"{round(gap.largest, 2):.3g}"
    text = f"up to {largest} level{'' if largest == '1' else 's'} of 255, {gap.mean:.2f} on average"
    return text + (f", in {gap.share:.1%} of the values" if gap.share >= 0.0005 else "")


def verdict(found: Comparison) -> str:
    if found.differs:
        return f"DIFFERS from {found.original.name}: {', '.join(found.differs)}"
    return f"conforms to {found.original.name}"


def summary(found: Comparison) -> str:
    images = counted(len(found.images), "image")
    if found.error is None:
        return f"On {images}: the shapes always differ."
    if found.differs or found.error.largest < 0.005:
        return f"On {images}: {levels(found.error)}."
    return f"On {images}: {levels(found.error)}. Two correct uint8 resizes differ as much."


def details(difference: Difference) -> Iterator[tuple[str, str]]:
    image = f"{size(difference.image)} (height x width)"
    yield "image", f"{image}, the smallest of {difference.shown_by} that show it"
    if difference.seen:
        yield "there", difference.seen
    if difference.error:
        yield "error", levels(difference.error)
    if difference.fix:
        yield "fix", difference.fix


def remarks(found: Comparison) -> Iterator[str]:
    if found.tried:
        what = (
            "The fix was" if sum(bool(e.fix) for e in found.differences) == 1 else "The fixes were"
        )
        yield (
            f"{what} put into the port's fitted steps, which then gave the original's result on "
            f"{found.mended} of the {counted(found.tried, 'image')} that show a step."
        )
    if found.original.about:
        yield f"The original ran as {found.original.about}."
    yield from found.notes


def render(found: Comparison) -> str:
    rows = [("", "", "port", "original")]
    rows += [
        ("*" if step in found.differs else "", step, text, found.original.steps[step])
        for step, text in found.port.steps.items()
    ]
    blocks = [
        plain(f"{found.port.name} {verdict(found)}") + f"\n{summary(found)}",
        table(_wrapped(rows, _COLUMN), indent=0),
        *(f"{each.step}\n{table(_wrapped(details(each), _LINE))}" for each in found.differences),
        "\n".join(textwrap.fill(plain(remark), _LINE + 12) for remark in remarks(found)),
    ]
    return "\n\n".join(filter(None, blocks))
