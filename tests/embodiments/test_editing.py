import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import RobolensError
from robolens.embodiments.editing import (
    configure_action,
    move_dimensions,
    remove_group,
    rename_group,
    split_into_slices,
)
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.embodiments.validation import validate_embodiment
from tests.support.robots import STATE, moves, robot

START = Embodiment(
    "robot",
    (Group("arm", STATE, (0, 1, 2, 4, 5, 6)), Group("spare", STATE, (3,)), Group("gripper", STATE, (7,))),
    (
        ActionGroup("arm", "action", (0, 1, 2, 3, 4, 5), "arm", True),
        ActionGroup("gripper", "action", (6,), "gripper"),
    ),
)
TRUE_PAIRS = set(enumerate([0, 1, 2, 4, 5, 6, 7]))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return robot(tmp_path_factory.mktemp("arm"), lambda random: moves(random, 8), episodes=1)


def table(embodiment):
    return {g.name: (g.dims, g.state and embodiment.state(g.state).dims) for g in embodiment.actions}


@pytest.mark.parametrize(
    ("side", "feature", "dims"), [("actions", "action", [3, 4]), ("states", STATE, [4, 5])]
)
def test_splitting_either_side_splits_both(side, feature, dims):
    assert table(move_dimensions(START, side, feature, dims)) == {
        "arm": ((0, 1, 2, 5), (0, 1, 2, 6)),
        "arm_2": ((3, 4), (4, 5)),
        "gripper": ((6,), (7,)),
    }


def test_moving_dimensions_back_undoes_a_split():
    assert (
        move_dimensions(
            move_dimensions(START, "actions", "action", [1, 4]), "actions", "action", [1, 4], "arm"
        )
        == START
    )


def test_part_of_a_pose_is_no_longer_relative():
    split = move_dimensions(configure_action(START, "arm", pose="xyz_euler"), "actions", "action", [0, 1, 2])
    assert not any(group.pose or group.relative for group in split.actions)


def test_renaming_keeps_the_pairs():
    assert rename_group(START, "actions", "arm", " limb ").actions[0].state == "limb"
    assert table(rename_group(START, "states", "arm", "measured")) == table(START)
    with pytest.raises(RobolensError, match="named 'gripper' already"):
        rename_group(START, "actions", "arm", "gripper")


def test_a_group_that_loses_its_state_is_absolute():
    grown = move_dimensions(START, "actions", "action", [7], "arm")
    for edited in (remove_group(START, "states", "arm"), configure_action(START, "arm", state=None), grown):
        assert (edited.actions[0].state, edited.actions[0].relative) == (None, False)


def test_a_state_dimension_takes_its_action_into_another_group():
    moved = move_dimensions(START, "states", STATE, [6], "gripper")
    assert table(moved) == {"arm": ((0, 1, 2, 3, 4), (0, 1, 2, 4, 5)), "gripper": ((5, 6), (6, 7))}
    assert move_dimensions(moved, "states", STATE, [6], "arm") == START


@pytest.mark.parametrize(("dims", "into"), [([3], "arm"), ([2], "spare"), ([2, 3], None)])
def test_a_move_of_state_dimensions_that_would_unpair_an_action_is_refused(dims, into):
    with pytest.raises(RobolensError, match="Unpair the action group first"):
        move_dimensions(START, "states", STATE, dims, into)
    unpaired = move_dimensions(configure_action(START, "arm", state=None), "states", STATE, dims, into)
    assert any({*dims, 3} <= set(group.dims) for group in unpaired.states)


def test_a_state_that_two_actions_share_splits_with_both(dataset):
    shared = Embodiment(
        "two", START.states, (START.actions[0], ActionGroup("twin", STATE, (2, 3, 4, 5, 6, 7), "arm"))
    )
    split = validate_embodiment(dataset, move_dimensions(shared, "actions", "action", [5]))
    assert table(split)["twin_2"] == ((7,), (6,))


@given(
    st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 7), min_size=1), st.integers(-2, 3)), max_size=6)
)
def test_any_regrouping_stays_valid_and_never_pairs_the_wrong_joints(dataset, steps):
    embodiment = START
    for of_states, dims, target in steps:
        side, feature = ("states", STATE) if of_states else ("actions", "action")
        groups = getattr(embodiment, side)
        into = groups[target % len(groups)].name if target >= 0 else None
        try:
            moved = move_dimensions(embodiment, side, feature, dims, into)
        except RobolensError:
            paired = {state[1] for state, _ in embodiment.comparable_pairs}
            joined = dims | set(embodiment.state(into).dims if into else ())
            assert of_states and joined & paired and joined - paired
            continue
        assert not of_states or set(moved.comparable_pairs) == set(embodiment.comparable_pairs)
        embodiment = validate_embodiment(dataset, moved)
        assert any(dims <= set(group.dims) for group in getattr(embodiment, side))
    found = {(action[1], state[1]) for state, action in embodiment.comparable_pairs}
    assert found <= TRUE_PAIRS
    sliced = validate_embodiment(dataset, split_into_slices(embodiment))
    assert all(group.span for group in sliced.states + sliced.actions)
    assert {(action[1], state[1]) for state, action in sliced.comparable_pairs} == found
