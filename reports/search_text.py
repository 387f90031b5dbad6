"""What a search did, and how to keep what it found."""

import json
from collections.abc import Collection

from opconform.conformance.results.record import TargetRun
from opconform.reports.wording import counted, listed, plain


def _found_by_search(target: TargetRun) -> set[int]:
    shares = (share for cell in target.cells if cell.searched for share in cell.shares)
    return {share.finding for share in shares if not share.repeats}


def summary(target: TargetRun) -> str:
    cells = [cell for cell in target.cells if cell.searched]
    if not cells:
        return ""
    failing = sum(cell.failing for cell in cells)
    repeats = sum(share.part.cases for cell in cells for share in cell.shares if share.repeats)
    outcome = f"{failing:,} fail" if failing else "none fails"
    if repeats:
        outcome += f", {repeats:,} of them by a fault that the run had shown before"
    fresh = counted(target.searched, "fresh case")
    return f"The search gave {plain(target.name)} {fresh}: {outcome}."


def pinning(target: TargetRun, among: Collection[int] | None = None) -> str:
    """For the findings that only the search has, and no baseline knows."""
    places = _found_by_search(target)
    new = [
        each.finding
        for each in listed(target)
        if each.place in places and not each.known and (among is None or each.place in among)
    ]
    if not new:
        return ""
    lines = [
        f"To pin what only the search found in {plain(target.name)}, add to pyproject.toml:",
        "  [tool.opconform]",
        "  cases = [",
        *(plain(f"    {json.dumps(each.smallest)},  # {each.cause}") for each in new),
        "  ]",
    ]
    if target.gate:
        lines.append("Every run then has these cases, and --update-baseline can record them.")
    return "\n".join(lines)
