"""A sample for a target that is slow on each case, so that none may be wasted.

The modes take turns. Each begins with its pitfalls, such as ties, and with its axes of length 1. A
case that the target declines is replaced. A family may have a module of its name here, whose
`pitfalls(case)` names those that a case has.
"""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from opconform.conformance.cases.case import Case
from opconform.spec.answers import Standing
from opconform.spec.operators import family_modules

# Puts cases to the target, and says of each whether it was declined.
Scout = Callable[[Sequence[Case]], Sequence[bool]]

_FAMILIES = family_modules(f"{__package__}.{{}}")
# The fewest cases that are tried together, so that the workers have something to share.
_WAVE = 32
# A kind of call that was declined this often, and never computed, waits until all else is spent.
_PATIENCE = 3
# The part of a turn that a mode pays for a pitfall.
_PITFALL_TURN = 0.3
# A mode that has declined n calls, and computed none, waits for n^2 times this many turns.
_DECLINE_TURN = 0.03
# Each pitfall and kind of unit axis is taken this often, since a fault may be in only one axis.
_PASSES = 3
# A mode gets one call that it must refuse for so many that it has computed.
_COMPUTED_A_REFUSAL = 10
# A mode's every third case is any case at all, even while it has pitfalls left.
_PLAIN_EVERY = 3
_MOST_DECLINES_A_CASE, _MOST_DECLINES_BESIDES = 10, 1000


def _options(case: Case) -> tuple[str, ...]:
    return tuple(word for word, is_true in case.operator.words.items() if is_true(case.call))


def _array(case: Case) -> Hashable:
    return case.dtype, len(case.shape), case.layout == "dense"


def _kind(case: Case) -> Hashable:
    """What a target mostly goes by when it declines a call."""
    return _array(case), case.ruling.standing, _options(case)


def _has_answer(case: Case) -> bool:
    return case.ruling.standing in (Standing.VALID, Standing.OPTIONAL)


def _pitfalls(case: Case) -> set[str]:
    family = _FAMILIES.get(case.operator.family)
    return family.pitfalls(case) if family else set()


def _unit_axes(case: Case) -> Iterator[str]:
    for n, m in zip(case.shape, case.forward_shape, strict=False):
        if min(n, m) == 1 < max(n, m):
            yield f"{'from' if n == 1 else 'to'} length 1 with {_options(case)}"


@dataclass(frozen=True)
class _Sharp:
    """A case at which kernels go wrong. `edges` names each way in which it is one."""

    case: Case
    kind: Hashable
    edges: frozenset[str]


def _turn(case: Case, edges: frozenset[str]) -> float:
    return _PITFALL_TURN if edges and _pitfalls(case) else 1


