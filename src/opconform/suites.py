"""The work behind `opconform.suite`: listing its tests, running one, and summing them up."""

import json
import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec

from opconform import baselines, files, settings
from opconform.conformance import runner
from opconform.conformance.cases.case import Cell
from opconform.conformance.results import merging
from opconform.conformance.results.record import Run
from opconform.conformance.selection import gaps
from opconform.errors import UsageError
from opconform.implementations.loading.source import Source
from opconform.reports import cells, wording
from opconform.request import from_python

# pytest's exit status for a usage error.
_CANNOT_RUN = 4


def _nearby(folder: Path, path: str) -> str:
    """A file is looked for beside the test file, and then from the working folder."""
    beside = settings.located(folder, path)
    return beside if Path(Source(beside).place).exists() else path


class _Suite:
    """`folder` is that of the test file. At most one of its targets is loaded at a time."""

    def __init__(self, given: dict[str, Any], folder: Path) -> None:
        given = given | {"targets": [_nearby(folder, each) for each in given["targets"]]}
        if (baseline := given.get("baseline")) and (folder / baseline).exists():
            given["baseline"] = os.path.relpath(folder / baseline)
        self.request = request = from_python(given, folder)
        self._known = baselines.prepare(request.baseline, request.names, update=False)
        # Each test is one cell, which one worker runs. pytest-xdist spreads the tests.
        # The tests are listed before any case runs, so no sample can wait to see what is declined.
        self.options = request.options(self._known, jobs=1, scouts=False, draws_ahead=False)
        self._stack = ExitStack()
        self._loaded: tuple[int, runner.Loaded] | None = None

    def load(self, target: int) -> runner.Loaded:
        if self._loaded is None or self._loaded[0] != target:
            self.unload()
            source = self.request.sources[target]
            source.check()
            loading = runner.load(source, self.request.selection, self.options)
            self._loaded = target, self._stack.enter_context(loading)
        return self._loaded[1]

    def unload(self) -> None:
        self._loaded = None
        self._stack.close()

    def run(self, target: int, chosen: list[Cell]) -> Run:
        request, loaded = self.request, self.load(target)
        judged = loaded.run(chosen)
        run = Run(
            environment=loaded.environment,
            selection=runner.chosen(request.selection, self.options),
            notes=list(dict.fromkeys(request.notes + loaded.notes)),
            witness=[],
            targets=[judged],
        )
        return baselines.apply(run, request.baseline, self._known)[0]


_open: dict[str, _Suite] = {}


def _suite(given: dict[str, Any], folder: Path) -> _Suite:
    key = repr((given, folder))
    if key not in _open:
        close()
        _open[key] = _Suite(given, folder)
    return _open[key]


def close() -> None:
    while _open:
        _open.popitem()[1].unload()


def _by_dtype(listed: list[Cell]) -> list[Cell]:
    """pytest-xdist hands out runs of tests, so one worker would get all of a mode that fails."""
    dtypes = list(dict.fromkeys(cell.dtype for cell in listed))
    return sorted(listed, key=lambda cell: dtypes.index(cell.dtype))


def tests(given: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """For each test, its name, the place of its target, its cell and its target's number of tests.

    A test with no cell stands for an operator that the baseline has and the target lacks.
    """
    suite, found, offers = _suite(given, folder), [], []
    sources = suite.request.sources
    for target, source in enumerate(sources):
        loaded = suite.load(target)
        offers.append(loaded.offer)
        plan = loaded.plan
        having = {*filter(plan.has_cases, plan.cells), *plan.searched}
        named = {cells.name_of(c): tuple(c) for c in _by_dtype(loaded.cells) if c in having}
        named |= {each.name: () for each in cells.dropped(suite.run(target, []).targets[0])}
        prefix = f"{wording.plain(source.name)}-" if len(sources) > 1 else ""
        found += [
            {"name": prefix + name, "target": target, "cell": cell, "among": len(named)}
            for name, cell in named.items()
        ]
    gaps.of_run(suite.request.selection, offers, bool(suite.options.lenient))
    return found


def run_test(
    given: dict[str, Any], folder: Path, target: int, cell: tuple[str, ...]
) -> dict[str, str]:
    """The fields of the test's result, its target's text, and the saved run of its cell."""
    suite = _suite(given, folder)
    run = suite.run(target, [Cell(*cell)] if cell else [])
    piece = {"source": suite.request.sources[target].text, "run": json.dumps(asdict(run))}
    return asdict(cells.of_test(run.targets[0])) | piece


def _whole(pieces: list[dict[str, Any]]) -> Run:
    runs = [msgspec.convert(json.loads(piece["run"]), Run) for piece in pieces]
    # A test that another plugin ran again counts once, as it ended.
    latest = {tuple(map(cells.name_of, run.targets[0].cells)): run.targets[0] for run in runs}
    target, among = merging.joined(list(latest.values())), pieces[0]["among"]
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    if len(pieces) < among:
        notes.append(f"pytest ran {len(pieces):,} of the {among:,} tests of {target.name}.")
    return baselines.hold_anew(merging.with_targets(replace(runs[0], notes=notes), [target]))


def conclude(pieces: list[dict[str, Any]], path: Path | None) -> tuple[int, list[str]]:
    """An exit status and the summary. Tests that all skip must not pass for conformance."""
    if not pieces:
        return 0, [f"No suite ran, so {path} was not written."]
    groups = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: (piece["suite"], piece["source"])):
        groups[piece["suite"], piece["source"]].append(piece)
    run = merging.side_by_side(
        [
            (suite.rpartition("::")[2].removeprefix("test_"), _whole(each))
            for (suite, _), each in groups.items()
        ]
    )
    lines = [wording.heading(run), *map(wording.plain, run.notes), wording.gone(run)]
    for target in run.targets:
        lines += [f"{wording.plain(target.name)} {wording.outcome(target)}"]
        lines += wording.gate_notes(target)
    status = int(any(target.is_idle for target in run.targets))
    try:
        if path:
            files.write_json(path, run)
    except UsageError as error:
        status = _CANNOT_RUN
        lines.append(f"Error: {error}")
    return status, list(filter(None, lines))
