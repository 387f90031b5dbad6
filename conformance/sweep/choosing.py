"""The modes that a sweep runs: those that were asked for, and that the target offers."""

from collections.abc import Sequence
from dataclasses import dataclass

from opconform.conformance.selection import gaps
from opconform.conformance.sweep.families import CONVENTION_MODES, modes
from opconform.conformance.sweep.mode import SweepMode, Variant
from opconform.conformance.typed import choice
from opconform.errors import UsageError
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Offer
from opconform.spec.answers import Standing


def _bare(key: str) -> str:
    return key.partition("+")[0]


def _names(key: str, mode: SweepMode) -> tuple[str, ...]:
    """A mode's bare name brings its options with it."""
    return (*mode.groups, _bare(key), key)


def _has_answers(mode: SweepMode) -> bool:
    """An operator may have none in some dtype or rank."""
    cases = (case for second in mode.seconds(3, 5) for case in mode.cases(3, second))
    return any(case.ruling.standing is not Standing.INVALID for case in cases)


@dataclass(frozen=True)
class Asked:
    """`names` are those that the user gave. With none, `modes` has all that suit the variant."""

    names: tuple[str, ...]
    variant: Variant
    modes: dict[str, SweepMode]

    def named(self, name: str) -> list[SweepMode]:
        return [mode for key, mode in self.modes.items() if name in _names(key, mode)]


def asked(names: Sequence[str], convention: str | None, variant: Variant) -> Asked:
    """Raises UsageError for a name that is unknown, or whose modes do not suit the variant."""
    known = modes(convention and choice(convention, CONVENTION_MODES, "convention"), variant.dtype)
    form = " ".join(variant.arguments)
    if not known:
        raise UsageError(f"--convention {convention} has no mode with {form}")
    words = dict.fromkeys(name for key, mode in known.items() for name in _names(key, mode))
    listed = sorted(words, key=lambda word: "+" in word)
    wanted = tuple(choice(name.strip().lower(), listed, "mode") for name in names)
    varied = {
        key: mode.varied(variant)
        for key, mode in known.items()
        if not wanted or set(wanted) & set(_names(key, mode))
    }
    found = Asked(wanted, variant, {key: m for key, m in varied.items() if m and _has_answers(m)})
    for name in wanted:
        if not found.named(name):
            raise UsageError(f"--mode {name} has no call with {form}")
    if not found.modes:
        raise UsageError(f"no mode has a call with {form}")
    return found


def _check_each_offered(source: Source, offer: Offer, wanted: Asked) -> None:
    """Raises UsageError if the target has some of the named modes, but not all."""
    lacking = [
        name
        for name in wanted.names
        if not any(mode.op in offer.operators for mode in wanted.named(name))
    ]
    if lacking and len(lacking) < len(wanted.names):
        ops = dict.fromkeys(mode.op for mode in wanted.named(lacking[0]))
        raise UsageError(f"{source.text} has no {' or '.join(ops)} for --mode {lacking[0]}")


def _check_modes(source: Source, offer: Offer, kept: dict[str, SweepMode]) -> None:
    for op in offer.lacking_mode:
        names = sorted({_bare(key) for key, mode in kept.items() if mode.op == op})
        if len(names) > 1:
            raise UsageError(
                f"{op} in {source.text} has no mode parameter: add one, or say which mode it "
                f"implements, as in --mode {names[0]}"
            )


def offered(source: Source, offer: Offer, wanted: Asked, *, each: bool) -> dict[str, SweepMode]:
    """Those that the target has a function for. Raises UsageError if a pass would mislead.

    With `each`, it must have one for each name.
    """
    if each:
        for mode in wanted.modes.values():
            if why := offer.misfits.get(mode.op):
                raise UsageError(f"cannot sweep {mode.op} in {source.text}: {why}")
        _check_each_offered(source, offer, wanted)
    kept = {key: mode for key, mode in wanted.modes.items() if mode.op in offer.operators}
    ops = dict.fromkeys(mode.op for mode in kept.values())
    gaps.of_functions(source, offer, set(ops), lenient=False)
    if not kept:
        form = "".join(f" {word}" for word in wanted.variant.arguments)
        raise UsageError(
            f"{source.text} offers only {', '.join(offer.operators)}: nothing to sweep"
            + (form and f" with{form}")
        )
    _check_modes(source, offer, kept)
    if wanted.variant.scales and not any(mode.variant.scales for mode in kept.values()):
        raise UsageError(
            f"--scales would change nothing: {', '.join(ops)} cannot be given a scale factor"
        )
    return kept
