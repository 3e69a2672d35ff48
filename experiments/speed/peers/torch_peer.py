"""A Keras backbone in PyTorch: the same layers, weights and frozen parts."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import torch
from keras import layers
from torch import nn

from prn_keras.models.backbones.structure import Trace

# Whether each form is compiled. Both are channels last, which is PyTorch's quicker layout on a CPU.
FORMS = {"eager PyTorch": False, "torch.compile": True}


class TorchBackbone(nn.Module):
    """From crops (N, side, side, 3) to the global feature."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        trace = Trace(network)
        self._calls = [_as_torch(step.layer) for step in trace.steps]
        self.parts = nn.ModuleList(call for call in self._calls if isinstance(call, nn.Module))
        # Tensors go by number, which torch.compile can follow: the image, then each step's output.
        tensors = [trace.image, *(step.output for step in trace.steps)]
        number = {id(tensor): n for n, tensor in enumerate(tensors)}
        self._inputs = [[number[id(x)] for x in step.inputs] for step in trace.steps]
        self._last_use = {x: step for step, inputs in enumerate(self._inputs) for x in inputs}
        self.to(memory_format=torch.channels_last)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        values = {0: image.permute(0, 3, 1, 2)}
        for step, inputs in enumerate(self._inputs):
            values[step + 1] = x = self._calls[step](*[values[n] for n in inputs])
            for used in inputs:  # freed as early as in a hand-written network
                if self._last_use[used] == step:
                    del values[used]
        return x.mean(dim=(2, 3)) if x.ndim == 4 else x

    def embed(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        with torch.inference_mode():
            return nn.functional.normalize(self(torch.from_numpy(inputs["image"]))).numpy()


def _as_torch(layer: Any) -> Callable[..., torch.Tensor]:
    match layer:
        case layers.Conv2D() | layers.DepthwiseConv2D():
            return _convolution(layer)
        case layers.BatchNormalization():
            return normalization(layer, nn.BatchNorm2d)
        case layers.ReLU():
            return nn.Hardtanh(0, layer.max_value, True) if layer.max_value else nn.ReLU(True)
        case _ if type(layer).__name__ == "Add":  # the layer, or the operation behind `+`
            return torch.add
        case layers.ZeroPadding2D():
            return nn.ZeroPad2d((*layer.padding[1], *layer.padding[0]))
        case layers.MaxPooling2D():
            return nn.MaxPool2d(layer.pool_size, layer.strides)
        case layers.Rescaling():
            scale, offset = (
                torch.tensor(value, dtype=torch.float32).reshape(-1, 1, 1)
                for value in (layer.scale, layer.offset)
            )
            return lambda x: torch.addcmul(offset, x, scale)
        case layers.Reshape():
            return nn.Flatten()
    raise SystemExit(f"the PyTorch peer has no {type(layer).__name__}")


def _convolution(layer: Any) -> nn.Module:
    is_depthwise, kernel = isinstance(layer, layers.DepthwiseConv2D), layer.kernel.numpy()
    weight = torch.tensor(kernel.transpose((2, 3, 0, 1) if is_depthwise else (3, 2, 0, 1)).copy())
    groups, padding = len(weight) if is_depthwise else 1, len(kernel) // 2
    conv = nn.Conv2d(
        weight.shape[1] * groups,
        len(weight),
        weight.shape[2:],
        layer.strides,
        padding if layer.padding == "same" else 0,
        groups=groups,
        bias=layer.use_bias,
    )
    conv.weight.data = weight
    if layer.use_bias:
        conv.bias.data = torch.tensor(layer.bias.numpy())
    return conv.requires_grad_(layer.trainable)


def normalization(layer: layers.BatchNormalization, kind: type[nn.Module]) -> nn.Module:
    norm = kind(layer.moving_mean.shape[0], layer.epsilon)
    ours = layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance
    theirs = norm.weight, norm.bias, norm.running_mean, norm.running_var
    for source, target in zip(ours, theirs, strict=True):
        if source is not None:
            target.data = torch.tensor(source.numpy())
    return norm.requires_grad_(layer.trainable)


def training_step(
    peer: TorchBackbone, units: int, people: int, optimizer_name: str
) -> Callable[[dict], float]:
    """With CosFace. Frozen layers keep their statistics, as in Keras."""
    for part in peer.parts:
        part.train(any(weight.requires_grad for weight in part.parameters()))
    centres = nn.Parameter(torch.randn(people, units))
    trained = [centres, *(weight for weight in peer.parameters() if weight.requires_grad)]
    if optimizer_name == "sgd":
        optimizer = torch.optim.SGD(trained, momentum=0.9, fused=True)
    else:
        optimizer = torch.optim.AdamW(trained, fused=True)

    def step(batch: dict) -> float:
        labels, unit = torch.from_numpy(batch["labels"]).long(), nn.functional.normalize
        cosines = unit(peer(torch.from_numpy(batch["image"]))) @ unit(centres).T
        logits = 30 * (cosines - 0.3 * nn.functional.one_hot(labels, people))
        (loss := nn.functional.cross_entropy(logits, labels)).backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step
