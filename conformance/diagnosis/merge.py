"""The parts of all cells merged into findings, most telling first. This runs no case."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from opconform.conformance.cases.case import Cell
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation, Finding, Part, Worst
from opconform.conformance.diagnosis.traits import SHORT_RUNGS, worded
from opconform.spec.answers import ALLOWANCES
from opconform.spec.operators import OPERATORS

# These say what was seen and not why, so they come after the causes that do.
_LESS_TELLING = ("refuses-valid", "accepts-invalid", "unexplained")
_OF_ARITHMETIC = {"precision", "integer-rounding"}
# A product of lengths can be reached with no one of them long.
_OF_PRODUCTS = {"launch-limit", "overflow"}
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


def _can_follow(part: Part, other: Part) -> bool:
    """Only a fault in the same mode can have a side effect there."""
    why, its = part.explanation, other.explanation
    is_near = (_family(other), other.mode) == (_family(part), part.mode)
    return is_near and its.cause in why.follows and why.cause not in its.follows


def _faults(parts: Iterable[Part]) -> list[tuple[list[Part], list[Part]]]:
    """Each fault's own parts, and the parts that are side effects of it."""
    linked = _linked(parts)

    def causes(part: Part, place: int) -> Iterator[tuple[Part, int]]:
        for at, fault in enumerate(linked if part.explanation.follows else ()):
            # So many accepted calls are a check that is missing, and no side effect.
            is_many = _cases(linked[place]) > _cases(fault)
            if at != place and not (part.explanation.cause == "accepts-invalid" and is_many):
                yield from ((other, at) for other in fault if _can_follow(part, other))

    found: list[tuple[list[Part], list[Part]]] = [([], []) for _ in linked]
    for place, fault in enumerate(linked):
        for part in fault:
            roots = (at for other, at in causes(part, place) if not any(causes(other, at)))
            root = next(roots, None)
            (found[place][0] if root is None else found[root][1]).append(part)
    return [(own, effects) for own, effects in found if own]


def _among(words: Collection[str], ran: Collection[str]) -> list[str]:
    """The modes or dtypes that fail, if they are few and others ran."""
    few = bool(set(ran) - set(words)) and len(words) <= _MOST_LISTED
    return [" or ".join(sorted(words))] if few else []


def _conditions(parts: Sequence[Part], cells: Collection[Cell], every: Sequence[Part]) -> list[str]:
    """`every` has the parts of all the findings."""
    ops, modes = {part.op for part in parts}, {part.mode for part in parts}
    dtypes = {part.dtype for part in parts}
    ran = [cell for cell in cells if cell.op in ops]
    # Where a cell has failures of its own, those may be why the example fails there.
    failing = {(part.mode, part.dtype) for part in every if part.op in ops}
    for mode, dtype in {cell for part in parts for cell in part.elsewhere} - failing:
        modes.add(mode)
        dtypes.add(dtype)
    shared = set.intersection(*(set(part.shared) for part in parts))
    why = parts[0].explanation
    if {why.cause, why.mechanism} & _OF_PRODUCTS:
        shared -= SHORT_RUNGS
    return [
        *_among(modes, {cell.mode for cell in ran} - {"unknown"}),
        *_among(dtypes, {cell.dtype for cell in ran if cell.mode in modes}),
        *worded(shared & {trait for part in parts for trait in part.telling}),
    ]


def _hidden_by(parts: Sequence[Part], cause: str) -> list[str]:
    seen = {trait for part in parts for trait in part.seen}
    spared = {trait for part in parts for trait in part.spared} - seen
    return family_of(parts[0].op).hidden_by(cause, spared)


def error_of(parts: Sequence[Part]) -> str:
    """In the dtype of the example, since errors in different dtypes do not compare."""
    largest, share = (
        max(getattr(p, name) for p in parts) for name in ("largest_error", "of_bound")
    )
    if not largest:
        return ""
    return f"up to {largest:.3g}" + (
        f", {float(f'{share:.2g}'):,.10g} times the bound" if 1 < share < 1000 else ""
    )


def _worst(parts: Sequence[Part], best: Part) -> Worst | None:
    """In the dtype of the example, unless another is much worse off."""
    shares = [
        (part.worst.share * (2 if part.dtype == best.dtype else 1), part.worst.id, part.worst)
        for part in parts
        if part.worst
    ]
    worst = max(shares, key=lambda each: each[:2])[2] if shares else None
    return worst if worst and worst.id != best.example.id else None


def _allow(parts: Sequence[Part], why: Explanation, cases: int) -> str:
    """The bound of an allowance can also cover a fault of another kind, which it would hide."""
    if not {why.cause, why.mechanism} & _OF_ARITHMETIC:
        return ""
    cleared = sum((Counter(part.cleared) for part in parts), Counter())
    for rule, count in cleared.most_common(1):
        if count == cases:
            return f"--allow {ALLOWANCES[rule]} would excuse all of these"
        if 2 * count > cases:
            return f"--allow {ALLOWANCES[rule]} would excuse {count:,} of these"
    return ""


def _fix(parts: Sequence[Part], best: Part) -> str:
    """One fault can need another mend in each mode."""
    fixes = {best.mode: best.explanation.fix}
    for part in sorted(parts, key=lambda part: (-part.cases, part.mode, part.dtype, part.op)):
        fixes.setdefault(part.mode, part.explanation.fix)
    modes = defaultdict(list)
    for mode, fix in fixes.items():
        if fix:
            modes[fix].append(mode)
    if len(modes) < 2:
        return best.explanation.fix
    return ". ".join(f"For {', '.join(sorted(its))}: {fix}" for fix, its in modes.items())


def _preference(part: Part) -> tuple[bool, bool, bool, int, str]:
    """Forward float32 makes the plainest example."""
    example = part.example
    backward = OPERATORS[part.op].backward
    return not example.elements, backward, part.dtype != "float32", example.elements, example.id


def _finding(
    own: Sequence[Part],
    effects: Sequence[Part],
    cells: Collection[Cell],
    command: Sequence[str],
    every: Sequence[Part],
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
        conditions=_conditions(parts, cells, every),
        hidden_by=_hidden_by(parts, why.cause),
        error=error_of([part for part in own if part.dtype == best.dtype]),
        fix=_fix(own, best),
        allow=_allow(parts, why, cases),
        smallest=example.id,
        replay=shlex.join([*command, "--case", example.id]),
        example=example,
        worst=_worst(own, best),
    )


def _rank(found: Finding) -> tuple[bool, bool, int, str]:
    return found.verdict == "not_run", found.cause in _LESS_TELLING, -found.cases, found.smallest


def findings(
    parts: Iterable[Part], cells: Collection[Cell], command: Sequence[str]
) -> list[tuple[Finding, list[Part]]]:
    """Each with its parts.

    `cells` are those in which the target computed something; `command` starts a replay.
    """
    every = list(parts)
    found = [
        (_finding(own, more, cells, command, every), own + more) for own, more in _faults(every)
    ]
    return sorted(found, key=lambda pair: _rank(pair[0]))
