"""Finding the text of Arm's programs, on stand-ins that hold none of it."""

import pytest

from opconform.errors import UsageError
from opconform.implementations.libraries import acl_sources

KERNELS = ("scale_bilinear_nchw", "scale_bilinear_quantized_nchw", "fill_image_borders_constant")


def library(path, release="v20.08", kernels=KERNELS):
    strings = [f"arm_compute_version={release} Build options", *kernels]
    strings += [f"before void {kernel}() after" for kernel in kernels]
    path.write_bytes("\0".join(["\x7fELF", *strings, ""]).encode())
    return path


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "src/core/CL/cl_kernels"
    folder.mkdir(parents=True)
    (tmp_path / "SConscript").write_bytes(b'import os\r\nVERSION = "v20.08"\r\n')
    (folder / "outer.h").write_text('#include "inner.h"\nouter\\n', "utf-8-sig")
    (folder / "inner.h").write_text('#include "outer.h"\ninner')
    for name in ("scale", "scale_quantized", "fill_border"):
        (folder / f"{name}.cl").write_text(f'#include "outer.h"\n{name}')
    return tmp_path


def test_a_program_is_the_whole_string_that_defines_its_kernel(tmp_path):
    programs = acl_sources.programs(library(tmp_path / "core.so"))
    assert programs["scale"] == "before void scale_bilinear_nchw() after"


def test_a_checkouts_includes_are_put_in_place(checkout):
    assert acl_sources.programs(checkout)["scale"].split() == ["inner", "outer\\n", "scale"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"release": "v24.02"}, "v24.02.*only the kernels of v20.08"), ({"kernels": ()}, "opencl=1")],
)
def test_a_library_without_those_kernels_is_refused(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        acl_sources.programs(library(tmp_path / "core.so", **options))


def test_a_wrong_path_is_refused(checkout):
    (checkout / "src/core/CL/cl_kernels/inner.h").unlink()
    paths = {"": "cannot read .*inner.h", "src": "name a checkout", "gone.so": "cannot read"}
    for path, message in {**paths, "SConscript": "names no release"}.items():
        with pytest.raises(UsageError, match=message):
            acl_sources.programs(checkout / path)
