"""The name by which saved reproducers import `Source`."""

from opconform.implementations.loading.source import Source

__all__ = ["Source"]
