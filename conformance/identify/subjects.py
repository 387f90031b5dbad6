"""The three things that can be identified: a live target, two dumps, and a folder of probes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from opconform.conformance.identify import dumps, pictures, preprocessing, probes
from opconform.conformance.identify.arrangement import arrange, rereadings
from opconform.conformance.identify.fit import Identification, Sample, Traced, trace
from opconform.conformance.identify.pictures import Picture
from opconform.conformance.sweep.resize.lengths import ResizeMode, mode_key, pytorch_calls
from opconform.conformance.typed import parse_dtype, parse_shape
from opconform.conformance.workers.lane import Loss
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.errors import UsageError
from opconform.implementations.loading.source import Source
from opconform.spec.dtypes import DTYPES, Array, DType, Shape
from opconform.spec.resize.interpolate import Interpolate

ROLES = ("input", "output")


def _each(
    given: Sequence[str], names: Sequence[str], option: str, *, shared: bool
) -> list[str | None]:
    """The value of an option for the input and for the output. Given once, it is for raw files."""
    if len(given) > 2:
        raise UsageError(f"{option} is given more than twice")
    if len(given) == 2:
        return list(given)
    raw = [dumps.is_raw(name) for name in names]
    if given and all(raw) and not shared:
        raise UsageError(
            f"both files are raw bytes: give {option} for the input, then for the output"
        )
    chosen = raw if any(raw) else [True, shared]
    return [given[0] if given and wanted else None for wanted in chosen]


def _load(name: str, role: str, shape: Shape | None, dtype: DType | None, ggml: bool) -> Picture:
    if Path(name).suffix.lower() in pictures.SUFFIXES:
        return pictures.read(Path(name), role)
    if ggml and dumps.is_raw(name):
        return Picture(dumps.load(name, role, shape and shape[::-1], dtype))
    values = dumps.load(name, role, shape, dtype)
    return Picture(values.T if ggml else values)


def _traced(x: Array, y: Array, layout: str | None, *said: str) -> Identification:
    sample, notes = arrange(x, y, layout)
    subject = f"{x.dtype} {x.shape} -> {y.shape}"
    return Identification(**vars(trace([sample])), subject=subject, notes=[*said, *notes])


def _reread(x: Array, y: Array) -> Identification | None:
    for a, b, note in rereadings(x, y):
        with suppress(UsageError):
            if (found := _traced(a, b, None, note)).fits:
                return found
    return None


def _of_arrays(x: Array, y: Array, layout: str | None) -> Identification:
    """A bare resize is held to the spec's own bound. The fitter of pipelines allows a level."""
    found: Identification | UsageError
    try:
        found = _traced(x, y, layout)
    except UsageError as error:
        found = error
    if isinstance(found, Identification) and found.fits:
        is_plain = len(found.groups) > 1 and preprocessing.is_plain(x)
        return replace(found, plain=found.plain or is_plain)
    fitted = preprocessing.trace(x, y)
    if fitted and fitted.is_more:
        return fitted.identification
    if reread := _reread(x, y):
        return reread
    if isinstance(found, UsageError):
        if fitted is None or (x.shape == y.shape and np.array_equal(x, y)):
            raise found
        return fitted.identification
    if fitted and (fitted.identification.plain or not found.closest):
        return fitted.identification
    return found


def _of_pictures(x: Picture, y: Picture, layout: str | None) -> Identification:
    """Some loaders turn an image as its EXIF data says, and some do not."""
    notes = [*x.notes, *y.notes]
    if x.upright is None:
        found = _of_arrays(x.values, y.values, layout)
    else:
        found, note = _of_arrays(x.upright, y.values, layout), "was turned upright first"
        if not _is_upright(found) and _is_upright(other := _of_arrays(x.values, y.values, layout)):
            found, note = other, "was used as it is stored, and not turned"
        notes.append(f"The input has an EXIF orientation. It {note}.")
    if x.is_translucent and not (found.fits or found.steps or found.plain):
        raise UsageError(
            "the input has an alpha channel, and nothing fits with that dropped. A blend with a "
            "background is not modelled: give the blended image, or an opaque one"
        )
    return replace(found, notes=[*found.notes, *notes])


def _is_upright(found: Identification) -> bool:
    channels = found.steps.get("channels", "")
    return bool(found.fits or found.steps) and not re.search("WH|mirrored|upside", channels)


def of_dumps(
    names: Sequence[str], shapes: Sequence[str], dtypes: Sequence[str], layout: str | None
) -> Identification:
    """With the layout `ggml`, shapes list the innermost axis first."""
    x, y = (
        _load(
            name,
            role,
            parse_shape(shape) if shape is not None else None,
            DTYPES[parse_dtype(dtype)] if dtype is not None else None,
            layout == "ggml",
        )
        for name, role, shape, dtype in zip(
            names,
            ROLES,
            _each(shapes, names, "--shape", shared=False),
            _each(dtypes, names, "--dtype", shared=True),
            strict=True,
        )
    )
    return _of_pictures(x, y, None if layout == "ggml" else layout)


def of_probes(folder: Path) -> Identification:
    samples, notes = probes.brought_back(folder)
    return Identification(**vars(trace(samples)), subject=f"the probes in {folder}", notes=notes)


def _ask(worker: Worker, modes: Sequence[ResizeMode]) -> list[list[Sample] | Loss | None]:
    return worker.run(probes.ask, modes)


def _modes(lacks_mode: bool) -> dict[str, ResizeMode]:
    """A function with no `mode` is asked at each rank, with the options that it may have."""
    if not lacks_mode:
        return {mode_key(each.call): each for each in pytorch_calls()}
    calls = (Interpolate(), Interpolate(align_corners=True), Interpolate(antialias=True))
    return {
        mode_key(call, f"{rank}-D"): ResizeMode(call, rank) for rank in (4, 3, 5) for call in calls
    }


def of_target(source: Source, timeout: float) -> Identification:
    source.check()
    with Pool(source, 1, timeout) as pool:
        if "interpolate" not in pool.offer.operators:
            raise UsageError(f"{source.text} has no interpolate to identify")
        modes = _modes("interpolate" in pool.offer.lacking_mode)
        (answers,) = pool.each(_ask, [list(modes.values())])
    traced: dict[str, Traced] = {}
    notes = []
    for key, samples in zip(modes, answers, strict=True):
        if not isinstance(samples, list):
            notes.append(f"No answer for {key}: {samples.how if samples else 'given up'}.")
        elif samples:
            traced[key] = trace(samples)
    if not traced:
        raise UsageError(" ".join([f"{source.text} resized none of the float32 probes.", *notes]))
    if len(traced) == 1:
        (whole,) = traced.values()
    else:
        fits = list(dict.fromkeys(name for each in traced.values() for name in each.fits))
        calls = {str(call): call for each in traced.values() for call in each.torch}
        whole = Traced(fits=fits, torch=list(calls.values()), groups=[], separating=[])
    return Identification(**vars(whole), subject=source.name, notes=notes, modes=traced)
