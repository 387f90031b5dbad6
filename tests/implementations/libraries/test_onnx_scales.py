"""The preset `onnx` where it is not given plain sizes, held to ONNX Runtime."""

import itertools

import numpy as np
import pytest

from opconform import reference
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.implementations.loading.source import Source
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.presets import PRESETS
from opconform.spec.rules import Refused

Onnx = PRESETS["onnx"]
OPTIONS = [
    {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
    {"coordinate_transformation_mode": "tf_half_pixel_for_nn"},
    {"nearest_mode": "round_prefer_ceil"},
    {"mode": "linear"},
    {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    {"mode": "cubic", "coordinate_transformation_mode": "pytorch_half_pixel"},
    {"mode": "linear", "antialias": True, "exclude_outside": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_scales_give_what_onnx_runtime_does(judge_of, options):
    cases = []
    for n, scale in itertools.product((3, 9, 10, 16, 17, 90), (0.5, 0.6, 0.7, 1.05, 1.2, 2.5)):
        shape, preset = (1, 2, 4, n), Onnx(scales=(1, 1, 1.5, scale), **options)
        cases.append(
            Case("resize", "float32", shape, ByConvention(preset, preset.scaled_shape(shape)))
        )
    judged = zip(cases, judge_of(Source("onnxruntime").module()).judgements(cases), strict=True)
    assert [case_id(c) for c, each in judged if each.verdict != "pass" or not each.computed] == []
    assert parse_case(case_id(cases[0])).call == cases[0].call


def test_a_scale_sets_the_step_where_the_ratio_of_the_lengths_is_another():
    x = np.arange(5, dtype=np.float32).reshape(1, 1, 5)
    # (i + 0.5) / 0.5 - 0.5, where the sizes would give (i + 0.5) * 5 / 2 - 0.5.
    y = reference.resize(x, (1, 1, 2), Onnx(mode="linear", scales=[1, 1, 0.5]))
    assert y.ravel().tolist() == [0.5, 2.5]


@pytest.mark.parametrize("scales", [(1, 1, 2), (0.5,), (1, 1, -1), (1, 1, float("nan"))])
def test_scales_that_do_not_make_the_shape_are_refused(scales):
    with pytest.raises(Refused, match="scale"):
        reference.resize(np.zeros((1, 1, 5), np.float32), (1, 1, 2), Onnx(scales=scales))


def test_a_dropped_coordinate_mode_runs_at_an_opset_that_has_it(monkeypatch):
    import onnx

    from opconform.implementations.libraries import onnxruntime as adapter

    models, session = [], adapter.onnxruntime.InferenceSession
    monkeypatch.setattr(
        adapter.onnxruntime,
        "InferenceSession",
        lambda model, *rest: models.append(model) or session(model, *rest),
    )
    mode = "tf_half_pixel_for_nn"
    x = np.arange(4, dtype=np.int32).reshape(1, 1, 4)
    y = adapter.resize(x, (1, 1, 2), Onnx(coordinate_transformation_mode=mode))
    assert y.ravel().tolist() == [1, 3]
    schema = onnx.defs.get_schema(
        "Resize", onnx.load_from_string(models[0]).opset_import[0].version
    )
    assert mode in schema.attributes["coordinate_transformation_mode"].description
