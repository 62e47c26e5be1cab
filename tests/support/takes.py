"""Healthy synthetic pick-and-place, with the things that are normal and must not be flagged.

The arm's waypoints and pace vary, its state follows through a delay and an encoder, the gripper
snaps shut on an object of varying width, the take ends in a hold, and one joint is parked.
"""

import numpy as np

from tests.support.datasets import write_dataset

STATE, ACTION = "observation.state", "action"
NAMES = ["base", "shoulder", "elbow", "wrist", "roll", "parked", "gripper"]
GRIPPER = 6
LAG_SECONDS = 0.1


def robot_episode(random, fps=30, task=0, seconds=10):
    """{feature: [frames, joints]}. Each task has its own waypoints."""
    waypoints = np.random.default_rng(task).uniform(-1, 1, (6, 5)) + np.array([0, 0.8, -1.1, 0.3, 0])
    waypoints = waypoints[[0, 0, 1, 2, 2, 3, 4, 4, 5, 0, 0]]
    waypoints += (random.normal(0, 0.08, (6, 5)) * [[0.2], [1], [1], [1], [1], [1]])[
        [0, 0, 1, 2, 2, 3, 4, 4, 5, 0, 0]
    ]
    spans = np.array([0.4, 1.4, 1.2, 0.5, 1.3, 1.3, 0.5, 1.2, 1.4, 0.8]) * random.uniform(0.75, 1.25, 10)
    knots = np.r_[0, np.cumsum(spans)] * random.uniform(0.9, 1.1) * seconds / 10
    times = np.arange(round(knots[-1] * fps)) / fps

    def arm(times):
        leg, share = np.divmod(np.interp(times, knots, np.arange(11)).clip(0, 9.9999), 1)
        start, end = waypoints[leg.astype(int)], waypoints[leg.astype(int) + 1]
        return start + (end - start) * (share**3 * (10 - 15 * share + 6 * share**2))[:, None]

    grasp, release = knots[3] + 0.1, knots[6] + 0.1
    late = times - LAG_SECONDS
    fingers = np.interp(
        late, [grasp, grasp + 0.2, release, release + 0.2], [1, *[random.uniform(0.2, 0.5)] * 2, 1]
    )
    parked = np.full(len(times), 0.5 + random.normal(0, 0.01))
    action = np.column_stack([arm(times), parked, (times < grasp) | (times >= release)])
    state = np.column_stack([arm(late), parked, fingers]) + random.normal(0, 0.0007, action.shape)
    return {STATE: (np.round(state / 0.0015) * 0.0015).astype("f4"), ACTION: action.astype("f4")}


def robot_episodes(count=24, seed=0, **kind):
    random = np.random.default_rng(seed)
    return {id: robot_episode(random, **kind) for id in range(count)}


def write_robot(root, episodes=24, *, names=NAMES, fps=30, **layout):
    """Write so many healthy episodes, or the given ones, in few files."""
    episodes = robot_episodes(episodes, fps=fps) if isinstance(episodes, int) else episodes
    layout = {"version": "v3.0", "per_file": 50} | layout
    return write_dataset(root, episodes, fps=fps, names={STATE: names, ACTION: names}, **layout)
