"""An identification as text for a terminal."""

import textwrap
from collections.abc import Iterator
from typing import Any

from opconform.conformance.identify.fit import Identification, Traced
from opconform.reports.terminal import table
from opconform.reports.wording import plain

_WIDTH = 88
_MOST_SETS = 8


def _call(keywords: dict[str, Any]) -> str:
    sized = keywords if keywords.keys() & {"size", "scale_factor"} else {"size": ..., **keywords}
    values = {
        k: "..." if v is ... else repr(tuple(v) if isinstance(v, list) else v)
        for k, v in sized.items()
    }
    return f"F.interpolate(x, {', '.join(f'{name}={value}' for name, value in values.items())})"


def _rows(traced: Traced) -> Iterator[tuple[str, str]]:
    steps = traced.steps if isinstance(traced, Identification) else {}
    for step, text in steps.items():
        for number, line in enumerate(textwrap.wrap(text, _WIDTH, break_on_hyphens=False)):
            yield "" if number else step, line
    if traced.plain:
        yield "too plain", "this image is too plain to tell; use noise or a detailed photograph"
        if not traced.groups:
            return
    if steps.get("filter") == "none":
        return
    yield from (("PyTorch", _call(each)) for each in traced.torch)
    if not traced.torch:
        yield "PyTorch", "no call reproduces this"
    if near := traced.closest:
        yield "closest", _call(near.torch)
        size = f"by up to {near.largest_error:.3g}" if near.largest_error else "in NaN or Inf"
        yield "", f"{near.differing:.1%} of the values differ from it, {size}"
        yield from (("because", line) for line in near.contrasts)
    if not (traced.fits or steps):
        unlike = "" if traced.closest else ", and the output is unlike any resize of the input"
        yield "fits", f"nothing: no known convention explains this{unlike}"
    for place, alike in enumerate(traced.groups[:_MOST_SETS]):
        listed = ", ".join(name.replace(" ", "\0") for name in alike)
        lines = textwrap.wrap(listed, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            yield "" if number else "or" if place else "fits", line.replace("\0", " ")
    if (more := len(traced.groups) - _MOST_SETS) > 0:
        yield "or", f"{more} more: this data tells little, so try opconform probe"
    if traced.separating:
        yield "to tell apart", "resize " + ", ".join(f"{n} -> {m}" for n, m in traced.separating)


def render(found: Identification) -> str:
    subjects = {f"{found.subject}: {key}": each for key, each in found.modes.items()}
    blocks = [
        f"{plain(subject)}\n{table(_rows(traced))}"
        for subject, traced in (subjects or {found.subject: found}).items()
    ]
    return "\n\n".join([*blocks, *map(plain, found.notes)])
