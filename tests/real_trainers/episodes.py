"""Synthetic episodes with drops and trims, and the comparison of a trainer's samples with them."""

import numpy as np

import robolens
from tests.support.datasets import arm_episodes, painted, stamp

LENGTHS = (24, 31, 20, 28, 26)
EPISODES = arm_episodes(LENGTHS)
TASKS = {0: "lift the cube", 1: "push it", 2: "把方块放进碗里", 3: "lift the cube", 4: "push it"}

# What a dataset holds: for each of its episodes, the source episode and which of that one's frames.
ALL = [(id, range(length)) for id, length in enumerate(LENGTHS)]
WHOLE = [ALL[0], *ALL[2:]]
TRIMMED = [(0, range(1, 24)), (2, range(10, 20)), (3, range(7, 23)), (4, range(26))]


def export(source, out, kept, format):
    """Export `kept`, by verdicts in a file of their own."""
    review = robolens.open_review(source, out.with_suffix(".jsonl"))
    review.mark([id for id in EPISODES if id not in dict(kept)], "drop")
    for id, frames in kept:
        if len(frames) < LENGTHS[id]:
            review.mark(id, "keep", trim=(frames[0], frames[-1]))
    return robolens.export_dataset(source, out, format=format, review=review).path


def frames_of(kept):
    return [(id, frame) for id, frames in kept for frame in frames]


def column(kept, key, episodes=EPISODES):
    """`[frames, ...]`."""
    return np.array([episodes[id][key][frame] for id, frame in frames_of(kept)])


def windows(kept, horizon, key="action", episodes=EPISODES):
    """`[frames, horizon, dims]`. Past the end of an episode, its last kept frame repeats."""
    return np.array(
        [
            episodes[id][key][np.minimum(frame + np.arange(horizon), frames[-1])]
            for id, frames in kept
            for frame in frames
        ]
    )


def assert_same_frames(samples, kept, *cameras):
    np.testing.assert_array_equal(samples["state"], column(kept, "observation.state"))
    np.testing.assert_array_equal(samples["action"], windows(kept, samples["action"].shape[1]))
    assert samples["task"].tolist() == [TASKS[id] for id, _ in frames_of(kept)]
    for camera in cameras:
        shown = list(map(painted, samples[f"pictures/{camera}"]))
        assert shown == [stamp(*each) for each in frames_of(kept)], camera


def assert_scaled_by_mean_and_std(samples, kept):
    """As LeRobot scales them, if the statistics are those of the kept frames."""
    for name, key in (("state", "observation.state"), ("action", "action")):
        rows = column(kept, key).astype(float)
        expected = (samples[name] - rows.mean(axis=0)) / rows.std(axis=0)
        np.testing.assert_allclose(samples[f"normalized/{name}"], expected, atol=1e-4)
