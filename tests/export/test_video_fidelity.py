"""A copy's video keeps its codec, samples, sound and display, or a finding says what it lost."""

from fractions import Fraction

import av
import numpy as np
import pytest

import robolens
from robolens.datasets.selection import Selection
from tests.support.datasets import CAMERA, painted, stamp
from tests.support.exports import Stored, decoded
from tests.support.videos import Film, concatenate, heard, pitch, videos_in

LENGTHS = (12, 14, 12)
CUT = Selection((0, 1, 2), {1: (3, 10)})
KEPT = [
    [stamp(id, frame) for frame in frames] for id, frames in enumerate([range(12), range(3, 11), range(12)])
]
X265 = "log-level=none:open-gop=0"


def export(source, format="v2.1", episodes=CUT):
    out = source.with_name(f"{source.name}-{format}")
    return robolens.export_dataset(source, out, format=format, episodes=episodes)


def shown(root):
    stored = Stored(root)
    return [[painted(each) for each in stored.pictures(id, CAMERA)] for id in range(3)]


def episodes_with(result, check):
    return [id for finding in result.findings if finding.check == check for id in finding.episodes]


def declared(root):
    return Stored(root).info["features"][CAMERA]["info"]


def samples(path, pixels):
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format=pixels) for frame in file.decode(video=0)]


def coding(path):
    with av.open(str(path)) as file:
        stream, frame = file.streams.video[0], next(file.decode(video=0))
        colour = frame.color_range, frame.colorspace, frame.color_primaries, frame.color_trc
        return (
            stream.codec.canonical_name,
            frame.format.name,
            colour,
            stream.sample_aspect_ratio,
            frame.rotation,
        )


LOSSLESS = {
    "ffv1": Film("ffv1", "bgr0"),
    "ffv1 16-bit in Matroska": Film("ffv1", "gray16le", container="matroska"),
    "png": Film("png", "rgb24"),
    "h264": Film(options={"qp": "0"}),
    "h264 rgb": Film("libx264rgb", "rgb24", {"qp": "0"}),
    "h264 10-bit": Film(pixels="yuv422p10le", options={"qp": "0"}),
    "hevc": Film("libx265", "yuv444p", {"x265-params": f"{X265}:lossless=1"}),
    "hevc that does not say so": Film("libx265", options={"x265-params": f"{X265}:lossless=1:info=0"}),
    "hevc gray": Film("libx265", "gray", {"x265-params": X265}),
    "vp9": Film("libvpx-vp9", "gbrp", {"lossless": "1", "cpu-used": "8"}),
    "av1": Film("libsvtav1", options={"preset": "12", "svtav1-params": "lossless=1"}),
}


@pytest.mark.parametrize("film", LOSSLESS.values(), ids=LOSSLESS)
def test_a_trim_changes_no_value_of_lossless_or_gray_video(tmp_path, film):
    source = film.dataset(tmp_path / "arm", LENGTHS)
    before, after = videos_in(source)[1], videos_in(export(source).path)[1]
    np.testing.assert_array_equal(decoded(after)[1], decoded(before)[1][3:11])
    assert coding(after)[:2] == coding(before)[:2]


WIDE = {"color_range": 2, "colorspace": 1, "color_primaries": 1, "color_trc": 1}
WIDE |= {"sample_aspect_ratio": Fraction(4, 3)}
LOSSY = {
    "vp9": Film("libvpx-vp9", options={"deadline": "realtime"}, context=WIDE, rotation=180),
    "h264 10-bit": Film(pixels="yuv444p10le", context=WIDE, rotation=180),
    "av1 10-bit": Film("libsvtav1", "yuv420p10le", {"preset": "12", "crf": "12"}, context=WIDE),
    "mpeg4 in Matroska": Film("mpeg4", container="matroska", context=WIDE, rotation=180),
    "mjpeg in AVI": Film("mjpeg", "yuvj422p", container="avi", context={"sample_aspect_ratio": Fraction(1)}),
    "h264 in a transport stream": Film(container="mpegts", context=WIDE),
}


@pytest.mark.parametrize("film", LOSSY.values(), ids=LOSSY)
def test_every_file_keeps_codec_pixel_format_colour_aspect_and_rotation(tmp_path, film):
    source = film.dataset(tmp_path / "arm", LENGTHS)
    result = export(source, "v3.0")
    assert {coding(path) for path in videos_in(result.path)} == {coding(videos_in(source)[0])}
    assert (declared(result.path)["video.codec"], declared(result.path)["video.pix_fmt"]) == coding(
        videos_in(source)[0]
    )[:2]
    assert shown(result.path) == KEPT
    assert set(episodes_with(result, "video_encoded")) <= {1}


