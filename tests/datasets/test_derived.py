import numpy as np
import pytest

from robolens import ArrayDataset, DatasetChangedError, RobolensError, open_dataset
from robolens.datasets.derived import Concatenation, Subset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Selection
from robolens.errors import MissingPictureError
from tests.support.datasets import write_dataset


def numbered(name, start, names="xy", **more):
    """Three episodes of six frames. A frame's number is its x, minus its y, and the shade of its picture."""
    episodes = []
    for numbers in start + np.arange(18).reshape(3, 6):
        action = np.stack([numbers if each == "x" else -numbers for each in names], axis=1)
        top = np.broadcast_to(numbers.astype(np.uint8)[:, None, None, None], (6, 2, 2, 3))
        episodes.append({"action": action, "top": top, "task": f"Task of {name}", **more})
    return ArrayDataset(episodes, 10, name=name, names={"action": list(names)})


def test_a_subset_has_the_rows_and_pictures_of_its_trims():
    source = numbered("a", 0)
    subset = Subset(source, Selection((0, 2), {2: (1, 4)}))
    inner = Subset(subset, Selection((2,), {2: (2, 3)}), ["action"])
    assert {id: each.length for id, each in subset.episodes.items()} == {0: 6, 2: 4}
    assert subset.read(2)["action"][:, 0].tolist() == [13, 14, 15, 16]
    assert [subset.pictures(2, "top").picture(frame)[0, 0, 0] for frame in range(4)] == [13, 14, 15, 16]
    with pytest.raises(MissingPictureError):
        subset.pictures(2, "top").picture(4)
    assert (inner.read(2)["action"][:, 0].tolist(), inner.origin(2), inner.cameras) == (
        [15, 16],
        (source, 2, 3),
        [],
    )
    assert len({source.cache_key, subset.cache_key, inner.cache_key}) == 3


def test_a_concatenation_counts_episodes_on_and_matches_dimensions_by_name():
    a, b = numbered("a", 0, speed=np.ones(6)), numbered("b", 100, "yx")
    both = Concatenation([a, Subset(b, Selection((1, 2), {2: (4, 5)}))])
    assert (list(both.episodes), list(both.features), both.frames) == ([0, 1, 2, 3, 4], ["action", "top"], 26)
    assert both.read(4)["action"].tolist() == [[116, -116], [117, -117]]
    assert both.pictures(4, "top").picture(1)[0, 0, 0] == 117
    assert (both.origin(4), both.episodes[4].tasks) == ((b, 2, 4), ("Task of b",))
    [block] = [block for part in both.parts([4]) for block in part.blocks(["action"])]
    assert (block.dataset, *(each.tolist() for each in block.locate(np.array([1])))) == ("b", [2], [5])


def test_only_a_feature_whose_dimensions_do_not_match_is_refused():
    both = Concatenation([numbered("a", 0, speed=np.ones(6)), numbered("b", 0, "xz", speed=np.zeros(6))])
    assert both.read(5, ["speed"])["speed"].sum() == 0
    with pytest.raises(RobolensError, match="action has y in a but not in b"):
        both.read(5)


def test_a_derived_dataset_has_changed_when_any_source_has(tmp_path):
    sources = [open_dataset(write_dataset(tmp_path / name)) for name in "ab"]
    both = Concatenation([Subset(each, [0]) for each in sources])
    assert not both.has_changed()
    with pytest.raises(DatasetChangedError), unchanged(both):
        (tmp_path / "b/meta/tasks.jsonl").write_text("")
    assert both.has_changed([1])
