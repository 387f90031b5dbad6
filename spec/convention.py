"""The public name of `Convention`, and of the words that its fields take."""

from opconform.spec.resize.convention import (
    Border,
    Convention,
    Coordinate,
    Filter,
    Integer,
    Order,
    Precision,
    Rounding,
    Single,
)

__all__ = [
    "Border",
    "Convention",
    "Coordinate",
    "Filter",
    "Integer",
    "Order",
    "Precision",
    "Rounding",
    "Single",
]
