"""Pictures that are stored as a column of bytes are a camera."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from robolens import export_dataset, open_dataset, summarize
from tests.support.datasets import CAMERA, arm_episodes, write_dataset


@pytest.mark.parametrize("shape", [(64, 64, 3), (3, 96, 96)], ids=["channels last", "channels first"])
def test_they_play_have_no_statistics_and_are_exported_as_they_are(tmp_path, shape):
    episodes = arm_episodes((6, 7))
    for id, each in episodes.items():
        each[CAMERA] = np.random.default_rng(id).integers(0, 256, (6 + id, *shape), "u1")
    dataset = open_dataset(write_dataset(tmp_path / "arm", episodes))
    assert dataset.cameras == [CAMERA]
    assert CAMERA not in summarize(dataset)
    stored = episodes[1][CAMERA][4]
    np.testing.assert_array_equal(
        dataset.pictures(1, CAMERA).picture(4), stored if shape[2] == 3 else stored.transpose(1, 2, 0)
    )
    copy = export_dataset(dataset, tmp_path / "copy").path
    table = pq.read_table(sorted((copy / "data").rglob("*.parquet"))[1])
    assert table[CAMERA].to_pylist() == episodes[1][CAMERA].tolist()


def test_a_small_table_of_bytes_stays_numbers(tmp_path):
    episodes = arm_episodes((6,))
    episodes[0]["touch"] = np.ones((6, 4, 4, 3), "u1")
    assert "touch" in open_dataset(write_dataset(tmp_path, episodes)).numeric_keys
