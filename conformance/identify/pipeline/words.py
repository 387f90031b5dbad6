"""The steps of a pipeline in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from opconform.conformance.diagnosis.resize.fixes import formula
from opconform.conformance.identify.pipeline import filters
from opconform.conformance.identify.pipeline.layouts import Layout
from opconform.conformance.identify.pipeline.steps import Arithmetic, Overflow, Pipeline, Rounds
from opconform.spec.resize.convention import Border, Convention, Filter

_FILTERS = {
    Filter.LINEAR: "bilinear",
    Filter.CUBIC: "bicubic",
    Filter.BINS: "the mean of whole pixels",
    Filter.COVERAGE: "area",
}
_LIBRARIES = ("pillow", "opencv", "pytorch", "tensorflow")
_PADDINGS = {
    "edge": "the edge's pixels",
    "reflect": "a mirror image",
    "symmetric": "a mirror image that repeats the edge",
    "wrap": "the opposite side",
}
# In levels: constants are printed with the fewest digits that stay this near.
_PRINTED_WITHIN = 0.02


def size(lengths: Iterable[float]) -> str:
    """Height by width."""
    return "x".join(f"{length:g}" for length in lengths)


def numbers(values: Sequence[float]) -> str:
    """One number where all are the same."""
    texts = [f"{value + 0.0:.8g}" for value in values]
    return texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}]"


def convention(chosen: Convention) -> str:
    name = _FILTERS.get(chosen.filter, chosen.filter.value)
    if chosen.filter is Filter.NEAREST:
        return f"nearest, {formula(chosen)}"
    if chosen.filter not in (Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS):
        return name
    name += f" (a = {chosen.cubic_a})" if chosen.filter is Filter.CUBIC else ""
    name += f" ({chosen.lobes} lobes)" if chosen.filter is Filter.LANCZOS else ""
    parts = [name, "antialiased" if chosen.antialias else "no antialias"]
    if not filters.is_centred(chosen):
        parts.append(formula(chosen))
    if chosen.border is not (Border.DROP if chosen.antialias else Border.REPLICATE):
        outside = {Border.DROP: "are dropped", Border.CONSTANT: "read 0"}
        parts.append(f"taps outside {outside.get(chosen.border, 'read the edge')}")
    return ", ".join(parts)


def arithmetic(chosen: Arithmetic) -> str:
    if chosen.rounds is Rounds.NEVER:
        return "not rounded" + (", but clamped" if chosen.overflow is Overflow.CLAMPED else "")
    verb = "truncated" if chosen.truncates else "rounded"
    if chosen.overflow is Overflow.KEPT:
        return f"{verb}, but not clamped"
    wraps = ", which wraps around" if chosen.overflow is Overflow.WRAPPED else ""
    return f"{verb} to uint8 {chosen.rounds}{wraps}"


def resizes(pipeline: Pipeline) -> bool:
    return any(span.resized != span.length for span in pipeline.spans)


def filter(pipeline: Pipeline) -> str:
    chosen = pipeline.convention
    if pipeline.measured:
        return (
            f"none that is known; its taps were measured, and are nearest to {convention(chosen)}"
        )
    parts = [convention(chosen)]
    if any(span.scale for span in pipeline.spans):
        parts.append("with a step of 1 / scale factor, not in / out")
    if chosen.filter is not Filter.NEAREST:
        parts.append(arithmetic(pipeline.arithmetic))
    names = [each.name for each in filters.known().get(chosen, [])]
    is_twice = (
        pipeline.arithmetic.rounds is Rounds.EACH_AXIS and chosen.filter is not Filter.NEAREST
    )
    libraries = ("pillow", "pytorch") if is_twice else _LIBRARIES
    usual = [next((n for n in names if n.startswith(f"{each} ")), "") for each in libraries]
    like = [name for name in usual if name][:2] or names[:1]
    return ", ".join(parts) + (f" (as {', '.join(like)})" if like else "")


def pad_value(pipeline: Pipeline) -> tuple[list[float], bool]:
    """For each channel, and whether those are levels. If not, they are values of the result."""
    assert pipeline.padding is not None
    levels = np.array(pipeline.padding.levels)
    if np.abs(levels - np.rint(levels)).max() < 0.1 and -0.5 < levels.min() <= levels.max() < 255.5:
        return np.rint(levels).tolist(), True
    return np.round(levels * pipeline.scale + pipeline.offset, 4).tolist(), False


def padding(pipeline: Pipeline) -> str:
    if pipeline.padding is None:
        return "an unknown value"
    if pipeline.padding.mode != "constant":
        return _PADDINGS[pipeline.padding.mode]
    values, are_levels = pad_value(pipeline)
    return f"level {numbers(values)}" if are_levels else f"{numbers(values)} after normalizing"


def colours(pipeline: Pipeline, count: int = 3) -> str:
    """`count` is that of the image's channels."""
    if pipeline.is_grey or count == 1:
        return "grey" + (f" {len(pipeline.channels)} times" if len(pipeline.channels) > 1 else "")
    return "".join("RGBA"[channel] for channel in pipeline.channels)


