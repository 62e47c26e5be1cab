import numpy as np
import pytest

from robolens import open_dataset, summarize
from robolens.datasets.selection import Selection
from robolens.stats.ranges import ValueRange, episodes_in_ranges, tail
from robolens.stats.shifts import shifts
from tests.support.datasets import arm_episodes, write_dataset

EPISODES = arm_episodes()


@pytest.fixture
def dataset(tmp_path):
    return open_dataset(write_dataset(tmp_path, EPISODES, version="v3.0"))


@pytest.mark.parametrize("upper", [False, True])
def test_a_tail_has_the_frames_past_its_quantile_and_each_episodes_farthest(dataset, upper):
    summary = summarize(dataset, "action", quantiles=(0.01, 0.5, 0.99))["action"]
    values = {id: each["action"][:, 2].astype(float) * (1 if upper else -1) for id, each in EPISODES.items()}
    edge = np.quantile(np.concatenate(list(values.values())), 0.99)
    worst_first = sorted((id for id in values if values[id].max() > edge), key=lambda id: -values[id].max())
    found = episodes_in_ranges(dataset, [tail("action", 2, summary, upper)])
    assert [(each.episode, each.frames, each.frame) for each in found] == [
        (id, (values[id] > edge).sum(), values[id].argmax()) for id in worst_first
    ]


def test_a_frame_in_two_ranges_counts_once_and_keeps_its_number_when_trimmed(dataset):
    ranges = [ValueRange(key, 0, -np.inf, np.inf, centre=-9) for key in ("action", "observation.state")]
    [visit] = episodes_in_ranges(dataset, ranges, Selection((1,), {1: (10, 19)}))
    both = np.maximum(*(column[10:20, 0] for column in EPISODES[1].values()))
    assert (visit.frames, visit.frame, visit.value) == (10, 10 + both.argmax(), both.max())


def test_shifts_have_both_values_and_come_largest_first(dataset):
    moved = shifts(summarize(dataset), summarize(dataset, episodes=[0, 2]), ["action"])
    before, after = (np.concatenate([EPISODES[id]["action"] for id in ids]) for ids in (EPISODES, [0, 2]))
    levels = {"min": 0, "q01": 0.01, "q99": 0.99, "max": 1}
    assert len(moved) > 4
    assert [each.share for each in moved] == sorted((each.share for each in moved), reverse=True)
    for each in moved:
        expected = [
            np.quantile(values[:, each.dimension], levels[each.statistic]) for values in (before, after)
        ]
        assert [each.before, each.after] == pytest.approx(expected, rel=1e-6)
