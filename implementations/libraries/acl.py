"""Arm Compute Library's NEScale, in the program that .ci/setup-acl builds."""

from typing import Any

import numpy as np

from opconform.implementations.libraries import spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, require
from opconform.implementations.loading.builtin import ACL_SERVER
from opconform.implementations.programs import process
from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize.presets import Preset

_LIBRARY = LIBRARIES["acl"]


class Kernels:
    def __init__(self) -> None:
        self._server = process.kernels(ACL_SERVER)
        self.__version__ = self._server.__version__

    def resize(self, x: Array, shape: Shape, convention: Preset) -> Array:
        y: Array = self._server.resize(x, shape, convention, out=np.zeros(shape, x.dtype))
        return y

    def interpolate(self, x: Array, **options: Any) -> Array:
        require(x.dtype, "float32", "float16", "uint8", "int16")
        return _LIBRARY.interpolate(self.resize, x, **options)

    def describe_call(self, operator: str, *leading: Any, **options: Any) -> str:
        return spellings.RESIZES["acl"](*_LIBRARY.arguments(operator, *leading, **options))
