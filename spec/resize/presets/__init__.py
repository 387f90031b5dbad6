"""Other libraries' resizes. Each lowers that library's own options to conventions."""

from opconform.spec.resize.presets.acl import AclNeon, AclOpenCl
from opconform.spec.resize.presets.dfdx import Dfdx
from opconform.spec.resize.presets.ggml import Ggml
from opconform.spec.resize.presets.jax_image import JaxImage
from opconform.spec.resize.presets.onnx import Onnx
from opconform.spec.resize.presets.opencv import OpenCv
from opconform.spec.resize.presets.pillow import Pillow
from opconform.spec.resize.presets.preset import Preset
from opconform.spec.resize.presets.tensorflow import TensorFlow

__all__ = ["PRESETS", "Preset"]

PRESETS: dict[str, type[Preset]] = {
    preset.name: preset
    for preset in (AclOpenCl, AclNeon, Ggml, Dfdx, Onnx, OpenCv, Pillow, TensorFlow, JaxImage)
}
