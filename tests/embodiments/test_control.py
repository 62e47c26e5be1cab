import json

import numpy as np
import pytest

from robolens import ArrayDataset, RobolensError, load_embodiment, open_dataset, save_embodiment
from robolens.datasets.derived import Concatenation, Subset
from robolens.embodiments.editing import (
    configure_action,
    move_dimensions,
    remove_group,
    rename_group,
    split_into_slices,
)
from robolens.embodiments.model import ActionGroup, Embodiment, Group, Joint
from tests.support.robots import ARM_MODALITY, ARM_NAMES, STATE, arm, moves, robot

FPS = 30
COMMANDS = {
    "velocity": lambda state, target: np.gradient(target, axis=0) * FPS,
    "delta": lambda state, target: target - state,
    "scaled delta": lambda state, target: (target - state) * 200,
}
SAME_ORDER = {dim: dim for dim in range(4)}


def in_memory(command, joints=4, names=None, episodes=4):
    random = np.random.default_rng(0)
    made = (moves(random, joints) for _ in range(episodes))
    return ArrayDataset([{STATE: s, "action": command(s, target)} for s, target in made], FPS, names=names)


def rates(embodiment, control=None):
    """The state dimension of each action that is no position, once all are known to have `control`."""
    joints = [joint for joint in embodiment.joints if joint.control not in (None, "position")]
    assert all(control in (None, joint.control) and not joint.is_comparable for joint in joints)
    return {joint.action[1]: joint.state[1] for joint in joints}


def test_joints_have_each_dimension_once_and_compare_only_a_pose_s_position():
    embodiment = Embodiment(
        "tool",
        (Group("eef", "s", (1, 2, 3, 4, 5, 6)), Group("force", "s", (0,))),
        (ActionGroup("eef", "a", tuple(range(6)), "eef", pose="xyz_euler"), ActionGroup("lamp", "a", (6,))),
    )
    assert embodiment.joints == (
        *(Joint("eef", at, ("s", at + 1), ("a", at), "position", at < 3) for at in range(6)),
        Joint("lamp", 0, action=("a", 6)),
        Joint("force", 0, state=("s", 0)),
    )


@pytest.mark.parametrize("driven", [[0, 1, 2, 3, 4, 5], [1, 2, 4, 5], [3, 5, 0, 2, 4, 1], [4]])
@pytest.mark.parametrize("kind", COMMANDS)
def test_unnamed_rates_find_their_states_and_stay_absolute(kind, driven):
    embodiment = load_embodiment(in_memory(lambda *both: COMMANDS[kind](*both)[:, driven], 6))
    assert rates(embodiment, kind.split()[-1]) == dict(enumerate(driven))
    assert not embodiment.comparable_pairs
    assert not any(group.state or group.relative for group in embodiment.actions)


@pytest.mark.parametrize(
    "command",
    [
        lambda state, target: np.degrees(target),
        lambda state, target: np.degrees(target - target.mean(axis=0)),
        lambda state, target: 20 * np.sin(state),
        lambda state, target: np.gradient(np.gradient(target, axis=0), axis=0),
        lambda state, target: np.sign(target - target.mean(axis=0)),
        lambda state, target: 1 + (target - state),
        lambda state, target: np.random.default_rng(1).normal(size=state.shape),
        lambda state, target: (target - state)[::-1],
    ],
    ids=["degrees", "centred", "gravity", "acceleration", "switch", "offset", "noise", "unrelated"],
)
def test_other_actions_are_no_rates(command):
    assert not rates(load_embodiment(in_memory(command, 6)))


@pytest.mark.parametrize(
    ("commanded", "control"),
    [
        (["z.vel", "y.vel", "x.vel"], "velocity"),
        (["dz", "dy", "dx"], "delta"),
        (["vz", "vy", "vx"], "velocity"),
    ],
)
def test_names_say_the_control_and_pair_a_parked_joint(commanded, control):
    names = {STATE: ["x", "y", "z"], "action": commanded}
    dataset = in_memory(lambda state, target: (target - state)[:, ::-1] * [0, 7, 7], 3, names)
    assert rates(load_embodiment(dataset), control) == {0: 2, 1: 1, 2: 0}


