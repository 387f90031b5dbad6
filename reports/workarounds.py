"""What the user of a built-in library can do about a finding, without changing the library."""

import re
from typing import NamedTuple

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.results.record import Subject
from opconform.implementations.loading import builtin
from opconform.spec.operators import OPERATORS

# Their users are their authors, or there is nothing to work around.
_OURS = ("reference", "jax", "cupy", "cupy-host", "torch")
_GATHERS = {"onnxruntime": "Gather", "ggml": "ggml_get_rows"}
_COPIES = {"ggml": "ggml_cont"}
_NONE = "no setting is known to avoid it: keep clear of these calls, or leave them to eager PyTorch"


class Workaround(NamedTuple):
    """`causes` and `example` are patterns for a finding's cause and the id of its smallest case.

    One with `libraries` rests on what those were seen to do, and the others on the spec alone.
    """

    causes: str
    example: str
    text: str
    libraries: tuple[str, ...] = ()


# The first that fits is offered. tests/reports/test_workarounds.py carries each one out.
WORKAROUNDS = {
    "dense copy": Workaround("strides", "", "hand it dense copies of the arrays{copy}"),
    "gather": Workaround(
        "index-rounding|value-cast",
        r"interpolate:.*:mode=nearest",
        "pick the sources along each axis yourself{gather}, by the indices that the same "
        "F.interpolate call makes of a float ramp 0, 1, 2, ... as long as that axis",
    ),
    "no corners": Workaround(
        "coordinate|filter",
        r"interpolate:float32:.*:corners=true:.*antialias=true",
        "use align_corners=False with antialias, here and in PyTorch: then the two agree",
        ("onnxruntime", "ggml"),
    ),
    "size": Workaround(
        "output-size|scale",
        r"interpolate:.*:scale=",
        "give the output's size in place of a scale, here and in PyTorch",
        ("onnxruntime",),
    ),
    "float32": Workaround(
        "integer-rounding|refuses-valid|overflow|filter",
        r"interpolate:u?int\d+:.*:mode=(\w*linear|bicubic|lanczos)",
        "convert to float32 before the resize, here and in PyTorch",
        ("onnxruntime", "opencv", "pillow", "scipy"),
    ),
    "pad in float32": Workaround("crash", "pad:float16:", "pad in float32", ("ggml",)),
    "whole factors": Workaround(
        "filter|unexplained",
        r"interpolate:.*:mode=area",
        "shrink only by whole factors, where its area is PyTorch's",
        ("opencv", "jax.image"),
    ),
    "slice": Workaround(
        "negative-pad",
        "pad:",
        "pad by the positive amounts alone, and slice the negative ones off: before the pad for "
        "circular, and after it for the other modes",
    ),
    "cast": Workaround(
        "value-cast",
        r"(pad|full|full_like|fill_):.*:value=",
        "give a value that both the dtype and float64 hold exactly",
        ("opencv", "numpy"),
    ),
    "finite": Workaround(
        "non-finite",
        r"(interpolate|\w*max_pool.d):.*:data=(nonfinite|nans|mixed|lowest|bits)",
        "replace NaN and Inf in the input by finite values first",
        ("onnxruntime", "ggml", "jax.image"),
    ),
}


def library(target: Subject) -> str:
    """The name of a built-in library. Empty for any other target."""
    text = "".join(target.command[2:3])
    return text if text not in _OURS and builtin.find(text) else ""


def fitting(library: str, cause: str, example: str) -> str | None:
    """The key of the workaround for such a finding."""
    for key, each in WORKAROUNDS.items():
        is_known = library in each.libraries or not each.libraries
        if is_known and re.fullmatch(each.causes, cause) and re.match(each.example, example):
            return key
    return None


def of(library: str, finding: Finding) -> str:
    is_pytorchs = finding.op in OPERATORS and OPERATORS[finding.op].witnessed
    if not (library and is_pytorchs) or finding.verdict == "not_run":
        return ""
    if finding.cause == "accepts-invalid":
        return "check the arguments yourself: it raises no error for these"
    if (found := builtin.find(library)) and found.converts:
        return f"opconform audit MODEL --on {library} --fix FILE tries rewrites of your own calls"
    key = fitting(library, finding.cause, finding.smallest)
    # A quirk fails only under --strict, where PyTorch's other answers are no way out.
    if key is None or finding.rule.startswith("quirk."):
        return _NONE
    name = library.partition(":")[0]
    copy, gather = (f", with {each[name]}" if name in each else "" for each in (_COPIES, _GATHERS))
    return WORKAROUNDS[key].text.format(copy=copy, gather=gather)
