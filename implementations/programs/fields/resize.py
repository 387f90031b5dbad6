"""The fields of a resize."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from opconform.implementations.programs.fields.form import require_form
from opconform.implementations.programs.fields.text import Fields
from opconform.spec.dtypes import Shape
from opconform.spec.fill.call import check_shape
from opconform.spec.operator import Operator
from opconform.spec.resize.interpolate import Interpolate


def _interpolate(call: Interpolate, shape: Shape) -> Fields:
    require_form(call, shape, call.out_shape, sent=["resize.args.4"])
    found: Fields = {
        "mode": call.mode,
        "align_corners": bool(call.align_corners),
        "antialias": bool(call.antialias),
    }
    if call.scale_factor is not None and not call.recompute_scale_factor:
        found["scale_factor"] = np.full(len(shape) - 2, call.scale_factor, float).tolist()
    return found


def fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    if operator.call is Interpolate:
        options = {name: named[name] for name in operator.options if name in named}
        return _interpolate(Interpolate(**options), shape)
    check_shape(shape)
    given = asdict(named["convention"]).items()
    return {"convention": named["convention"].name} | {
        k: v for k, v in given if v not in (None, ())
    }
