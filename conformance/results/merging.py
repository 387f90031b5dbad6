"""Several saved runs as one: shards joined into the run that they split, others side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace

from opconform.conformance.results.record import Environment, Run, TargetRun, departures
from opconform.conformance.results.tally import target_run
from opconform.errors import UsageError
from opconform.spec.rules import rules

Named = tuple[str, Run]


def with_targets(run: Run, targets: list[TargetRun]) -> Run:
    return replace(run, targets=targets, witness=departures(targets))


def joined(pieces: Sequence[TargetRun]) -> TargetRun:
    """One target from runs of different cells. Its gate is the first's, and must be held anew."""
    cells = [cell for piece in pieces for cell in piece.cells]
    unfinished = any(piece.unfinished for piece in pieces)
    gate = None if unfinished else pieces[0].gate
    return replace(target_run(pieces[0], cells), gate=gate, unfinished=unfinished)


def _facts(run: Run, target: TargetRun) -> dict[str, object]:
    """What shards must agree on. Their machines may differ."""
    assert target.shard is not None
    return {
        "number of shards": target.shard.count,
        "version of opconform": run.environment.opconform,
        "version of PyTorch": run.environment.torch,
        "edition": target.edition,
        "strictness": target.strict,
        "version of the target": target.version,
        "array library": re.findall(r"; (\S+) arrays", target.about),
        "selection": run.selection,
        "cases": target.shard.matrix,
        "baseline": target.gate and target.gate.known,
    }


def _unsharded(name: str, shards: Sequence[tuple[str, Run, TargetRun]]) -> TargetRun:
    first, facts = shards[0][0], _facts(*shards[0][1:])
    files: dict[int, str] = {}
    for file, run, target in shards:
        assert target.shard is not None
        index, count = target.shard.index, target.shard.count
        if differing := [key for key, fact in _facts(run, target).items() if fact != facts[key]]:
            raise UsageError(
                f"{file} is from another matrix than {first}: they differ in their {differing[0]}"
            )
        if index in files:
            raise UsageError(
                f"shard {index}/{count} of {name} is given twice: {files[index]} and {file}"
            )
        files[index] = file
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in files]:
        raise UsageError(f"a shard of {name} is missing: {', '.join(missing)}")
    return replace(joined([target for _, _, target in shards]), shard=None)


def join_shards(runs: Iterable[Named]) -> list[Named]:
    """Raises UsageError for a set with a shard missing, doubled or from another matrix."""
    whole, shards = [], defaultdict(list)
    for file, run in runs:
        if not any(target.shard for target in run.targets):
            whole.append((file, run))
        for target in run.targets:
            if target.shard:
                shards[target.name].append((file, run, target))
    for name, each in shards.items():
        file, run, _ = each[0]
        whole.append((file, with_targets(run, [_unsharded(name, each)])))
    return whole


def gone_quirks(environment: Environment) -> list[str]:
    """Those that only some CPUs or other releases show are not gone for being absent."""
    absent = [rule for rule, present in environment.quirks.items() if not present]
    return [
        rule
        for rule in absent
        if not (rule in rules() and (rules()[rule].cpu or rules()[rule].since))
    ]


def side_by_side(runs: Sequence[Named]) -> Run:
    """A target that occurs twice gets the name of its run, and each says where it ran."""
    first, environments = runs[0][1], [run.environment for _, run in runs]
    names = Counter(target.name for _, run in runs for target in run.targets)
    differ = any(environment != first.environment for environment in environments)
    targets, notes = [], [note for _, run in runs for note in run.notes]
    for label, run in runs:
        where = f"; PyTorch {run.environment.torch}, Python {run.environment.python}"
        for target in run.targets:
            name = f"{target.name} ({label})" if names[target.name] > 1 else target.name
            about = target.about + (where if differ else "")
            # An old run has its -k only in the selection, of which the first alone is kept.
            keywords = target.keywords if run.mixed else run.selection.keywords
            targets.append(replace(target, name=name, about=about, keywords=keywords))
    strict = [target.name for target in targets if target.strict]
    if 0 < len(strict) < len(targets):
        notes.append(f"Judged with --strict, unlike the others: {', '.join(strict)}.")
    quirks = {
        rule: any(e.quirks.get(rule) for e in environments) for rule in first.environment.quirks
    }
    for environment in environments:
        if gone := [rule for rule in gone_quirks(environment) if quirks.get(rule)]:
            notes.append(
                f"Quirks that are gone from PyTorch {environment.torch}: {', '.join(gone)}"
            )
    versions = {
        field.name: ", ".join(
            filter(None, dict.fromkeys(getattr(each, field.name) for each in environments))
        )
        for field in fields(Environment)
        if field.name != "quirks"
    }
    return Run(
        environment=Environment(**versions, quirks=quirks),
        selection=first.selection,
        mixed=any(run.mixed or run.selection != first.selection for _, run in runs),
        notes=list(dict.fromkeys(notes)),
        witness=departures(targets),
        targets=targets,
    )
