import numpy as np
import pytest

from robolens import check, norm_lerobot, open_dataset
from robolens.registry import find
from robolens.trainers.compute import compute_statistics
from robolens.trainers.normalized import BINS, normalize_inputs
from robolens.trainers.planner import Planner
from robolens.trainers.trainer import Trainer
from tests.support.datasets import edit_json
from tests.support.norms import episodes_of, messages, rows_of, write_arm
from tests.support.robots import STATE

STATES, ACTIONS = (rows_of(episodes_of(), key).astype(float) for key in (STATE, "action"))


def compute(trainer, *given, **options):
    return compute_statistics(Planner(find(Trainer, trainer)).plan(*given, **options))


def between(values, low, high, added=0.0):
    low, high = np.quantile(values, [low, high], axis=0)
    return (values - low) / (high - low + added) * 2 - 1


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def row_of(rows, name, dim):
    [row] = [row for row in rows if (row.computed.entry.name, row.dim) == (name, dim)]
    return row


def assert_sees(row, scaled, clipped):
    given = scaled.clip(-1, 1) if clipped else scaled
    assert row.clipped == clipped
    assert row.outside == pytest.approx(np.mean(abs(scaled) > 1 + 1e-5))
    assert row.largest == pytest.approx(abs(given).max())
    assert row.counts.sum() == scaled.size
    counts = np.histogram(given, BINS, (-row.reach, row.reach))[0]
    assert abs(row.counts[1:-1] - counts).sum() <= 4  # a value on an edge may fall either way


@pytest.mark.parametrize(
    ("scheme", "scaled"),
    [
        ("mean-std", standard(ACTIONS)),
        ("min-max", between(ACTIONS, 0, 1)),
        ("q01-q99", between(ACTIONS, 0.01, 0.99)),
        ("q10-q90", between(ACTIONS, 0.1, 0.9)),
    ],
)
def test_lerobot_scales_without_clipping(arm, scheme, scaled):
    rows = normalize_inputs(compute("lerobot", open_dataset(arm)), scheme)
    assert len(rows) == 8
    assert_sees(row_of(rows, "action", 2), scaled[:, 2], clipped=False)


def test_openpi_pads_its_divisor_and_wallx_clips(arm):
    dataset = open_dataset(arm)
    rows = normalize_inputs(compute("openpi", dataset, arm, horizon=1), "q01-q99")
    assert_sees(row_of(rows, "actions", 1), between(ACTIONS, 0.01, 0.99, 1e-6)[:, 1], clipped=False)
    rows = normalize_inputs(compute("wallx", dataset, arm), "q01-q99")
    assert_sees(row_of(rows, "follow_gripper", 0), between(STATES, 0.01, 0.99)[:, 3], clipped=True)


def test_gr00t_goes_by_each_groups_own_scheme(arm):
    rows = normalize_inputs(compute("gr00t", open_dataset(arm), config=arm / "config.py"), "q01-q99")
    windows = np.array(
        [
            each["action"][start : start + 8, 0] - each[STATE][start, 0]
            for each in episodes_of().values()
            for start in range(len(each[STATE]) - 7)
        ],
        float,
    )
    assert [row.scheme for row in rows] == [*["mean-std"] * 3, "q01-q99", "q01-q99", *["min-max"] * 3]
    assert_sees(row_of(rows, STATE, 0), standard(STATES)[:, 0], clipped=False)
    assert_sees(row_of(rows, "action", 3), between(ACTIONS, 0.01, 0.99)[:, 3], clipped=True)
    assert_sees(row_of(rows, "arm", 0), between(windows, 0, 1), clipped=True)


def test_a_dimension_with_no_range_is_0_for_gr00t_and_huge_for_lerobot(tmp_path):
    episodes = episodes_of()
    for id, columns in episodes.items():
        columns["action"][:, 3] = (id == 0) & (np.arange(len(columns["action"])) == 5)
    dataset = open_dataset(write_arm(tmp_path / "arm", episodes))
    assert row_of(normalize_inputs(compute("gr00t", dataset), "q01-q99"), "action", 3).largest == 0
    row = row_of(normalize_inputs(compute("lerobot", dataset), "q01-q99"), "action", 3)
    assert (row.largest, row.counts[-1]) == (pytest.approx(2e8), 1)


def test_gr00t_passes_a_constant_through_by_mean_std_and_zeroes_a_range_that_is_close_to_none(tmp_path):
    episodes = episodes_of()
    for columns in episodes.values():
        columns[STATE][:, 0] = columns["action"][:, 0] = 2.5
        columns[STATE][:, 1] = 100 + 5e-4 * (np.arange(len(columns[STATE])) % 2)
    dataset = open_dataset(write_arm(tmp_path / "arm", episodes))
    computed = compute("gr00t", dataset)
    by_std = normalize_inputs(computed, "mean-std")
    assert (row_of(by_std, STATE, 0).largest, row_of(by_std, "action", 0).largest) == (2.5, 1)
    assert row_of(normalize_inputs(computed, "min-max"), STATE, 1).largest == 0
    assert row_of(
        normalize_inputs(compute("lerobot", dataset), "min-max"), STATE, 1
    ).largest == pytest.approx(1)

    said = messages(check(dataset, trainer="gr00t", embodiment=dataset.root / "config.py"))
    assert "shoulder of observation.state is always 2.5. By mean-std, GR00T passes it through" in said
    assert "GR00T takes that for no range" in messages(check(dataset, trainer="gr00t"), "nearly_constant")
    assert "LeRobot gives the network" in messages(check(dataset), "constant_dimension")


def test_the_stored_statistics_can_be_looked_through(arm):
    norm_lerobot(arm)
    edit_json(arm / "meta/stats.json", lambda stats: stats["action"]["max"].__setitem__(0, 0.5))
    computed = compute("lerobot", open_dataset(arm))
    low = ACTIONS[:, 0].min()
    row = row_of(normalize_inputs(computed, "min-max", by_stored=True), "action", 0)

    assert_sees(row, (ACTIONS[:, 0] - low) / (0.5 - low) * 2 - 1, clipped=False)
    assert (row.stored, row.true, row.difference.field) == ((low, 0.5), (low, ACTIONS[:, 0].max()), "max")
    assert row_of(normalize_inputs(computed, "min-max"), "action", 0).outside == 0
