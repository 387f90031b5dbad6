"""The text of Arm Compute Library's OpenCL programs, out of its binary or a checkout."""

import re
from pathlib import Path

from opconform.errors import UsageError

# Other releases give their kernels other arguments.
RELEASE = "v20.08"
_KERNELS = Path("src/core/CL/cl_kernels")
# A kernel of each program. The binary holds the programs as C strings, apart from their names.
_PROGRAMS = {
    "scale": "scale_bilinear_nchw",
    "scale_quantized": "scale_bilinear_quantized_nchw",
    "fill_border": "fill_image_borders_constant",
}


def _check_release(origin: Path, found: re.Match[bytes] | None) -> None:
    if found is None:
        raise UsageError(f"{origin} names no release of Arm Compute Library")
    if (release := found[1].decode(errors="replace")) != RELEASE:
        raise UsageError(
            f"{origin} is Arm Compute Library {release}, and acl:opencl can launch only the "
            f"kernels of {RELEASE}; serve another release's CLScale as an exec: target"
        )


def _embedded(library: Path) -> dict[str, str]:
    content = library.read_bytes()
    _check_release(library, re.search(rb"arm_compute_version=(\S+)", content))
    texts = {}
    for name, kernel in _PROGRAMS.items():
        if (at := content.find(f"void {kernel}(".encode())) < 0:
            raise UsageError(f"{library} was built without opencl=1 and embed_kernels=1")
        start, end = content.rfind(b"\0", 0, at) + 1, content.find(b"\0", at)
        texts[name] = content[start:end].decode(errors="replace")
    return texts


def _with_includes(path: Path, within: tuple[Path, ...] = ()) -> str:
    if path in within:  # its guard would leave nothing of it
        return ""
    return re.sub(
        r'^[ \t]*#[ \t]*include[ \t]*"([^"]+)"',
        lambda line: _with_includes(path.parent / line[1], (*within, path)),
        path.read_text("utf-8-sig", errors="replace"),
        flags=re.MULTILINE,
    )


def _checked_out(folder: Path) -> dict[str, str]:
    if not (folder / _KERNELS).is_dir():
        raise UsageError(f"{folder} has no {_KERNELS}: name a checkout, or libarm_compute_core.so")
    script = (folder / "SConscript").read_bytes()
    _check_release(folder, re.search(rb'^VERSION *= *"([^"]+)"', script, re.MULTILINE))
    return {name: _with_includes(folder / _KERNELS / f"{name}.cl") for name in _PROGRAMS}


def programs(origin: Path) -> dict[str, str]:
    """The text of each, with what it includes. Raises UsageError if `origin` does not have them."""
    try:
        return _checked_out(origin) if origin.is_dir() else _embedded(origin)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
