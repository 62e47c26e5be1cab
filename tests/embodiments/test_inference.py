import numpy as np
import pytest

from robolens import RobolensError, load_embodiment, open_dataset
from robolens.embodiments.inference import infer_keys
from tests.support.robots import STATE, moves, robot, tool_path

SO100 = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
ALOHA = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"]
XYZ = ["x", "y", "z"]


def numbered(stem, count, first=0):
    return [stem.format(each) for each in range(first, first + count)]


def paired(dataset, **options):
    return {action[1]: state[1] for state, action in load_embodiment(dataset, **options).comparable_pairs}


def spans(groups):
    return {group.name: group.span or group.dims for group in groups}


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ([f"{name}.pos" for name in SO100], {"arm": (0, 5), "gripper": (5, 6)}),
        ([f"main_{name}" for name in SO100], {"arm": (0, 5), "gripper": (5, 6)}),
        (
            [f"{side}_{name}" for side in ("left", "right") for name in ALOHA],
            {"left_arm": (0, 6), "left_gripper": (6, 7), "right_arm": (7, 13), "right_gripper": (13, 14)},
        ),
        (SO100 * 2, {"arm": (0, 5), "gripper": (5, 6), "arm_2": (6, 11), "gripper_2": (11, 12)}),
        (
            [
                "kWaistYaw",
                "kWaistRoll",
                "kLeftShoulderRoll",
                "kLeftShoulderPitch",
                "kLeftWristYaw",
                "kLeftHandRing",
            ],
            {"waist": (0, 2), "left_arm": (2, 5), "left_hand": (5, 6)},
        ),
        (
            ["l_shoulder.pos", "l_elbow.pos", "r_shoulder.pos", "r_gripper.pos", "neck_yaw.pos"],
            {"left_arm": (0, 2), "right_arm": (2, 3), "right_gripper": (3, 4), "head": (4, 5)},
        ),
        (["FL_hip", "FL_calf", "RR_hip", "RR_calf"], {"fl_leg": (0, 2), "rr_leg": (2, 4)}),
        (["arm1_joint1", "arm1_joint2", "arm2_joint1", "arm2_joint2"], {"arm_1": (0, 2), "arm_2": (2, 4)}),
        ([*numbered("panda_joint{}", 7, 1), "panda_finger_joint1"], {"arm": (0, 7), "hand": (7, 8)}),
        ([*numbered("j{}", 6), "gripper"], {"arm": (0, 6), "gripper": (6, 7)}),
        (
            [*numbered("left_joint_{}", 2), *numbered("right_joint_{}", 2), "left_gripper", "right_gripper"],
            {"left_arm": (0, 2), "right_arm": (2, 4), "left_gripper": (4, 5), "right_gripper": (5, 6)},
        ),
        (numbered("motor_{}", 2), {"joints": (0, 2)}),
        (["肩", "肘", "腕"], {"joints": (0, 3)}),
    ],
)
def test_names_give_the_groups_and_the_pairs(tmp_path, names, groups):
    dataset = robot(tmp_path, lambda random: moves(random, len(names)), names, episodes=2)
    embodiment = load_embodiment(dataset)
    assert spans(embodiment.actions) == spans(embodiment.states) == groups
    assert paired(dataset) == {dim: dim for dim in range(len(names))}
    assert all(g.relative == ("gripper" not in g.name and "hand" not in g.name) for g in embodiment.actions)


def test_sections_of_a_names_dict_name_the_groups(tmp_path):
    names = {"left_arm": ["a", "b"], "right_arm": ["a", "b"]}
    dataset = robot(tmp_path, lambda random: moves(random, 4), {STATE: names, "action": names})
    assert spans(load_embodiment(dataset).actions) == {"left_arm": (0, 2), "right_arm": (2, 4)}


@pytest.mark.parametrize(
    ("command", "count"),
    [(lambda action: action * 1.1 + 0.3 * action.std(0), 6), (lambda action: np.gradient(action, axis=0), 0)],
    ids=["another calibration", "deltas"],
)
def test_names_that_say_position_pair_unless_the_values_are_no_positions(tmp_path, command, count):
    def episode(random):
        state, action = moves(random, 6)
        return state, command(action)

    assert len(paired(robot(tmp_path, episode, [f"{name}.pos" for name in SO100]))) == count


