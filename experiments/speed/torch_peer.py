"""Model A in eager PyTorch, with the weights of a Keras backbone."""

from collections.abc import Callable

import keras
import numpy as np
import torch
from torch import nn


def torch_model_a(backbone: keras.Model, channels_last: bool) -> Callable[..., np.ndarray]:
    stem = _convolution(backbone, "conv1"), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    names = [layer.name[:-4] for layer in backbone.layers if layer.name.endswith("_add")]
    network = nn.Sequential(*stem, *(_Bottleneck(backbone, name) for name in names))
    layout = torch.channels_last if channels_last else torch.contiguous_format
    network.eval().to(memory_format=layout)

    @torch.inference_mode()
    def embed(inputs: dict[str, np.ndarray]) -> np.ndarray:
        image = inputs["image"]
        maps = network(torch.from_numpy(image).permute(0, 3, 1, 2).contiguous(memory_format=layout))
        return nn.functional.normalize(maps.mean(dim=(2, 3))).numpy()

    return embed


class _Bottleneck(nn.Module):
    def __init__(self, backbone: keras.Model, name: str) -> None:
        super().__init__()
        first, second, third = (_convolution(backbone, f"{name}_{n}") for n in (1, 2, 3))
        self.body = nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True), third)
        opens_a_stage = name.endswith("_1")
        self.shortcut = (
            _convolution(backbone, f"{name}_shortcut") if opens_a_stage else nn.Identity()
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def _convolution(backbone: keras.Model, name: str) -> nn.Module:
    """With its batch normalisation."""
    layer, statistics = backbone.get_layer(name), backbone.get_layer(f"{name}_bn").get_weights()
    size, _, inputs, outputs = layer.kernel.shape
    conv = nn.Conv2d(inputs, outputs, size, layer.strides, size // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    conv.weight.data = torch.tensor(layer.kernel.numpy()).permute(3, 2, 0, 1).contiguous()
    norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var = map(
        torch.tensor, statistics
    )
    return nn.Sequential(conv, norm)
