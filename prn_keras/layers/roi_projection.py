"""Local appearance features: section 2 and A.4 of the PRN paper."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("prn_keras")
class RoIProjection(keras.layers.Layer):
    """Projects each landmark onto the feature map and reads the local feature fˡᵢ there.

    A landmark at x falls in column floor(x · columns / image_size), clamped to the map, and
    likewise for its row.

    Args:
        image_size: The side of the face image, in pixels.
        region: The paper's m′, an odd number of cells. A larger region is averaged over the part
            of it that is on the map.

    Inputs: `feature_map` (N, rows, columns, C) and `landmarks` (N, L, 2), x then y in pixels.
    Outputs: the local features (N, L, C), and each landmark's cell number (N, L).
    """

    def __init__(self, image_size: int = 140, region: int = 1, **kwargs: Any) -> None:
        # Cast to half precision, some landmarks would land in a neighbouring cell.
        super().__init__(autocast=False, **kwargs)
        if image_size < 1:
            raise ValueError(f"image_size must be positive, not {image_size}")
        if region < 1 or region % 2 == 0:
            raise ValueError(f"region must be a positive odd number, not {region}")
        self.image_size, self.region = image_size, region

    def call(self, feature_map: Any, landmarks: Any) -> tuple[Any, Any]:
        _, rows, columns, channels = feature_map.shape
        landmarks = ops.cast(landmarks, "float32")
        cells = self._cell(landmarks[..., 1], rows) * columns + self._cell(
            landmarks[..., 0], columns
        )

        feature_map = ops.cast(feature_map, self.compute_dtype)
        if self.region > 1:
            feature_map = ops.average_pool(feature_map, self.region, strides=1, padding="same")
        first_cell = ops.arange(ops.shape(cells)[0], dtype="int32")[:, None] * (rows * columns)
        every_cell = ops.reshape(feature_map, (-1, channels))
        return ops.take(every_cell, first_cell + cells, axis=0), cells

    def _cell(self, pixels: Any, cells: int) -> Any:
        return ops.cast(
            ops.clip(ops.floor(pixels * cells / self.image_size), 0, cells - 1), "int32"
        )

    def compute_output_spec(self, feature_map: Any, landmarks: Any) -> tuple[Any, Any]:
        shape = landmarks.shape[:2]
        local_features = keras.KerasTensor((*shape, feature_map.shape[-1]), self.compute_dtype)
        return local_features, keras.KerasTensor(shape, "int32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"image_size": self.image_size, "region": self.region}
