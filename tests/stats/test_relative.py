import json
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import RobolensError, load_embodiment, open_dataset, open_review, summarize_relative
from robolens.datasets.block import Block
from robolens.embodiments.model import ActionGroup, Group
from robolens.stats.windows import RelativeActions
from tests.support.robots import ARM_NAMES, CONFIG, STATE, arm, moves, robot


def looped(state, action, steps):
    """`[windows, steps, dims]` of one episode, a window at a time."""
    starts = [i for i in range(len(state)) if i + steps[0] >= 0 and i + steps[-1] < len(state)]
    windows = [action[[i + step for step in steps]].astype(float) - state[i + steps[0]] for i in starts]
    return np.reshape(windows, (len(starts), len(steps), state.shape[1]))


def view_of(steps, dims=(0, 1)):
    return RelativeActions(
        ActionGroup("arm", "a", dims, "arm", True), Group("arm", "s", dims[::-1]), tuple(steps)
    )


def block_of(lengths, width=2, dtype="f4"):
    values = np.random.default_rng(0).uniform(0, 200, (2, sum(lengths), width)).astype(dtype)
    ids = np.arange(len(lengths))
    return Block(ids, np.cumsum([0, *lengths]), ids * 0, {"s": values[0], "a": values[1]})


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=5),
    st.sets(st.integers(-4, 12), min_size=1, max_size=6).map(sorted),
    st.sampled_from(["f2", "f4", "f8", "u1", "i8"]),
)
def test_windows_are_those_of_a_plain_loop_and_cross_no_episode(lengths, steps, dtype):
    block, view = block_of(lengths, dtype=dtype), pickle.loads(pickle.dumps(view_of(steps)))
    expected = np.concatenate(
        [looped(block["s"][rows, ::-1], block["a"][rows], steps) for _, rows in block.spans()]
    )
    np.testing.assert_array_equal(view(block), expected.astype("f4"))
    anchors = view.anchors(block)
    np.testing.assert_allclose(block["a"][anchors].astype(float) - block["s"][anchors, ::-1], expected[:, 0])


def test_a_long_horizon_comes_in_bounded_pieces_with_rows_along_memory():
    block, view = block_of([3_000, 10, 2_000], width=10), view_of(range(400), tuple(range(10)))
    pieces = list(view.pieces(block))
    assert len(pieces) > 1
    assert all(piece.nbytes <= 32 << 20 and piece.strides[0] == piece.itemsize for piece in pieces)
    np.testing.assert_array_equal(np.concatenate(pieces), view(block))
    np.testing.assert_array_equal(pieces[-1][-1], block["a"][-400:] - block["s"][-400, ::-1])


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return arm(tmp_path_factory.mktemp("arm"))


def windows_of(dataset, dims, steps, episodes=range(4), frames=slice(None)):
    read = [dataset.read(id) for id in episodes]
    return np.concatenate([looped(e[STATE][frames, dims], e["action"][frames, dims], steps) for e in read])


def test_with_no_set_up_every_paired_group_is_summarised_and_the_pairing_is_told(tmp_path):
    dataset = arm(tmp_path, modality=None)
    found = summarize_relative(dataset)
    assert found.labels == {"arm": ARM_NAMES[:3], "gripper": ["gripper"]}
    assert "Paired by name: arm, gripper." in found.findings[0].text
    expected = windows_of(dataset, slice(3), range(16))
    assert found["arm"].count == len(expected)
    np.testing.assert_allclose(found["arm"].q99, np.quantile(expected, 0.99, axis=0), atol=1e-6)
    np.testing.assert_allclose(found["arm"].std, expected.std(axis=0), atol=1e-6)


def test_a_config_says_which_groups_and_a_horizon_overrides_its_steps(dataset, tmp_path):
    (config := tmp_path / "config.py").write_text(CONFIG)
    assert {name: each.mean.shape for name, each in summarize_relative(dataset, config).items()} == {
        "arm": (8, 3)
    }
    found = summarize_relative(dataset, config, horizon=3, episodes="1-2")
    np.testing.assert_allclose(found["arm"].min, windows_of(dataset, slice(3), range(3), [1, 2]).min(axis=0))