def test_the_sample_does_not_grow_with_the_dataset(tmp_path, monkeypatch):
    dataset = robot(tmp_path, lambda random: moves(random, 3, 30), episodes=60, version="v3.0", per_file=60)
    asked, parts = [], dataset.parts
    monkeypatch.setattr(dataset, "parts", lambda ids: asked.extend(ids) or parts(ids))
    assert len(paired(dataset)) == 3
    assert len(asked) <= 12


def test_names_pair_across_order_and_role(tmp_path):
    def episode(random):
        state, action = moves(random, 3)
        return np.stack([state, np.gradient(state, axis=0)], axis=2).reshape(-1, 6), action[:, ::-1]

    measured = [f"follower_{name}.{kind}" for name in ("hip", "knee", "ankle") for kind in ("pos", "vel")]
    dataset = robot(tmp_path, episode, {STATE: measured, "action": ["ankle_cmd", "knee_cmd", "hip_cmd"]})
    assert paired(dataset) == {0: 4, 1: 2, 2: 0}
    assert spans(load_embodiment(dataset).states) == {"leg_velocity": (1, 3, 5), "leg": (4, 2, 0)}


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "driven", [[0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 4, 5, 6], [3, 1, 6, 0, 2, 5, 4], [1, 0, 2, 3, 4, 5, 6], [5]]
)
def test_unnamed_joints_pair_with_those_that_follow_them(tmp_path, driven, scale):
    def episode(random):
        state, action = moves(random, 7)
        return state * scale, action[:, driven] * scale

    assert paired(robot(tmp_path, episode)) == dict(enumerate(driven))


@pytest.mark.parametrize(
    ("measured", "commanded", "driven"),
    [
        (numbered("motor_{}", 7), numbered("motor_{}", 6), [0, 1, 2, 4, 5, 6]),
        (numbered("joint_{}", 7), numbered("joint_{}", 7, 1), range(7)),
        (numbered("state_{}", 7), numbered("action_{}", 7), [6, 5, 4, 3, 2, 1, 0]),
    ],
)
def test_numbers_in_names_do_not_mislead(tmp_path, measured, commanded, driven):
    def episode(random):
        state, action = moves(random, 7)
        return state, action[:, list(driven)]

    assert paired(robot(tmp_path, episode, {STATE: measured, "action": commanded})) == dict(enumerate(driven))


NOT_POSITIONS = {
    "deltas": lambda state, action, random: action - state,
    "velocities": lambda state, action, random: np.gradient(action, axis=0) * 30,
    "velocities of the state's size": lambda state, action, random: np.gradient(action, axis=0) * 10,
    "torques against gravity": lambda state, action, random: (
        20 * np.sin(state) + random.normal(size=state.shape)
    ),
    "degrees for radians": lambda state, action, random: np.degrees(action),
}


@pytest.mark.parametrize("names", [None, numbered("motor_{}", 6), SO100, [*XYZ, "roll", "pitch", "yaw"]])
@pytest.mark.parametrize("kind", NOT_POSITIONS)
def test_what_is_no_position_is_not_paired_whatever_its_names(tmp_path, kind, names):
    def episode(random):
        state, action = moves(random, 6)
        return state, NOT_POSITIONS[kind](state, action, random)

    embodiment = load_embodiment(robot(tmp_path, episode, names))
    assert not any(group.state or group.relative for group in embodiment.actions)
    assert "Not paired" in embodiment.notes[-1]


def test_unnamed_noise_is_not_paired(tmp_path):
    assert not paired(robot(tmp_path, lambda random: random.normal(size=(2, 100, 5))))


def test_an_absolute_gripper_pairs_beside_deltas(tmp_path):
    def episode(random):
        state, action = moves(random, 7)
        return state, np.hstack([(action - state)[:, :6], action[:, 6:]])

    assert paired(robot(tmp_path / "named", episode, [*XYZ, "roll", "pitch", "yaw", "gripper"])) == {6: 6}
    assert paired(robot(tmp_path / "unnamed", episode)) == {6: 6}


def test_a_mobile_base_s_velocities_stay_apart(tmp_path):
    names = [*(f"arm_{name}.pos" for name in SO100), "x.vel", "y.vel", "theta.vel"]
    embodiment = load_embodiment(robot(tmp_path, lambda random: moves(random, 9), names))
    assert [(group.name, group.span, group.state) for group in embodiment.actions] == [
        ("arm", (0, 5), "arm"),
        ("gripper", (5, 6), "gripper"),
        ("velocity", (6, 9), None),
    ]


