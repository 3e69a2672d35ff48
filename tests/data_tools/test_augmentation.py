import cv2
import numpy as np

from data_tools.augmentation import low_resolution


def test_scales_span_20_to_100_percent_and_every_pair_of_methods_occurs(monkeypatch):
    calls, resize = [], cv2.resize

    def recording(image, size, interpolation):
        calls.append((*size, interpolation))
        return resize(image, size, interpolation=interpolation)

    monkeypatch.setattr(cv2, "resize", recording)
    rng = np.random.default_rng(0)
    for _ in range(3000):
        assert low_resolution(np.zeros((50, 100, 3), np.uint8), rng).shape == (50, 100, 3)
    down, up = np.array(calls[::2]), np.array(calls[1::2])
    np.testing.assert_allclose(np.percentile(down[:, 0], [0, 50, 100]), [20, 60, 100], atol=3)
    assert len(set(zip(down[:, 2], up[:, 2], strict=True))) == 25


def test_features_stay_under_their_landmarks():
    rng, shifts = np.random.default_rng(0), []
    y, x = np.mgrid[:112, :112]
    for centre in rng.uniform(35, 77, (300, 2)):
        spot = 250 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / 150)
        moments = cv2.moments(low_resolution(spot.astype(np.uint8), rng))
        shifts.append(np.array([moments["m10"], moments["m01"]]) / moments["m00"] - centre)
    assert np.abs(np.mean(shifts, axis=0)).max() < 0.1
    assert np.abs(shifts).max() < 1
