from functools import partial

import numpy as np
import pytest

from robolens import ArrayDataset, DatasetChangedError, RobolensError
from robolens.errors import MissingPictureError


def episode(length=5, **more):
    return {"action": np.arange(length * 2.0).reshape(length, 2), "done": [False] * length, **more}


def test_features_episodes_and_tasks_come_from_the_values():
    top = np.arange(5 * 4 * 6 * 3, dtype=np.uint8).reshape(5, 4, 6, 3)
    first = episode(top=top, words=["a"] * 5, success=True, task="Pick")
    dataset = ArrayDataset([first, episode(3, task="Place")], 10, names={"action": ["x", "y"]})
    assert {key: (each.dtype, each.shape) for key, each in dataset.features.items()} == {
        "action": ("float64", (2,)),
        "done": ("bool", (1,)),
        "top": ("image", (4, 6, 3)),
        "words": ("string", (1,)),
        "success": ("constant", (1,)),
    }
    assert (dataset.tasks, dataset.frames, dataset.features["action"].names) == (
        {0: "Pick", 1: "Place"},
        8,
        ("x", "y"),
    )
    assert dataset.read(1)["action"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert dataset.timestamps(1).tolist() == [0, 0.1, 0.2]
    assert np.array_equal(dataset.pictures(0, "top").picture(4), top[4])
    with pytest.raises(MissingPictureError, match="top cannot be loaded"):
        dataset.pictures(1, "top").picture(0)


@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        (episode() | {"done": [True] * 4}, r"done has the shape \[4\], not \[5, 1\]"),
        (episode() | {"done": [0.5] * 5}, "float64 values that bool cannot hold"),
        ({"action": np.zeros((5, 2))}, "KeyError: 'done'"),
    ],
)
def test_an_episode_that_does_not_fit_the_features_is_named_and_the_others_are_read(spoilt, cause):
    dataset = ArrayDataset([episode(), spoilt, episode()], 10)
    with pytest.raises(RobolensError, match=cause):
        dataset.read(1)
    [block] = [block for part in dataset.parts() for block in part.blocks(["action", "done"])]
    assert (block.episodes.tolist(), [each.episode for each in block.findings]) == ([0, 2], [1])


def test_episodes_are_loaded_from_files_until_those_change(tmp_path):
    for name in "ac":
        np.savez(tmp_path / name, **episode())
    dataset = ArrayDataset([partial(np.load, tmp_path / f"{name}.npz") for name in "abc"], 10, root=tmp_path)
    assert list(dataset.episodes) == [0, 2]
    assert [(each.episode, "FileNotFoundError" in each.text) for each in dataset.findings] == [(1, True)]
    assert dataset.read(2)["done"].shape == (5, 1)
    np.savez(tmp_path / "c", **episode(6))
    with pytest.raises(DatasetChangedError):
        dataset.read(2)


def test_two_datasets_in_memory_never_share_cached_results():
    assert ArrayDataset([episode()], 10).cache_key != ArrayDataset([episode(6)], 10).cache_key


def test_names_must_fit_their_feature():
    with pytest.raises(RobolensError, match="3 names for action do not fit its dimensions: action has 2"):
        ArrayDataset([episode()], 10, names={"action": list("xyz")})
