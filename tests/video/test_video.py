import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens.errors import MissingPictureError
from robolens.video.container import UnreadableVideoError
from robolens.video.pictures import VideoWindow
from robolens.video.probe import probe_video
from robolens.video.video_pictures import VideoPictures
from tests.support.datasets import paint, painted

FPS = 30
COUNT = 70
ENCODINGS = {
    "av1.mp4": ("libsvtav1", {"g": "2", "preset": "12"}),
    "av1-long.mp4": ("libsvtav1", {"g": "250", "preset": "12"}),
    "h264-long.mp4": ("libx264", {"g": "250", "x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "h264-open.mp4": ("libx264", {"g": "12", "x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
    "hevc.mp4": ("libx265", {"g": "12", "x265-params": "log-level=none:b-adapt=0:scenecut=0"}),
    "mpeg4.mp4": ("mpeg4", {"g": "12", "bf": "2"}),
    "mpeg4.avi": ("mpeg4", {"g": "12", "bf": "2"}),
    "vp9.webm": ("libvpx-vp9", {"g": "20", "deadline": "realtime"}),
    "h264.mkv": ("libx264", {"g": "12", "x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "h264.ts": ("libx264", {"g": "12", "x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
}


def encode(path, frames, codec="libx264", options=None, pix_fmt="yuv420p", muxer=None, **context):
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=FPS, options=options or {})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        for name, value in context.items():
            setattr(stream.codec_context, name, value)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


def numbered(numbers, delay=0):
    """Frames that show `numbers`, each at its own number's time."""
    frames = [av.VideoFrame.from_ndarray(paint(number), format="rgb24") for number in numbers]
    for frame, number in zip(frames, numbers, strict=True):
        frame.pts, frame.time_base = number + delay, Fraction(1, FPS)
    return frames


def pictures(path, rows=COUNT, start=0.0, stop=None, first_time=0.0):
    timestamps = (first_time + np.arange(rows) / FPS).astype("f4")
    return VideoPictures(VideoWindow(path, start, stop), timestamps, FPS)


def shown(source, frames):
    """The number in each frame's picture, or None where it is refused."""

    def one(frame):
        try:
            return painted(source.picture(frame))
        except MissingPictureError:
            return None

    with source:
        return [one(frame) for frame in frames]


@pytest.fixture(scope="module")
def streamable(tmp_path_factory):
    """A file whose index comes first, so that it still opens when cut."""
    path = tmp_path_factory.mktemp("video") / "whole.mp4"
    options = ENCODINGS["h264.mkv"][1]
    return encode(path, numbered(range(COUNT)), options=options, muxer={"movflags": "faststart"})


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_frame_is_exact_in_any_order(tmp_path, name):
    path = encode(tmp_path / name, numbered(range(COUNT)), *ENCODINGS[name])
    shuffled = np.random.default_rng(0).permutation(COUNT).tolist()
    order = [*range(COUNT), COUNT - 1, *shuffled, *range(COUNT - 1, 50, -1), *range(0, COUNT, 3)]
    assert shown(pictures(path), order) == order
    assert not probe_video(path).cut_short


def test_a_probe_lists_pictures_in_display_order(streamable):
    probe = probe_video(streamable)
    assert (probe.codec, probe.width, probe.height, probe.fps) == ("h264", 128, 96, FPS)
    np.testing.assert_allclose(probe.times, np.arange(COUNT) / FPS)
    assert probe.keyframes.tolist() == list(range(0, COUNT, 12))


def test_a_window_with_rounded_ends_gives_its_own_pictures(streamable):
    source = pictures(streamable, 20, start=25 / FPS + 1e-4, stop=45 / FPS + 1e-4)
    assert shown(source, range(-1, 21)) == [None, *range(25, 45), None]


def test_rows_past_a_short_window_do_not_show_the_next_episode(streamable):
    source = pictures(streamable, 20, start=25 / FPS, stop=42 / FPS)
    with pytest.raises(MissingPictureError, match="17 pictures for 20 frames"):
        source.picture(17)
    assert shown(source, range(20)) == [*range(25, 42), None, None, None]


def test_a_window_that_ends_at_the_last_picture_of_the_file_includes_it(streamable):
    assert shown(pictures(streamable, 20, start=50 / FPS, stop=69 / FPS), [0, 19]) == [50, 69]
    assert shown(pictures(streamable, 20, start=40 / FPS, stop=59 / FPS), [0, 19]) == [40, None]


def test_equal_counts_win_over_timestamps(streamable):
    assert shown(pictures(streamable, first_time=0.05), range(COUNT)) == list(range(COUNT))


def test_unequal_counts_go_by_time(streamable):
    assert shown(pictures(streamable, 10, first_time=5 / FPS), range(10)) == list(range(5, 15))


def test_a_dropped_picture_is_missing_and_shifts_no_other(tmp_path):
    path = encode(tmp_path / "gap.mp4", numbered([0, 1, 2, 5, 6, 7]))
    assert shown(pictures(path, 8), range(8)) == [0, 1, 2, None, None, 5, 6, 7]


def test_a_timestamp_that_is_not_a_number_has_no_picture(streamable):
    source = VideoPictures(VideoWindow(streamable), np.array([0, np.nan, 2 / FPS, np.inf]), FPS)
    assert shown(source, range(4)) == [0, None, 2, None]


def test_time_counts_from_the_start_of_the_stream(tmp_path):
    path = encode(tmp_path / "late.mp4", numbered(range(20), delay=45))
    assert shown(pictures(path, 5, start=10 / FPS, stop=15 / FPS), range(5)) == list(range(10, 15))


def test_pictures_that_an_edit_list_hides_do_not_count(tmp_path):
    path = encode(tmp_path / "edited.mp4", numbered(range(30), delay=-4), options={"g": "12"})
    assert shown(pictures(path, 26), [20, 0, 3, 25]) == [24, 4, 7, 29]


def test_a_cut_file_keeps_its_early_pictures(streamable, tmp_path):
    path = tmp_path / "cut.mp4"
    path.write_bytes(streamable.read_bytes()[:-900])
    seen = shown(pictures(path), range(COUNT))
    assert probe_video(path).cut_short
    assert seen[:24] == list(range(24)) and seen[-1] is None
    assert all(number in (frame, None) for frame, number in enumerate(seen))


def test_a_wiped_picture_is_refused_with_those_built_on_it(streamable, tmp_path):
    with av.open(str(streamable)) as container:
        packet = [each for each in container.demux(video=0) if each.is_keyframe][2]
    content = bytearray(streamable.read_bytes())
    content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    (tmp_path / "wiped.mp4").write_bytes(content)
    seen = shown(pictures(tmp_path / "wiped.mp4"), range(COUNT))
    assert seen[:20] == list(range(20)) and seen[36:] == list(range(36, COUNT))
    assert seen[24:36] == [None] * 12


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "missing"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "lfs_pointer"),
        (b"\0\0\0\x18ftypisom" + bytes(100), "damaged"),
        (b"ffconcat version 1.0\nfile other.mp4\n", "damaged"),
    ],
)
def test_an_unreadable_file_names_itself_and_the_cause(tmp_path, streamable, content, cause):
    (tmp_path / "other.mp4").write_bytes(streamable.read_bytes())
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    source = pictures(tmp_path / "bad.mp4")
    with pytest.raises(UnreadableVideoError, match=r"bad\.mp4") as raised:
        source.picture(0)
    assert pickle.loads(pickle.dumps(raised.value)).cause == cause


