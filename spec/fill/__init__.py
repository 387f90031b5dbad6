"""The fill family: `full`, `full_like` and `fill_`."""

from opconform.spec.fill.call import Fill, cast, check_shape

__all__ = ["Fill", "cast", "check_shape"]
