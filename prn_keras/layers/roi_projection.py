"""Local appearance features: section 2 and A.4 of the PRN paper."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("prn_keras")
class RoIProjection(keras.layers.Layer):
    """Projects each landmark onto the feature map and reads the local feature fˡᵢ there.

    Column k is centred on `offset + k · stride` pixels, and a landmark reads the nearest column of
    the map, and likewise the nearest row.

    Args:
        image_size: The side of the face image, in pixels.
        region: The paper's m′, an odd number of cells. A larger region is averaged over the part
            of it that is on the map.
        stride, offset: For rows and for columns, from `feature_grid`. Without them the cells are
            taken to tile the image evenly, which for a padded network is off by up to half a cell.
        points: The numbers of the landmarks to read, in order; by default all of them.

    Inputs: `feature_map` (N, rows, columns, C) and `landmarks` (N, L, 2), x then y in pixels.
    Outputs: the local features (N, L, C), and each landmark's cell number (N, L).

    >>> projection = RoIProjection(140, stride=(16, 16), offset=(0.5, 0.5))
    >>> local, cells = projection(np.ones((1, 9, 9, 8)), np.array([[[33.0, 15.0]]]))
    >>> divmod(int(cells[0, 0]), 9)  # its row and column
    (1, 2)
    """

    def __init__(
        self,
        image_size: int = 140,
        region: int = 1,
        stride: Sequence[float] | None = None,
        offset: Sequence[float] | None = None,
        points: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        # Cast to half precision, some landmarks would land in a neighbouring cell.
        super().__init__(autocast=False, **kwargs)
        if image_size < 1:
            raise ValueError(f"image_size must be positive, not {image_size}")
        if region < 1 or region % 2 == 0:
            raise ValueError(f"region must be a positive odd number, not {region}")
        if (stride is None) != (offset is None):
            raise ValueError("stride and offset go together")
        self.image_size, self.region = image_size, region
        self.stride, self.offset = stride and tuple(stride), offset and tuple(offset)
        self.points = points and tuple(points)
        # A builder that had to assume either sets these, and the backbone then corrects it.
        self.assumes_size = self.assumes_grid = False

    def call(self, feature_map: Any, landmarks: Any) -> tuple[Any, Any]:
        _, rows, columns, channels = feature_map.shape
        landmarks = ops.cast(landmarks, "float32")
        if self.points:
            landmarks = ops.take(landmarks, ops.array(self.points, "int32"), axis=1)
        row, column = (
            self._cell(landmarks[..., 1], rows, 0),
            self._cell(landmarks[..., 0], columns, 1),
        )
        cells = row * columns + column

        feature_map = ops.cast(feature_map, self.compute_dtype)
        if self.region > 1:
            feature_map = ops.average_pool(feature_map, self.region, strides=1, padding="same")
        first_cell = ops.arange(ops.shape(cells)[0], dtype="int32")[:, None] * (rows * columns)
        every_cell = ops.reshape(feature_map, (-1, channels))
        return ops.take(every_cell, first_cell + cells, axis=0), cells

    def _cell(self, pixels: Any, cells: int, axis: int) -> Any:
        if self.stride and self.offset:
            place = (pixels - self.offset[axis]) / self.stride[axis] + 0.5
        else:
            place = pixels * cells / self.image_size
        return ops.cast(ops.clip(ops.floor(place), 0, cells - 1), "int32")

    def compute_output_spec(self, feature_map: Any, landmarks: Any) -> tuple[Any, Any]:
        shape = landmarks.shape[0], len(self.points) if self.points else landmarks.shape[1]
        local_features = keras.KerasTensor((*shape, feature_map.shape[-1]), self.compute_dtype)
        return local_features, keras.KerasTensor(shape, "int32")

    def get_config(self) -> dict[str, Any]:
        names = ("image_size", "region", "stride", "offset", "points")
        return super().get_config() | {name: getattr(self, name) for name in names}
