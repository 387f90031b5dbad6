"""A saved sweep as text for a terminal."""

import shlex

from tabulate import tabulate

from opconform.conformance.sweep.families import pairing
from opconform.conformance.sweep.run import Sweep, smallness
from opconform.reports.terminal import table
from opconform.reports.wording import counted, plain

_SHOWN = 4


def _pairs(sweep: Sweep, key: str, pairs: list[tuple[int, int]]) -> str:
    between = pairing(key, sweep.convention).between
    shown = [
        f"{first}{between}{second}" for first, second in sorted(pairs, key=smallness)[: _SHOWN + 1]
    ]
    if len(shown) > _SHOWN:
        shown[-1] = "..."
    return ", ".join(shown)


def _grid(sweep: Sweep) -> str:
    modes = sweep.modes.values()
    columns = {
        "pairs": [mode.pairs for mode in modes],
        "diverging": [len(mode.diverging) for mode in modes],
        "of which excused": [len(mode.excused) for mode in modes],
        "crashed or hung": [len(mode.crashed) for mode in modes],
        "unsupported": [mode.unsupported for mode in modes],
        "not run": [mode.not_run for mode in modes],
    }
    shown = {name: each for name, each in columns.items() if any(each) or name == "diverging"}
    smallest = [_pairs(sweep, key, mode.failing) for key, mode in sweep.modes.items()]
    rows = {"mode": list(sweep.modes), **shown} | ({"smallest": smallest} if any(smallest) else {})
    return tabulate(rows, "keys", intfmt=",")


def _outcome(sweep: Sweep) -> str:
    name, modes = plain(sweep.target), sweep.modes.values()
    checked = counted(sum(mode.pairs - mode.unsupported for mode in modes), "pair")
    if sweep.unfinished:
        return f"{name} is unfinished: the sweep was stopped, so only a part of its pairs ran."
    if sweep.computed_nothing:
        return f"{name} computed no pair at all, which fails the sweep."
    if sweep.conforms:
        return f"{name} conforms on {checked}."
    return f"{name} diverges: {sum(len(m.failing) + m.not_run for m in modes):,} of {checked}."


def render(sweep: Sweep) -> str:
    against = sweep.convention or f"PyTorch {sweep.environment.torch}"
    heading = (
        f"opconform {sweep.environment.opconform} against {against}: every pair up to {sweep.max}"
    )
    replays = [
        (key, shlex.join(["opconform", "check", *sweep.arguments, "--case", mode.example]))
        for key, mode in sweep.modes.items()
        if mode.example
    ]
    excused = [
        (key, _pairs(sweep, key, mode.excused), ", ".join(mode.rules))
        for key, mode in sweep.modes.items()
        if mode.excused
    ]
    blocks = [
        f"{heading}\n{plain(sweep.target)}: {plain(sweep.about)}",
        _grid(sweep),
        f"Excused, though not this PyTorch's own result:\n{table(excused)}" if excused else "",
        f"To see why:\n{table(replays)}" if replays else "",
        _outcome(sweep),
    ]
    return "\n\n".join(filter(None, blocks))
