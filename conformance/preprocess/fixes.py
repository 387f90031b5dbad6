"""What to change in a port, written in the library whose resize it calls."""

from dataclasses import replace

from opconform.conformance.diagnosis.resize.fixes import border_fix, filter_fix, formula
from opconform.conformance.identify.candidates import keywords
from opconform.conformance.identify.pipeline import filters, words
from opconform.conformance.identify.pipeline.confirmation import SLIGHT
from opconform.conformance.identify.pipeline.steps import (
    CLAMPED,
    FLOAT,
    ONCE,
    PILLOW,
    Arithmetic,
    Pipeline,
)
from opconform.conformance.preprocess.contrast import same_start
from opconform.conformance.preprocess.images import Sketch
from opconform.conformance.preprocess.side import Side
from opconform.implementations.libraries.spellings import RESIZES
from opconform.spec.resize.convention import Convention, Filter
from opconform.spec.resize.interpolate import MODES, Interpolate

_NAMES = {"pillow": "Pillow", "opencv": "OpenCV", "pytorch": "PyTorch"}
_CLAMP, _ROUND = ", then clamp to 0 .. 255", ", then round, and clamp to 0 .. 255"
# How each library is made to round in each way that it can.
_ARITHMETICS: dict[str, dict[Arithmetic, str]] = {
    "pillow": {
        PILLOW: "the uint8 image",
        FLOAT: "each channel in mode F",
        CLAMPED: f"each channel in mode F{_CLAMP}",
        ONCE: f"each channel in mode F{_ROUND}",
    },
    "opencv": {ONCE: "uint8", FLOAT: "float32", CLAMPED: f"float32{_CLAMP}"},
    "pytorch": {
        PILLOW: "uint8",
        FLOAT: "float32",
        CLAMPED: f"float32{_CLAMP}",
        ONCE: f"float32{_ROUND}",
    },
}
_GREYS = {"opencv": "cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)", "pillow": 'image.convert("L")'}
_BORDERS = {"edge": "REPLICATE", "reflect": "REFLECT_101", "symmetric": "REFLECT", "wrap": "WRAP"}


def _call(library: str, convention: Convention, arithmetic: Arithmetic) -> str | None:
    """The library's call with this very filter and rounding, if it has one."""
    copies = convention.filter is Filter.NEAREST
    for candidate in filters.known().get(convention, []):
        how = candidate.how
        if not candidate.name.startswith(f"{library} "):
            continue
        if isinstance(how, Interpolate):
            if arithmetic == PILLOW and not MODES[how.mode].has_uint8:
                continue
            options = ", ".join(f"{name}={value!r}" for name, value in keywords(how).items())
            call = f"F.interpolate(x, size=(h, w), {options})"
        else:
            call = RESIZES[library](how, ("h", "w"))
        if copies or arithmetic in _ARITHMETICS[library]:
            return call if copies else f"{call} on {_ARITHMETICS[library][arithmetic]}"
    return None


def _filter(port: Pipeline, original: Pipeline, library: str) -> str:
    convention, arithmetic = original.convention, original.arithmetic
    if original.measured:
        return "call the original's own resize: its filter is none that opconform knows"
    if any(span.scale for span in original.spans):
        return f"resize by the scale factor, not to a size, with {words.filter(original)}"
    calls = {name: _call(name, convention, arithmetic) for name in _NAMES}
    if calls.get(library):
        order = "the height" if arithmetic.height_first else "the width"
        is_order = (port.convention, port.arithmetic) == (convention, arithmetic)
        is_order &= port.arithmetic.height_first != arithmetic.height_first
        return f"{calls[library]}{f', {order} first' if is_order else ''}"
    by_hand = filter_fix(convention)
    if convention.filter in (Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS):
        widened = "" if convention.antialias else "; never widen it"
        by_hand = f"{formula(convention)}; {by_hand}{widened}; {border_fix(convention)}"
    elif convention.filter is not Filter.NEAREST:
        by_hand = words.convention(convention)
    if convention.filter is Filter.NEAREST:
        by_hand += f", in {convention.precision}"
    else:
        by_hand += f"; {words.arithmetic(arithmetic)}"
        if arithmetic == PILLOW:
            by_hand += f", the {'height' if arithmetic.height_first else 'width'} first"
    lacks = f"{_NAMES[library]} has no such resize. " if library in _NAMES else ""
    if other := next((name for name, call in calls.items() if call), None):
        return f"{lacks}Use {_NAMES[other]}'s {calls[other]}, or write it: {by_hand}"
    return f"{lacks}Write it: {by_hand}"


def _crop(original: Side, library: str) -> str:
    frame = original.late if original.late.does("crop") else original.early
    height, width = frame.extents[0].lengths
    if library == "pillow":
        return f"image.crop((left, top, left + {width}, top + {height}))"
    leading = "..., " if library == "pytorch" else ""
    return f"x[{leading}top : top + {height}, left : left + {width}]"


