import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_tools import InputError, estimate_pose
from data_tools.alignment import FRONTAL_POINTS
from data_tools.geometry import move_points, similarity
from data_tools.landmarks import mirror_points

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
