"""What a pretrained network may expect: a scale and an offset for RGB in 0..1."""

import numpy as np

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
SCALINGS: dict[str, tuple] = {
    "insightface": (2.0, -1.0),
    "imagenet": ((1 / IMAGENET_DEVIATION).tolist(), (-IMAGENET_MEAN / IMAGENET_DEVIATION).tolist()),
    "pixels": (255.0, 0.0),
    "unit": (1.0, 0.0),
}
