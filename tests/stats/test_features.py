import numpy as np
import pyarrow.parquet as pq
import pytest

import robolens
from robolens.datasets.selection import Selection
from tests.support.datasets import arm_episodes, write_dataset


def stacked(episodes, key="action"):
    return np.concatenate([columns[key] for columns in episodes]).astype(np.float64)


@pytest.mark.parametrize("name", ["g1_bottle", "gr1_pick_place", "dual_arm_open", "piper_grape"])
def test_real_datasets_agree_with_plain_numpy(test_data, name):
    root = test_data / "real" / name
    tables = [pq.read_table(file) for file in root.glob("data/*/*.parquet")]
    summaries = robolens.summarize(root)
    assert set(summaries) == set(tables[0].column_names)
    assert not summaries.findings
    for key, summary in summaries.items():
        values = np.concatenate(
            [np.array(t[key].to_pylist(), np.float64).reshape(len(t), -1) for t in tables]
        )
        expected = [values.mean(0), values.std(0), values.min(0), values.max(0)]
        np.testing.assert_allclose(
            [summary.mean, summary.std, summary.min, summary.max], expected, 1e-9, 1e-9
        )
        np.testing.assert_array_equal([summary.q01, summary.q99], np.quantile(values, [0.01, 0.99], axis=0))


def test_pooling_is_the_same_as_one_dataset_of_all_rows(tmp_path):
    first, second = arm_episodes(seed=1), arm_episodes((20, 70), seed=2)
    roots = [write_dataset(tmp_path / "a", first), write_dataset(tmp_path / "b", second, version="v3.0")]
    summary = robolens.summarize(roots, "action", quantiles=[0.3])["action"]
    np.testing.assert_array_equal(
        summary.q30, np.quantile(stacked([*first.values(), *second.values()]), 0.3, 0)
    )


def test_dimensions_are_pooled_by_name(tmp_path):
    first, second = arm_episodes(seed=1), arm_episodes((20, 70), seed=2)
    rolled = {id: {"action": each["action"][:, [1, 2, 0]]} for id, each in second.items()}
    roots = [
        write_dataset(tmp_path / "a", first, names={"action": ["x", "y", "z"]}),
        write_dataset(tmp_path / "b", rolled, names={"action": {"motors": ["y", "z", "x"]}}),
    ]
    summary = robolens.summarize(roots, "action")["action"]
    np.testing.assert_allclose(summary.mean, stacked([*first.values(), *second.values()]).mean(axis=0))


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [("xyz", "xyw", "z in a but not in b"), ("xyz", "", "none in b"), ("xxy", "xyx", "repeats a name")],
)
def test_dimensions_that_cannot_be_matched_by_name_are_refused(tmp_path, first, second, said):
    roots = [
        write_dataset(tmp_path / folder, names={"action": list(names) or None})
        for folder, names in (("a", first), ("b", second))
    ]
    with pytest.raises(robolens.RobolensError, match=said):
        robolens.summarize(roots)


def test_unequal_widths_cannot_be_pooled(tmp_path):
    roots = [write_dataset(tmp_path / str(joints), arm_episodes(joints=joints)) for joints in (3, 4)]
    with pytest.raises(robolens.RobolensError, match=r"\[3\] in 3 but \[4\] in 4"):
        robolens.summarize(roots)


def test_only_the_selected_frames_count(tmp_path):
    episodes = arm_episodes()
    episodes[3]["action"][12, 1] = np.nan
    root = write_dataset(tmp_path, episodes, version="v3.0")
    summaries = robolens.summarize(root, "action", episodes=Selection((0, 3), {3: (10, 19)}))
    values = np.concatenate([episodes[0]["action"], episodes[3]["action"][10:20]], dtype=np.float64)
    np.testing.assert_allclose(summaries["action"].mean, np.nanmean(values, axis=0))
    assert [(f.episode, f.frames, f.dimension) for f in summaries.findings] == [(3, (12, 12), 1)]


def test_a_feature_keeps_its_shape(tmp_path):
    pose = np.random.default_rng(0).normal(size=(30, 4, 4))
    summaries = robolens.summarize(write_dataset(tmp_path, {0: {"pose": pose, "done": pose[:, 0, 0] > 0}}))
    np.testing.assert_array_equal(summaries["pose"].max, pose.max(axis=0))
    assert summaries["done"].mean == pytest.approx([(pose[:, 0, 0] > 0).mean()])
    assert summaries.to_frame().loc[("pose", "pose[1,2]"), "min"] == pose[:, 1, 2].min()


def test_names_stay_text_in_a_notebook(tmp_path):
    root = write_dataset(tmp_path, names={"action": ["<b>one</b>", "two", "three"]})
    html = robolens.summarize(root)._repr_html_()
    assert "&lt;b&gt;one" in html
    assert "<b>" not in html
