import numpy as np
import pytest

import robolens
from robolens.demo import cached_demo
from robolens.demo.cameras import CAMERAS, render_frames
from robolens.demo.simulation import FAULTS, JOINTS, demo_episodes
from tests.support.exports import Stored


@pytest.fixture(scope="module")
def demo():
    return robolens.open_dataset(cached_demo())


def test_it_is_sound(demo):
    assert (demo.format, len(demo.episodes), demo.features["action"].names) == ("v3.0", 30, JOINTS)
    assert [finding for finding in robolens.check(demo) if finding.severity == "error"] == []


def test_it_is_a_faithful_conversion_of_the_simulation(demo):
    stored = Stored(demo.root)
    for id, episode in enumerate(demo_episodes()):
        np.testing.assert_array_equal(stored.column(id, "observation.state"), episode.joints[:-1])
        np.testing.assert_array_equal(stored.column(id, "action"), episode.joints[1:])
        assert stored.episodes[id]["tasks"] == [episode.task]


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_frame_shows_its_own_joint_values(demo, camera):
    with demo.pictures(29, f"observation.images.{camera}") as video:
        shown = video.picture(50).astype(int)
    gaps = [
        np.abs(shown - np.asarray(drawn)).mean()
        for drawn in render_frames(demo_episodes()[29], camera, [49, 50, 51])
    ]
    assert np.argmin(gaps) == 1
    assert gaps[1] < 4


def test_the_ranking_flags_the_planted_faults_and_no_others(demo):
    ranked = robolens.rank(demo).to_frame()
    assert set(ranked.index[ranked["flagged"]]) == set(FAULTS)


def test_the_cache_is_written_once(demo):
    written = (demo.root / "meta/info.json").stat().st_mtime_ns
    assert (cached_demo() / "meta/info.json").stat().st_mtime_ns == written


def test_the_command_refuses_a_folder_with_content(cli, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "already has content" in cli("demo", tmp_path, exit_code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
