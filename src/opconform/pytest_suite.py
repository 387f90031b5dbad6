"""What pytest makes of `opconform.suite`: a test for each cell, run in a worker process."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import pytest

from opconform import baselines, files, settings
from opconform.conformance import merging, runner
from opconform.conformance.cases import Cell
from opconform.conformance.record import Run
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Source
from opconform.reports import cells, wording
from opconform.request import from_python


class Suite(pytest.Collector):
    """It loads each target once to list its cells, and again while its tests run."""

    def __init__(self, *, given: dict[str, Any], **node: Any) -> None:
        super().__init__(**node)
        self._given, self._stack = dict(given), ExitStack()
        self._loaded: tuple[Source, runner.Loaded] | None = None

    def _nearby(self, path: str) -> str:
        """A file is looked for beside the test file, and then from the working folder."""
        beside = settings.located(self.path.parent, path)
        return beside if Path(Source(beside).place).exists() else path

    def _prepare(self) -> None:
        given = dict(self._given)
        given["targets"] = list(map(self._nearby, given["targets"]))
        if (baseline := given.get("baseline")) and (self.path.parent / baseline).exists():
            given["baseline"] = os.path.relpath(self.path.parent / baseline)
        if tier := self.config.getoption("opconform_tier"):
            given["tier"] = tier
        request = from_python(given, self.path.parent)
        # Each test is one cell, which one worker runs. pytest-xdist spreads the tests.
        self._request = replace(request, running=replace(request.running, jobs=1))
        self._known = baselines.prepare(request.baseline, request.names, update=False)

    def _load(self, source: Source) -> runner.Loaded:
        if self._loaded is None or self._loaded[0] is not source:
            self.teardown()
            source.check()
            loading = runner.load(source, self._request.selection, self._request.running)
            self._loaded = source, self._stack.enter_context(loading)
        return self._loaded[1]

    def teardown(self) -> None:
        self._loaded = None
        self._stack.close()

    def run(self, source: Source, chosen: list[Cell]) -> Run:
        request, loaded = self._request, self._load(source)
        run = Run(
            environment=loaded.environment,
            selection=runner.chosen(request.selection, request.running),
            notes=request.notes,
            witness=[],
            targets=[loaded.run(chosen)],
        )
        return baselines.apply(run, request.baseline, self._known)[0]

    def _tests(self, source: Source) -> Iterator[pytest.Item]:
        plan, several = self._load(source).plan, len(self._request.sources) > 1
        named: dict[str, Cell | None] = {cells.name_of(c): c for c in plan.cells if plan.cases(c)}
        named |= {each.name: None for each in cells.dropped(self.run(source, []).targets[0])}
        for name, cell in named.items():
            prefix = f"{wording.plain(source.name)}-" * several
            yield CellTest.from_parent(
                self, name=prefix + name, source=source, cell=cell, among=len(named)
            )

    def collect(self) -> list[pytest.Item]:
        try:
            self._prepare()
            return [test for source in self._request.sources for test in self._tests(source)]
        except UsageError as error:
            raise self.CollectError(f"opconform: {error}") from None
        finally:
            self.teardown()


class CellTest(pytest.Item):
    """With no `cell`, it stands for an operator that the baseline has and the target lacks."""

    def __init__(self, *, source: Source, cell: Cell | None, among: int, **node: Any) -> None:
        super().__init__(**node)
        self._source, self._cell, self._among = source, cell, among

    def runtest(self) -> None:
        assert isinstance(self.parent, Suite)
        run = self.parent.run(self._source, [self._cell] if self._cell else [])
        target = run.targets[0]
        vars(self)["opconform_piece"] = {
            "suite": self.parent.nodeid,
            "source": self._source.text,
            "among": self._among,
            "run": json.dumps(asdict(run)),
        }
        result = next(cells.results(target))
        if result.state == "failed":
            pytest.fail(f"{result.message}\n\n{result.text}", pytrace=False)
        if result.state == "known":
            pytest.xfail(result.message)
        if result.state == "unsupported":
            pytest.skip(result.message)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, UsageError):
            return f"opconform: {excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        assert self.parent is not None
        return self.path, 0, f"{self.parent.name}::{self.name}"


def _whole(pieces: list[dict[str, Any]]) -> Run:
    runs = [msgspec.convert(json.loads(piece["run"]), Run) for piece in pieces]
    # A test that another plugin ran again counts once, as it ended.
    latest = {tuple(map(cells.name_of, run.targets[0].cells)): run.targets[0] for run in runs}
    target, among = merging.joined(list(latest.values())), pieces[0]["among"]
    notes = [f"pytest ran {len(pieces):,} of the {among:,} tests of {target.name}."]
    run = replace(runs[0], notes=runs[0].notes + notes * (len(pieces) < among))
    return merging.with_targets(run, [target])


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
    status = int(any(target.computed_nothing for target in run.targets))
    try:
        if path:
            files.write_json(path, run)
    except UsageError as error:
        status = pytest.ExitCode.USAGE_ERROR
        lines.append(f"Error: {error}")
    return status, list(filter(None, lines))
