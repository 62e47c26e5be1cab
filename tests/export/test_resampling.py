import json

import numpy as np
import pytest

import robolens
from robolens import export_dataset
from tests.support.datasets import CAMERA, painted, stamp, write_dataset
from tests.support.exports import Stored

STATE = "observation.state"
EVEN = np.arange(91) / 30
WITH_GAP = np.delete(EVEN, [40, 41, 42])


def path(times, seed=0):
    """`[times, 2]` smooth positions."""
    return np.sin(np.outer(times, [1.3, 2.1]) + seed)


def resampled(tmp_path, episode, times, fps, names, **options):
    """A copy of three episodes, each of which is `episode(times, seed)`."""
    episodes = {
        seed: {key: np.float32(each) for key, each in (episode(times, seed) | {"timestamp": times}).items()}
        for seed in range(3)
    }
    root = write_dataset(tmp_path / "arm", episodes, names=names, cameras=options.pop("cameras", ()))
    stored = Stored(export_dataset(root, tmp_path / "out", resample=fps, **options).path)
    ticks = stored.column(0, "timestamp")
    np.testing.assert_allclose(ticks, np.arange(int(3 * fps) + 1) / fps, atol=1e-6)
    assert (stored.info["fps"], robolens.check(stored.root).ok) == (fps, True)
    return stored, np.arange(len(ticks)) / fps


@pytest.mark.parametrize(("times", "fps"), [(EVEN, 10), (EVEN, 50), (WITH_GAP, 30), (WITH_GAP, 20)])
def test_positions_are_interpolated_and_a_switch_is_held(tmp_path, times, fps):
    def episode(times, seed):
        return {
            key: np.c_[path(times + ahead, seed), times > 1.35]
            for key, ahead in ((STATE, 0), ("action", 1 / 30))
        }

    stored, ticks = resampled(
        tmp_path, episode, times, fps, dict.fromkeys((STATE, "action"), ("x", "y", "gripper"))
    )
    action = stored.column(0, "action")
    np.testing.assert_allclose(action[:, 0], np.interp(ticks, times, path(times + 1 / 30)[:, 0]), atol=1e-5)
    np.testing.assert_array_equal(action[:, 2], ticks >= times[times > 1.35][0] - 1e-6)


@pytest.mark.parametrize("fps", [10, 15, 60])
@pytest.mark.parametrize("kind", ["delta", "velocity"])
def test_deltas_and_velocities_still_lead_to_the_next_state(tmp_path, fps, kind):
    def episode(times, seed):
        steps = path(times + 1 / 30, seed) - path(times, seed)
        return {STATE: path(times, seed), "action": steps * (30 if kind == "velocity" else 1)}

    stored, _ = resampled(
        tmp_path, episode, EVEN, fps, {STATE: ["x", "y"], "action": [f"{kind}_x", f"{kind}_y"]}
    )
    steps = stored.column(0, "action")[:-1] / (fps if kind == "velocity" else 1)
    np.testing.assert_allclose(steps, np.diff(stored.column(0, STATE), axis=0), atol=1e-5)


def test_a_quaternion_turns_the_short_way_and_an_angle_across_its_wrap(tmp_path):
    def episode(times, seed):
        angle = 2.5 * times + seed
        turn = np.c_[0 * angle, 0.6 * np.sin(angle / 2), 0.8 * np.sin(angle / 2), np.cos(angle / 2)]
        values = np.c_[path(times, seed), times, turn * np.sign(turn[:, 3:]), np.angle(np.exp(1j * angle))]
        return {STATE: values, "action": values}

    names = dict.fromkeys((STATE, "action"), ("x", "y", "z", "qx", "qy", "qz", "qw", "wrist_roll"))
    stored, ticks = resampled(tmp_path, episode, EVEN, 100, names)
    found, true = stored.column(0, STATE), episode(ticks, 0)[STATE]
    np.testing.assert_allclose(np.abs((found[:, 3:7] * true[:, 3:7]).sum(axis=1)), 1, atol=1e-5)
    np.testing.assert_allclose(np.cos(found[:, 7] - true[:, 7]), 1, atol=1e-5)


def follower(times, seed):
    return {STATE: path(times, seed), "action": path(times + 1 / 30, seed)}


@pytest.mark.parametrize(("times", "fps", "format"), [(EVEN, 10, "v3.0"), (WITH_GAP[:-1], 30, "v2.1")])
def test_each_tick_has_the_picture_of_the_nearest_frame(tmp_path, times, fps, format):
    times = np.unique([*times, 3])
    stored, ticks = resampled(tmp_path, follower, times, fps, None, cameras=[CAMERA], format=format)
    frames = np.array([painted(each) - stamp(1, 0) for each in stored.pictures(1, CAMERA)])
    nearest = np.abs(times - ticks[:, None]).min(axis=1)
    np.testing.assert_allclose(np.abs(times[frames] - ticks), nearest, atol=1e-6)


