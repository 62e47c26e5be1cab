"""`gallery` and `overlay`, and the thumbnails behind them."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from robolens import RobolensError, gallery, limits, open_dataset, overlay, rank
from robolens.report import thumbnails as module
from robolens.report.thumbnails import Thumbnails
from tests.support.datasets import CAMERA, SIZE, arm_episodes, painted, snapshot, stamp, write_dataset
from tests.support.scenes import HEIGHT, WIDTH, filmed, takes

LENGTHS = (21, 31, 41, 11, 25)


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "arm", arm_episodes(LENGTHS), cameras=[CAMERA])


def tiles(sheet, count, columns):
    """The pictures of a sheet, which has gaps of 4 pixels."""
    pixels, (height, width) = np.asarray(sheet), SIZE
    corners = ((4 + at // columns * (height + 4), 4 + at % columns * (width + 4)) for at in range(count))
    return [pixels[top : top + height, left : left + width] for top, left in corners]


@pytest.mark.parametrize(("moment", "share"), [("first", 0), ("last", 1), (0.5, 0.5)])
def test_each_tile_is_its_episodes_picture_at_that_moment(root, moment, share):
    before = snapshot(root)
    shown = [painted(each) >> 4 for each in tiles(gallery(root, moment=moment, columns=3), 5, 3)]
    assert shown == [
        stamp(id, int(share * (n - 1))) >> 4 for id, n in enumerate(LENGTHS)
    ]  # its id covers a row
    assert snapshot(root) == before


def test_with_a_ranking_the_worst_comes_first(tmp_path):
    episodes = arm_episodes([40] * 8)
    episodes[6]["observation.state"][20, 1] += 4
    root = write_dataset(tmp_path, episodes, cameras=[CAMERA])
    assert painted(tiles(gallery(root, ranking=rank(root)), 1, 8)[0]) >> 10 == 6


def test_wrong_arguments_are_refused(root, monkeypatch, tmp_path):
    for arguments, words in [
        ({"moment": 2}, "from 0 to 1"),
        ({"camera": "top"}, "camera"),
        ({"columns": 0}, "1 column"),
    ]:
        with pytest.raises(RobolensError, match=words):
            gallery(root, **arguments)
    with pytest.raises(RobolensError, match="no cameras"):
        gallery(write_dataset(tmp_path / "blind"))
    monkeypatch.setattr(limits, "GALLERY_EPISODES", 4)
    with pytest.raises(RobolensError, match="limit of 4"):
        gallery(root)


def test_a_thumbnail_is_decoded_once_unless_its_video_changes(root, monkeypatch):
    def read():
        found = Thumbnails(open_dataset(root), CAMERA, 160).read([(0, 5), (1, 5)])
        return {
            e.episode: e.jpeg
            if isinstance(e.jpeg, str)
            else painted(np.asarray(Image.open(io.BytesIO(e.jpeg))))
            for e in found
        }

    assert read() == {0: stamp(0, 5), 1: stamp(1, 5)}
    with monkeypatch.context() as patch:
        patch.setattr(module, "sample_pictures", None)
        assert read() == {0: stamp(0, 5), 1: stamp(1, 5)}
    first, second = sorted(root.rglob("*.mp4"))[:2]
    second.replace(first)
    assert read()[0] == stamp(1, 5)
    assert "missing" in read()[1]


def test_the_overlay_shows_where_objects_were_and_is_grey_where_none_was():
    places = [(25, 25), (25, 95), (70, 60)]
    dataset = filmed([replace(take, start=places[id % 3]) for id, take in enumerate(takes(9))])
    pixels = np.asarray(overlay(dataset)).astype(int)
    assert pixels.shape == (HEIGHT, 2 * WIDTH, 3)
    for x, y in places:
        np.testing.assert_allclose(pixels[y, x], (220, 30, 30), atol=25)
        assert np.ptp(pixels[y, WIDTH + x]) > 100
    assert np.ptp(pixels[60, 25]) == np.ptp(pixels[60, WIDTH + 25]) == 0
