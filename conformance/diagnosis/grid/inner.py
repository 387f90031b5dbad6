"""A grid_sample that is wrong well inside its input: where does it sample, and with what weights?

On a ramp, the result is the coordinate. A cause is named only if the spec, at the coordinates so
read back, gives the target's result on noise too.
"""

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.grid.mistakes import (
    AXIS_NAMES,
    COORDINATE_FIX,
    ORDER_FIX,
    PRECISION_FIX,
)
from opconform.conformance.diagnosis.grid.model import Steps, axes_of, predict, weights
from opconform.conformance.diagnosis.grid.probes import Probe
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, float_info

# A coordinate that is off by less, and in no pattern, has merely been rounded.
_ROUNDED = 0.02
_MOVED = Explanation(
    "coordinate",
    "it samples at other coordinates than the grid gives",
    COORDINATE_FIX,
    "grid.coordinate.1",
    follows=("coordinate", "axes-mixed"),
)
_MIXED = Explanation(
    "axes-mixed", "one axis's value in the grid moves another axis", ORDER_FIX, "grid.coordinate.1"
)
_IMPRECISE = Explanation(
    "precision",
    "coordinates or their fractions are rounded too coarsely",
    PRECISION_FIX,
    "grid.bound.1",
    follows=("precision",),
)
_WEIGHTS = {
    "bilinear": "weigh the two taps of an axis by 1 - t and t, where t = c - floor(c)",
    "bicubic": "weigh the four taps of an axis by Keys' cubic with a = -0.75",
}


def _slack(probe: Probe) -> float:
    """Of a coordinate, and so of a result on noise."""
    return 8 * float(float_info(probe.operands["x"].dtype).eps) * max(probe.case.shape[2:])


def _filter(probe: Probe) -> Explanation:
    mode = probe.case.call.mode
    summary = "it gives the wrong weights to the pixels around a point"
    return Explanation("filter", summary, _WEIGHTS[mode], f"grid.{mode}.1")


def _read_coordinates(probe: Probe) -> Array | None:
    ramps = [probe.on(ramp).samples() for ramp in np.indices(probe.case.shape[2:])]
    if any(each is None for each in ramps):
        return None
    read = np.stack([each[:, 0] for each in ramps if each is not None], axis=1)
    if probe.case.call.mode != "bicubic":
        return read
    # This cubic bends a ramp a little, the same way in each cell.
    t, axis = np.linspace(0, 1, 2049), axes_of(probe.case, probe.operands["grid"])[0]
    return np.asarray(
        np.floor(read) + np.interp(read % 1, weights(axis, t)[0] @ np.arange(-1, 3), t)
    )


def _is_spec_at(probe: Probe, read: Array) -> bool:
    """Points that went to the border are left out, since no ramp goes on there."""
    steps = Steps(coordinate=lambda a: read[:, a.place])
    predicted, got = predict(probe.case, probe.operands, steps).results[0], probe.result()
    if got is None:
        return False
    close = (np.abs(predicted - got) <= 4 * _slack(probe)).reshape(*got.shape[:2], -1).all(axis=1)
    return bool(close.mean() >= 0.75)


def _line(probe: Probe, read: Array, axis: int) -> Diagnosis | None:
    """If the coordinates of this axis are a linear function of the grid."""
    axes, own = axes_of(probe.case, probe.operands["grid"]), probe.coordinates[:, axis].ravel()
    terms, read = np.stack([*(a.g.ravel() for a in axes), np.ones_like(own)], axis=1), read.ravel()
    kept = np.ones(len(own), bool)
    for _ in range(2):  # the second time without the points that met the border
        line = np.linalg.lstsq(terms[kept], read[kept])[0]
        off = np.abs(terms @ line - read)
        kept = off <= np.quantile(off, 0.7)
    if np.quantile(off, 0.7) > _slack(probe):
        return None
    right, name = np.linalg.lstsq(terms, own)[0], AXIS_NAMES[axes[axis].place]
    others = [a for k, a in enumerate(axes) if k != axis and abs(line[k]) > 0.1]
    if others:
        return Diagnosis(_MIXED, measured=f"{name} moves with {AXIS_NAMES[others[0].place]}")
    got, wanted = (f"{each[axis]:.5g} * g + {each[-1]:.5g}" for each in (line, right))
    return Diagnosis(_MOVED, measured=f"on {axes[axis].n} pixels, {name} is {got}, not {wanted}")


def _by_coordinates(probe: Probe, read: Array) -> Diagnosis:
    own, is_nearest = probe.coordinates, probe.case.call.mode == "nearest"
    off = np.abs(read - (np.rint(own) if is_nearest else own))
    worst = np.unravel_index(int(off.argmax()), off.shape)
    name = AXIS_NAMES[int(worst[1]) - own.shape[1]]
    measured = f"for {name} = {own[worst]:.6g} it samples at {read[worst]:.6g}"
    if is_nearest:
        is_slight = np.abs(read - own).max() <= 0.5 + _ROUNDED
        return Diagnosis(_IMPRECISE if is_slight else _MOVED, measured=measured)
    if found := _line(probe, read[:, worst[1]], int(worst[1])):
        return found
    is_stepped = len(np.unique(np.round(read[:, worst[1]] % 1, 4))) < 0.5 * read[:, 0].size
    if off.max() <= _ROUNDED / 4 or (is_stepped and off.max() <= 4 * _ROUNDED):
        return Diagnosis(_IMPRECISE, measured=measured)
    in_same_cells = (np.floor(read) == np.floor(own)).all()
    return Diagnosis(_filter(probe) if in_same_cells else _MOVED, measured=measured)


def _by_impulses(probe: Probe) -> Diagnosis | None:
    """The weights of the taps of one wrong point, if they alone give its result."""
    case, got, x = probe.case, probe.samples(), widen(probe.operands["x"])
    batch, point = np.argwhere(probe.wrong_points())[0]
    if got is None or case.call.mode == "nearest":
        return None
    cell, reach = (
        np.floor(probe.coordinates[batch, :, point]),
        1.5 if case.call.mode == "bicubic" else 0.5,
    )
    distances = np.abs(np.moveaxis(np.indices(case.shape[2:]), 0, -1) - cell - 0.5)
    taps, own, right = np.argwhere((distances <= reach).all(axis=-1)), [], []
    for tap in taps:
        impulse = np.zeros(case.shape[2:])
        impulse[tuple(tap)] = 1
        alone = probe.on(impulse)
        if (y := alone.samples()) is None:
            return None
        own.append(y[batch, 0, point])
        right.append(predict(case, alone.operands, Steps()).results[0][batch, 0].ravel()[point])
    differs = ~np.isclose(own, right, atol=_slack(probe))
    total = x[batch][(slice(None), *taps.T)] @ own
    if not differs.any() or not np.allclose(total, got[batch, :, point], atol=_slack(probe)):
        return None
    at = int(np.abs(np.subtract(own, right)).argmax())
    place = (taps[at] - taps[0]).tolist()
    measured = f"of a point's taps, {place} weighs {own[at]:.4g}, not {right[at]:.4g}"
    if np.any(np.array(own)[differs]):
        return Diagnosis(_filter(probe), measured=measured)
    why = Explanation(
        "dropped-taps", "some taps of a point are left out", "add every tap of a point"
    )
    return Diagnosis(why, measured=measured)


def explain_inner(probe: Probe) -> Diagnosis | None:
    """For a probe at inner points, of which some are wrong."""
    read = _read_coordinates(probe)
    if read is not None and np.isfinite(read).all() and _is_spec_at(probe, read):
        return _by_coordinates(probe, read)
    return _by_impulses(probe)
