"""The right steps of a resize, in words."""

from opconform.spec.resize.convention import Border, Convention, Coordinate, Filter

MIXED_AXES_FIX = "give each axis its own input length, output length and step"


def formula(right: Convention, *, by_scale: bool = False) -> str:
    """The right coordinate, as a fix."""
    step = "(in - 1) / (out - 1)" if right.corners else "in / out"
    position = "i" if right.coordinate is Coordinate.TOP_LEFT else "(i + 0.5)"
    coordinate = f"{position} / scale_factor" if by_scale else f"{position} * {step}"
    if right.coordinate is Coordinate.HALF_PIXEL:
        coordinate += " - 0.5"
    if right.filter is Filter.NEAREST:
        rounding = right.rounding.value
        name = f"round-{rounding}" if "half" in rounding else rounding
        return f"source = {name}({coordinate})"
    if right.filter is Filter.BINS:
        return "the mean of sources floor(i * in / out) to ceil((i + 1) * in / out) - 1"
    return f"coordinate = {coordinate}"


def border_fix(right: Convention) -> str:
    if right.filter is Filter.NEAREST:
        return "clamp the index to 0 .. in - 1"
    if right.filter is Filter.BINS:
        return formula(right)
    return {
        Border.DROP: "drop the taps outside the input, and rescale the others to sum to 1",
        Border.CONSTANT: "a tap outside the input reads the border's constant, as a stored value",
    }.get(right.border, "clamp each tap's index to 0 .. in - 1, so that it reads the edge element")


def filter_fix(right: Convention) -> str:
    widened = "; widen it by the step when shrinking, and sum to 1" if right.antialias else ""
    return {
        Filter.LINEAR: f"weights 1 - t and t, where t is the coordinate's fraction{widened}",
        Filter.CUBIC: f"cubic convolution with a = {right.cubic_a}, and no clamp{widened}",
        Filter.LANCZOS: f"sinc(d) * sinc(d / {right.lobes}) below {right.lobes}{widened}",
    }.get(right.filter, formula(right))


def mode_fix(right: Convention) -> str:
    """Weights that are wrong cannot show that the coordinate behind them is right."""
    if right.filter in (Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS):
        return f"{formula(right)}; {filter_fix(right)}"
    return formula(right)


def precision_fix(wider: str) -> str:
    return f"work out coordinates and weights in {wider}, whatever the dtype"
