"""The sweep of a resize: every input length with every output length."""

from functools import partial

from opconform.conformance.sweep.mode import QuickPass, SweepMode
from opconform.conformance.sweep.resize.lengths import (
    ResizeMode,
    mode_key,
    preset_modes,
    pytorch_calls,
)
from opconform.conformance.sweep.resize.rows import GLANCED_DTYPES, not_identical
from opconform.spec.resize.presets import PRESETS

CONVENTION_MODES = {name: partial(preset_modes, name) for name in PRESETS}


def modes() -> dict[str, SweepMode]:
    return {mode_key(each.call): each for each in pytorch_calls()}


def quick_pass(mode: SweepMode) -> QuickPass | None:
    is_copy = isinstance(mode, ResizeMode) and mode.copies
    return not_identical if is_copy and mode.variant.dtype in GLANCED_DTYPES else None
