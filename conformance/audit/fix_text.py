"""The text of a fix: the parts of `fix_parts` that it needs, and the table of its calls."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opconform.conformance.audit.sites import Site

_DOCSTRING = '''"""A fix for an export, written by opconform audit. It needs only torch.

    with mended():
        torch.onnx.export(model, inputs, "model.onnx")

Inside that block, the calls in the table at the end are replaced by equivalents. A call of the same
kind at a size that is not in the table raises ValueError, since nothing is known of it.
"""'''


class Rewrite(NamedTuple):
    """A function of `fix_parts`, with the others there that it calls."""

    name: str
    words: str
    needs: tuple[str, ...] = ()
    is_for_any_size: bool = False


BY_INDEX = Rewrite("by_index", "an index_select for each axis")
BY_MATRICES = Rewrite("by_matrices", "a matrix product for each axis", ("taps",))
BY_MAXIMA = Rewrite("by_maxima", "an index_select and a maximum for each axis", ("taps",))
BY_MEANS = Rewrite("by_means", "a matrix product for each axis, at any size", (), True)
_EVERY = (BY_INDEX, BY_MATRICES, BY_MAXIMA, BY_MEANS)


# By the `written` of a call, or by its `kind` if the rewrite is for any size.
Rewrites = Mapping[str, Rewrite]


def key_of(site: Site, rewrites: Rewrites) -> str:
    """That of the rewrite which a fix applies to this call, or ""."""
    return next((key for key in (site.call.kind, site.call.written) if key in rewrites), "")


def _comment(text: str) -> str:
    """A name from the model cannot end the comment that it is in."""
    return f"# {text.encode('unicode_escape').decode()}"


def _row(site: Site, rewrite: Rewrite | None) -> str:
    name, dtype, lengths, options = ast.literal_eval(site.call.written)
    lengths = None if rewrite and rewrite.is_for_any_size else lengths
    where = ", ".join(filter(None, [site.call.module, site.call.place]))
    call = f"Call({name!r}, {dtype!r}, {lengths}, {options})".replace("'", '"')
    return f"    {_comment(where)}\n    ({call}, {rewrite and rewrite.name}),"


def fix_text(sites: Sequence[Site], rewrites: Rewrites, notes: Sequence[str] = ()) -> str:
    """The other calls of a rewritten kind are listed too, so that they are not refused."""
    source = (Path(__file__).parent / "fix_parts.py").read_text()
    lines, (docstring, *statements, table) = source.split("\n"), ast.parse(source).body
    used = {name for each in rewrites.values() for name in (each.name, *each.needs)}
    unused = {name for each in _EVERY for name in (each.name, *each.needs)} - used
    kinds = {site.call.kind for site in sites if key_of(site, rewrites)}
    rows: dict[str, str] = {}
    for site in (site for site in sites if site.call.kind in kinds):
        key = key_of(site, rewrites) or site.call.written
        rows.setdefault(key, _row(site, rewrites.get(key)))
    lines[table.lineno - 1 :] = ["CALLS = [", *rows.values(), "]", ""]
    for each in reversed(statements):
        if getattr(each, "name", "") in unused:
            del lines[each.lineno - 1 : (each.end_lineno or 0) + 2]
    lines[: docstring.end_lineno] = [_DOCSTRING, *(["", *map(_comment, notes)] if notes else [])]
    return "\n".join(lines)
