import numpy as np
import pytest

from prn_keras import RoIProjection


@pytest.mark.parametrize(("size", "rows", "columns"), [(140, 9, 9), (112, 7, 7), (140, 3, 5)])
@pytest.mark.parametrize("region", [1, 3])
def test_each_landmark_reads_its_region(size, rows, columns, region):
    rng = np.random.default_rng(0)
    maps = rng.normal(size=(3, rows, columns, 4)).astype("float32")
    landmarks = rng.uniform(-30, size + 30, (3, 68, 2)).astype("float32")
    landmarks[0, :2] = [[0, 0], [size, size]]
    features, cells = map(np.array, RoIProjection(size, region)(maps, landmarks))

    reach = region // 2
    for face, point in np.ndindex(3, 68):
        x, y = landmarks[face, point].tolist()
        row = min(max(int(y * rows // size), 0), rows - 1)
        column = min(max(int(x * columns // size), 0), columns - 1)
        patch = maps[
            face, max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
        ]
        assert cells[face, point] == row * columns + column
        np.testing.assert_allclose(features[face, point], patch.mean(axis=(0, 1)), atol=1e-6)


def test_half_precision_moves_no_landmark_to_another_cell():
    landmarks = np.random.default_rng(0).uniform(0, 140, (50, 68, 2)).astype("float32")
    maps = np.zeros((50, 9, 9, 1), "float32")
    np.testing.assert_array_equal(
        RoIProjection(dtype="mixed_bfloat16")(maps, landmarks)[1],
        RoIProjection()(maps, landmarks)[1],
    )