def _pad(original: Pipeline, library: str) -> str:
    assert original.padding is not None
    if (mode := original.padding.mode) != "constant":
        if library == "opencv":
            return f"cv2.copyMakeBorder(x, top, bottom, left, right, cv2.BORDER_{_BORDERS[mode]})"
        return f"np.pad(x, [(top, bottom), (left, right), (0, 0)], {mode!r})"
    values, are_levels = words.pad_value(original)
    colour = tuple(map(int, values))
    if are_levels and library == "pillow":
        return f"ImageOps.expand(image, (left, top, right, bottom), fill={colour})"
    if are_levels and library == "opencv":
        return (
            f"cv2.copyMakeBorder(x, top, bottom, left, right, cv2.BORDER_CONSTANT, value={colour})"
        )
    if len(set(values)) > 1:
        return ""
    if library == "pytorch":
        return f"F.pad(x, (left, right, top, bottom), value={values[0]:g})"
    return f"np.pad(x, [(top, bottom), (left, right), (0, 0)], constant_values={values[0]:g})"


def _framing(step: str, sides: tuple[Side, Side], sketch: Sketch, library: str) -> str:
    original = sides[1]
    if not original.does(step):
        return f"do not {step}"
    text = f"{step} {original.describe(step, sketch)}"
    frames = [frame for frame in (original.early, original.late) if frame.does(step)]
    if len(frames) > 1 or frames[0].formulas(step) is None:
        return f"{step} as the original does, which {original.describe(step, sketch)}"
    if step == "crop":
        call = _crop(original, library)
    else:
        call = _pad(next(each for each in original.pipelines.values() if each.padding), library)
    if not same_start(sides[0].pipelines[sketch], original.pipelines[sketch]):
        size = original.describe("size", sketch)
        text = f"resize first ({size}), and then {text}" if frames[0] is original.late else text
        call += "" if frames[0] is original.late else f"; then resize ({size})"
    return f"{text}: {call}" if call else text


def _channels(port: Pipeline, original: Pipeline, library: str) -> str:
    parts = []
    if (port.is_grey, port.channels) != (original.is_grey, original.channels):
        if original.is_grey:
            how = _GREYS.get(library, "0.299 R + 0.587 G + 0.114 B, rounded")
            parts.append(f"make it {words.colours(original)} first: {how}")
        elif port.channels == original.channels[::-1] and not port.is_grey:
            call = "cv2.cvtColor(x, cv2.COLOR_RGB2BGR)" if library == "opencv" else "x[..., ::-1]"
            parts.append(
                f"the order must be {words.colours(original)}: drop the port's reversal of the "
                f"channels if it has one, or else start with {call}"
            )
        else:
            parts.append(f"keep the channels as {words.colours(original)}")
    ours, theirs = port.layout, original.layout
    if ours.flips != theirs.flips or ours.relabelled or theirs.relabelled:
        parts.append(f"return {words.axes(theirs)}")
        parts[-1] += ": transpose it, and do not reshape it" if ours.relabelled else ""
    elif ours != theirs and len(ours.order) == len(theirs.order):
        order = [words.axes(ours).index(letter) for letter in words.axes(theirs)[: len(ours.order)]]
        method = "permute" if library == "pytorch" else "transpose"
        parts.append(f"return {words.axes(theirs)}: x.{method}{tuple(order)}, with no batch axis")
    return "; ".join(parts)


def fix(step: str, sides: tuple[Side, Side], sketch: Sketch, library: str) -> str:
    """Both sides have a pipeline for the image."""
    port, original = (side.pipelines[sketch] for side in sides)
    described = sides[1].describe(step, sketch)
    if step in ("crop", "pad"):
        return _framing(step, sides, sketch, library)
    if step == "channels":
        return _channels(port, original, library)
    if step == "filter":
        text = _filter(port, sides[1].filter or original, library)
        is_steady = sides[1].filter or original.measured
        return text if is_steady else f"the original's varies; for this image, {text}"
    if described.startswith("varies"):
        return f"do as the original does, which {described}"
    if step == "normalize":
        levels = f"{words.normalization(original)}, where x runs from 0 to 255"
        reversed_ = replace(port, scale=port.scale[::-1], offset=port.offset[::-1])
        if port.channels == original.channels[::-1] and words.apart(reversed_, original) < SLIGHT:
            levels += ". The port's are these, reversed along with its channels"
        return "leave the levels as they are" if described == "none" else levels
    if described == "not resized":
        return "do not resize"
    takes = {"pillow": "image.resize((w, h), ...)", "opencv": "cv2.resize(x, (w, h), ...)"}
    call = takes.get(library, "F.interpolate(x, size=(h, w), ...)" if library else "")
    return f"resize to {described}" + (f"; with that height h and width w, {call}" if call else "")
