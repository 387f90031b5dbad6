"""Conventions that kernels follow by mistake, each with its name and its fix."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.resize.fixes import filter_fix, formula, mode_fix
from opconform.spec.resize.convention import Convention, Coordinate, Filter, Rounding

_Named = tuple[Explanation, Convention]

_FILTER_NAMES = {
    Filter.NEAREST: "nearest",
    Filter.LINEAR: "linear interpolation",
    Filter.CUBIC: "cubic interpolation",
    Filter.LANCZOS: "lanczos",
    Filter.BINS: "area",
}


def contrasts(found: Convention, right: Convention) -> list[str]:
    """How the first differs from the second. Rounding counts only if nothing else does."""
    ours, theirs = asdict(found.essential()), asdict(right.essential())
    differing = [name for name in ours if ours[name] != theirs[name]]
    placing, fine = ("coordinate", "corners", "rounding"), ("precision", "order")
    names = [name for name in differing if name not in placing + fine]
    lines = [f"{name} is {ours[name]}; PyTorch's is {theirs[name]}" for name in names]
    if formula(found) != formula(right):
        lines.insert(0, f"{formula(found)}; PyTorch has {formula(right)}")
    return lines or ["only rounding differs: of the coordinates, or of the result"]


def _coordinates(mode: str, right: Convention) -> Iterator[_Named]:
    nearest = right.filter is Filter.NEAREST
    centred = Coordinate.CENTRE if nearest else Coordinate.HALF_PIXEL
    plain = replace(right, corners=False, rounding=Rounding.FLOOR)
    top_left = replace(plain, coordinate=Coordinate.TOP_LEFT)
    aligned = replace(top_left, corners=True)
    missing = "nearest-exact behaves as nearest: " if mode == "nearest-exact" else ""
    added = "nearest behaves as nearest-exact: " if mode == "nearest" else ""
    known = [
        ("offset", f"{missing}the half-pixel offset is missing", top_left),
        ("offset", f"{added}a half-pixel offset is added", replace(plain, coordinate=centred)),
        ("corners", "it aligns corners, although that was not asked for", aligned),
        (
            "shift",
            "half a pixel is added, but not taken off again",
            replace(right, coordinate=Coordinate.CENTRE),
        ),
        (
            "shift",
            "half a pixel is taken off before the floor",
            replace(plain, coordinate=Coordinate.HALF_PIXEL),
        ),
    ]
    if right.corners:
        known = [
            ("corners", "align_corners is ignored", replace(plain, coordinate=centred)),
            ("corners", "the step of aligned corners is in / out", top_left),
            (
                "corners",
                "aligned corners keep the half-pixel offset",
                replace(right, coordinate=centred),
            ),
            ("corners", "with antialias and aligned corners, it drops the half pixel", aligned),
        ]
    if nearest:
        for words, rounding in (
            ("to nearest", Rounding.HALF_UP),
            ("up", Rounding.CEIL),
            ("down", Rounding.FLOOR),
        ):
            known.append(
                ("shift", f"the index is rounded {words}", replace(right, rounding=rounding))
            )
        known.append(("corners", known[2][1], replace(aligned, rounding=Rounding.HALF_UP)))
    for mechanism, summary, wrong in known:
        yield Explanation("coordinate", summary, formula(right), mechanism=mechanism), wrong


def _filters(right: Convention) -> Iterator[_Named]:
    known = []
    if right.filter is Filter.CUBIC:
        known += [
            (
                "cubic",
                f"the cubic's coefficient is {a}, not {right.cubic_a}",
                replace(right, cubic_a=a),
            )
            for a in (-0.5, -0.75, -1.0, -0.6, -0.25, 0.0)
        ]
    if right.filter is Filter.LANCZOS:
        known += [
            ("lobes", f"the filter has {n} lobes", replace(right, lobes=n)) for n in (2, 3, 4, 5)
        ]
    if right.filter is Filter.BINS:
        summary = "a source that is partly covered counts in part, where PyTorch counts it in full"
        known.append(("coverage", summary, replace(right, filter=Filter.COVERAGE)))
    summary = "antialias is ignored" if right.antialias else "it antialiases, though not asked to"
    for a in (right.cubic_a, -0.75, -0.5):
        for coordinate in (right.coordinate, Coordinate.TOP_LEFT)[: 1 + right.corners]:
            flipped = replace(
                right, antialias=not right.antialias, cubic_a=a, coordinate=coordinate
            )
            known.append(("antialias", summary, flipped))
    for mechanism, summary, wrong in known:
        yield Explanation("filter", summary, filter_fix(right), mechanism=mechanism), wrong


def _modes(mode: str, right: Convention) -> Iterator[_Named]:
    for filter, name in _FILTER_NAMES.items():
        if filter is right.filter:
            continue
        why = Explanation("mode", f"{mode} behaves as {name}", mode_fix(right))
        coordinates = Coordinate if filter is Filter.NEAREST else (Coordinate.HALF_PIXEL,)
        placings = [(right.coordinate, right.corners), *((each, False) for each in coordinates)]
        for coordinate, corners in dict.fromkeys(placings):
            for antialias, a in ((False, -0.75), (True, -0.5)):
                wrong = Convention(filter=filter, coordinate=coordinate, corners=corners)
                yield why, replace(wrong, antialias=antialias, cubic_a=a)


def wrong_conventions(mode: str, right: Convention) -> Iterator[_Named]:
    """The likelier first. Some may equal the right convention, which a wrong table never fits."""
    if right.filter not in (Filter.BINS, Filter.WINDOW):
        yield from _coordinates(mode, right)
    yield from _filters(right)
    yield from _modes(mode, right)
