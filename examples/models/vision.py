"""Small models from transformers, with random weights but for DINOv2's. Each function is a MODEL.

`dinov2` is wrong on onnx/openvino, and `upernet` on the onnx routes with --shape 1x3x256x256.
"""

import torch
import transformers as tf


def _image(side):
    return {"pixel_values": torch.randn(1, 3, side, side)}


def _resnet(**options):
    return tf.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16, 16, 16],
        depths=[1] * 4,
        layer_type="basic",
        **options,
    )


def _swin(**options):
    return tf.SwinConfig(embed_dim=8, depths=[2, 1, 1, 1], num_heads=[1] * 4, **options)


_STAGES = ["stage1", "stage2", "stage3", "stage4"]


def dinov2(layers=12):
    """The variant with registers, which resizes its position embeddings with antialias."""
    weights = tf.Dinov2Model.from_pretrained("facebook/dinov2-small", use_safetensors=True)
    config = tf.Dinov2WithRegistersConfig(
        hidden_size=384,
        num_attention_heads=6,
        num_hidden_layers=layers,
        image_size=518,
        patch_size=14,
    )
    net = tf.Dinov2WithRegistersModel(config)
    net.load_state_dict(weights.state_dict(), strict=False)
    return net, _image(224)


def upernet():
    config = tf.UperNetConfig(
        backbone_config=_resnet(out_features=_STAGES), hidden_size=16, use_auxiliary_head=False
    )
    return tf.UperNetForSemanticSegmentation(config), _image(192)


def segformer():
    config = tf.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1] * 4, decoder_hidden_size=8
    )
    return tf.SegformerForSemanticSegmentation(config), _image(128)


def depth_anything():
    backbone = tf.Dinov2Config(
        hidden_size=16,
        num_attention_heads=2,
        num_hidden_layers=4,
        image_size=518,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = tf.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=16,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
    )
    return tf.DepthAnythingForDepthEstimation(config), _image(126)


def rt_detr():
    backbone = tf.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[16] * 4, depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = tf.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[16] * 3,
        encoder_hidden_dim=32,
        encoder_ffn_dim=32,
        d_model=32,
        decoder_in_channels=[32] * 3,
        decoder_ffn_dim=32,
        decoder_layers=1,
        num_queries=20,
    )
    return tf.RTDetrForObjectDetection(config), _image(128)


def mask2former():
    config = tf.Mask2FormerConfig(
        backbone_config=_swin(out_features=_STAGES),
        feature_size=32,
        mask_feature_size=32,
        hidden_dim=32,
        encoder_feedforward_dim=32,
        dim_feedforward=32,
        encoder_layers=1,
        decoder_layers=3,
        num_queries=8,
    )
    return tf.Mask2FormerForUniversalSegmentation(config), _image(128)


def swin():
    return tf.SwinForImageClassification(_swin()), _image(230)


def sam():
    config = tf.SamVisionConfig(
        hidden_size=16,
        output_channels=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=256,
        global_attn_indexes=[1],
        mlp_dim=32,
    )
    return tf.SamVisionModel(config), _image(256)