def test_a_long_gap_is_not_made_up(tmp_path):
    with pytest.raises(robolens.RobolensError, match=r"(?s)no more than 1 s.*--accept timestamp_gap"):
        resampled(tmp_path, follower, np.delete(EVEN, range(20, 70)), 30, None)


def test_an_action_that_may_be_a_delta_is_refused_until_it_is_declared(tmp_path):
    random = np.random.default_rng(0)
    episodes = {id: {"action": np.float32(path(4 * EVEN, random.normal()))} for id in range(3)}
    root = write_dataset(
        tmp_path / "arm", {id: e | {STATE: np.float32(path(EVEN / 9, id))} for id, e in episodes.items()}
    )
    with pytest.raises(robolens.RobolensError, match="--accept unknown_control"):
        export_dataset(root, tmp_path / "out", resample=10)
    groups = {
        "state": {"base": {"start": 0, "end": 2}},
        "action": {"tool": {"start": 0, "end": 2, "absolute": False}},
    }
    (root / "meta/modality.json").write_text(json.dumps(groups))
    summed = Stored(export_dataset(root, tmp_path / "out", resample=10).path).column(0, "action")
    np.testing.assert_allclose(
        summed[:30], episodes[0]["action"][:90].reshape(30, 3, 2).sum(axis=1), atol=1e-5
    )


def test_the_gaps_of_cr5_banana_are_mended_and_not_hidden(test_data, tmp_path):
    source = robolens.open_dataset(test_data / "real/cr5_banana")
    with pytest.raises(robolens.RobolensError, match="--resample"):
        export_dataset(source, tmp_path / "out", cameras=[])
    out = export_dataset(source, tmp_path / "out", cameras=[], resample=10).path
    assert not [
        each for each in robolens.check(out) if each.severity == "error" or each.check == "accepted_fault"
    ]
    stored = Stored(out)
    for id in range(0, 81, 8):
        rows, ticks = source.read(id), stored.column(id, "timestamp")
        times = (rows["timestamp"] - rows["timestamp"][0]).ravel()
        assert 0 <= times[-1] - ticks[-1] + 1e-3 < 0.102
        np.testing.assert_allclose(
            stored.column(id, STATE)[:, 1], np.interp(ticks, times, rows[STATE][:, 1]), atol=1e-3
        )
        assert set(stored.column(id, "action")[:, -1]) <= set(rows["action"][:, -1].tolist())


def test_a_force_that_leaps_is_no_angle_that_wraps(tmp_path):
    def episode(times, seed):
        forces = np.random.default_rng(seed).uniform(-3, 3, len(times))
        return follower(times, seed) | {
            "effort": np.c_[forces, np.where(times < 1, 0.5, 350) + np.sin(times) / 99]
        }

    stored, ticks = resampled(tmp_path, episode, EVEN, 60, None)
    straight = np.interp(ticks, EVEN, episode(EVEN, 0)["effort"][:, 0])
    np.testing.assert_allclose(stored.column(0, "effort")[:, 0], straight, atol=1e-5)
    assert stored.column(0, "effort")[:, 1].max() < 350.1


@pytest.mark.parametrize("fps", [10, 30, 75])
def test_a_reward_of_one_frame_is_given_once(tmp_path, fps):
    def episode(times, seed):
        return follower(times, seed) | {"next.reward": np.isin(np.arange(len(times)), [31, 56])}

    stored, ticks = resampled(tmp_path, episode, WITH_GAP, fps, None)
    np.testing.assert_allclose(
        ticks[stored.column(0, "next.reward").ravel() == 1], WITH_GAP[[31, 56]], atol=0.5 / fps
    )


def test_a_joint_that_is_parked_in_most_episodes_still_glides_where_it_moves(test_data, tmp_path):
    source = robolens.open_dataset(test_data / "real/dual_arm_open")
    out = export_dataset(source, tmp_path / "out", cameras=[], episodes=3, resample=60).path
    dim = source.features["actions"].labels.index("left.joint_1.pos")
    recorded, copied = source.read(3)["actions"][:, dim], Stored(out).column(0, "actions")[:, dim]
    np.testing.assert_allclose(copied[1::2], (recorded[1:] + recorded[:-1]) / 2, atol=1e-3)