def test_verdicts_are_left_out_and_windows_stay_within_a_trim(tmp_path):
    dataset = arm(tmp_path)
    open_review(dataset).mark([0, 1, 2], "drop")
    open_review(dataset).mark([3], "keep", trim=(10, 39))
    expected = windows_of(dataset, slice(3), range(16), [3], slice(10, 40))
    np.testing.assert_allclose(summarize_relative(dataset)["arm"].mean, expected.mean(axis=0), atol=1e-6)
    assert summarize_relative(dataset, everything=True)["arm"].count == 4 * 105
    with pytest.raises(RobolensError, match="No episode is long enough"):
        summarize_relative(dataset, horizon=31)


def test_datasets_pool_only_where_their_groups_agree(dataset, tmp_path):
    assert summarize_relative([dataset, arm(tmp_path / "same", episodes=1)])["arm"].count == 5 * 105
    other = robot(tmp_path / "other", lambda random: moves(random, 4), ["hip", "knee", "ankle", "gripper"])
    with pytest.raises(RobolensError, match="cannot be pooled"):
        summarize_relative([dataset, other])


def test_dimensions_in_another_order_are_pooled_by_name(tmp_path):
    first = robot(tmp_path / "first", lambda random: moves(random, 4), ARM_NAMES)
    order = [2, 3, 0, 1]
    other = robot(
        tmp_path / "other",
        lambda random: [2 * each[:, order] for each in moves(random, 4)],
        [ARM_NAMES[at] for at in order],
    )
    episodes = [first.read(id) for id in first.episodes]
    windows = np.concatenate([looped(each[STATE], each["action"], range(16)) for each in episodes])[..., :3]
    summary = summarize_relative([first, other])["arm"]
    np.testing.assert_allclose(summary.std, np.concatenate([windows, 2 * windows]).std(axis=0), rtol=1e-5)


def test_a_horizon_that_no_episode_holds_is_refused(dataset):
    assert summarize_relative(dataset, horizon=120)["arm"].count == 4
    with pytest.raises(RobolensError, match="takes 121 frames, and the longest has 120"):
        summarize_relative(dataset, horizon=121)


def test_deltas_are_refused_with_the_reason(tmp_path):
    dataset = robot(tmp_path, lambda random: moves(random, 2), ["delta_x", "delta_y"])
    with pytest.raises(RobolensError, match=r"is paired with a state.*deltas.*--embodiment"):
        summarize_relative(dataset)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("real/g1_bottle", "g1_config.py"),
        ("real/gr1_pick_place", "ROBOCASA_GR1_TABLETOP"),
        ("synthetic/poses", "poses_config.py"),
    ],
)
def test_the_figures_are_gr00t_s(test_data, copy_of, name, source):
    root = copy_of(name)
    folder = test_data / "expected" / root.name
    if (folder / "modality.json").exists():
        shutil.copy(folder / "modality.json", root / "meta")
    found = summarize_relative(root, folder / source if source.endswith(".py") else source)
    expected = json.loads((folder / "relative_stats.json").read_text())
    assert set(found) == set(expected) - {"__fingerprints__"}
    for key, summary in found.items():
        size = np.maximum(np.maximum(np.abs(summary.min), np.abs(summary.max)), 0.01)
        for field, values in expected[key].items():
            assert np.shape(values) == size.shape
            tolerance = 2e-4 if field in ("mean", "std") else 2e-5
            assert (np.abs(getattr(summary, field) - values) <= tolerance * size).all(), (key, field)


def test_the_poses_of_a_modality_file_are_recognised_without_a_config(test_data):
    embodiment = load_embodiment(open_dataset(test_data / "synthetic/poses"))
    assert [(group.state, group.pose) for group in embodiment.actions] == [
        ("rot6d", "xyz_rot6d"),
        ("measured_rotvec", "xyz_rotvec"),
        ("matrix", "matrix"),
        ("joints", None),
    ]
