import cv2
import numpy as np
import pytest
from mtcnn import MTCNN

from data_tools.faces.detectors.search import Search
from data_tools.photos.decoding import read_photo


@pytest.fixture(scope="module")
def detect():
    detector = Search("mtcnn")
    return lambda photos: [next(iter(faces), None) for faces in detector.detect(photos)]


def scene(size, *placed):
    """A grey picture with (photo, scale, x, y) pasted in."""
    picture = np.full((size[1], size[0], 3), 90, np.uint8)
    for photo, scale, x, y in placed:
        photo = cv2.resize(photo, None, fx=scale, fy=scale)
        picture[y : y + photo.shape[0], x : x + photo.shape[1]] = photo
    return picture


def test_the_points_are_those_of_plain_mtcnn(detect, photos):
    plain = MTCNN()
    for person in ("s1", "s3", "s5"):
        picture = scene((300, 260), (read_photo(photos / person / "1.pgm"), 1.5, 90, 40))
        points = plain.detect_faces(picture)[0]["keypoints"]
        expected = [
            points[k] for k in ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
        ]
        assert np.linalg.norm(detect([picture])[0].points - expected, axis=1).mean() < 4


def test_a_result_does_not_depend_on_the_batch(detect, photos):
    faces = [read_photo(file) for file in sorted(photos.glob("*/*"))]
    blank, *together = detect([np.zeros((31, 500, 3), np.uint8), *faces])
    assert blank is None
    for face, found in zip(faces, together, strict=True):
        np.testing.assert_allclose(found.points, detect([face])[0].points, atol=1e-3)


def test_a_small_face_in_a_large_photo_is_found(detect, photos):
    photo = read_photo(photos / "s1/1.pgm")
    found = detect([scene((1500, 1000), (photo, 1, 1100, 200))])[0]
    np.testing.assert_allclose(found.points - [1100, 200], detect([photo])[0].points, atol=4)


@pytest.mark.parametrize(
    ("central", "aside", "winner"),
    [(1.5, 1.5, "central"), (1.5, 1.8, "central"), (0.6, 2, "aside")],
)
def test_the_large_central_face_is_taken(detect, photos, central, aside, winner):
    first, second = read_photo(photos / "s1/1.pgm"), read_photo(photos / "s3/1.pgm")
    centred = (first, central, int(260 - 46 * central), int(150 - 56 * central))
    nose_x = detect([scene((520, 300), centred, (second, aside, 0, 40))])[0].points[2, 0]
    assert ("central" if nose_x > 190 else "aside") == winner


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (700, 2), (12, 12)])
def test_degenerate_pictures_have_no_face(detect, shape):
    assert detect([np.full((*shape, 3), 128, np.uint8)]) == [None]
