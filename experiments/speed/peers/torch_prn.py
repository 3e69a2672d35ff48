"""Eq. 1 to 3 and Eq. 5 as one would write them in PyTorch, on all 2,278 pairs."""

from collections.abc import Callable

import keras
import numpy as np
import torch
from keras import layers
from torch import nn

from peers.torch_peer import normalization
from prn_keras.models.walking import every_layer


class TorchPRN(nn.Module):
    """From local features (N, L, C) to the relational feature, with a literal PRN's weights."""

    def __init__(self, literal: keras.Model) -> None:
        super().__init__()
        found = [layer for _, layer in every_layer(literal)]
        dense = [layer for layer in found if isinstance(layer, layers.Dense)]
        norms = [layer for layer in found if isinstance(layer, layers.BatchNormalization)]
        blocks = [_block(*pair) for pair in zip(dense, norms, strict=True)]
        depth = len(blocks) // 2
        self.g, self.f = nn.Sequential(*blocks[:depth]), nn.Sequential(*blocks[depth:])

    def forward(self, local_features: torch.Tensor) -> torch.Tensor:
        faces, landmarks, _ = local_features.shape
        i, j = torch.triu_indices(landmarks, landmarks, offset=1)
        pairs = torch.cat([local_features[:, i], local_features[:, j]], dim=2)
        relations = self.g(pairs.flatten(0, 1))
        return self.f(relations.unflatten(0, (faces, -1)).sum(dim=1))

    def embed(self, local_features: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.eval()(torch.from_numpy(local_features)).numpy()


def _block(dense: layers.Dense, norm: layers.BatchNormalization) -> nn.Module:
    linear = nn.Linear(*dense.kernel.shape, bias=False)
    linear.weight.data = torch.tensor(dense.kernel.numpy().T.copy())
    return nn.Sequential(linear, normalization(norm, nn.BatchNorm1d), nn.ReLU(True))


def training_step(
    peer: TorchPRN, local_features: np.ndarray, labels: np.ndarray
) -> Callable[[], float]:
    optimizer = torch.optim.SGD(peer.train().parameters(), 0.1, momentum=0.9, fused=True)
    same = labels[:, None] == labels
    is_positive = same & ~np.eye(len(labels), dtype=bool)
    anchor, positive, negative = np.nonzero(is_positive[:, :, None] & ~same[:, None, :])

    def step() -> float:
        embeddings = nn.functional.normalize(peer(torch.from_numpy(local_features)))
        distances = torch.cdist(embeddings, embeddings)
        ratios = distances[anchor, negative] / (distances[anchor, positive] + 1)
        (loss := torch.relu(1 - ratios).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step
