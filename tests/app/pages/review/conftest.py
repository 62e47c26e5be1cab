import shutil

import numpy as np
import pytest

from tests.support.datasets import CAMERA, arm_episodes, write_dataset

SPIKED, IDLE = 17, 40


@pytest.fixture(scope="session")
def pristine_arm(tmp_path_factory):
    """120 episodes with gaps in their ids. Every sixth has another task; 17 has a spike and 40 idles."""
    ids = [id for id in range(124) if id not in (0, 5, 6, 61)]
    made = arm_episodes([40 + id % 7 for id in ids], joints=3)
    episodes = dict(zip(ids, made.values(), strict=True))
    episodes[SPIKED]["observation.state"][22, 1] += 3
    episodes[IDLE] = {
        key: np.concatenate([values[[0] * 60], values]) for key, values in episodes[IDLE].items()
    }
    names = dict.fromkeys(episodes[IDLE], ("shoulder", "elbow", "wrist"))
    tasks = {id: "<b>stack</b> the cups" for id in ids if id % 6 == 0}
    root = tmp_path_factory.mktemp("review") / "arm"
    return write_dataset(
        root, episodes, version="v3.0", per_file=40, cameras=[CAMERA], names=names, tasks=tasks
    )


@pytest.fixture
def arm(pristine_arm, tmp_path):
    return shutil.copytree(pristine_arm, tmp_path / "arm")
