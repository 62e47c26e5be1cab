import numpy as np

from robolens import open_dataset
from robolens.ranking.trajectory_band import trajectory_bands
from tests.support.takes import ACTION, STATE, robot_episodes, write_robot


def test_the_band_keeps_step_with_a_late_episode_and_shows_only_its_detour(tmp_path):
    episodes = robot_episodes(20)
    episodes[0] = {key: np.pad(values, [(150, 0), (0, 0)], "edge") for key, values in episodes[0].items()}
    state = episodes[0][STATE]
    state[250:290, 1] += np.hanning(40) * 1.5
    episodes[1][STATE][7] = np.nan
    bands = trajectory_bands(open_dataset(write_robot(tmp_path, episodes)), 0, [STATE, ACTION])
    low, middle, high = bands[STATE]
    assert bands[ACTION].middle.shape == middle.shape == state.shape
    assert (low <= middle).all() and (middle <= high).all()
    assert np.abs(state - middle)[:, [0, 2, 3, 4]].mean() < 0.08
    assert state[270, 1] > high[270, 1] + 0.8


def test_the_band_is_of_the_same_task(tmp_path):
    episodes = {id: robot_episodes(1, seed=id, task=int(id < 5))[0] for id in range(20)}
    root = write_robot(tmp_path, episodes, tasks={id: str(id < 5) for id in episodes})
    middle = trajectory_bands(open_dataset(root), 0, [STATE])[STATE].middle
    assert np.abs(episodes[0][STATE] - middle).mean() < 0.08


def test_three_episodes_have_no_band(tmp_path):
    assert trajectory_bands(open_dataset(write_robot(tmp_path, 3)), 0, [STATE]) == {}
