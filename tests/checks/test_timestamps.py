import numpy as np
import pytest

from robolens import check
from tests.support.damage import assert_sound, edit_column, errors, named, only, v2_rows
from tests.support.datasets import arm_episodes, write_dataset

FAULTS = ("timestamp_gap", "timestamp_reversal", "timestamp_drift", "timestamp_start")


@pytest.fixture
def timed(healthy):
    """A dataset in which `change` has altered the 55 timestamps of episode 1, given in frames."""

    def make(change):
        seconds = (change(np.arange(55.0)) / 30).astype("f4")
        edit_column((root := healthy()) / v2_rows(1), "timestamp", lambda _: seconds)
        return root

    return make


def test_a_gap_is_given_in_frames(timed):
    findings = check(timed(lambda t: t + 4 * (t > 20)))
    assert errors(findings) == {"timestamp_gap"}
    assert (findings[0].episode, findings[0].frames) == (1, (20, 21))
    assert "4 frames between" in findings[0].message
    assert not named(findings, "timestamp_drift")


def test_one_lost_frame_shows_through_jitter(timed):
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, 55)
    assert only(check(timed(lambda t: t + (t > 30) + jitter)), "timestamp_gap").frames == (30, 31)


@pytest.mark.parametrize("back", [1, 3])
def test_time_that_stands_still_or_runs_back_is_an_error(timed, back):
    findings = check(timed(lambda t: t - back * (t == 12)))
    assert errors(findings) == {"timestamp_reversal"}
    assert findings[0].frames == (11, 12)


def test_a_slow_recorder_drifts_and_has_no_gaps(timed):
    finding = only(assert_sound(timed(lambda t: t * 2)), "timestamp_drift")
    assert "15 fps for 30, 54 frames late" in finding.message


def test_a_late_start_is_reported(timed):
    assert "frame 90" in only(assert_sound(timed(lambda t: t + 90)), "timestamp_start").message


@pytest.mark.parametrize("seed", range(3))
def test_jitter_is_only_a_note(timed, seed):
    jitter = np.random.default_rng(seed).uniform(-0.3, 0.3, 55)
    assert only(assert_sound(timed(lambda t: t + jitter), *FAULTS), "timestamp_jitter").severity == "note"


def test_one_late_stamp_is_no_gap(timed):
    assert_sound(timed(lambda t: t + 0.8 * (t == 20)), *FAULTS)


def test_the_rounding_of_an_hour_in_float32_is_nothing(tmp_path):
    assert_sound(write_dataset(tmp_path, arm_episodes([108_000])), *FAULTS, "timestamp_jitter")


def test_many_episodes_with_gaps_make_one_line_that_starts_with_the_worst(tmp_path):
    episodes = arm_episodes([30] * 10)
    for id, columns in episodes.items():
        columns["timestamp"] = ((np.arange(30) + id * (np.arange(30) > 9)) / 30).astype("f4")
    finding = only(check(write_dataset(tmp_path, episodes, version="v3.0")), "timestamp_gap")
    assert finding.episodes == tuple(range(1, 10))
    assert ": 9 frames between frames 9 and 10 (episode 9)" in finding.message


def test_a_timestamp_that_is_not_a_number_is_located(timed):
    [finding] = [f for f in check(timed(lambda t: np.where(t == 9, np.nan, t))) if f.severity == "error"]
    assert (finding.check, finding.feature, finding.episode, finding.frames) == (
        "non_finite",
        "timestamp",
        1,
        (9, 9),
    )
