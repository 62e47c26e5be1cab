from threading import Event

import numpy as np
import pytest

from robolens.app.player import Camera, Clip
from robolens.app.player.decoding import ClipDecoder
from robolens.video.pictures import NoPictures, Pictures, VideoWindow
from robolens.video.stills import decode_still
from robolens.video.video_pictures import VideoPictures
from tests.support.datasets import paint, painted, write_video


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    path = tmp_path_factory.mktemp("decoder") / "long.mp4"
    write_video(path, [paint(frame) for frame in range(60)], keyframes=250)
    return Camera("top", lambda: VideoPictures(VideoWindow(path), np.arange(60) / 30, 30))


class Ramp(Pictures):
    """Depth that rises from left to right and with each frame, with nothing measured at the top."""

    def picture(self, frame, fit=None):
        depth = np.tile(np.linspace(1000, 2000, 64) + 500 * frame, (48, 1)).astype("u2")
        depth[:16] = 0
        return depth


def decode_frames(cameras, frames, sizes=None, seconds=60):
    return dict(ClipDecoder(Clip(60, 30, tuple(cameras))).decode_frames(frames, sizes, seconds, Event()))


def test_pictures_come_at_the_size_asked_for_or_in_full(camera):
    small, full = (decode_still(decode_frames([camera], [41], sizes)[41][0]) for sizes in ([(64, 64)], None))
    assert (small.shape, full.shape) == ((48, 64, 3), (96, 128, 3))
    assert painted(small) == painted(full) == 41


def test_a_bad_camera_says_why_and_hides_no_other(camera):
    cameras = [Camera("gone", lambda: NoPictures("It is missing.")), Camera("bug", lambda: 1 / 0), camera]
    gone, bug, good = decode_frames(cameras, [5])[5]
    assert gone == "It is missing." and "ZeroDivisionError" in bug
    assert painted(decode_still(good)) == 5


def test_with_no_time_to_spare_only_the_first_frame_comes(camera):
    assert list(decode_frames([camera], [7, 8, 9], seconds=0)) == [7]


def test_a_long_seek_can_be_cut_short_and_leaves_the_decoder_sound(camera):
    decoder, cancelled = ClipDecoder(Clip(60, 30, (camera,))), Event()
    cancelled.set()
    assert not list(decoder.decode_frames([55], None, 60, cancelled))
    assert [painted(decode_still(s[0])) for _, s in decoder.decode_frames([30, 55], None, 60, Event())] == [
        30,
        55,
    ]


def test_a_colour_means_one_depth_throughout_a_clip():
    decoder = ClipDecoder(Clip(2, 30, (Camera("depth", Ramp),)))
    later, first = (
        decode_still(s[0]).astype(int) for _, s in decoder.decode_frames([1, 0], None, 60, Event())
    )
    assert decoder.legends == ["1,000 to 2,000"]
    np.testing.assert_allclose(later[40, 8], first[40, 40], atol=20)
    assert first[40, 3].argmax() == 2 and first[40, 60].argmax() == 0  # near is blue, far is red
    assert first[:12].max() < 12
