"""The fields of grid_sample."""

from collections.abc import Mapping
from typing import Any

from opconform.implementations.programs.fields.text import Fields
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator


def fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    """Each option is sent, at its default too."""
    found = {name: named.get(name, default) for name, default in operator.options.items()}
    return found | {"align_corners": bool(found["align_corners"])}
