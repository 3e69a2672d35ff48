"""Writes the .onnx files beside it that come from PyTorch: timm's networks, tiny and untrained.

It needs torch, timm and onnxscript, which the project does not: run it in another environment.
The files were made with torch 2.13.0 and timm 1.0.32.
"""

from pathlib import Path

import onnx
import torch
from timm.models.edgenext import EdgeNeXt
from timm.models.vision_transformer import VisionTransformer
from torch import nn


class WithLength(nn.Module):
    """AdaFace's outputs: the unit embedding, and then its length."""

    def forward(self, x):
        length = torch.norm(x, 2, 1, True)
        return x / length, length


class Normalize(nn.Module):
    def forward(self, x):
        return nn.functional.normalize(x)


def vit():
    """With a class token, on 7×7 patches of a 56-pixel crop."""
    network = VisionTransformer(56, 8, num_classes=16, embed_dim=12, depth=2, num_heads=2)
    return nn.Sequential(network, Normalize())


def flat_vit():
    """As InsightFace's: patches that leave a border out, and every token in the embedding."""
    options = {"class_token": False, "global_pool": "", "act_layer": nn.ReLU6, "mlp_ratio": 2}
    network = VisionTransformer(48, 9, num_classes=0, embed_dim=8, depth=2, num_heads=2, **options)
    return nn.Sequential(network, nn.Flatten(), nn.Linear(200, 16), nn.BatchNorm1d(16))


def edgenext():
    """EdgeFace's network."""
    network = EdgeNeXt(
        num_classes=16,
        dims=(4, 8, 8, 12),
        depths=(1, 2, 1, 1),
        global_block_counts=(0, 1, 0, 0),
        kernel_sizes=(3, 5, 3, 3),
        heads=(2, 2, 2, 2),
        expand_ratio=2,
    )
    return nn.Sequential(network, WithLength())


def export(network, size, file, *, dynamo, free_batch, opset=None):
    torch.manual_seed(0)
    with torch.no_grad():  # timm starts some branches at zero, which would hide their mistakes
        for weight in network.parameters():
            if weight.ndim == 1:
                weight.uniform_(0.3, 1.0).mul_(torch.randn_like(weight).sign())
            else:
                weight.normal_(0, weight[0].numel() ** -0.5)
    options = {}
    if free_batch and dynamo:
        options["dynamic_shapes"] = [{0: "batch"}]
    elif free_batch:
        options["dynamic_axes"] = {"input": {0: "batch"}}
    example = torch.rand(2 if free_batch else 1, 3, size, size)
    torch.onnx.export(
        network.eval(),
        (example,),
        file,
        input_names=["input"],
        dynamo=dynamo,
        opset_version=opset,
        external_data=False,
        verbose=False,
        **options,
    )
    model = onnx.load(file)
    for node in model.graph.node:  # stack traces, which are most of the file
        del node.metadata_props[:]
        node.name = ""
    del model.graph.value_info[:], model.graph.metadata_props[:]
    onnx.save(model, file)


if __name__ == "__main__":
    here = Path(__file__).parent
    export(vit(), 56, here / "vit_dynamo.onnx", dynamo=True, free_batch=True)
    export(vit(), 56, here / "vit_script.onnx", dynamo=False, free_batch=False)
    export(flat_vit(), 48, here / "flat_vit_script.onnx", dynamo=False, free_batch=True, opset=14)
    export(edgenext(), 112, here / "edgenext_dynamo.onnx", dynamo=True, free_batch=False)
    export(edgenext(), 112, here / "edgenext_script.onnx", dynamo=False, free_batch=True, opset=13)
