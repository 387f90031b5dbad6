"""A baseline on disk: reading it, holding a run to it, and recording a run in it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from opconform import files
from opconform.conformance.baseline.file import Baseline
from opconform.conformance.baseline.gate import check_whole, gated, held_anew
from opconform.conformance.cases.case import SECOND_LOOK
from opconform.conformance.results.known import Known
from opconform.conformance.results.record import Run
from opconform.conformance.selection.samples import Record
from opconform.errors import UsageError
from opconform.reports.wording import counted, plain

MAX_MEGABYTES = 4


def _read(path: Path) -> Baseline:
    text = files.read_text(path, MAX_MEGABYTES) if path.exists() else ""
    return Baseline(str(path), text) if text.strip() else Baseline(str(path))


def load(path: Path, names: Iterable[str]) -> Baseline:
    """Raises UsageError unless the file is sound and has a record of these targets."""
    if not path.exists():
        raise UsageError(f"there is no baseline {path}: record it with --update-baseline")
    baseline = _read(path)
    for name in names:
        if name not in baseline.targets:
            others = f", only of {', '.join(baseline.targets)}" if baseline.targets else ""
            raise UsageError(
                plain(f"{path} has no record of {name}{others}: record it with --update-baseline")
            )
    return baseline


def hold(run: Run, baseline: Baseline, path: Path) -> Run:
    targets = [gated(t, run.selection, baseline.targets[t.name], str(path)) for t in run.targets]
    return replace(run, targets=targets)


def hold_anew(run: Run) -> Run:
    """For a run that was joined from pieces, each with its own gate."""
    return replace(run, targets=list(map(held_anew, run.targets)))


def _record(run: Run, path: Path) -> tuple[Run, list[str]]:
    """The run as held to the updated file, and a line for each thing that the update did."""
    if idle := [target.name for target in run.targets if target.computed_nothing]:
        return run, [plain(f"{path} is left as it was, since {idle[0]} computed no case.")]
    for target in run.targets:
        check_whole(target)
    # The file is read again under a lock, so that shards which record side by side lose nothing.
    with files.locked(path):
        baseline = _read(path)
        removed = [each for t in run.targets for each in baseline.record(t, run.environment)]
        text = baseline.text()
        written = Baseline(str(path), text)
        files.write(path, text.encode())
    entries = [entry for t in run.targets for entry in written.targets[t.name].entries]
    lines = [
        f"Removed {entry.op} {entry.cause}"
        + (f", whose reason was: {entry.reason}" if entry.reason else ".")
        for entry in removed
    ]
    bare = sum(not entry.reason.strip() for entry in entries)
    lines.append(
        f"Recorded {counted(len(entries), 'known finding')} in {path}"
        + (f"; {bare} still without a reason." if bare else ".")
    )
    return hold(run, written, path), list(map(plain, lines))


def prepare(path: Path | None, names: Iterable[str], update: bool) -> Baseline | None:
    """Finds what is wrong with the file before a long run. None unless it is to be held to."""
    if not update:
        return load(path, names) if path else None
    if path is None:
        raise UsageError("--update-baseline needs a file: give --baseline FILE")
    files.check_writable(path)
    _read(path)
    return None


def records(
    path: Path | None, prepared: Baseline | None, names: Iterable[str]
) -> dict[str, Record]:
    """What says which sample each target runs. With a path and nothing prepared, for an update."""
    if path is None:
        return {}
    targets = (prepared or _read(path)).targets
    known = {name: targets.get(name, Known()) for name in names}
    return {n: Record(each.ran, each.sampled, prepared is None) for n, each in known.items()}


def lenient(prepared: Baseline | None) -> list[str]:
    """The targets whose record is older than the refusal of a gap in what is checked."""
    known = prepared.targets if prepared else {}
    return [name for name, each in known.items() if each.oldest_edition < SECOND_LOOK]


def apply(run: Run, path: Path | None, prepared: Baseline | None) -> tuple[Run, list[str]]:
    """Holds the run to the baseline that `prepare` gave, or else records it."""
    if path is None:
        return run, []
    if any(target.unfinished for target in run.targets):
        return run, [plain(f"{path} was neither used nor changed, since the run is unfinished.")]
    return (hold(run, prepared, path), []) if prepared else _record(run, path)
