"""Two days of recordings of one synthetic arm."""

import numpy as np

from tests.support.datasets import CAMERA, arm_episodes, write_dataset

STATE = "observation.state"
JOINTS = ["shoulder", "elbow", "wrist"]
NAMES = {STATE: JOINTS, "action": JOINTS}


def day_episodes(seed, count=10, change=None):
    """{id: columns}. `change(values)` alters the `[frames, joints]` state and action in place."""
    episodes = arm_episodes([30 + (3 * id + seed) % 7 for id in range(count)], seed=seed)
    for columns in episodes.values() if change else ():
        change(columns[STATE])
        change(columns["action"])
    return episodes


def write_day(root, seed, count=10, change=None, *, cameras=False, **options):
    pictures = {"cameras": [CAMERA]} if cameras else {}
    return write_dataset(root, day_episodes(seed, count, change), **{"names": NAMES} | pictures | options)


def shift_elbow(values):
    values[:, 1] += np.float32(0.8)
