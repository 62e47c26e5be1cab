import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robolens import RobolensError
from robolens.datasets.block import Block
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Group
from robolens.stats.windows import RelativeActions
from tests.support.robots import written

FRAMES = 50


def poses(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(FRAMES, 3)), Rotation.random(FRAMES, rng=random)


def seen(pose, state, action, steps=(0,)):
    """`[windows, steps, dims]` for one episode, whose id is 7."""
    dims = tuple(range(POSE_WIDTHS[pose]))
    view = RelativeActions(ActionGroup("eef", "a", dims, "eef", True, pose), Group("eef", "s", dims), steps)
    block = Block(np.array([7]), np.array([0, len(state)]), np.array([0]), {"s": state, "a": action})
    values = view(block)
    return values.reshape(*values.shape[:2], -1)


@pytest.mark.parametrize("steps", [(0, 1, 2), (1, 2, 4, 8)])
@pytest.mark.parametrize("pose", POSE_WIDTHS)
def test_each_notation_agrees_with_scipy(pose, steps):
    (origin, frame), (position, rotation) = poses(0), poses(1)
    found = seen(pose, written(origin, frame, pose), written(position, rotation, pose), steps)
    assert len(found) == FRAMES - steps[-1]
    for start, window in enumerate(found):
        rows, inverse = start + np.array(steps), frame[start + steps[0]].inv()
        expected = written(inverse.apply(position[rows] - origin[rows[0]]), inverse * rotation[rows], pose)
        np.testing.assert_allclose(window, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("pose", POSE_WIDTHS)
def test_a_pose_seen_from_itself_is_the_identity(pose):
    values = written(*poses(0), pose)
    identity = written(np.zeros((FRAMES, 3)), Rotation.identity(FRAMES), pose)
    np.testing.assert_allclose(seen(pose, values, values)[:, 0], identity, atol=1e-6)


@pytest.mark.parametrize("pose", ["xyz_quat_xyzw", "xyz_quat_wxyz"])
def test_a_quaternion_s_sign_and_length_do_not_matter(pose):
    state, action = written(*poses(0), pose), written(*poses(1), pose)
    plain = seen(pose, state, action)
    state[::2, 3:] *= -1
    action[::3, 3:] *= -2.5
    np.testing.assert_allclose(seen(pose, state, action), plain, atol=1e-6)


def test_rot6d_is_made_orthonormal_row_by_row():
    state, action = written(*poses(0), "xyz_rot6d"), written(*poses(1), "xyz_rot6d")
    plain = seen("xyz_rot6d", state, action)
    for each in (state, action):
        each[:, 6:] = 2 * each[:, 6:] + 0.3 * each[:, 3:6]
        each[:, 3:6] *= 0.5
    np.testing.assert_allclose(seen("xyz_rot6d", state, action), plain, atol=1e-6)


@pytest.mark.parametrize("pose", ["xyz_rotvec", "xyz_euler"])
def test_no_turn_a_half_turn_and_gimbal_lock_come_back_as_the_same_rotation(pose):
    turns = np.array(
        [[0, 0, 0], [np.pi, 0, 0], [0, np.pi / 2, 0], [0.3, -np.pi / 2, 0.2], [0, 0, 5], [1e-9, 0, 0]]
    )
    read = Rotation.from_rotvec if pose == "xyz_rotvec" else lambda each: Rotation.from_euler("xyz", each)
    found = seen(pose, np.zeros((6, 6)), np.hstack([np.zeros((6, 3)), turns]))[:, 0, 3:]
    assert np.abs(found).max() <= np.float32(np.pi)
    assert (read(found).inv() * read(turns)).magnitude().max() < 1e-6


@pytest.mark.parametrize("side", ["state", "action"])
@pytest.mark.parametrize("pose", ["xyz_rot6d", "matrix", "xyz_quat_xyzw"])
def test_a_zero_rotation_is_refused_with_its_place(pose, side):
    values = {"state": written(*poses(0), pose), "action": written(*poses(1), pose)}
    values[side][12] = 0
    with pytest.raises(RobolensError, match=f"{side} group 'eef' has a zero rotation in episode 7, frame 12"):
        seen(pose, **values, steps=(0, 1))


def test_a_zero_that_no_window_takes_is_no_fault_and_nan_stays_nan():
    state, action = written(*poses(0), "xyz_rot6d"), written(*poses(1), "xyz_rot6d")
    state[-1], state[3, 4] = 0, np.nan
    found = seen("xyz_rot6d", state, action, (0, 1))
    assert np.flatnonzero(np.isnan(found).any(axis=(1, 2))).tolist() == [3]