def axes(layout: Layout) -> str:
    order = layout.order.replace("HW", "WH") if layout.transposed else layout.order
    parts = [order, *(("upside down", "mirrored")[axis - 1] for axis in layout.flips)]
    if layout.relabelled:
        parts.append(f"but the memory is {'HWC' if layout.order == 'CHW' else 'CHW'}")
    return ", ".join(parts)


@dataclass(frozen=True)
class Normalization:
    """`(level / divisor - mean) / std`, in as few digits as will do."""

    divisor: float
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def scale(self) -> tuple[float, ...]:
        return tuple(1 / (self.divisor * std) for std in self.std)

    @property
    def offset(self) -> tuple[float, ...]:
        return tuple(-mean / std for mean, std in zip(self.mean, self.std, strict=True))

    def __str__(self) -> str:
        text = "x" if self.divisor == 1 else f"x / {self.divisor:g}"
        if any(self.mean):
            text = f"{text} - {numbers(self.mean)}".replace("- -", "+ ")
        if set(self.std) != {1}:
            text = f"({text})" if any(self.mean) else text
            text += f" / {numbers(self.std)}"
        return text


def apart(one: Pipeline | Normalization, other: Pipeline | Normalization) -> float:
    """The most that two normalizations differ by, in levels of the second."""
    scale, offset = (np.resize(each, len(other.scale)) for each in (one.scale, one.offset))
    ends = np.array([[0], [255]]) * (scale - other.scale) + offset - other.offset
    return float(np.abs(ends / other.scale).max())


def normalization(pipeline: Pipeline) -> Normalization:
    scale, offset = np.array(pipeline.scale), np.array(pipeline.offset)

    def written(divisor: int, digits: int) -> Normalization:
        std = 1 / (divisor * scale)
        mean = np.round(-offset * std, digits)
        std = np.where(np.round(std, digits), np.round(std, digits), std)
        return Normalization(divisor, tuple(mean.tolist()), tuple(std.tolist()))

    tried = [written(*each) for each in ((1, 0), (255, 3), (256, 3), (1, 1))]
    large = np.abs(scale).max() > 0.1
    tried += [written(1 if large else 255, digits) for digits in range(2, 12)]
    return next((each for each in tried if apart(each, pipeline) < _PRINTED_WITHIN), tried[-1])


def normalize(pipeline: Pipeline) -> str:
    text = str(normalization(pipeline))
    return "none" if text == "x" else text


def _crop(pipeline: Pipeline) -> str:
    early = [
        (max(s.start, 0), min(s.start + s.length, s.source) - max(s.start, 0), s.source)
        for s in pipeline.spans
    ]
    late = [(max(s.offset, 0), len(s.content), s.resized) for s in pipeline.spans]
    parts = []
    for when, ((top, height, rows), (left, width, columns)) in (
        (", before the resize", early),
        ("", late),
    ):
        if (height, width) != (rows, columns):
            parts.append(f"{size((height, width))} from top {top:g}, left {left:g}{when}")
    return "; ".join(parts) or "none"


def _pad(pipeline: Pipeline) -> str:
    rows, columns = pipeline.spans
    parts = []
    for when, amounts in (
        (", before the resize", rows.early_margins + columns.early_margins),
        ("", rows.margins + columns.margins),
    ):
        sides = zip(("top", "bottom", "left", "right"), amounts, strict=True)
        if listed := ", ".join(f"{side} {amount}" for side, amount in sides if amount):
            parts.append(f"{listed}, with {padding(pipeline)}{when}")
    return "; ".join(parts) or "none"


def steps(pipeline: Pipeline, count: int = 3) -> dict[str, str]:
    """What it does to one image, which has `count` channels."""
    lengths = size(span.length for span in pipeline.spans)
    return {
        "size": f"{lengths} -> {size(pipeline.resized)}" if resizes(pipeline) else "not resized",
        "filter": filter(pipeline) if resizes(pipeline) else "none",
        "crop": _crop(pipeline),
        "pad": _pad(pipeline),
        "channels": f"{colours(pipeline, count)}, {axes(pipeline.layout)}",
        "normalize": normalize(pipeline),
    }