@pytest.mark.parametrize("names", [None, numbered("motor_{}", 4)])
def test_a_gripper_in_other_units_is_left_out(tmp_path, names):
    def episode(random):
        state, action = moves(random, 4)
        action[:, 3], state[:, 3] = np.sign(action[:, 3] - 0.96), (state[:, 3] > 0.96) * 0.04
        return state, action

    assert paired(robot(tmp_path, episode, names)) == {0: 0, 1: 1, 2: 2}


@pytest.mark.parametrize("extra", [0, 3])
def test_parked_joints_and_a_steady_offset_pair_with_their_neighbours(tmp_path, extra):
    def episode(random):
        state, action = moves(random, 6 + extra)
        state[:, 1], action[:, 1] = random.normal(0, 1e-4, len(state)), 0
        state[:, 2] = action[:, 2] = 1.5
        return state, action[:, :6] + np.eye(6)[4] * 0.3

    assert paired(robot(tmp_path, episode)) == {dim: dim for dim in range(6)}


def test_a_few_faulty_episodes_change_nothing(tmp_path):
    faults = iter([lambda a: a * 57, lambda a: a[:, ::-1], lambda a: a * np.nan, *[lambda a: a] * 7])

    def episode(random):
        state, action = moves(random, 5)
        action[7, 0] = np.inf
        return state, next(faults)(action[:, [0, 1, 3, 4]])

    assert paired(robot(tmp_path, episode, episodes=10)) == {0: 0, 1: 1, 2: 3, 3: 4}


def test_twins_that_move_as_one_are_not_guessed_between(tmp_path):
    def episode(random):
        state, action = moves(random, 1)
        return state[:, [0, 0]], action

    assert not paired(robot(tmp_path, episode))


@pytest.mark.parametrize("frames", [1, 2, 9])
def test_very_short_episodes_still_give_an_embodiment(tmp_path, frames):
    dataset = robot(tmp_path, lambda random: (np.full((frames, 2), 5.0),) * 2)
    assert paired(dataset) == {0: 0, 1: 1}


@pytest.mark.parametrize(
    ("pose", "names"),
    [
        ("xyz_quat_xyzw", [*XYZ, "qx", "qy", "qz", "qw"]),
        ("xyz_quat_xyzw", [*XYZ, "rx", "ry", "rz", "rw"]),
        ("xyz_quat_wxyz", [*(f"eef_pos_{axis}" for axis in XYZ), *(f"eef_quat_{axis}" for axis in "wxyz")]),
        (
            "xyz_quat_xyzw",
            [*(f"position.{axis}" for axis in XYZ), *(f"orientation.{axis}" for axis in "xyzw")],
        ),
        ("xyz_euler", [*XYZ, "roll", "pitch", "yaw"]),
        ("xyz_euler_degrees", [*XYZ, "roll", "pitch", "yaw"]),
        ("xyz_rotvec", [f"ee.{axis}" for axis in (*XYZ, "wx", "wy", "wz")]),
        ("xyz_rotvec", [*XYZ, *numbered("axis_angle{}", 3, 1)]),
        ("xyz_rot6d", [*XYZ, *numbered("rot6d_{}", 6)]),
        ("xyz_rot6d", None),
        ("matrix", None),
    ],
)
def test_poses_are_recognised(tmp_path, pose, names):
    [group] = load_embodiment(robot(tmp_path, lambda random: tool_path(random, pose), names)).actions
    assert (group.name, group.pose, group.state, group.relative) == ("eef", pose, "eef", True)


def test_a_quaternion_in_another_order_pairs_by_its_names(tmp_path):
    def episode(random):
        state, action = tool_path(random, "xyz_quat_xyzw")
        return state[:, [0, 1, 2, 6, 3, 4, 5]], action

    names = {STATE: [*XYZ, "qw", "qx", "qy", "qz"], "action": [*XYZ, "qx", "qy", "qz", "qw"]}
    embodiment = load_embodiment(robot(tmp_path, episode, names))
    assert embodiment.state("eef").dims == (0, 1, 2, 4, 5, 6, 3)


