import os
import shutil

import av
import numpy as np
import pytest

from robolens import check
from tests.support.damage import (
    V3_EPISODES,
    V3_VIDEO,
    assert_sound,
    edit_column,
    edit_feature,
    edit_rows,
    errors,
    only,
    v2_rows,
    v2_video,
)
from tests.support.datasets import CAMERA, paint, write_dataset, write_video

START, STOP = (f"videos/{CAMERA}/{end}_timestamp" for end in ("from", "to"))


def film(path, frames, size=(96, 128), **options):
    write_video(path, [paint(number, size) for number in range(frames)], **options)


def test_too_few_and_too_many_pictures_are_given_exactly(healthy):
    root = healthy(video=True)
    film(root / v2_video(1), 52)
    film(root / v2_video(2), 33)
    findings = check(root)
    assert errors(findings) == {"video_length"}
    assert (findings[0].episodes, findings[0].feature) == ((1, 2), CAMERA)
    assert "52 pictures for 55 rows, 3 too few (episode 1)" in findings[0].message
    assert findings[0].details == ("Episode 2: 33 pictures for 32 rows, 1 too many.",)


def test_windows_that_overlap_name_both_episodes(healthy):
    root = healthy("v3.0", video=True)
    edit_rows(root / V3_EPISODES, lambda rows: rows[1].update({START: 35 / 30, STOP: 90 / 30}))
    findings = check(root)
    assert errors(findings) == {"window_overlap"}
    assert findings[0].episodes == (0, 1)
    assert "by 5 frames" in findings[0].message


def test_a_window_past_the_end_of_its_file_names_the_frames_without_pictures(healthy):
    film((root := healthy("v3.0", video=True)) / V3_VIDEO, 40 + 55 + 32 - 6)
    findings = check(root)
    assert errors(findings) == {"window_past_end"}
    assert (findings[0].episode, findings[0].frames) == (2, (26, 31))
    assert "6 too few" in findings[0].message


def test_pictures_beyond_the_last_window_are_reported(healthy):
    film((root := healthy("v3.0", video=True)) / V3_VIDEO, 40 + 55 + 32 + 4)
    assert "4 of the 131" in only(check(root), "unclaimed_pictures").message


def test_windows_rounded_to_float32_or_ending_on_their_last_picture_are_no_error(healthy):
    def round_off(rows):
        for row in rows:
            row.update({end: float(np.float32(row[end])) for end in (START, STOP)})
        rows[0][STOP] -= 1 / 30

    edit_rows((root := healthy("v3.0", video=True)) / V3_EPISODES, round_off)
    findings = assert_sound(root, "video_tolerance", "video_timing", "unclaimed_pictures")
    assert only(findings, "window_end").episode == 0


def test_a_trainer_that_goes_by_time_is_warned_of(healthy):
    root = healthy(video=True)
    edit_column(root / v2_rows(0), "timestamp", lambda seconds: seconds + np.float32(2 / 30))
    edit_column(root / v2_rows(1), "timestamp", lambda seconds: seconds + np.float32(0.004))
    film(root / v2_video(2), 32, fps=15)
    findings = assert_sound(root)
    assert [f.episode for f in findings if f.check == "video_timing"] == [0, 2]
    assert "4 ms" in only(findings, "video_tolerance").message
    assert "episode 2: 30 fps declared, 15 found" in only(findings, "video_rate").message


def test_each_unreadable_video_has_its_cause_and_hides_no_other_camera(tmp_path):
    root = write_dataset(tmp_path, cameras=(CAMERA, "side"))
    paths = [root / v2_video(episode) for episode in range(4)]
    paths[0].write_bytes(paths[0].read_bytes()[:900])
    paths[1].write_text("version https://git-lfs.github.com/spec/v1\n")
    paths[2].unlink()
    paths[3].unlink()
    paths[3].symlink_to("nowhere")
    film(root / v2_video(0).replace(CAMERA, "side"), 39)
    told = {(f.feature, f.episode): f.message for f in check(root) if f.severity == "error"}
    causes = {(CAMERA, 0): "cut short", (CAMERA, 1): "LFS", (CAMERA, 2): "missing", (CAMERA, 3): "link"}
    for place, cause in {**causes, ("side", 0): "1 too few"}.items():
        assert cause in told.pop(place)
    assert not told


def test_a_download_that_stopped_in_the_pictures_is_cut_short(healthy, tmp_path):
    path = (root := healthy(video=True)) / v2_video(1)
    whole = tmp_path / "faststart.mp4"
    with av.open(path) as source, av.open(whole, "w", options={"movflags": "faststart"}) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux() if each.size):
            packet.stream = stream
            out.mux(packet)
    path.write_bytes(whole.read_bytes()[:-700])
    finding = only(check(root), "damaged_video")
    assert finding.episode == 1
    assert "cut short" in finding.message


def test_a_missing_decoder_is_not_called_damage(healthy):
    path = (root := healthy(video=True)) / v2_video(1)
    path.write_bytes(path.read_bytes().replace(b"avc1", b"zzzz").replace(b"avcC", b"zzzC"))
    assert errors(check(root)) == {"missing_decoder"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_in_place_of_a_video_does_not_block(healthy):
    (path := (root := healthy(video=True)) / v2_video(1)).unlink()
    os.mkfifo(path)
    assert [f.episode for f in check(root) if f.severity == "error"] == [1]


def test_the_stream_is_trusted_over_its_description(healthy):
    root = healthy(video=True)
    film(root / v2_video(1), 55, size=(48, 64))
    film(root / v2_video(2), 32, codec="libsvtav1")
    edit_feature(root, CAMERA, info={"video.codec": "avc1"})
    findings = check(root)
    assert errors(findings) == {"picture_size"}
    assert "episode 1: shape [96, 128, 3] declared, 48 high and 64 wide" in findings[0].message
    assert "episode 2: avc1 declared, av1 found" in only(findings, "video_codec").message


def test_channels_first_is_sound_where_the_names_say_so(healthy):
    edit_feature(
        root := healthy(video=True), CAMERA, shape=[3, 96, 128], names=["channels", "height", "width"]
    )
    assert only(assert_sound(root, "camera_names"), "picture_axes").severity == "note"
    edit_feature(root, CAMERA, names=["height", "width", "channels"])
    assert only(assert_sound(root), "camera_names").feature == CAMERA


def test_depth_that_is_declared_as_colour_is_reported(healthy):
    root = healthy(video=True)
    with av.open(root / v2_video(0), "w", format="matroska") as out:
        stream = out.add_stream("ffv1", rate=30, width=128, height=96, pix_fmt="gray16le")
        for frame in range(40):
            out.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(np.full((96, 128), 900 + 50 * frame, "u2"), "gray16le")
                )
            )
        out.mux(stream.encode())
    assert only(assert_sound(root, deep=True), "picture_depth").episode == 0


def test_misplaced_and_unlisted_videos_are_reported(healthy):
    root = healthy(video=True)
    shutil.copy(root / v2_video(0), root / v2_video(7))
    assert only(assert_sound(root), "unlisted_video").path == v2_video(7)
    (root / "videos/chunk-000").rename(root / "videos/chunk-001")
    assert only(check(root), "video_pointer").episodes == (0, 1, 2, 3)


def test_a_camera_without_any_video_is_one_line(healthy):
    shutil.rmtree((root := healthy("v3.0", video=True)) / "videos")
    finding = only(check(root), "missing_video")
    assert (finding.episodes, finding.severity) == ((0, 1, 2, 3), "error")
    assert "no video at all" in finding.message
