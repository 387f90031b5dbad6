"""What was offered or asked for, and would not be checked. None of it may be part of a pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.errors import UsageError
from opconform.implementations.loading.functions import Signature, is_newer
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Offer
from opconform.spec.answers import Standing
from opconform.spec.operators import OPERATORS


def _refused(gaps: list[str], lenient: bool) -> list[str]:
    """Raises UsageError for the first gap. If `lenient`, gives a note for each instead."""
    if gaps and not lenient:
        raise UsageError(gaps[0])
    return [f"Not checked: {gap}. This is an error once the baseline is updated." for gap in gaps]


def _valid_cases(operator: str) -> Iterator[Case]:
    cells = matrix.cells(None if OPERATORS[operator].witnessed else "all")
    cases = (case for cell in cells if cell.op == operator for case in matrix.cases(cell))
    return (case for case in cases if case.ruling.standing is Standing.VALID)


def _takes_no_call(source: Source, signature: Signature, likely: Iterable[Case]) -> str:
    """Why the function can take no valid call at all, or "" if it can take one.

    The `likely` cases are tried first, which mostly saves drawing any others.
    """
    valid = (case for case in likely if case.ruling.standing is Standing.VALID)
    if any(not signature.lacking(case.call) for case in valid):
        return ""
    needed = Counter[str]()
    for case in _valid_cases(signature.operator):
        if not (lacking := signature.lacking(case.call)):
            return ""
        needed.update(lacking)
    if not needed:
        return ""
    instead = f" (it has {', '.join(signature.unknown)})" if signature.unknown else ""
    return (
        f"{signature.operator} in {source.text} can take no call, since it has no parameter "
        f"{needed.most_common(1)[0][0]}{instead}; it should be {signature.expected}"
    )


def _dropped(cases: Sequence[Case]) -> str:
    operators = " or ".join(dict.fromkeys(case.op for case in cases))
    more = f" and {len(cases) - 1:,} more" if len(cases) > 1 else ""
    return f"no {operators} for the case {case_id(cases[0])}{more}"


def _useless(source: Source, offer: Offer, operators: set[str], plan: Plan | None) -> list[str]:
    selected = dict.fromkeys(each for op, each in offer.signatures.items() if op in operators)
    reasons = (
        _takes_no_call(source, each, plan.first_cases(each.operator) if plan else ())
        for each in selected
    )
    return list(filter(None, reasons))


def of_functions(source: Source, offer: Offer, operators: set[str], lenient: bool) -> list[str]:
    """Raises UsageError if the function of one of these operators can take no call."""
    return _refused(_useless(source, offer, operators, None), lenient)


def of_target(source: Source, offer: Offer, plan: Plan, lenient: bool) -> list[str]:
    """Notes on what the plan leaves out. Raises UsageError where a pass would mislead."""
    for operator in plan.lacking:
        reason = offer.misfits.get(operator) or offer.misfits.get(OPERATORS[operator].gradient_of)
        if reason and plan.names(operator):
            raise UsageError(f"{operator} in {source.text} cannot be checked: {reason}")
    for operator in offer.lacking_mode:
        if len(modes := plan.modes(operator)) > 1:
            raise UsageError(
                f"{operator} in {source.text} has no mode parameter: add one, or say which mode "
                f"it implements, as in -k {min(modes)}"
            )
    if not any(map(plan.has_cases, plan.cells)):
        raise UsageError(
            f"the selection matches no case of {source.text}, "
            f"which offers {', '.join(offer.operators)}"
        )
    selected = {cell.op for cell in plan.cells}
    # A target that is older than an operator may hold that name for something else.
    is_old = not all(map(is_newer, offer.operators))
    unasked = {op for op in selected if is_old and is_newer(op) and not plan.names(op)}
    notes = _refused(_useless(source, offer, selected - unasked, plan), lenient)
    notes += (f"Not checked: {gap}." for gap in _useless(source, offer, unasked, plan))
    if plan.left_out:
        notes.append(f"Not checked: {source.name} has {_dropped(plan.left_out)}.")
    if source.builtin and Path(f"{source.text}.py").is_file():
        notes.append(f"{source.text} is the built-in target. Not checked: {source.text}.py.")
    return [*notes, *offer.doubts]


def of_sample(source: Source, plan: Plan, declined: Sequence[tuple[Case, str]]) -> list[str]:
    """Notes on what a sample leaves out. `declined` has each case it replaced, with the reason."""
    if not any(plan.batches()):
        raise UsageError(
            f"the selection matches no case of the sample that is pinned for {source.name}"
        )
    if not declined:
        return []
    modes = dict.fromkeys((case.op, case.call.mode) for case, _ in declined)
    had = {(case.op, case.call.mode) for batch in plan.batches() for case in batch}
    reason = Counter(why for _, why in declined if why).most_common(1)
    note = f"Not checked: {len(declined):,} calls that {source.name} declined"
    note += f", most often with {reason[0][0][:200]!r}." if reason else "."
    note += " The sample has others in their place."
    if missing := [" ".join(filter(None, mode)) for mode in modes if mode not in had]:
        note += f" It has no case of {', '.join(missing)}."
    return [note]


def of_run(selection: Selection, offers: Sequence[Offer], lenient: bool) -> list[str]:
    """Raises UsageError for a case that the user gave, and that no target has the operator of."""
    offered = {operator for offer in offers for operator in offer.operators}
    given = [case for case in selection.given() if case.op not in offered]
    notes = _refused([f"the targets have {_dropped(given)}"] if given else [], lenient)
    if apart := [c for c in selection.own if c.operator.witnessed == selection.by_convention]:
        how = "without" if selection.by_convention else "with"
        notes.append(f"Not checked: {len(apart):,} of your cases, which run {how} --convention.")
    return notes