@pytest.mark.parametrize(
    ("pose", "names"),
    [
        ("xyz_quat_xyzw", None),
        ("xyz_quat_xyzw", numbered("motor_{}", 7)),
        ("xyz_quat_xyzw", [*XYZ, *numbered("quat_{}", 4)]),
        ("xyz_rotvec", [*XYZ, "rx", "ry", "rz"]),
    ],
)
def test_a_rotation_of_unknown_notation_is_never_subtracted(tmp_path, pose, names):
    dataset = robot(tmp_path, lambda random: tool_path(random, pose), names)
    assert paired(dataset) == {0: 0, 1: 1, 2: 2}
    assert "notation" in load_embodiment(dataset).notes[-1]


def test_a_pose_against_another_notation_pairs_only_its_position(tmp_path):
    def episode(random):
        state, action = tool_path(random, "xyz_rotvec")
        return state, np.hstack([action[:, :3], action[:, 3:] * 0.9])

    names = {STATE: [*XYZ, *numbered("axis_angle{}", 3)], "action": [*XYZ, "roll", "pitch", "yaw"]}
    embodiment = load_embodiment(robot(tmp_path, episode, names))
    assert [(g.dims, g.pose, bool(g.state)) for g in embodiment.actions] == [
        ((0, 1, 2), None, True),
        ((3, 4, 5), None, False),
    ]


def test_split_columns_pair_by_their_keys(tmp_path):
    def episode(random):
        state, action = moves(random, 7)
        return {
            "observation.states.effector.position": state[:, 6],
            "observation.states.joint.velocity": np.gradient(state[:, :6], axis=0),
            "observation.states.joint.position": state[:, :6],
            "actions.robot.velocity": random.normal(size=(len(state), 2)),
            "actions.joint.position": action[:, :6],
            "actions.effector.position": action[:, 6],
            "action_is_pad": np.zeros(len(state), bool),
        }

    dataset = robot(tmp_path, episode)
    assert infer_keys(dataset) == ("observation.states.joint.position", "actions.joint.position")
    embodiment = load_embodiment(dataset)
    assert {g.feature: g.state and embodiment.state(g.state).feature for g in embodiment.actions} == {
        "actions.robot.velocity": None,
        "actions.joint.position": "observation.states.joint.position",
        "actions.effector.position": "observation.states.effector.position",
    }
    state_key, action_key = infer_keys(dataset)
    assert load_embodiment(dataset, state_key=state_key, action_key=action_key) == embodiment


@pytest.mark.parametrize(
    ("keys", "state", "action"),
    [
        (["observation.effort", STATE, "observation.velocity", "action", "action.x"], STATE, "action"),
        (["actions", "state"], "state", "actions"),
        (["observation.qvel", "observation.qpos", "action"], "observation.qpos", "action"),
        (
            ["observation.environment_state", "observation.agent_pos", "action"],
            "observation.agent_pos",
            "action",
        ),
        (["observation.environment_state", "action"], "observation.environment_state", "action"),
        (
            ["joint_position", "target_joint_position", "next.state"],
            "joint_position",
            "target_joint_position",
        ),
    ],
)
def test_keys_are_found_under_their_usual_names(tmp_path, keys, state, action):
    dataset = robot(tmp_path, lambda random: {key: np.ones((5, 3)) for key in keys}, episodes=1)
    assert infer_keys(dataset) == (state, action)


def test_a_dataset_without_a_state_opens_and_says_so(tmp_path):
    dataset = robot(tmp_path, lambda random: dict(zip(("tips", "action"), moves(random, 3), strict=True)))
    assert load_embodiment(dataset).states == ()
    with pytest.raises(RobolensError, match=r"looks like the state.*tips"):
        infer_keys(dataset)
    assert paired(dataset, state_key="tips") == {0: 0, 1: 1, 2: 2}
    with pytest.raises(RobolensError, match="Did you mean 'tips'"):
        load_embodiment(dataset, state_key="tip")


def test_the_piper_s_leader_drives_the_right_joints(test_data):
    assert paired(open_dataset(test_data / "real/piper_grape")) == dict(enumerate([0, 1, 2, 4, 5, 6]))


@pytest.mark.parametrize(("name", "hand"), [("g1_bottle", 6), ("dual_arm_open", 10)])
def test_real_arms_and_hands_are_grouped_and_paired(test_data, name, hand):
    dataset = open_dataset(test_data / "real" / name)
    assert spans(load_embodiment(dataset).actions) == {
        "left_arm": (0, 7),
        "right_arm": (7, 14),
        "left_hand": (14, 14 + hand),
        "right_hand": (14 + hand, 14 + 2 * hand),
    }
    assert paired(dataset) == {dim: dim for dim in range(14 + 2 * hand)}