UNWRITABLE = {
    "raw": Film("rawvideo", "bgr24", container="avi"),
    "packed raw": Film("rawvideo", "yuyv422", container="nut"),
    "vp8": Film("libvpx", container="webm"),
}


@pytest.mark.parametrize("film", UNWRITABLE.values(), ids=UNWRITABLE)
def test_a_codec_that_cannot_be_written_becomes_one_lossless_codec(tmp_path, film):
    source = film.dataset(tmp_path / "arm", LENGTHS)
    result = export(source)
    assert episodes_with(result, "video_converted") == [0, 1, 2]
    assert {coding(path)[0] for path in videos_in(result.path)} == {declared(result.path)["video.codec"]}
    before, after = (samples(videos_in(root)[1], film.pixels) for root in (source, result.path))
    np.testing.assert_array_equal(after, before[3:11])


def test_pictures_that_no_encoder_keeps_are_refused(tmp_path):
    source = Film("rawvideo", "rgb565le", container="nut").dataset(tmp_path / "arm", LENGTHS)
    with pytest.raises(robolens.RobolensError, match="no encoder that keeps its rgb565le"):
        export(source)
    assert not (tmp_path / "arm-v2.1").exists()


CLOCKS = {
    "late start": Film(start=15),
    "no edit list": Film(muxing={"use_editlist": "0"}),
    "h264 with B-frames in AVI": Film(container="avi", options={"b_strategy": "0"}),
    "mpeg4 with B-frames in AVI": Film("mpeg4", container="avi", context={"max_b_frames": 2}),
}


@pytest.mark.parametrize("film", CLOCKS.values(), ids=CLOCKS)
def test_a_clock_that_lerobot_cannot_follow_is_found_and_the_copy_corrects_it(tmp_path, film):
    source = film.dataset(tmp_path / "arm", LENGTHS, "v3.0")
    check = "video_edit_list" if film.muxing else "video_timing"
    assert [f.severity for f in robolens.check(source) if f.check == check] == ["warning"]
    assert check in {f.check for f in robolens.check(source, trainer="lerobot") if f.severity == "error"}
    copy = export(source, "v3.0").path
    assert shown(copy) == KEPT
    assert not {check, "video_timing", "video_tolerance"} & {f.check for f in robolens.check(copy)}


MERGED = {
    "h264": Film(keyframes=2),
    "h264 at 90 kHz": Film(muxing={"video_track_timescale": "90000"}),
    "depth": Film("libx265", "gray12le", {"x265-params": "log-level=none:lossless=1"}, keyframes=2),
    "hevc": Film("libx265", options={"preset": "ultrafast", "x265-params": X265}),
    "ffv1": Film("ffv1", options={"coder": "1"}),
}


@pytest.mark.parametrize("film", MERGED.values(), ids=MERGED)
def test_a_copy_and_its_source_can_be_joined_packet_by_packet_in_either_order(tmp_path, film):
    source = film.dataset(tmp_path / "arm", LENGTHS, "v3.0")
    result = export(source, "v3.0")
    files = [*videos_in(source), *videos_in(result.path), *videos_in(source)]
    times, pictures = decoded(concatenate(files, tmp_path / "merged.mp4"))
    np.testing.assert_array_equal(pictures, [picture for path in files for picture in decoded(path)[1]])
    np.testing.assert_allclose(times, np.arange(38 + 32 + 38) / 30, atol=1e-4)
    assert not episodes_with(result, "video_header")


def test_a_copy_lasts_exactly_as_long_as_its_pictures(tmp_path):
    """LeRobot's merge starts the next file after that duration, and allows an error of 0.1 ms."""
    every_other_a_b_frame = "log-level=none:lossless=1:scenecut=0:b-adapt=0"  # as in LeRobot's depth
    film = Film("libx265", "gray12le", {"x265-params": every_other_a_b_frame}, keyframes=2)
    [path] = videos_in(export(film.dataset(tmp_path / "arm", LENGTHS), "v3.0", [0, 1]).path)
    with av.open(str(path)) as file:
        assert file.streams.video[0].duration * file.streams.video[0].time_base == Fraction(26, 30)