def test_an_unknown_codec_is_not_called_damage(streamable, tmp_path):
    (tmp_path / "new.mp4").write_bytes(streamable.read_bytes().replace(b"avc1", b"zzz9"))
    with pytest.raises(UnreadableVideoError) as raised:
        probe_video(tmp_path / "new.mp4")
    assert raised.value.cause == "no_decoder"


def test_a_replaced_file_is_probed_again(tmp_path):
    assert len(probe_video(encode(tmp_path / "a.mp4", numbered(range(4))))) == 4
    assert len(probe_video(encode(tmp_path / "a.mp4", numbered(range(9))))) == 9


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("colorspace", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_colours_follow_the_range_and_matrix_of_the_file(tmp_path, full_range, colorspace, red, blue):
    colour = np.array([200, 60, 30])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = np.array([(colour[2] - luma) / (1 - blue), (colour[0] - luma) / (1 - red)]) / 2
    yuv = [luma, *(128 + chroma)] if full_range else [16 + luma * 219 / 255, *(128 + chroma * 224 / 255)]
    planes = np.repeat(np.round(yuv), [64 * 64, 32 * 32, 32 * 32]).astype("u1").reshape(96, 64)
    frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
    tags = {"colorspace": colorspace, "color_range": 2 if full_range else 1}
    with pictures(encode(tmp_path / "patch.mp4", [frame], options={"qp": "0"}, **tags), 1) as source:
        for fit in (None, (32, 32)):
            np.testing.assert_allclose(source.picture(0, fit)[10, 10], colour, atol=3)


@pytest.mark.parametrize(
    ("name", "codec", "options", "pix_fmt"),
    [
        ("depth.mkv", "ffv1", {}, "gray16le"),
        # With B-frames allowed, x265 takes the decoding times of so short a clip from uninitialised memory.
        ("depth.mp4", "libx265", {"x265-params": "lossless=1:log-level=none:bframes=0"}, "gray12le"),
    ],
)
def test_depth_keeps_its_values(tmp_path, name, codec, options, pix_fmt):
    depth = np.arange(64 * 50, dtype="u2").reshape(64, 50)
    frame = av.VideoFrame.from_ndarray(depth, format=pix_fmt)
    with pictures(encode(tmp_path / name, [frame], codec, options, pix_fmt), 1) as source:
        np.testing.assert_array_equal(source.picture(0), depth)
        np.testing.assert_array_equal(source.picture(0, (25, 100)), depth[1::2, 1::2])


def test_a_picture_shrinks_to_fit_but_never_grows(streamable):
    with pictures(streamable) as source:
        assert source.picture(9, (64, 64)).shape == (48, 64, 3)
        assert painted(source.picture(9, (64, 64))) == 9
        assert source.picture(9, (999, 999)).shape == (96, 128, 3)


def test_threads_can_share_one_source(streamable):
    order = np.random.default_rng(1).permutation(COUNT).tolist()
    with pictures(streamable) as source, ThreadPoolExecutor(4) as pool:
        assert [painted(each) for each in pool.map(source.picture, order)] == order


@given(changes=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=8))
def test_a_mutated_file_gives_pictures_or_our_error(streamable, tmp_path_factory, changes):
    content = bytearray(streamable.read_bytes())
    for place, value in changes:
        content[int(place * len(content))] = value
    path = tmp_path_factory.mktemp("mutated") / "video.mp4"
    path.write_bytes(content)
    assert len(shown(pictures(path), [0, 40, 13, COUNT - 1])) == 4


@pytest.mark.parametrize("name", ["g1_bottle", "gr1_pick_place", "dual_arm_open"])
def test_jumps_in_real_video_equal_decoding_from_the_start(test_data, name):
    path = min((test_data / "real" / name).rglob("*.mp4"))
    wanted = [120, 7, 61, 60]
    with av.open(str(path)) as container:
        decoded = zip(range(121), container.decode(video=0), strict=False)
        expected = {at: frame.to_ndarray(format="rgb24") for at, frame in decoded if at in wanted}
    with pictures(path, len(probe_video(path))) as source:
        for frame in wanted:
            np.testing.assert_array_equal(source.picture(frame), expected[frame])
