import shutil

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from PIL import Image

import robolens
from robolens.errors import RobolensError
from tests.support.exports import edit_rows, with_column
from tests.support.recordings import (
    CAMERAS,
    PREFIX,
    Take,
    arm_takes,
    delayed,
    faithful,
    scene,
    write_converted,
    write_raw,
)

HEAD, WRIST = CAMERAS
AV1 = {"codec": "libsvtav1", "keyframes": 2}


@pytest.fixture(scope="module")
def takes():
    return arm_takes((40, 36), cameras=CAMERAS)


@pytest.fixture(scope="module")
def raw(takes, tmp_path_factory):
    return write_raw(tmp_path_factory.mktemp("pictures") / "raw", takes)


@pytest.fixture(scope="module")
def converted(takes, tmp_path_factory):
    return write_converted(tmp_path_factory.mktemp("pictures") / "out", list(map(faithful, takes)), "v3.0")


@pytest.fixture
def planted(takes, raw, tmp_path):
    def run(change, **video):
        episodes = [faithful(take).with_pictures(HEAD, change) for take in takes]
        return robolens.verify(raw, write_converted(tmp_path / "out", episodes, **video))

    return run


def resized(pictures, size=(64, 48)):
    return np.stack([np.asarray(Image.fromarray(each).resize(size)) for each in pictures])


def kinds(result):
    return [each.check for each in result.findings]


@pytest.mark.parametrize(
    ("version", "video"), [("v2.1", {"keyframes": 250}), ("v3.0", AV1)], ids=["h264", "av1"]
)
@pytest.mark.parametrize("speed", [2, 0.1, 0], ids=["moving", "creeping", "still"])
def test_a_faithful_conversion_passes(tmp_path, version, video, speed):
    takes = arm_takes((40,), cameras=CAMERAS, speed=speed, noise=2 if speed else 6)
    converted = write_converted(tmp_path / "out", list(map(faithful, takes)), version, **video)
    result = robolens.verify(write_raw(tmp_path / "raw", takes), converted)
    assert result.findings == ()
    assert result.pictures >= 10


def test_a_shift_is_not_claimed_where_nothing_moves(tmp_path):
    takes = arm_takes((40,), cameras=[HEAD], speed=0)
    episodes = [faithful(take).with_pictures(HEAD, lambda each: delayed(each, 3)) for take in takes]
    assert robolens.verify(write_raw(tmp_path / "raw", takes), write_converted(tmp_path / "out", episodes)).ok


