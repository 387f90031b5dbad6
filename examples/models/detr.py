"""The pretrained DETR, for: opconform audit examples/models/detr.py:model --on onnx/onnxruntime"""

import torch
from transformers import DetrForObjectDetection, ResNetConfig

# The weights name the backbone as timm does. In transformers' own ResNet-50, they need no timm.
NAMES = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
}


def model():
    net, loading = DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50",
        backbone_config=ResNetConfig(out_features=["stage4"]),
        key_mapping=NAMES,
        use_safetensors=True,
        output_loading_info=True,
    )
    assert not loading["missing_keys"]
    image, mask = torch.randn(1, 3, 500, 500), torch.ones(1, 500, 500, dtype=torch.int64)
    return net, {"pixel_values": image, "pixel_mask": mask}
