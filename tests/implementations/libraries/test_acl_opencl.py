"""Arm's own OpenCL kernels, out of the library that .ci/setup-acl unpacks."""

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone
from opconform.implementations.libraries import acl_sources
from opconform.implementations.loading.builtin import acl_origin
from opconform.implementations.loading.source import Source
from opconform.spec.presets import PRESETS

pytestmark = pytest.mark.opencl

QUANTIZED = (
    "resize:uint8:1x3x4x2:convention=acl-opencl:mode=bilinear:scale=0.5:data_layout=nhwc:to=1,7,9,2"
)


@pytest.fixture(scope="module")
def kernels():
    return Source("acl:opencl").module()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """The installed programs as a folder of sources, in which each is only an include."""
    folder = tmp_path / "my checkout/src/core/CL/cl_kernels"
    folder.mkdir(parents=True)
    for name, text in acl_sources.programs(acl_origin()).items():
        (folder / f"{name}.h").write_text(text)
        (folder / f"{name}.cl").write_text(f'#include "{name}.h"\n')
    (tmp_path / "my checkout/SConscript").write_text('VERSION = "v20.08"\n')
    monkeypatch.setenv("ACL_ROOT_DIR", str(tmp_path / "my checkout"))
    return folder


def test_it_agrees_with_its_preset_and_says_what_ran(cli):
    outcome = cli("check", "acl:opencl", "--convention", "acl-opencl", save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.saved["targets"][0]["computed"] > 3000
    assert "opconform's own host code; v20.08" in outcome.output


def test_it_agrees_with_its_preset_at_every_size(cli):
    outcome = cli("sweep", "acl:opencl", "--convention", "acl-opencl", "--max", 16, save=True)
    assert outcome.status == 0, outcome.output
    assert {len(mode["diverging"]) for mode in outcome.saved["modes"].values()} == {0}


def test_it_agrees_with_pytorch_but_for_integers(cli):
    outcome = cli("check", "acl:opencl", "-k", "bilinear or nearest", save=True)
    assert outcome.causes == ["integer-rounding"]


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("dtype", "options", "expected"),
    [
        ("uint8", {}, [0, 0, 0, 0, 1]),
        ("uint8", {"scale": 0.5}, [0, 1, 1, 1, 1]),
        ("int8", {"scale": 0.5, "zero_point": 10}, [0, 1, 1, 1, 1]),
    ],
)
def test_plain_integers_truncate_and_quantized_ones_round_up(
    kernels, layout, dtype, options, expected
):
    settings = PRESETS["acl-opencl"](
        sampling="top-left", align_corners=True, data_layout=layout, **options
    )
    shape = (1, 1, 1, -1) if layout == "nchw" else (1, 1, -1, 1)
    x = np.array([0, 1], dtype).reshape(shape)
    y = kernels.resize(x, np.empty(5).reshape(shape).shape, settings)
    assert y.ravel().tolist() == expected


def test_it_builds_a_kernel_with_the_options_that_clscale_gives(kernels):
    settings = PRESETS["acl-opencl"](scale=0.0235123456, zero_point=10, data_layout="nhwc")
    call = kernels.describe_call("resize", np.zeros((2, 4, 5, 3), "int8"), (2, 8, 20, 3), settings)
    assert call == (
        "scale_bilinear_quantized_nhwc(x, options='-DDATA_TYPE=char -DBORDER_SIZE=1 "
        "-DSAMPLING_POLICY_CENTER -DBORDER_MODE_REPLICATE -DSCALE=0.023512 -DOFFSET=10', "
        "scale_x=0.25, scale_y=0.5)"
    )


def test_the_kernels_of_a_checkout_are_the_ones_that_run(checkout, judge_of):
    case = parse_case(QUANTIZED)

    def fails():
        return judge_of(Source("acl:opencl").module()).judgement(case).fails

    assert not fails()
    header = checkout / "scale_quantized.h"
    header.write_text(header.read_text().replace("_sat_rtp(", "_sat_rtn("))
    assert fails()


@pytest.mark.parametrize("is_checkout", [False, True])
def test_a_script_of_its_own_gives_pytorchs_result_in_float32(request, is_checkout):
    if is_checkout:
        request.getfixturevalue("checkout")
    case = parse_case("interpolate:float32:2x2x3x4:mode=bilinear:size=6,5")
    options = "-DDATA_TYPE=float -DBORDER_SIZE=1 -DSAMPLING_POLICY_CENTER"
    call = f"scale_bilinear_nchw(x, options={options!r}, scale_x=0.8, scale_y=0.5)"
    assert standalone.outcome(standalone.script("acl:opencl", case, call), case) == "agrees"
