"""Which cases fail and how, in a few characters.

A *lot* is the cases of one cell that come from one place: the quick tier, what the full tier
adds, or one id that the user gave. It is the unit that a baseline pins.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import Annotated, NamedTuple

from msgspec import Meta

from opconform.conformance.cases.ids import fingerprint
from opconform.conformance.judging.judgement import Check, Judgement, Verdict
from opconform.conformance.judging.reply import Symptom

Hex = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]

# An error within this factor of its bound may be on the other side of it on another machine.
_EDGE = 1.5
# These span at most 2^40 of the 2^64 digests, so chance passes for noise once in 2^24 times.
_MOST_AT_EDGE = 40


@dataclass(frozen=True)
class Pin:
    """Some failing cases. Pins add up, so it does not matter how a diagnosis divides them.

    `digest` is the XOR of the fingerprints of their ids. After a dash comes the same for their
    symptoms, unless all have wrong values. `error` is the sum of their errors' logarithms.
    """

    cases: Annotated[int, Meta(ge=0)]
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}(-[0-9a-f]{4})?\Z")]
    error: Annotated[float, Meta(ge=-1e12, le=1e12)] = 0.0

    @property
    def which(self) -> int:
        return int(self.digest[:16], 16)

    @property
    def how(self) -> int:
        return int(self.digest[17:] or "0", 16)


def _pin(cases: int, which: Iterable[int], how: Iterable[int], errors: Iterable[float]) -> Pin:
    symptoms = reduce(xor, how, 0) % 2**16
    digest = f"{reduce(xor, which, 0):016x}" + (f"-{symptoms:04x}" if symptoms else "")
    return Pin(cases, digest, round(math.fsum(errors), 1))


def total(pins: Iterable[Pin]) -> Pin:
    every = list(pins)
    return _pin(
        sum(each.cases for each in every),
        (each.which for each in every),
        (each.how for each in every),
        (each.error for each in every),
    )


def _is_bounded(judgement: Judgement) -> bool:
    return judgement.difference is not None and judgement.difference.bound is not None


def _error(judgement: Judgement) -> float:
    """In bits. Against a bound it starts from zero, so a case that crosses one adds little."""
    found = judgement.difference
    if found is None:
        return judgement.distance
    if _is_bounded(judgement):
        return math.log2(max(judgement.of_bound, 1))
    return math.log2(found.wrong) + math.log2(found.largest_error or 1)


class Judged(NamedTuple):
    """A case with all that was judged of it. The first check is that of its first call."""

    id: str
    checks: Sequence[Check]

    def seen_by(self, edition: int) -> list[tuple[str, Judgement]]:
        """The checks that this edition has, each under a name of its own."""
        return [
            (f"{self.id} {check.label}" if check.label else self.id, check.judgement)
            for check in self.checks
            if check.is_in(edition) and not check.is_measure
        ]

    @property
    def is_revised(self) -> bool:
        return self.checks[0].superseded

    @property
    def fails_now(self) -> bool:
        return any(check.judgement.fails and not check.superseded for check in self.checks)

    def measured_by(self, edition: int) -> float:
        measures = (each for each in self.checks if each.is_measure and each.is_in(edition))
        return sum(each.judgement.distance for each in measures)


def pin(cases: Sequence[Judged], edition: int) -> Pin:
    """Of those that fail in this edition."""
    failing = [[each for each in case.seen_by(edition) if each[1].fails] for case in cases]
    failures = [each for checks in failing for each in checks]
    return _pin(
        sum(map(bool, failing)),
        (fingerprint(name) for name, _ in failures),
        (
            fingerprint(f"{name} {each.verdict} {each.symptom and each.symptom.name}")
            for name, each in failures
            if each.symptom is not Symptom.VALUES
        ),
        [*(_error(each) for _, each in failures), *(case.measured_by(edition) for case in cases)],
    )


def _mark(ids: Sequence[str]) -> str:
    return f"{len(ids)} {fingerprint(' '.join(sorted(ids))) % 2**32:08x}" if ids else ""


@dataclass(frozen=True, kw_only=True)
class Lot:
    """`ran` and `unsupported` are a count and a digest. `unsupported` may also be "all" or "".

    `edge` has the fingerprints of the cases that rounding could move across their bound, and
    `noise` is how far rounding could move the `error` of the lot's pins. `unseen` counts the
    failing cases of which a later edition pins more. `withdrawn` pins those that fail in this
    edition alone, and so are in no finding.
    """

    ran: Annotated[str, Meta(pattern=r"\A\d{1,9} [0-9a-f]{8}\Z")]
    unsupported: Annotated[str, Meta(pattern=r"\A(|all|\d{1,9} [0-9a-f]{8})\Z")]
    edge: Annotated[list[Hex], Meta(max_length=_MOST_AT_EDGE)]
    noise: float
    unseen: int = 0
    withdrawn: Pin | None = None

    def _could_flip(self, difference: int) -> bool:
        """Whether that is the XOR of some of the cases at the edge, by Gaussian elimination."""
        basis: list[int] = []
        for value in [*(int(each, 16) for each in self.edge), difference]:
            for known in basis:
                value = min(value, value ^ known)
            basis.append(value)
        return basis[-1] == 0

    def same_cases(self, before: Pin, now: Pin) -> bool:
        """Where nothing failed before, no failure is put down to rounding."""
        if before.which == now.which:
            return before.cases == now.cases
        near = before.cases and abs(before.cases - now.cases) <= len(self.edge)
        return bool(near) and self._could_flip(before.which ^ now.which)

    def alike(self, before: Pin, now: Pin) -> bool:
        """Whether the two differ by no more than the last bits of another machine would."""
        close = abs(now.error - before.error) <= 0.5 + self.noise
        return close and before.how == now.how and self.same_cases(before, now)


def lot(cases: Sequence[Judged], edition: int) -> Lot:
    """Of cases that this edition has."""
    firsts = (next(each for each in case.checks if each.is_in(edition)) for case in cases)
    computed = any(first.judgement.computed for first in firsts)
    withdrawn = pin([case for case in cases if case.is_revised and not case.fails_now], edition)
    judged = [each for case in cases for each in case.seen_by(edition)]
    declined = [name for name, judgement in judged if judgement.verdict is Verdict.UNSUPPORTED]
    edge = sorted(
        (abs(math.log(judgement.of_bound)), id)
        for id, judgement in judged
        if (1 < judgement.of_bound < _EDGE and _is_bounded(judgement))
        or (judgement.of_bound > 1 / _EDGE and not judgement.fails)
    )
    # Rounding moves an error by less than its bound: much of a slight one, none of a gross one.
    shares = [max(each.of_bound, 1) for _, each in judged if _is_bounded(each)]
    noise = sum(1 / share for share in shares) + math.sqrt(len(shares)) / 4
    return Lot(
        ran=_mark([case.id for case in cases]),
        unsupported=_mark(declined) if computed or not declined else "all",
        edge=[f"{fingerprint(id):016x}" for _, id in edge[:_MOST_AT_EDGE]],
        noise=round(noise, 1),
        unseen=sum(
            case.checks[0].judgement.fails and any(each.edition > edition for each in case.checks)
            for case in cases
            if not case.is_revised or case.fails_now
        ),
        withdrawn=withdrawn if withdrawn.cases else None,
    )
