"""The parts of all cells merged into findings, most telling first. This runs no case."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from opconform.conformance.cases.case import Cell
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Finding, Part
from opconform.conformance.diagnosis.traits import worded
from opconform.spec.answers import ALLOWANCES
from opconform.spec.operators import OPERATORS

# These say what was seen and not why, so they come after the causes that do.
_LESS_TELLING = ("refuses-valid", "accepts-invalid", "unexplained")
_MOST_LISTED = 5


def _family(part: Part) -> str:
    return OPERATORS[part.op].family


def _cases(parts: Iterable[Part]) -> int:
    return sum(part.cases for part in parts)


def _linked(parts: Iterable[Part]) -> list[list[Part]]:
    """Parts with one cause are one fault if they share its mechanism, or the mode it is in."""
    faults: list[tuple[set[tuple[str, ...]], list[Part]]] = []
    for part in sorted(parts, key=lambda part: (part.op, part.mode, part.dtype, part.example.id)):
        why = part.explanation
        cause = _family(part), part.verdict, why.cause
        links = {(*cause, "by", why.mechanism)}
        links |= {(*cause, "in", part.mode)} if why.cause in ("coordinate", "filter") else set()
        joined = [fault for fault in faults if fault[0] & links]
        faults = [fault for fault in faults if not fault[0] & links]
        members = [each for _, its_parts in joined for each in its_parts]
        faults.append((links.union(*(known for known, _ in joined)), [*members, part]))
    return sorted((own for _, own in faults), key=lambda own: (-_cases(own), own[-1].example.id))


def _explains(fault: Sequence[Part], part: Part, its_fault: Sequence[Part]) -> bool:
    """Only a fault in the same mode can have a side effect there."""
    if part.explanation.cause == "accepts-invalid" and _cases(its_fault) > _cases(fault):
        return False  # so many are a check that is missing, not a side effect
    return any(
        (_family(other), other.mode) == (_family(part), part.mode)
        and other.explanation.cause in part.explanation.follows
        and not other.explanation.follows
        for other in fault
    )


def _faults(parts: Iterable[Part]) -> list[tuple[list[Part], list[Part]]]:
    """Each fault's own parts, and the parts that are side effects of it."""
    linked = _linked(parts)
    found: list[tuple[list[Part], list[Part]]] = [([], []) for _ in linked]
    for (own, _), fault in zip(found, linked, strict=True):
        for part in fault:
            causes = (
                effects
                for (_, effects), other in zip(found, linked, strict=True)
                if part.explanation.follows and other is not fault and _explains(other, part, fault)
            )
            next(causes, own).append(part)
    return [(own, effects) for own, effects in found if own]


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
        *(worded(telling) if _cases(parts) > 3 else []),
    ]


def _hidden_by(parts: Sequence[Part], cause: str) -> list[str]:
    seen = {trait for part in parts for trait in part.seen}
    spared = {trait for part in parts for trait in part.spared} - seen
    return family_of(parts[0].op).hidden_by(cause, spared)


def _error(parts: Sequence[Part]) -> str:
    """In the dtype of the example, since errors in different dtypes do not compare."""
    largest, share = (
        max(getattr(p, name) for p in parts) for name in ("largest_error", "of_bound")
    )
    if not largest:
        return ""
    return f"up to {largest:.3g}" + (
        f", {float(f'{share:.2g}'):,.10g} times the bound" if 1 < share < 1000 else ""
    )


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
    wording = max(
        own,
        key=lambda p: (
            not p.explanation.follows,
            votes[p.explanation.summary],
            p.explanation.summary,
        ),
    ).explanation.summary
    best = min((part for part in own if part.explanation.summary == wording), key=_preference)
    why, example, cases = best.explanation, best.example, _cases(parts)
    return Finding(
        op=best.op,
        ops=[op for op in OPERATORS if any(part.op == op for part in parts)],
        verdict=best.verdict,
        cause=why.cause,
        cases=cases,
        summary=why.summary,
        rule=why.rule or example.rule,
        conditions=_conditions(parts, cells),
        hidden_by=_hidden_by(parts, why.cause),
        error=_error([part for part in own if part.dtype == best.dtype]),
        fix=why.fix,
        allow=_allow(parts, cases),
        smallest=example.id,
        replay=shlex.join([*command, "--case", example.id]),
        example=example,
    )


def _rank(found: Finding) -> tuple[bool, bool, int, str]:
    return found.verdict == "not_run", found.cause in _LESS_TELLING, -found.cases, found.smallest


def findings(
    parts: Iterable[Part], cells: Collection[Cell], command: Sequence[str]
) -> list[tuple[Finding, list[Part]]]:
    """Each with its parts.

    `cells` are those in which the target computed something; `command` starts a replay.
    """
    found = [(_finding(own, more, cells, command), own + more) for own, more in _faults(parts)]
    return sorted(found, key=lambda pair: _rank(pair[0]))
