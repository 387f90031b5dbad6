"""Tracing an image and its result to the steps of a pipeline, for `identify`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.identify.candidates import Candidate, keywords
from opconform.conformance.identify.fit import Identification
from opconform.conformance.identify.pipeline import filters, layouts, words
from opconform.conformance.identify.pipeline.confirmation import SLIGHT, Fit
from opconform.conformance.identify.pipeline.fitter import SHORTEST, Fitter, Image, same_tables
from opconform.conformance.identify.pipeline.steps import FLOAT, Overflow, Pipeline, Rounds
from opconform.conformance.identify.separation import separate
from opconform.spec.dtypes import Array, is_integral
from opconform.spec.resize.interpolate import Interpolate

# Where this many unlike filters all give the result, the image does not tell them apart.
_MOST_RIVALS = 3


@dataclass(frozen=True)
class Found:
    """`is_more` says whether it found more than a resize, which is judged by a finer bound."""

    identification: Identification
    is_more: bool = False


def _batch(values: Array) -> Array | None:
    """With a batch axis; None if it holds no images."""
    values = layouts.unbatched(values)
    batch = values if values.ndim == 4 else values[None]
    layout = layouts.upright(batch.shape[1:])
    if layout is None or values.dtype.kind in "bc" or not values.size:
        return None
    return batch if min(layout.planes(batch[0]).shape[1:]) >= SHORTEST else None


def _levels(values: Array) -> tuple[Image, float]:
    """The image, and the levels that one unit of its values was taken for."""
    layout = layouts.upright(values.shape)
    assert layout is not None
    planes = layout.planes(values)
    if planes.dtype == np.uint8:
        return Image(np.ascontiguousarray(planes)), 1.0
    planes = planes.astype(np.float32, order="C")
    low, high = float(planes.min()), float(planes.max())
    if 0 <= low and 2 < high <= 255:  # noqa: SIM300
        return Image(planes), 1.0
    unit = 255.0 if 0 <= low <= high <= 1 else 255 / (high - low or 1)
    planes *= np.float32(unit)
    return Image(planes), unit


def _in_units(pipeline: Pipeline, unit: float) -> dict[str, str]:
    """The step that depends on what the input's values mean."""
    if unit == 1:
        return {}
    if words.apart(pipeline, words.Normalization(unit, (0,), (1,))) < SLIGHT:
        return {"normalize": "none"}
    scale = [float(f"{each * unit:.5g}") for each in pipeline.scale]
    offset = np.round(pipeline.offset, 5).tolist()
    return {"normalize": f"x * {words.numbers(scale)} + {words.numbers(offset)}"}


def _candidates(fits: Sequence[Fit]) -> list[Candidate]:
    conventions = {each.pipeline.convention for each in fits if not each.pipeline.measured}
    return [c for each, some in filters.known().items() if each in conventions for c in some]


def _calls(pipeline: Pipeline, fitting: Sequence[Candidate]) -> list[dict[str, object]]:
    """PyTorch rounds to the nearest level, if at all, and takes whole pixels."""
    arithmetic = pipeline.arithmetic
    is_odd = arithmetic.truncates or arithmetic.overflow is Overflow.WRAPPED
    if is_odd or any(span.is_box or span.scale for span in pipeline.spans):
        return []
    calls = [each for each in fitting if isinstance(each.how, Interpolate)]
    return [keywords(each.call(pipeline.resized)) for each in calls]


def _notes(best: Fit, image: Image) -> list[str]:
    notes = []
    if best.miss.differing:
        notes.append(
            f"These steps give the result but for {best.miss.differing:.1%} of its values, which "
            f"are off by up to {best.miss.largest:.2g} of 255 levels."
        )
    planes = image.planes[:, ::7, ::7]
    if len(planes) > 1 and (planes == planes[0]).all():
        notes.append("The image is grey, so it does not tell the order of the channels.")
    return notes


def _was_rounded(pipeline: Pipeline, image: Image) -> bool:
    """Whether rounding has changed anything. It does not where pixels are only copied."""
    if pipeline.arithmetic.rounds is Rounds.NEVER:
        return False
    exact = replace(pipeline, arithmetic=FLOAT).levels(image.planes)
    return bool(np.abs(exact - np.rint(exact)).max() > SLIGHT)


def _nothing(subject: str, notes: list[str], *, is_plain: bool = False) -> Identification:
    return Identification(
        fits=[], torch=[], groups=[], separating=[], subject=subject, notes=notes, plain=is_plain
    )


def is_plain(x: Array) -> bool:
    """Whether it is an image, and has no detail along some axis."""
    batch = _batch(x)
    return batch is not None and all(_levels(each)[0].is_plain for each in batch)


def trace(x: Array, y: Array) -> Found | None:
    """None unless both arrays hold as many images, and the input's values are finite."""
    before, after = _batch(x), _batch(y)
    if before is None or after is None or len(before) != len(after):
        return None
    if not is_integral(x.dtype) and not np.isfinite(x).all():
        return None
    subject = f"{x.dtype} {x.shape} -> {y.dtype} {y.shape}"
    image, unit = _levels(before[0])
    if image.is_plain:
        return Found(_nothing(subject, [], is_plain=True))
    fitter = Fitter(image, after[0])
    if (best := fitter.fit()) is None:
        notes = ["No resize, crop, padding and normalization of the input gives the output."]
        if (near := fitter.nearest) and np.isfinite(near.miss.largest):
            listed = "; ".join(f"{k} {v}" for k, v in words.steps(near.pipeline).items())
            notes.append(f"The nearest is off by up to {near.miss.largest:.3g} levels: {listed}.")
        return Found(_nothing(subject, notes))
    for number in range(1, len(before)):
        other = Fitter(_levels(before[number])[0], after[number]).confirm(best.pipeline)
        if not other.miss.explained:
            notes = [f"The steps that give the batch's first image do not give image {number}."]
            return Found(_nothing(subject, notes))
    rivals = [best, *fitter.rivals_of(best, _MOST_RIVALS)]
    # Of those that are as near, the first in the list of conventions is the likeliest.
    order = list(filters.known())
    rivals.sort(key=lambda each: (each.miss.differing, order.index(each.pipeline.convention)))
    best = rivals[0]
    rivals = [each for each in rivals if best.miss.differing or not each.miss.differing]
    unlike: list[Pipeline] = []
    for each in rivals:
        if not any(same_tables(each.pipeline, other) for other in unlike):
            unlike.append(each.pipeline)
    pipeline = best.pipeline
    steps = words.steps(pipeline, len(image.planes)) | _in_units(pipeline, unit)
    is_more = pipeline.is_grey or bool(pipeline.layout.flips) or pipeline.layout.transposed
    is_more |= any(steps[step] != "none" for step in ("crop", "pad", "normalize"))
    # Levels that were rounded, and then stored as floats, are outside the bound of any float.
    is_more = is_more or (not is_integral(y.dtype) and _was_rounded(pipeline, image))
    if len(unlike) >= _MOST_RIVALS or len({each.resized for each in unlike}) > 1:
        return Found(_nothing(subject, [], is_plain=True), is_more=is_more)
    fitting = _candidates(rivals) if words.resizes(pipeline) else []
    alike, separating = separate(fitting) if fitting else ([], [])
    found = replace(
        _nothing(subject, _notes(best, image)),
        fits=[each.name for each in fitting],
        torch=_calls(pipeline, fitting),
        groups=[[each.name for each in same] for same in alike],
        separating=separating,
        steps=steps,
    )
    return Found(found, is_more)