def test_a_header_that_cannot_be_matched_is_reported(tmp_path):
    film = Film("libx265", options={"preset": "ultrafast", "x265-params": f"{X265}:info=0"})
    result = export(film.dataset(tmp_path / "arm", LENGTHS, "v3.0"), "v3.0")
    assert episodes_with(result, "video_header") == episodes_with(result, "video_encoded") == [1, 2]


def test_a_true_entry_is_unchanged_since_lerobot_merges_only_equal_ones(tmp_path):
    source = Film().dataset(tmp_path / "arm", LENGTHS, "v3.0", **{"video.codec": "h264", "video.g": 6})
    assert declared(export(source, "v3.0").path) == {"video.codec": "h264", "video.g": 6}


def sounds(root):
    stored = Stored(root)
    return [heard(*stored.video(id, CAMERA), entry["length"]) for id, entry in enumerate(stored.episodes)]


SOUNDS = {
    "aac": Film(sound="aac"),
    "opus": Film(sound="libopus", container="matroska"),
    "flac": Film(sound="pcm_mulaw", container="mov"),
    "pcm_s16le": Film(sound="pcm_s16le", container="matroska", start=15),
    "mp3": Film(sound="libmp3lame", fps=25),
}


@pytest.mark.parametrize(("codec", "film"), SOUNDS.items(), ids=SOUNDS)
def test_sound_stays_in_step_through_a_trim_a_shared_file_and_back(tmp_path, codec, film):
    source = film.dataset(tmp_path / "arm", LENGTHS, has_audio=True, **{"audio.codec": "stale"})
    there = export(source, "v3.0").path
    back = export(there, episodes=None).path
    for copy in (there, back):
        assert sounds(copy) == [list(map(pitch, numbers)) for numbers in KEPT]
        assert (declared(copy)["has_audio"], declared(copy)["audio.codec"]) == (True, codec)
        assert shown(copy) == KEPT


def test_further_streams_stay_in_whole_files_and_are_named_elsewhere(tmp_path):
    source = Film(sound="aac", second_video=True, tags={"title": "take"}).dataset(tmp_path / "arm", LENGTHS)
    result = export(source, "v3.0", Selection((1, 2), CUT.trims))
    assert videos_in(result.path)[1].read_bytes() == videos_in(source)[2].read_bytes()
    left = {f.check: f for f in result.findings if f.episodes == (1,)}
    assert "video stream 1" in left["stream_left_behind"].message
    assert "title" in left["video_tags_left_behind"].message


def test_sound_that_the_files_lack_is_not_declared(tmp_path):
    source = Film().dataset(tmp_path / "arm", LENGTHS, has_audio=True, **{"audio.codec": "aac"})
    assert declared(export(source, "v3.0").path) == {"has_audio": False}


def test_rows_without_pictures_are_refused_with_the_trim_that_has_them(tmp_path):
    source = Film().dataset(tmp_path / "arm", LENGTHS)
    Film().write(videos_in(source)[0], range(9))
    with pytest.raises(robolens.RobolensError, match="mark DATASET 0 keep --trim 0:8"):
        export(source)


@pytest.mark.parametrize("film", [SOUNDS["aac"], SOUNDS["opus"]], ids=["aac", "opus"])
def test_sound_is_found_in_the_middle_of_a_shared_file(tmp_path, film):
    copy = export(film.dataset(tmp_path / "arm", (90, 14), "v3.0"), episodes=Selection((1,), CUT.trims)).path
    assert sounds(copy) == [list(map(pitch, KEPT[1]))]


def test_damaged_sound_is_reported(tmp_path):
    source = Film(sound="flac").dataset(tmp_path / "arm", LENGTHS)
    with av.open(str(path := videos_in(source)[1])) as file:
        packet = [bytes(each) for each in file.demux(audio=0)][2]
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    assert episodes_with(export(source), "sound_damaged") == [1]


def test_an_accepted_video_with_spare_pictures_goes_by_time_and_says_so(tmp_path):
    source = Film().dataset(tmp_path / "arm", LENGTHS)
    Film().write(videos_in(source)[0], range(15))
    result = robolens.export_dataset(source, tmp_path / "out", episodes=CUT, accept=["video_length"])
    assert (shown(result.path), episodes_with(result, "pictures_by_time")) == (KEPT, [0])
