"""The explorer's results share one read of the rows."""

from collections import Counter

import numpy as np
import pytest

import robolens
from robolens.app import computations as compute
from robolens.datasets.held_rows import held_parts, hold_rows
from robolens.formats.lerobot.partition import RowRange
from tests.support.datasets import arm_episodes, write_dataset

EPISODES = arm_episodes([60] * 8)
ACTIONS = np.concatenate([each["action"] for each in EPISODES.values()]).astype(float)


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "arm", EPISODES)


def test_ranking_statistics_and_checks_decode_each_file_once_and_give_what_they_give_apart(root, monkeypatch):
    apart = robolens.rank(root)
    reads, batches = Counter(), RowRange.batches
    monkeypatch.setattr(
        RowRange, "batches", lambda self, *more: reads.update([self.file]) or batches(self, *more)
    )
    dataset = robolens.open_dataset(root)
    embodiment = compute.resolve_embodiment(dataset, None, None, None, None)
    ranking = compute.rank_episodes(dataset, embodiment, save=False)
    summaries = compute.summarize_features(dataset, None, everything=False, save=False)
    assert compute.check_dataset(dataset, None, None, download=False).ok
    assert list(reads.values()) == [1] * len(EPISODES)
    assert ranking.to_frame().equals(apart.to_frame())
    np.testing.assert_array_equal(summaries["action"].quantiles[0.25], np.quantile(ACTIONS, 0.25, axis=0))


def test_a_pass_that_writes_into_its_blocks_changes_nothing_for_the_next(root):
    hold_rows(dataset := robolens.open_dataset(root))
    for part in dataset.parts():
        for block in part.blocks(["action"]):
            block["action"][:] = 0
    np.testing.assert_array_equal(robolens.summarize(dataset)["action"].max, ACTIONS.max(axis=0))


def test_held_rows_are_not_used_once_a_file_has_changed(root):
    hold_rows(dataset := robolens.open_dataset(root))
    robolens.summarize(dataset)
    next(root.glob("data/*/*.parquet")).write_bytes(b"other")
    with pytest.raises(robolens.DatasetChangedError):
        robolens.summarize(dataset)


def test_only_the_last_dataset_is_held_and_only_within_the_budget(root, tmp_path):
    first, second = robolens.open_dataset(root), robolens.open_dataset(root)
    hold_rows(first)
    hold_rows(second)
    assert held_parts(second) and not held_parts(first)
    large = robolens.open_dataset(write_dataset(tmp_path / "large", arm_episodes([20_000] * 2, joints=30)))
    with robolens.running(memory="32MiB"):
        hold_rows(large)
    assert not held_parts(large)
