"""The name by which saved reproducers import the conventions."""

from opconform.spec.resize.by_convention import CONVENTIONS as SETTINGS

__all__ = ["SETTINGS"]