@pytest.mark.parametrize(
    ("name", "command"), [("{}_delta", lambda state, target: target), ("{}_torque", COMMANDS["velocity"])]
)
def test_a_name_does_not_make_positions_or_torques_a_rate(name, command):
    names = {STATE: ARM_NAMES, "action": [name.format(each) for each in ARM_NAMES]}
    assert not rates(load_embodiment(in_memory(command, names=names)))


def test_one_episode_shows_true_deltas_but_no_chance_ones():
    assert rates(load_embodiment(in_memory(COMMANDS["delta"], episodes=1)), "delta") == SAME_ORDER
    other_state, other_target = moves(np.random.default_rng(1), 14)
    assert not rates(load_embodiment(in_memory(lambda *_: other_target - other_state, 14, episodes=1)))


def test_a_parked_joint_goes_with_its_neighbours():
    assert (
        rates(load_embodiment(in_memory(lambda state, target: (target - state) * [1, 0, 1, 1]))) == SAME_ORDER
    )


@pytest.mark.parametrize(("columns", "expected"), [([1, 2, 0, 1, 2], {0: 2, 1: 3, 2: 4}), ([0, 0], {})])
def test_states_that_move_as_one_are_told_apart_by_their_neighbours_or_not_at_all(columns, expected):
    random = np.random.default_rng(0)
    made = (moves(random, 3) for _ in range(4))
    dataset = ArrayDataset([{STATE: s[:, columns], "action": target - s} for s, target in made], FPS)
    assert rates(load_embodiment(dataset)) == expected


def test_a_modality_file_declares_deltas(tmp_path):
    actions = {name: entry | {"absolute": False} for name, entry in ARM_MODALITY["action"].items()}

    def episode(random):
        return moves(random, 4)[0], np.zeros((120, 4))

    dataset = robot(tmp_path, episode, modality=ARM_MODALITY | {"action": actions})
    assert rates(load_embodiment(dataset), "delta") == SAME_ORDER


def test_a_derived_dataset_uses_its_source_s_modality_file(tmp_path):
    dataset = arm(tmp_path, {side: {"all": {"start": 0, "end": 4}} for side in ARM_MODALITY})
    for derived in (Subset(dataset, [1, 2]), Concatenation([dataset, dataset])):
        assert [group.name for group in load_embodiment(derived).actions] == ["all"]


def test_a_gr00t_tag_is_refused_where_the_format_has_no_modality_file():
    with pytest.raises(RobolensError, match=r"\(arrays\) has no modality.json"):
        load_embodiment(in_memory(COMMANDS["delta"]), "LIBERO_PANDA")


def test_controls_are_shown_and_survive_edits_and_saving(tmp_path):
    dataset = in_memory(COMMANDS["velocity"])
    embodiment = load_embodiment(dataset)
    assert embodiment.to_frame()["control"].tolist() == ["velocity of state"]
    edited = move_dimensions(rename_group(embodiment, "states", "state", "arm"), "actions", "action", [1])
    edited = split_into_slices(move_dimensions(edited, "states", STATE, [3]))
    loaded = load_embodiment(dataset, save_embodiment(edited, tmp_path / "saved.json"))
    assert rates(loaded, "velocity") == SAME_ORDER
    assert rates(remove_group(loaded, "states", "arm")) == {3: 3}
    paired = configure_action(embodiment, "action", state="state")
    assert {joint.control for joint in paired.joints} == {"position"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"control": "speed"}, "no control 'speed'"),
        ({"control": None}, '"control" must be text'),
        ({"state_dims": [0, 1, 2, 9]}, "out of range"),
        ({"state_dims": [0]}, "one state dimension for each"),
        ({"action_feature": "gone"}, "no numeric feature 'gone'"),
    ],
)
def test_a_wrong_saved_control_is_refused(tmp_path, change, message):
    dataset = in_memory(COMMANDS["delta"])
    path = save_embodiment(load_embodiment(dataset), tmp_path / "saved.json")
    document = json.loads(path.read_text())
    document["rate_controls"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(RobolensError, match=message):
        load_embodiment(dataset, path)


def test_the_cr5_is_driven_by_joint_velocities(test_data):
    embodiment = load_embodiment(open_dataset(test_data / "real/cr5_banana"))
    assert rates(embodiment, "velocity") == {dim: dim for dim in range(6)}
