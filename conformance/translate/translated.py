"""The other side of a translation: a library with the options that were printed."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from opconform import reference
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.data import generate
from opconform.conformance.judging.comparison import admits, expectation
from opconform.errors import Unsupported
from opconform.implementations.libraries.equivalents import LIBRARIES, Resizer, sized
from opconform.implementations.libraries.spellings import SCALED
from opconform.implementations.loading.builtin import BUILTINS
from opconform.implementations.loading.source import Source
from opconform.spec.dtypes import DTYPES, Array, Shape
from opconform.spec.resize.convention import Order, Precision
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.plan_answers import answer
from opconform.spec.resize.presets import Preset
from opconform.spec.resize.presets.onnx import Onnx
from opconform.spec.resize.presets.preset import NOT_MODELLED
from opconform.spec.rules import Refused


def _by_preset(x: Array, shape: Shape, preset: Preset) -> Array:
    if x.dtype.name not in preset.dtypes:
        raise Unsupported(f"the preset does not describe {x.dtype}")
    try:
        return reference.resize(x, shape, preset)
    except Refused as refusal:
        if refusal.rule in (NOT_MODELLED, "preset.options.1"):
            raise Unsupported(refusal.reason) from None
        raise


def _exactly(x: Array, shape: Shape, preset: Preset) -> Array:
    """What the preset's options mean, with none of the library's rounding."""
    plan, exact = preset.lower(x.shape, shape, x.dtype), (Precision.FLOAT64, Order.PRODUCT)
    axes = tuple(
        (at, replace(a, convention=replace(a.convention, precision=exact[0], order=exact[1])))
        for at, a in plan.axes
    )
    return answer(x, replace(plan, axes=axes)).values.astype(x.dtype)


@dataclass(frozen=True)
class Other(Source):
    """The library, or else its preset. With `fixed` it keeps those options whatever the mode.

    One that takes a scale or a size gets `scales` at every size, or else sizes at every size.
    """

    library: str = ""
    fixed: Preset | None = None
    scales: tuple[float, ...] = ()

    @property
    def _is_python(self) -> bool:
        return False

    def _interpolate(self, resizer: Resizer, x: Array, options: dict[str, Any]) -> Array:
        library = LIBRARIES[self.library]
        if self.fixed is None:
            return library.interpolate(resizer, x, **options)
        return library.apply(resizer, x, sized(Interpolate(**options), x.shape), self.fixed)

    def module(self) -> Any:
        real = super().module() if self.builtin else None
        if real and not self.fixed and self.library not in SCALED:
            return real

        def interpolate(x: Array, **options: Any) -> Any:
            if not self.scales:
                return self._interpolate(real.resize if real else _by_preset, x, options)
            preset = LIBRARIES[self.library].closest(Interpolate(**options), True)
            if real:
                return real.by_scales(x, preset, self.scales)
            if not isinstance(preset, Onnx):
                raise Unsupported("the preset does not describe scales")
            scaled = replace(preset, scales=self.scales)
            return _by_preset(x, scaled.scaled_shape(x.shape), scaled)

        pad = getattr(real, "pad", None)
        return SimpleNamespace(
            interpolate=interpolate, pad=pad, __version__=real and real.__version__
        )

    def means_the_same(self, case: Case) -> bool | None:
        """Whether the options, in exact arithmetic, give an answer of PyTorch's. None: unknown."""
        if case.op != "interpolate" or self.scales or DTYPES[case.dtype].kind != "f":
            return None
        x = generate("noise", case.shape, DTYPES[case.dtype], 0)
        try:
            y = self._interpolate(_exactly, x, vars(case.call))
        except (Refused, Unsupported):
            return None
        expected = expectation(case, x)
        return admits(expected.answer, y) or any(admits(e.answer, y) for e in expected.others())


def other(library: str, ggml_lib: str | None, **fields: Any) -> Other:
    is_here = (library == "ggml" and ggml_lib) or not BUILTINS[library].missing()
    text = library if is_here else f"preset:{library}"
    return Other(text, ggml_lib=ggml_lib, library=library, **fields)
