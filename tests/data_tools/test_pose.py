import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_tools import InputError, PreparedSet, estimate_pose, prepare
from data_tools.faces.alignment import FRONTAL_POINTS
from data_tools.faces.decoding import read_photo
from data_tools.faces.geometry import move_points, similarity
from data_tools.faces.landmarks import mirror_points

five_points = st.integers(0, 1000).map(
    lambda seed: FRONTAL_POINTS + np.random.default_rng(seed).normal(0, 3, (5, 2))
)


def test_the_frontal_template():
    assert estimate_pose(FRONTAL_POINTS) == pytest.approx((-0.317, 0, 0.908), abs=1e-3)


def test_a_nose_a_quarter_of_the_way_across_and_down():
    pose = estimate_pose([[0, 0], [40, 0], [10, 10], [0, 40], [40, 40]])
    assert (pose.roll, pose.yaw, pose.pitch) == pytest.approx((0, 45, 45))


@given(five_points, st.floats(-40, 40), st.floats(0.5, 20), st.floats(-999, 999))
def test_moving_and_scaling_change_nothing_and_turning_only_the_roll(points, turn, scale, shift):
    moved = move_points(
        points, similarity(-np.radians(turn), scale, np.zeros(2), np.full(2, shift))
    )
    roll, yaw, pitch = estimate_pose(points)
    assert estimate_pose(moved) == pytest.approx((roll + turn, yaw, pitch), abs=1e-6)


@given(five_points)
def test_mirroring_negates_roll_and_yaw(points):
    roll, yaw, pitch = estimate_pose(points)
    assert estimate_pose(mirror_points(points, 112)) == pytest.approx(
        (-roll, -yaw, pitch), abs=1e-6
    )


@given(st.lists(st.integers(0, 1), min_size=10, max_size=10))
def test_coincident_points_give_angles_within_range(coordinates):
    assert np.all(np.abs(estimate_pose(np.reshape(coordinates, (5, 2)))) <= 90)


@pytest.mark.parametrize("points", [np.zeros((68, 2)), np.full((5, 2), np.nan)])
def test_other_points_are_refused(points):
    with pytest.raises(InputError):
        estimate_pose(points)


def test_yaw_follows_the_true_yaw(reference):
    shapes = np.load(reference("aflw2000/AFLW2000-3D.pts68.npy"))[:, :2].transpose(0, 2, 1)
    true = np.load(reference("aflw2000/AFLW2000-3D.pose.npy"))
    five = [[s[36:42].mean(axis=0), s[42:48].mean(axis=0), *s[[30, 48, 54]]] for s in shapes]
    ours = np.array([estimate_pose(points).yaw for points in five])
    assert np.corrcoef(ours[np.abs(true) <= 90], true[np.abs(true) <= 90])[0, 1] > 0.94


def test_the_command_and_the_prepared_set_measure_before_alignment(photos, tmp_path, prn):
    photo = cv2.copyMakeBorder(read_photo(photos / "s1/1.pgm"), *[20] * 4, cv2.BORDER_REPLICATE)
    clockwise = cv2.warpAffine(photo, cv2.getRotationMatrix2D((66, 76), -15, 1), (132, 152))
    (tmp_path / "in/ann").mkdir(parents=True)
    files = [tmp_path / f"in/ann/{n}.png" for n in range(3)]
    for file, image in zip(files, (photo, clockwise, photo * 0), strict=True):
        cv2.imwrite(str(file), image)

    outcome = prn("pose", *files, "--json")
    level, turned = json.loads(outcome.out)
    assert list(turned) == ["path", "roll", "yaw", "pitch"]
    assert turned["roll"] - level["roll"] == pytest.approx(15, abs=5)
    assert "2.png: no face found" in outcome.err
    assert f"{turned['roll']:.1f}" in prn("pose", files[1]).out
    assert prn("pose", files[2]).status == 1

    prepare(tmp_path / "in", tmp_path / "set")
    with PreparedSet(tmp_path / "set") as stored:
        assert stored.faces([2])[0].pose == pytest.approx(list(turned.values())[1:], abs=0.01)