class _Mode:
    """The cases of one operator and mode, in the order in which they are worth their time.

    `likely` is shared by all modes, and has the kinds of array that any of them has taken.
    """

    def __init__(self, cases: list[Case], seed: int, likely: set[Hashable]) -> None:
        first, self._likely = cases[0], likely
        shuffled = random.Random(f"{seed} {first.op} {first.call.mode}").sample(cases, len(cases))
        self._spent_turns, self._pass, self._answers, self._refusals = 0.0, 1, 0, 0
        self.has_answers = any(map(_has_answer, cases))
        self._plain, self._waiting = deque(shuffled), deque[Case]()
        self._taken: set[Case] = set()
        self._sharp = [each for each in self._sharp_ones(shuffled) if each.edges]
        self._covered = Counter[str]()
        self._declines = Counter[Hashable]()
        self._computed: set[Hashable] = set()

    @staticmethod
    def _sharp_ones(cases: list[Case]) -> Iterator[_Sharp]:
        for case in cases:
            if case.ruling.standing is Standing.VALID and all(case.shape):
                edges = frozenset({*_pitfalls(case), *_unit_axes(case)})
                yield _Sharp(case, _kind(case), edges)

    @property
    def turns(self) -> float:
        """The mode with the fewest is next."""
        waiting = 0 if self._computed else _DECLINE_TURN * self._declines.total() ** 2
        return self._spent_turns + waiting

    def _is_doubtful(self, kind: Hashable) -> bool:
        return kind not in self._computed and self._declines[kind] >= _PATIENCE

    def _next_sharp(self) -> _Sharp | None:
        covered = {edge for edge, times in self._covered.items() if times >= self._pass}

        def worth(each: _Sharp) -> tuple[bool, bool, int, bool, int]:
            is_likely, is_main = _array(each.case) in self._likely, each.case.dtype == "float32"
            news = len(each.edges - covered)
            doubt = 0 if each.kind in self._computed else self._declines[each.kind]
            return is_likely, is_main, -doubt, each.case.layout == "dense", news

        useful = (
            each
            for each in self._sharp
            if not (each.edges <= covered or each.case in self._taken)
            and not self._is_doubtful(each.kind)
        )
        best = max(useful, key=worth, default=None)
        if best is None and self._computed and self._pass < _PASSES:
            self._pass += 1
        return best

    def _is_early(self, case: Case, answers: int) -> bool:
        """That a mode refuses a bad call says little until it has computed so many good ones."""
        return self.has_answers and not _has_answer(case) and self._answers < answers

    def _next_plain(self) -> Case | None:
        while self._plain:
            case = self._plain.popleft()
            if case in self._taken:
                continue
            is_early = self._is_early(case, _COMPUTED_A_REFUSAL * self._refusals + 1)
            if not (is_early or self._is_doubtful(_kind(case))):
                return case
            self._waiting.append(case)
        while self._waiting:
            case = self._waiting.popleft()
            if not (case in self._taken or self._is_early(case, 1)):
                return case
        return None

    def take(self) -> tuple[Case, frozenset[str]] | None:
        """The next case, and its edges, which count as covered until it is declined."""
        is_plain = (len(self._taken) + 1) % _PLAIN_EVERY == 0
        sharp = None if is_plain else self._next_sharp()
        if (case := sharp.case if sharp else self._next_plain()) is None:
            return None
        edges = sharp.edges if sharp else frozenset()
        self._taken.add(case)
        self._covered.update(edges)
        self._spent_turns += _turn(case, edges)
        if not _has_answer(case):
            self._refusals += 1
        return case, edges

    def learn(self, case: Case, edges: frozenset[str], was_declined: bool) -> None:
        if was_declined:
            self._covered.subtract(edges)
            self._declines[_kind(case)] += 1
            self._spent_turns -= _turn(case, edges)
        elif _has_answer(case):
            self._computed.add(_kind(case))
            self._answers += 1
            self._likely.add(_array(case))


def _wave(modes: list[_Mode], count: int) -> Iterator[tuple[_Mode, Case, frozenset[str]]]:
    """A mode that has run out of cases leaves the list."""
    while count and modes:
        mode = min(modes, key=lambda mode: mode.turns)
        if taken := mode.take():
            yield mode, *taken
            count -= 1
        else:
            modes.remove(mode)


def spend(cases: list[Case], count: int, seed: int, scout: Scout | None = None) -> set[Case]:
    """`count` cases that the target does not decline, or fewer if it has no more.

    If it declines all, they are `count` of those. Without a scout, it is taken to decline none.
    """
    by_mode = defaultdict(list)
    for case in cases:
        by_mode[case.op, case.call.mode].append(case)
    ordered = sorted(by_mode.values(), key=lambda alike: alike[0].operator.backward)
    likely: set[Hashable] = set()
    modes = [_Mode(alike, seed, likely) for alike in ordered]
    modes.sort(key=lambda mode: not mode.has_answers)
    spent: list[Case] = []
    declined: list[Case] = []
    most_declines = _MOST_DECLINES_A_CASE * count + _MOST_DECLINES_BESIDES
    while modes and len(spent) < count and len(declined) < most_declines:
        wave = list(_wave(modes, min(count - len(spent), max(_WAVE, len(spent)))))
        replies = scout([case for _, case, _ in wave]) if scout else [False] * len(wave)
        for (mode, case, edges), was_declined in zip(wave, replies, strict=True):
            mode.learn(case, edges, was_declined)
            (declined if was_declined else spent).append(case)
    if any(map(_has_answer, spent)):
        return set(spent)
    return set([*declined, *spent][:count])
