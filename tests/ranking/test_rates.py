"""Actions that are velocities or deltas: they are tracked, and their roughness is no fault."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robolens import ArrayDataset, load_embodiment, rank
from tests.support.scenes import reasons
from tests.support.takes import ACTION, GRIPPER, NAMES, STATE, robot_episodes

TOOL = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
# name: (the action for a step of 1, the state's names, the action's names)
CONTROLS = {
    "velocity": (30, NAMES, [f"{name}.vel" for name in NAMES[:-1]] + ["gripper"]),
    "unnamed delta": (1, None, None),
    "scaled tool delta": (20, TOOL, [f"d{name}" for name in TOOL[:-1]] + ["gripper"]),
}


def commanded_by_rate(count, scale):
    episodes = robot_episodes(count)
    for each in episodes.values():
        each[ACTION][:, :GRIPPER] = scale * np.diff(
            each[ACTION][:, :GRIPPER], axis=0, prepend=each[ACTION][:1, :GRIPPER]
        )
    return episodes


def stick(state, rows):
    """As a joint under such control does, it goes on from where it stood."""
    state[rows.stop :] -= state[rows.stop] - state[rows.start]
    state[rows] = state[rows.start]


@pytest.mark.parametrize("control", CONTROLS)
def test_faults_of_tracking_are_found_and_named(control):
    scale, *names = CONTROLS[control]
    episodes = commanded_by_rate(40, scale)
    stick(episodes[3][STATE][:, 0], slice(100, 200))
    episodes[8][STATE] = np.pad(episodes[8][STATE], [(8, 0), (0, 0)], "edge")[:-8]
    episodes[13][STATE][80:140, 2] += 0.9 * np.hanning(60)
    episodes[18][ACTION][:, 1] *= -1
    episodes[23][ACTION][:] = 0
    episodes[28][ACTION][:, :GRIPPER] *= np.degrees(1)
    ranking = rank(
        ArrayDataset(episodes.values(), 30, names=names[0] and dict(zip((STATE, ACTION), names, strict=True)))
    )
    assert reasons(ranking) == {
        3: "stuck",
        8: "lag",
        13: "residual",
        18: "opposed",
        23: "no_command",
        28: "units",
    }
    assert [ranking.episode(id).findings[0].dimension for id in (3, 13, 18)] == [0, 2, 1]
    assert ranking.lag == 3
    assert ranking.findings == ()


def test_a_joint_that_only_some_episodes_use_is_not_in_other_units():
    episodes = commanded_by_rate(30, 30)
    for id, each in episodes.items():
        share = 1 if id % 5 == 0 else 0.005
        each[STATE][:, 4] = each[STATE][0, 4] + share * (each[STATE][:, 4] - each[STATE][0, 4])
        each[ACTION][:, 4] *= share
    ranking = rank(ArrayDataset(episodes.values(), 30))
    assert "units" not in {finding.check for each in ranking for finding in each.findings}
    assert ranking.changes == ()


def test_a_take_that_was_stopped_at_once_is_cut_short():
    episodes = commanded_by_rate(20, 1)
    episodes[4] = {key: values[:24] for key, values in episodes[4].items()}
    assert reasons(rank(ArrayDataset(episodes.values(), 30))) == {4: "too_short"}


def test_a_slow_recorder_is_not_poor_tracking():
    scale, *names = CONTROLS["velocity"]
    episodes = commanded_by_rate(20, scale)
    for each in episodes.values():
        each["timestamp"] = np.arange(len(each[STATE])) / 30
    kept = np.r_[:20, 20:100:2, 100 : len(episodes[6][STATE])]
    episodes[6] = {key: values[kept] for key, values in episodes[6].items()}
    ranking = rank(ArrayDataset(episodes.values(), 30, names=dict(zip((STATE, ACTION), names, strict=True))))
    assert ranking.to_frame().loc[6, "residual"] < 0.75


def test_cr5_is_tracked_and_its_flags_are_true(test_data):
    ranking = rank(test_data / "real/cr5_banana")
    assert {id for id, check in reasons(ranking).items() if check == "regrasp"} == {24, 50, 79}
    assert len(set(ranking.flagged) - {24, 26, 34, 50, 79}) <= 8
    assert not {"units", "limit", "jump"} & set(reasons(ranking).values())
    assert "residual" in ranking.signals
    [leap] = [each for each in ranking.findings if each.severity == "warning"]
    assert (leap.check, len(leap.episodes)) == ("first_frame", 23)


def test_no_delta_is_paired_with_a_part_of_an_unnamed_quaternion():
    episodes = commanded_by_rate(12, 1)
    for each in episodes.values():
        turn = Rotation.from_rotvec(0.3 * each[STATE][:, 3:GRIPPER]).as_quat()
        each[STATE] = np.hstack([each[STATE][:, :3], turn]).astype("f4")
    embodiment = load_embodiment(ArrayDataset(episodes.values(), 30), None)
    assert [(each.action_dims, each.state_dims) for each in embodiment.rate_controls] == [
        ((0, 1, 2), (0, 1, 2))
    ]
