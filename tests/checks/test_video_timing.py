"""Pictures are read and checked as the trainers' decoders read them."""

import numpy as np
import pandas as pd
import pytest

import robolens
from tests.support.damage import V3_EPISODES, edit_feature
from tests.support.datasets import CAMERA, painted, stamp
from tests.support.exports import decoded, edit_rows, with_column
from tests.support.videos import Film, videos_in


def found(root, **options):
    return {f.check: f.severity for f in robolens.check(root, **options) if f.feature == CAMERA}


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_is_applied_before_the_size_is_fitted_or_checked(tmp_path, degrees):
    root = Film(rotation=degrees).dataset(tmp_path / "arm", [8])
    upright = np.rot90(decoded(videos_in(root)[0])[1][5], degrees // 90)
    with robolens.open_dataset(root).pictures(0, CAMERA) as pictures:
        np.testing.assert_allclose(pictures.picture(5), upright.astype(int), atol=3)
        assert pictures.picture(5, (48, 1000)).shape[1] == 48
    assert ("picture_size" in found(root)) == (degrees != 180)
    edit_feature(root, CAMERA, shape=list(upright.shape))
    assert found(root) == {"video_rotation": "warning"}


@pytest.mark.parametrize("shift", [0, 0.5], ids=["from the first picture", "on the file's clock"])
def test_windows_into_a_video_that_starts_late_show_their_own_pictures(tmp_path, shift):
    root = Film(start=15).dataset(tmp_path / "arm", [20, 20], "v3.0")
    table = pd.read_parquet(root / V3_EPISODES)
    table[[f"videos/{CAMERA}/{end}_timestamp" for end in ("from", "to")]] += shift
    table.to_parquet(root / V3_EPISODES)
    for id in range(2):
        with robolens.open_dataset(root).pictures(id, CAMERA) as pictures:
            assert [painted(pictures.picture(frame)) for frame in (0, 19)] == [stamp(id, 0), stamp(id, 19)]
    assert found(root) == {"video_timing": "warning"}


def test_gr00t_takes_a_late_start_but_not_a_missing_edit_list(tmp_path):
    late = Film(start=15).dataset(tmp_path / "late", [12])
    unedited = Film(muxing={"use_editlist": "0"}).dataset(tmp_path / "unedited", [12])
    assert found(late, trainer="gr00t") == {"video_timing": "warning"}
    assert found(unedited, trainer="gr00t") == {"video_edit_list": "error"}


def test_open_groups_in_h264_are_found(tmp_path):
    root = Film(options={"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}).dataset(tmp_path / "arm", [20])
    assert found(root) == {"video_open_groups": "warning"}


def test_a_pause_that_rows_and_video_share_still_misleads_lerobot(tmp_path):
    root = Film().dataset(tmp_path / "arm", [20])
    frames = np.r_[0:10, 15:25]
    Film(options={"bf": "0"}).write(videos_in(root)[0], range(20), frames)
    edit_rows(root, lambda table: with_column(table, "timestamp", [(frames / 30).astype("f4")]))
    assert found(root) == {"video_timing": "warning"}
