"""One check as it was asked for, by the command line, Python or pytest, and the settings."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opconform import baselines, loading, options, settings
from opconform.conformance import runner
from opconform.conformance.baseline.file import Baseline
from opconform.conformance.baseline.gate import check_strictness
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.results.record import Run
from opconform.conformance.selection.selection import NO_TIER, Selection
from opconform.conformance.typed import choice
from opconform.errors import UsageError
from opconform.implementations.loading.builtin import default_targets
from opconform.implementations.loading.source import Source

_LOADING = inspect.signature(loading.source).parameters.keys() - {"text", "by_convention"}
_OUR_OWN = (
    "No target was named, here or under [tool.opconform] in pyproject.toml. These are opconform's "
    "own kernels: none of your code was checked."
)


@dataclass(frozen=True, kw_only=True)
class Request:
    sources: list[Source]
    selection: Selection
    running: runner.RunOptions
    baseline: Path | None
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.sources]

    def options(self, known: Baseline | None, **changes: Any) -> runner.RunOptions:
        """Those of a run that will be held to this baseline. Raises UsageError if it cannot be."""
        if known:
            for name in self.names:
                check_strictness(name, self.running.strict, known.targets[name], str(self.baseline))
        lenient = [name for name in baselines.lenient(known) if name in self.names]
        records = baselines.records(self.baseline, known, self.names)
        return replace(self.running, lenient=lenient, records=records, **changes)

    def run(self, known: Baseline | None, **changes: Any) -> Run:
        return runner.check(
            self.sources, self.selection, self.options(known, **changes), self.notes
        )


def _names(targets: Sequence[str]) -> set[str]:
    return {loading.source(target).name for target in targets}


def _stored(path: Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    stored = settings.read(path) if path else {}
    ours, named = _names(stored.get("targets", ())), _names(given.get("targets", ()))
    if given.get("ids"):
        # A replay is of its case alone, and shows its finding even where that is known.
        unused = {"baseline", "cases", "keywords", "sample", "search", "convention"}
    elif ours and named and ours.isdisjoint(named):
        # Another target shares the project's cases, but not what is said of the project's targets.
        unused = {"baseline", *_LOADING}
    else:
        unused = set()
    return {k: value for k, value in stored.items() if k not in unused and k not in given}


def resolve(given: Mapping[str, Any], folder: Path | None) -> Request:
    """`given` has options by name. They override the settings that apply in `folder`, if any."""
    given = {key: value for key, value in given.items() if value not in (None, (), [])}
    path = folder and settings.find(folder)
    stored = _stored(path, given)
    values = stored | given
    targets, notes = (values["targets"], []) if values.get("targets") else default_targets()
    if not values.get("targets"):
        notes.insert(0, _OUR_OWN)
    if stored:
        notes.append(f"From {path}: {', '.join(stored).replace('_', '-')}.")
    baseline = Path(values["baseline"]) if values.get("baseline") else None
    selection = Selection.parse(
        values.get("tier", "quick"),
        values.get("seed", 0),
        values.get("keywords"),
        values.get("ids", ()),
        values.get("sample"),
        values.get("convention"),
    )
    own = {case_id(case): case for case in map(parse_case, values.get("cases", ()))}
    selection = replace(
        selection,
        own=tuple(own.values()),
        shard=values.get("shard"),
        whole=bool(baseline),
        search=values.get("search"),
    )
    if selection.search and selection.cases:
        raise UsageError("--case runs that case alone, so it cannot go with --search: use -k")
    if selection.tier == NO_TIER and not (selection.own or selection.cases or selection.search):
        raise UsageError(
            "--tier none leaves nothing to run: list your calls as cases under [tool.opconform], "
            "or give --search"
        )
    how = {key: values[key] for key in _LOADING if key in values}
    sources = [
        loading.source(target, by_convention=selection.by_convention, **how)
        for target in dict.fromkeys(targets)
    ]
    names = [source.name for source in sources]
    if (baseline or selection.shard) and len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise UsageError(f"two targets are called {twice}, and baselines and shards go by name")
    running = runner.RunOptions(
        jobs=values.get("jobs") or options.default_jobs(),
        timeout=values.get("timeout", options.DEFAULT_TIMEOUT),
        allow=values.get("allow", ()),
        diagnosis_time=values.get("diagnosis_time", runner.RunOptions.diagnosis_time),
        strict=values.get("strict", False),
    )
    return Request(
        sources=sources, selection=selection, running=running, baseline=baseline, notes=notes
    )


def from_python(given: Mapping[str, Any], folder: Path) -> Request:
    """Like `resolve`, for values that no command line has checked."""
    values = {}
    for name, value in given.items():
        if name != "settings" and value is not None:
            key = choice(name.replace("_", "-"), settings.TYPES, "option")
            try:
                values[name] = settings.checked(key, value)
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
    return resolve(values, folder if given.get("settings", True) else None)