@pytest.mark.parametrize(
    ("change", "check", "words"),
    [
        (lambda p: p[..., ::-1], "red_blue_swapped", "red and blue"),
        (lambda p: p[:, ::-1], "picture_flipped", "upside down"),
        (lambda p: p[:, :, ::-1], "picture_flipped", "left to right"),
        (lambda p: p[:, ::-1, ::-1], "picture_flipped", "half turn"),
        (lambda p: np.rot90(p, axes=(1, 2)), "picture_rotated", "to the left"),
        (resized, "picture_resized", "from 128×96 to 64×48"),
        (lambda p: resized(p, (160, 160)), "picture_resized", "to 160×160"),
        (lambda p: p // 2, "picture_differs", "at most 10"),
        (lambda p: p[[0] * len(p)], "video_frozen", "one picture throughout"),
        (lambda p: delayed(p, 1), "video_late", "late by 1 frame;"),
        (lambda p: delayed(p, -1), "video_early", "early by 1 frame;"),
        (lambda p: delayed(p, 4), "video_late", "late by 4 frames"),
        (lambda p: delayed(p, -11), "video_early", "early by 11 frames"),
        (lambda p: np.concatenate([p[:15], delayed(p, -2)[15:]]), "video_early", "early by 2 frames"),
    ],
)
def test_each_cause_is_named_alone(planted, change, check, words):
    result = planted(change)
    assert set(kinds(result)) == {check}
    assert {id for each in result.findings for id in each.episodes} == {0, 1}
    assert (result.findings[0].feature, result.ok) == (PREFIX + HEAD, False)
    assert words in result.findings[0].message
    assert result.episodes[0].outcomes[PREFIX + WRIST] == "ok"


@pytest.mark.parametrize("frames", [1, -1])
def test_one_frame_of_shift_is_seen_in_av1_though_the_mean_difference_is_small(planted, frames):
    result = planted(lambda pictures: delayed(pictures, frames), **AV1)
    assert kinds(result) == ["video_late" if frames > 0 else "video_early"]
    assert max(each.mismatches[0].largest for each in result.episodes) < 5


def test_a_window_that_starts_too_late_is_a_video_that_is_early(raw, converted, tmp_path):
    copy = shutil.copytree(converted, tmp_path / "copy")
    path = copy / "meta/episodes/chunk-000/file-000.parquet"
    table = pq.read_table(path)
    for name in (f"videos/{PREFIX}{HEAD}/{end}_timestamp" for end in ("from", "to")):
        table = table.set_column(table.column_names.index(name), name, pc.add(table[name], 2 / 30))
    pq.write_table(table, path)
    result = robolens.verify(raw, copy)
    assert kinds(result) == ["video_early", "missing_picture"]
    assert result.findings[0].episodes == (0, 1)


@pytest.mark.parametrize(
    ("times", "found"),
    [
        (lambda t: t * 0, {"timestamp_reversal"}),
        (lambda t: t * 2, {"timestamp_drift", "video_timing"}),
        (lambda t: t + 0.1, {"timestamp_start", "video_timing"}),
        (lambda t: t * np.nan, {"non_finite"}),
    ],
)
def test_right_pictures_at_wrong_times_fail(raw, converted, tmp_path, times, found):
    copy = shutil.copytree(converted, tmp_path / "copy")
    edit_rows(copy, lambda t: with_column(t, "timestamp", [times(t["timestamp"].to_numpy())]))
    result = robolens.verify(raw, copy)
    assert (set(kinds(result)), result.ok) == (found, False)
    assert [each.ok for each in result.episodes] == [False, False]


def test_rows_that_are_stored_out_of_frame_order_fail(raw, converted, tmp_path):
    copy = shutil.copytree(converted, tmp_path / "copy")
    edit_rows(copy, lambda table: table.take([1, 0, *range(2, len(table))]))
    assert [(f.check, f.severity, f.episodes) for f in robolens.verify(raw, copy).findings] == [
        ("frame_order", "error", (0,))
    ]


def test_a_video_that_runs_on_past_its_rows_fails(planted):
    result = planted(lambda pictures: np.concatenate([pictures, pictures[-3:]]))
    assert (kinds(result), result.ok) == (["video_length"], False)


def test_something_else_in_part_of_the_picture_fails(planted):
    def stamped(pictures):
        pictures = pictures.copy()
        pictures[:, :8, :24] = 255
        return pictures

    result = planted(stamped)
    assert (set(kinds(result)), result.ok) == ({"picture_differs_in_part"}, False)


@pytest.mark.parametrize("size", [(96, 128), (64, 64)], ids=["alike", "of other sizes"])
def test_swapped_cameras_are_one_finding(tmp_path, size):
    take = Take(arm_takes((12,))[0].joints, {HEAD: scene(12, 1), WRIST: scene(12, 2, size)})
    rows = faithful(take)
    swapped = rows.but(pictures={HEAD: rows.pictures[WRIST], WRIST: rows.pictures[HEAD]})
    result = robolens.verify(
        write_raw(tmp_path / "raw", [take]), write_converted(tmp_path / "out", [swapped])
    )
    assert kinds(result) == ["cameras_swapped"]
    assert "head shows the pictures of left_wrist" in result.findings[0].message


def test_pictures_follow_an_episode_to_its_own_folder(takes, raw, tmp_path):
    result = robolens.verify(raw, write_converted(tmp_path / "out", [faithful(takes[1])]))
    assert kinds(result) == ["episode_skipped"]
    assert result.episodes[1].outcomes[PREFIX + HEAD] == "ok"


def test_the_samples_are_evenly_spaced_and_as_many_as_asked_for(takes, raw, tmp_path):
    pictures = takes[0].pictures[HEAD][:-1].copy()
    pictures[30] = 255
    episodes = [faithful(takes[0]).with_pictures(HEAD, lambda _: pictures), faithful(takes[1])]
    converted = write_converted(tmp_path / "out", episodes)
    assert robolens.verify(raw, converted, num_video_samples=2).ok
    result = robolens.verify(raw, converted, num_video_samples=1000)
    assert [(f.check, f.episode, f.frames) for f in result.findings] == [("picture_differs", 0, (30, 30))]
    assert result.pictures == 2 * (39 + 35)


def test_bad_jpegs_and_videos_are_findings_and_the_rest_is_still_checked(raw, converted, tmp_path):
    raw, converted = (shutil.copytree(each, tmp_path / each.name) for each in (raw, converted))
    missing, broken = raw / f"0001/rgb/{HEAD}/0000000003.jpg", raw / f"0002/rgb/{HEAD}/0000000000.jpg"
    missing.unlink()
    broken.write_bytes(broken.read_bytes()[:700])
    (converted / f"videos/{PREFIX}{WRIST}/chunk-000/file-000.mp4").unlink()
    result = robolens.verify(raw, converted)
    assert kinds(result) == ["missing_jpeg", "broken_jpeg", "missing_picture", "missing_picture"]
    assert [each.path for each in result.findings[:2]] == [str(missing), str(broken)]
    assert "file-000.mp4" in result.findings[2].message
    assert result.pictures >= 9
    assert robolens.verify(raw, converted, check_videos=False).findings == ()


def test_cameras_of_other_names_are_paired_by_an_option(takes, raw, tmp_path):
    episodes = [rows.but(pictures={"top": rows.pictures[HEAD]}) for rows in map(faithful, takes)]
    converted = write_converted(tmp_path / "out", episodes, prefix="")
    assert kinds(robolens.verify(raw, converted)) == ["missing_camera"]
    assert robolens.verify(raw, converted, cameras={HEAD: "top"}).findings == ()
    assert kinds(robolens.verify(raw, converted, cameras={WRIST: "top"}))[0] == "cameras_swapped"
    with pytest.raises(RobolensError, match="Did you mean 'head'"):
        robolens.verify(raw, converted, cameras={"heads": "top"})


def test_a_recording_without_pictures_cannot_vouch_for_videos(takes, converted, tmp_path):
    raw = write_raw(tmp_path / "raw", [Take(take.joints, {}, take.task) for take in takes])
    result = robolens.verify(raw, converted)
    assert (kinds(result), result.ok) == (["camera_not_compared"], False)


@pytest.mark.parametrize(("name", "key"), [("g1_bottle", "observation.state"), ("dual_arm_open", "state")])
def test_real_footage_raises_no_false_alarm_and_shows_a_shift(test_data, tmp_path, name, key):
    dataset = robolens.open_dataset(test_data / "real" / name)
    frames = range(100, 160)
    with dataset.pictures(4, dataset.cameras[0]) as source:
        pictures = np.stack([source.picture(frame, (320, 240)) for frame in frames])
    take = Take(dataset.read(4)[key][frames], {HEAD: pictures})
    raw, rows = write_raw(tmp_path / "raw", [take]), faithful(take)
    assert robolens.verify(raw, write_converted(tmp_path / "right", [rows], **AV1)).findings == ()
    late = write_converted(tmp_path / "late", [rows.with_pictures(HEAD, lambda each: delayed(each, 2))])
    assert kinds(robolens.verify(raw, late)) == ["video_late"]
