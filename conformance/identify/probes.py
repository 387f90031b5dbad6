"""The small inputs that tell conventions apart: on a live target, or as files for a device."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.data import generate
from opconform.conformance.identify import dumps
from opconform.conformance.identify.fit import Sample
from opconform.conformance.identify.separation import beside
from opconform.conformance.judging.judge import Judge
from opconform.conformance.sweep.resize.lengths import ResizeMode
from opconform.errors import UsageError
from opconform.spec.dtypes import DTYPES, Array, Shape

FORMAT = 1
MANIFEST = "probes.json"
# The widths of the probes. They tell apart all the conventions that can be told apart.
PAIRS = ((28, 46), (14, 1), (28, 49), (14, 23), (14, 2), (3, 11), (26, 20), (18, 42), (11, 4))
_MOST_BYTES = 2**16
_FLOAT32 = DTYPES["float32"]
_INSTRUCTIONS = """\
Resize each input to its output shape, with the one setting that you want to identify.

{listing}

Each input is float32, as .npy and as raw little-endian bytes (.bin). It has one batch and one
channel, so its bytes are the same in NCHW, NHWC and ggml. Save each result in this folder as
probe-N.output.npy or probe-N.output.bin, leave out any that your kernel refuses, and then run:

    opconform identify THIS_FOLDER
"""


@dataclass(frozen=True)
class Probe:
    input_shape: Shape
    output_shape: Shape


@dataclass(frozen=True)
class _Manifest:
    format: int
    probes: list[Probe]


def probes(rank: int = 4) -> list[Probe]:
    made = []
    for pair in PAIRS:
        lengths = [*[beside(pair)] * (rank - 3), pair]
        made.append(Probe(*((1, 1, *each) for each in zip(*lengths, strict=True))))
    return made


def _values(shape: Shape) -> Array:
    return generate("noise", shape, _FLOAT32, 0)


def _sample(x: Array, y: Array) -> Sample:
    return Sample(x[0], y[0])


def ask(judge: Judge, mode: ResizeMode) -> list[Sample]:
    """What a live target makes of the probes in one mode, leaving out those that it refuses."""
    samples = []
    for probe in probes(mode.rank):
        call = replace(mode.call, size=probe.output_shape[2:])
        case, x = (
            Case("interpolate", "float32", probe.input_shape, call),
            _values(probe.input_shape),
        )
        y = judge.output(case, x)
        if y is not None and y.shape == probe.output_shape and y.dtype.kind == "f":
            samples.append(_sample(x, y.astype(_FLOAT32)))
    return samples


def files() -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file of a folder of probes."""
    lines = []
    for number, probe in enumerate(probes(), 1):
        values, saved = _values(probe.input_shape), io.BytesIO()
        np.save(saved, values)
        yield f"probe-{number}.input.npy", saved.getvalue()
        yield f"probe-{number}.input.bin", values.astype("<f4").tobytes()
        lines.append(f"    probe-{number}  {probe.input_shape} -> {probe.output_shape}")
    yield "README.txt", _INSTRUCTIONS.format(listing="\n".join(lines)).encode()
    yield MANIFEST, msgspec.json.format(msgspec.json.encode(_Manifest(FORMAT, probes())))


def _manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UsageError(f"{folder} has no {MANIFEST}: make the folder with opconform probe")
    if path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"{path} is larger than the limit of {_MOST_BYTES >> 10} KiB")
    try:
        found = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Manifest)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    if found.format != FORMAT:
        raise UsageError(f"{path} has format {found.format}, and this opconform reads {FORMAT}")
    shapes = [shape for each in found.probes for shape in (each.input_shape, each.output_shape)]
    if not all(len(shape) == 4 and shape[:2] == (1, 1) and min(shape) > 0 for shape in shapes):
        raise UsageError(f"{path} is damaged: a shape is not (1, 1, height, width)")
    return found


def _output(path: Path, shape: Shape) -> Array:
    if dumps.is_raw(str(path)):
        return dumps.load(str(path), "output", shape, _FLOAT32)
    y = dumps.load(str(path), "output")
    # With one batch and one channel, every order of the axes has the same elements in a row.
    if y.squeeze().shape != tuple(length for length in shape if length > 1):
        raise UsageError(f"{path} has shape {y.shape}, but that probe's output is {shape}")
    return y.reshape(shape)


def brought_back(folder: Path) -> tuple[list[Sample], list[str]]:
    """The probes that have an output, and a note on those that do not."""
    samples, missing = [], []
    for number, probe in enumerate(_manifest(folder).probes, 1):
        name = f"probe-{number}"
        outputs = sorted(folder.glob(f"{name}.output.*"))
        if len(outputs) > 1:
            raise UsageError(f"{outputs[0]} and {outputs[1]} answer the same probe")
        if not outputs:
            missing.append(name)
            continue
        x = dumps.load(str(folder / f"{name}.input.npy"), "input", probe.input_shape, _FLOAT32)
        y = _output(outputs[0], probe.output_shape)
        # A device that works in half precision saw the input rounded to it.
        common = y.dtype if y.itemsize == 2 and y.dtype.kind not in "iu" else _FLOAT32
        samples.append(_sample(x.astype(common), y.astype(common)))
    if not samples:
        raise UsageError(f"{folder} has no output yet: see {folder / 'README.txt'}")
    if len({each.x.dtype for each in samples}) > 1:
        raise UsageError(f"the outputs in {folder} differ in their dtype")
    return samples, [f"No output for {', '.join(missing)}."] if missing else []
