"""The public name of `PRESETS`."""

from opconform.spec.resize.presets import PRESETS, Preset

__all__ = ["PRESETS", "Preset"]
