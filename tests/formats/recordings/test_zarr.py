import json
import pickle
import shutil

import numpy as np
import pytest
import zarr
from imagecodecs.numcodecs import Jpegxl, register_codecs

import robolens
from tests.support.datasets import arm_episodes, painted, stamp
from tests.support.recorded import ACTION, STATE, Trap, errors, film, write_replay, zipped

EPISODES = arm_episodes([40, 42, 44, 46])
ROWS = {key: np.concatenate([each[key] for each in EPISODES.values()]) for key in (STATE, ACTION)}
FILM = np.concatenate([film(id, len(each[ACTION])) for id, each in EPISODES.items()])


def test_umis_zip_has_its_pose_as_the_state_the_next_as_the_action_and_jpeg_xl_pictures(tmp_path):
    register_codecs(["imagecodecs_jpegxl"], verbose=False)
    arrays = {
        "robot0_gripper_width": ROWS[STATE][:, :1],
        "robot0_eef_rot_axis_angle": ROWS[ACTION],
        "robot0_eef_pos": ROWS[STATE],
        "robot0_demo_start_pose": np.ones((172, 6)),
        "camera0_rgb": {
            "data": FILM,
            "chunks": (1, *FILM.shape[1:]),
            "compressors": Jpegxl(level=99, effort=1, numthreads=1),
        },
    }
    folder = write_replay(tmp_path / "z", EPISODES, cameras=False, state=None, action=None, **arrays)
    dataset = robolens.open_dataset(zipped(folder, tmp_path / "cup.zip", "session/dataset.zarr/"))
    pose = np.hstack([EPISODES[1][STATE], EPISODES[1][ACTION], EPISODES[1][STATE][:, :1]])
    assert np.array_equal(dataset.read(1)[STATE], pose)
    assert np.array_equal(dataset.read(1)[ACTION], pose[[*range(1, 42), 41]])
    assert dataset.fps == 60 and "action_from_state" in [each.check for each in dataset.findings]
    with dataset.pictures(2, "observation.images.camera0_rgb") as pictures:
        assert painted(pictures.picture(9)) == stamp(2, 9)


@pytest.mark.parametrize(
    "stored",
    [FILM.astype("f4"), FILM / 254.9, FILM.transpose(0, 3, 1, 2)],
    ids=["to 255", "to 1", "channels first"],
)
def test_pictures_are_read_however_their_pixels_are_stored(tmp_path, stored):
    dataset = robolens.open_dataset(write_replay(tmp_path / "r.zarr", EPISODES, img=stored))
    with dataset.pictures(1, "observation.images.img") as pictures:
        assert np.array_equal(pictures.picture(3), FILM[43])


@pytest.mark.parametrize(
    ("times", "fps"), [(1.7e9 + np.arange(172) / 12, 12), (np.arange(172) * 10**8, None)]
)
def test_timestamps_in_seconds_give_the_frame_rate_and_others_are_kept_aside(tmp_path, times, fps):
    dataset = robolens.open_dataset(write_replay(tmp_path / "r.zarr", EPISODES, False, timestamp=times))
    assert (dataset.fps, dataset.has_assumed_fps) == (fps or 10, fps is None)
    assert np.array_equal(dataset.read(1)["timestamp" if fps else "recorded.timestamp"][:, 0], times[40:82])


def test_an_absent_chunk_is_not_passed_off_as_zeros(cli, tmp_path):
    path = write_replay(tmp_path / "r.zarr", EPISODES)
    (path / "data/action/2.0").unlink()
    (path / "data/img/4.0.0.0").unlink()
    assert errors(robolens.open_dataset(path)) == {("missing_chunk", (1, 2))}
    assert ("damaged_picture", (3,)) in {(each.check, each.episodes) for each in robolens.check(path)}
    assert "missing_chunk" in cli("export", path, tmp_path / "copy", "--fps", 10, exit_code=2).stderr


def test_a_cut_chunk_costs_only_its_own_episodes(tmp_path):
    chunk = write_replay(tmp_path / "r.zarr", EPISODES, cameras=False) / "data/state/0.0"
    chunk.write_bytes(chunk.read_bytes()[:100])
    summaries = robolens.summarize(tmp_path / "r.zarr")
    assert summaries[STATE].count == 132 and errors(summaries) == {("damaged_episode", (0,))}


def test_arrays_that_end_early_or_go_on_are_told(tmp_path):
    short = robolens.open_dataset(
        write_replay(tmp_path / "a.zarr", EPISODES, False, action=ROWS[ACTION][:150])
    )
    assert errors(short) == {("damaged_episode", (3,))} and list(short.episodes) == [0, 1, 2]
    long = robolens.open_dataset(
        write_replay(tmp_path / "b.zarr", EPISODES, False, action=np.tile(ROWS[ACTION], (2, 1)))
    )
    assert long.findings[0].check == "rows_after_end" and long.frames == 172


@pytest.mark.parametrize("place", ["compressor", "filters"])
@pytest.mark.parametrize("name", ["data/info", "meta/episode_ends"])
def test_nothing_is_unpickled(tmp_path, place, name):
    path = write_replay(tmp_path / "r.zarr", EPISODES, False, rows=172, info=np.ones(172))
    metadata = json.loads((file := path / name / ".zarray").read_text()) | {"compressor": None}
    file.write_text(
        json.dumps(metadata | {place: [{"id": "pickle"}] if place == "filters" else {"id": "pickle"}})
    )
    (path / name / "0").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    try:
        said = " ".join(each.message for each in robolens.summarize(path).findings)
    except robolens.RobolensError as error:
        said = str(error)
    assert "the codec pickle, which is not run" in said and not (tmp_path / "ran").exists()


def test_what_is_no_replay_buffer_is_answered_with_what_it_holds(tmp_path):
    path = write_replay(tmp_path / "r.zarr", EPISODES, cameras=False)
    cut = zipped(path, tmp_path / "r.zarr.zip")
    cut.write_bytes(cut.read_bytes()[:2000])
    with pytest.raises(robolens.RobolensError, match=r"r\.zarr\.zip is damaged or cut short"):
        robolens.open_dataset(cut)
    zarr.open_array(path / "meta/episode_ends")[:] = [40, 30, 126, 172]
    with pytest.raises(robolens.RobolensError, match="does not rise"):
        robolens.open_dataset(path)
    shutil.rmtree(path / "meta")
    with pytest.raises(
        robolens.RobolensError, match=r"no meta/episode_ends\. It holds: data/action and data/state"
    ):
        robolens.open_dataset(path)


def test_floats_that_are_no_colours_are_not_exported_as_other_colours(cli, tmp_path):
    path = write_replay(tmp_path / "r.zarr", EPISODES, img=FILM / 127.5 - 1)
    assert "are no colours" in " ".join(
        cli("export", path, tmp_path / "copy", "--fps", 10, exit_code=2).stderr.split()
    )
