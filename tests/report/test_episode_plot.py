import numpy as np
import pytest

import robolens
from tests.support.figures import labels_in
from tests.support.sessions import JOINTS, day_episodes, write_day


def test_one_episode_comes_as_a_data_frame_and_as_a_plot(tmp_path):
    dataset = robolens.open_dataset(write_day(tmp_path / "arm", 0, 3))
    frame = dataset.to_frame(2)
    np.testing.assert_array_equal(
        frame[[f"action:{name}" for name in JOINTS]], day_episodes(0, 3)[2]["action"]
    )
    assert frame["timestamp"].iloc[15] == 0.5
    assert set(JOINTS) <= labels_in(robolens.plot_episode(dataset, 2))
    with pytest.raises(robolens.RobolensError, match="no episode 3"):
        robolens.plot_episode(dataset, 3)
