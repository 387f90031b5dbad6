"""A translation as text for a terminal."""

import itertools
import math
import textwrap

from opconform.conformance.translate.translation import Pair, Translation
from opconform.reports.terminal import table
from opconform.reports.wording import counted, plain

_MOST_LINES = 12
_GIVEN = {
    "identical": "identical",
    "differs": "it differs",
    "declined": "the library cannot express it",
}

# By what the exporter writes: what was run instead, and what it does.
_EXPORTED = {
    "sizes": ("with scales", "gives Resize sizes"),
    "scales": ("with sizes", "gives Resize scales"),
    "gathers": ("of a Resize", "gathers the sources, with no Resize"),
}
_FAULTS = {
    "settings": "The settings are at fault: even in exact arithmetic they mean another resize.",
    "library": "The library is at fault: in exact arithmetic, these settings agree with PyTorch.",
    "PyTorch": "Neither is at fault: at these sizes, PyTorch has more than one answer itself.",
}


def _sizes(pairs: list[Pair], total: int) -> str:
    side = math.isqrt(total)
    enlargements = list(itertools.combinations(range(1, side + 1), 2))
    if side**2 == total and pairs == enlargements:
        return "  every enlargement"
    if side**2 == total and pairs == sorted(pair[::-1] for pair in enlargements):
        return "  every reduction"
    if side**2 == total and pairs == [(n, 1) for n in range(2, side + 1)]:
        return "  every reduction to width 1"
    # A no-break space keeps each input length on one line with its first output.
    rows = (
        f"{n}\N{NO-BREAK SPACE}->\N{NO-BREAK SPACE}{', '.join(str(m) for _, m in row)}"
        for n, row in itertools.groupby(pairs, lambda pair: pair[0])
    )
    more = " ... (--json saves all)"
    lines = textwrap.wrap(";  ".join(rows), 96, max_lines=_MOST_LINES, placeholder=more)
    return textwrap.indent("\n".join(lines), "  ").replace("\N{NO-BREAK SPACE}", " ")


def _verdict(found: Translation) -> str:
    missed = sorted(found.differing + found.declined)
    share = f"{len(missed):,} of {found.pairs:,}"
    reason = f"\n  {found.library}: {plain(found.reason)}" if found.reason else ""
    if found.ran == "nothing":
        return f"no equivalent{reason}"
    if not found.has_equivalent:
        return f"no equivalent: these, the closest, miss at {share} sizes{reason}"
    if found.exported:
        agree = f"these settings, {_EXPORTED[found.exported][0]}, agree with PyTorch"
        where = f" except at these sizes ({share}):\n{_sizes(missed, found.pairs)}{reason}"
        return agree + (where if missed else " at the sizes that were run")
    if not missed:
        return "identical" if found.is_identical else "identical at the small sizes that were run"
    return f"identical except at these sizes ({share}):\n{_sizes(missed, found.pairs)}{reason}"


def _given(found: Translation) -> str:
    is_qualified = found.exported and found.given == "identical"
    outcome = "these settings agree" if is_qualified else _GIVEN[found.given]
    return f"At the given shape: {outcome}."


def _exporter(found: Translation) -> str:
    """Most ONNX graphs are an exporter's work, and a translation says nothing of those."""
    if found.library != "onnxruntime":
        return ""
    said = "Only the settings above were run. An exporter may write others."
    if found.ran == "nothing":
        said = "An exporter may build the call from other operators."
    if found.exported:
        instead = _EXPORTED[found.exported][1]
        said = f"torch.onnx.export does not write the settings that were run: it {instead}."
    audit = "  opconform audit MODEL --on onnx/onnxruntime"
    return textwrap.fill(f"{said} To run what it writes for your model:", 100) + f"\n{audit}"


def _method(found: Translation) -> str:
    if found.ran == "nothing":
        return "Nothing was run."
    what = f"the library, {plain(found.about)},"
    if found.ran == "preset":
        what = f"only our preset of {found.library}, as the library is not installed here,"
    sizes = f"{counted(found.pairs, 'size')} of {found.rank}-D {found.dtype}"
    return textwrap.fill(f"Ran {what} against PyTorch {found.torch}: {sizes}.", 100)


def render(found: Translation) -> str:
    calls = [("PyTorch", found.pytorch), (found.library, found.settings)]
    blocks = [
        table((row for row in calls if row[1]), indent=0),
        _verdict(found),
        _given(found) if found.given else "",
        _FAULTS.get(found.fault, ""),
        _method(found),
        _exporter(found),
    ]
    return "\n\n".join(filter(None, blocks))
