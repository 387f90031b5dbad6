"""Other libraries' resizes. Each lowers that library's own options to conventions."""

from opconform.spec.presets.acl import AclNeon, AclOpenCl
from opconform.spec.presets.dfdx import Dfdx
from opconform.spec.presets.ggml import Ggml
from opconform.spec.presets.jax_image import JaxImage
from opconform.spec.presets.onnx import Onnx
from opconform.spec.presets.opencv import OpenCv
from opconform.spec.presets.pillow import Pillow
from opconform.spec.presets.preset import Preset
from opconform.spec.presets.tensorflow import TensorFlow

__all__ = ["PRESETS", "Preset"]

PRESETS: dict[str, type[Preset]] = {
    preset.name: preset
    for preset in (AclOpenCl, AclNeon, Ggml, Dfdx, Onnx, OpenCv, Pillow, TensorFlow, JaxImage)
}
