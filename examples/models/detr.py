"""The pretrained DETR, for: opconform audit examples/models/detr.py:model --on onnx/onnxruntime"""

import torch
from transformers import DetrForObjectDetection


def model():
    net = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", use_safetensors=True)
    image, mask = torch.randn(1, 3, 500, 500), torch.ones(1, 500, 500, dtype=torch.int64)
    return net, {"pixel_values": image, "pixel_mask": mask}
