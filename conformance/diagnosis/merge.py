"""The parts of all cells merged into findings, most telling first. This runs no case."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from opconform.conformance.cases import Cell
from opconform.conformance.diagnosis.finding import Finding, Part
from opconform.conformance.diagnosis.traits import HIDING, worded
from opconform.conformance.operators import OPERATORS
from opconform.spec.answers import ALLOWANCES

# These say what was seen and not why, so they come after the causes that do.
_LESS_TELLING = ("refuses-valid", "accepts-invalid", "unexplained")
_MOST_LISTED = 5


def _family(part: Part) -> str:
    return OPERATORS[part.op].family


def _faults(parts: Iterable[Part]) -> list[tuple[list[Part], list[Part]]]:
    """Each fault's own parts, and the parts that are side effects of it."""
    groups: dict[tuple[str, ...], list[Part]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: (part.op, part.mode, part.dtype)):
        why = part.explanation
        groups[_family(part), part.verdict, why.cause, why.mechanism].append(part)
    leaders = {
        key: [p for p in group if not p.explanation.follows] for key, group in groups.items()
    }
    by_size = sorted(leaders, key=lambda key: (-sum(p.cases for p in leaders[key]), key))
    effects: dict[tuple[str, ...], list[Part]] = defaultdict(list)
    for key, group in groups.items():
        for part in [each for each in group if each.explanation.follows]:
            # Only a fault in the same mode can have this side effect.
            found = (
                other
                for cause in part.explanation.follows
                for other in by_size
                if (other[0], other[2]) == (key[0], cause)
                and any(leader.mode == part.mode for leader in leaders[other])
            )
            if (leader := next(found, None)) is not None:
                group.remove(part)
                effects[leader].append(part)
    return [(group, effects[key]) for key, group in groups.items() if group]


def _among(words: Collection[str], ran: Collection[str]) -> list[str]:
    """The modes or dtypes that fail, if they are few and others ran."""
    few = len(words) < len(ran) and len(words) <= _MOST_LISTED
    return [" or ".join(sorted(words))] if few else []


def _conditions(parts: Sequence[Part], cells: Collection[Cell]) -> list[str]:
    ops, modes = {part.op for part in parts}, {part.mode for part in parts}
    ran = [cell for cell in cells if cell.op in ops]
    dtypes = {cell.dtype for cell in ran if cell.mode in modes}
    shared = set.intersection(*(set(part.shared) for part in parts))
    telling = shared & {trait for part in parts for trait in part.telling}
    return [
        *_among(modes, {cell.mode for cell in ran} - {"unknown"}),
        *_among({part.dtype for part in parts}, dtypes),
        # What a handful of cases share is mostly chance.
        *(worded(telling) if sum(part.cases for part in parts) > 3 else []),
    ]


def _hidden_by(parts: Sequence[Part]) -> list[str]:
    seen = {trait for part in parts for trait in part.seen}
    spared = {trait for part in parts for trait in part.spared} - seen
    if spared & {"whole-number ratios", "enlargements"}:
        spared.discard("whole-number enlargements")
    return [trait for trait in HIDING if trait in spared]


def _error(parts: Sequence[Part]) -> str:
    """In the dtype of the example, since errors in different dtypes do not compare."""
    largest, share = (
        max(getattr(p, name) for p in parts) for name in ("largest_error", "of_bound")
    )
    if not largest:
        return ""
    return f"up to {largest:.3g}" + (f", {share:,.3g} times the bound" if share > 1 else "")


def _allow(parts: Sequence[Part], cases: int) -> str:
    cleared = sum((Counter(part.cleared) for part in parts), Counter())
    for rule, count in cleared.most_common(1):
        if count == cases:
            return f"--allow {ALLOWANCES[rule]} would excuse all of these"
        if 2 * count > cases:
            return f"--allow {ALLOWANCES[rule]} would excuse {count:,} of these"
    return ""


def _preference(part: Part) -> tuple[bool, bool, bool, int, str]:
    """Forward float32 makes the plainest example."""
    example = part.example
    backward = OPERATORS[part.op].backward
    return not example.elements, backward, part.dtype != "float32", example.elements, example.id


def _finding(
    own: Sequence[Part], effects: Sequence[Part], cells: Collection[Cell], command: Sequence[str]
) -> Finding:
    parts = [*own, *effects]
    # Of several wordings of one fault, the one that most cases got is the surest.
    votes = sum((Counter({part.explanation.summary: part.cases}) for part in own), Counter())
    best = min(
        own, key=lambda p: (-votes[p.explanation.summary], p.explanation.summary, _preference(p))
    )
    why, example, cases = best.explanation, best.example, sum(part.cases for part in parts)
    return Finding(
        op=best.op,
        ops=[op for op in OPERATORS if any(part.op == op for part in parts)],
        verdict=best.verdict,
        cause=why.cause,
        cases=cases,
        summary=why.summary,
        rule=why.rule or example.rule,
        conditions=_conditions(parts, cells),
        hidden_by=_hidden_by(parts),
        error=_error([part for part in own if part.dtype == best.dtype]),
        fix=why.fix,
        allow=_allow(parts, cases),
        smallest=example.id,
        replay=shlex.join([*command, "--case", example.id]),
        example=example,
    )


def findings(
    parts: Iterable[Part], cells: Collection[Cell], command: Sequence[str]
) -> list[Finding]:
    """`cells` are those in which the target computed something; `command` starts a replay."""
    found = [_finding(own, effects, cells, command) for own, effects in _faults(parts)]
    return sorted(
        found,
        key=lambda f: (f.verdict == "not_run", f.cause in _LESS_TELLING, -f.cases, f.smallest),
    )
