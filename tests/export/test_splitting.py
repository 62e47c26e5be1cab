from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens.export.splitting import SplitRequest, Strata, assign_parts
from tests.support.datasets import snapshot, write_dataset
from tests.support.exports import Stored
from tests.support.sessions import NAMES, day_episodes, shift_elbow, write_day


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=10, max_size=120),
    st.sampled_from([0.1, 0.2, 0.5]),
    st.integers(0, 999),
)
def test_each_task_and_session_gets_its_share(cells, share, seed):
    tasks, sessions = (dict(enumerate(each)) for each in zip(*cells, strict=True))
    parts = assign_parts(Strata(tasks, sessions, []), SplitRequest({"a": 1 - share, "b": share}, seed))
    assert sorted(parts["a"] + parts["b"]) == list(tasks)
    assert abs(len(parts["b"]) - share * len(cells)) <= 0.5
    for groups in (tasks, sessions):
        drawn = Counter(groups[id] for id in parts["b"])
        assert all(abs(drawn[group] - share * count) < 2 for group, count in Counter(groups.values()).items())


def test_the_seed_decides_and_each_part_has_its_own_statistics(tmp_path, cli):
    root = write_day(tmp_path / "arm", 0, 20, tasks=dict.fromkeys(range(0, 20, 4), "push"))
    before = snapshot(root)

    def split(name, seed):
        return cli(
            "split", root, tmp_path / name, "--fractions", "train=0.8,val=0.2", "--seed", seed, "--json"
        ).json

    first, again, other = split("first", 1), split("again", 1), split("other", 2)
    assert first["episodes"] == again["episodes"] != other["episodes"]
    assert Counter(int(id) % 4 == 0 for id in first["episodes"]["val"]) == {True: 1, False: 3}
    for part, ids in first["episodes"].items():
        rows = np.concatenate([day_episodes(0, 20)[int(id)]["action"] for id in ids]).astype(float)
        np.testing.assert_allclose(
            Stored(tmp_path / "first" / part).stats["action"]["mean"], rows.mean(axis=0)
        )
    assert "with the statistics of train" in " ".join(first["advice"])
    assert snapshot(root) == before


@pytest.mark.parametrize("seed", range(4))
def test_duplicates_stay_on_one_side_even_if_one_is_trimmed(tmp_path, seed):
    takes = day_episodes(0, 6)
    root = write_dataset(tmp_path / "arm", {id: takes[id % 6] for id in range(10)})
    robolens.open_review(root).mark(7, trim=(5, 20))
    parts = robolens.split_dataset(root, tmp_path / "out", {"a": 0.5, "b": 0.5}, seed=seed).episodes
    assert {id % 6 for id in parts["a"]}.isdisjoint(id % 6 for id in parts["b"])
    assert len(parts["a"]) + len(parts["b"]) == 10


@pytest.mark.parametrize("seed", range(3))
def test_a_session_within_one_dataset_is_in_every_part(tmp_path, seed):
    takes = [*day_episodes(0, 15).values(), *day_episodes(1, 5, shift_elbow).values()]
    root = write_dataset(tmp_path / "arm", dict(enumerate(takes)), names=NAMES)
    parts = robolens.split_dataset(root, tmp_path / "out", "train=0.8,val=0.2", seed=seed).episodes
    assert sum(id >= 15 for id in parts["val"]) == 1


@pytest.mark.parametrize(
    ("fractions", "words"),
    [
        ("train=0.8,val=0.1", "add up to 0.9"),
        ("train=0.99,val=0.01", "val would be empty"),
        ("train=1", "two or more parts"),
        ("train=90,val=10", "above 0 and below 1"),
        ("train=nan,val=0.1", "above 0 and below 1"),
        ("a=0.5,A=0.5", "named twice"),
        ("../up=0.5,val=0.5", "cannot name a part's folder"),
    ],
)
def test_wrong_fractions_write_nothing(tmp_path, cli, fractions, words):
    root = write_day(tmp_path / "arm", 0, 4)
    assert words in cli("split", root, tmp_path / "out", "--fractions", fractions, exit_code=2).stderr
    assert list(tmp_path.iterdir()) == [root]
