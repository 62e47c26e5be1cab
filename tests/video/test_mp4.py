import random

import numpy as np
import pytest

from robolens.video.mp4 import probe_mp4_index
from robolens.video.probe import probe_video
from tests.support.datasets import paint, write_video


def filmed(folder, frames=23, **options):
    write_video(path := folder / "video.mp4", [paint(number) for number in range(frames)], **options)
    return path


def assert_as_ffmpeg_reads_it(path):
    ours, theirs = probe_mp4_index(path), probe_video(path)
    assert (ours.codec, ours.width, ours.height) == (theirs.codec, theirs.width, theirs.height)
    assert ours.time_base == theirs.time_base
    np.testing.assert_array_equal(ours.pts, theirs.pts)
    np.testing.assert_array_equal(ours.times, theirs.times)
    np.testing.assert_array_equal(ours.keyframes, theirs.keyframes)


@pytest.mark.parametrize(
    "options", [{}, {"frames": 2}, {"fps": 7, "keyframes": 250}, {"codec": "libsvtav1", "keyframes": 2}]
)
def test_plain_files_are_read_as_ffmpeg_reads_them(tmp_path, options):
    assert_as_ffmpeg_reads_it(filmed(tmp_path, **options))


@pytest.mark.parametrize("name", ["g1_bottle", "gr1_pick_place"])
def test_so_are_real_ones(test_data, name):
    assert_as_ffmpeg_reads_it(min((test_data / "real" / name).rglob("*.mp4")))


def test_other_codecs_and_unfinished_files_are_left_to_ffmpeg(tmp_path):
    assert probe_mp4_index(filmed(tmp_path, codec="mpeg4")) is None
    whole = (path := filmed(tmp_path)).read_bytes()
    first, stop = whole.index(b"mdat") + 4, whole.index(b"moov") - 4
    edit = whole.index(b"elst") + 12
    shortened = whole[:edit] + (300).to_bytes(4) + whole[edit + 4 :]
    for spoiled in (
        b"",
        whole[:-1],
        whole + b"x",
        whole[:first] + bytes(stop - first) + whole[stop:],
        shortened,
    ):
        path.write_bytes(spoiled)
        assert probe_mp4_index(path) is None


def test_a_damaged_index_is_declined_or_gives_rising_times(tmp_path):
    whole = (path := filmed(tmp_path)).read_bytes()
    chance, declined = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(whole)
        data[chance.randrange(whole.index(b"moov") - 4, len(whole))] = chance.choice([0, 1, 127, 128, 255])
        path.write_bytes(data)
        probe = probe_mp4_index(path)
        declined += probe is None
        assert probe is None or (len(probe) == 23 and (np.diff(probe.times) > 0).all())
    assert declined > 100
