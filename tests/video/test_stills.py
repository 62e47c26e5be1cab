import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from robolens import limits
from robolens.errors import MissingPictureError
from robolens.video.stills import StillPictures, decode_still
from tests.support.datasets import paint, painted


def encoded(picture, format="PNG", mode=None):
    file = io.BytesIO()
    image = Image.fromarray(picture)
    (image.convert(mode) if mode else image).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize(("format", "mode"), [("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "RGBA"), ("PNG", "P")])
def test_each_frame_gives_its_own_picture_as_rgb(format, mode):
    source = StillPictures(9, lambda frame: encoded(paint(frame), format, mode))
    assert [painted(source.picture(frame)) for frame in (8, 0, 5)] == [8, 0, 5]
    assert source.picture(5).shape == (96, 128, 3)
    assert source.picture(5, (40, 40)).shape == (30, 40, 3)


@pytest.mark.parametrize(("dtype", "format"), [("u2", "PNG"), ("f4", "TIFF")])
def test_depth_keeps_its_values(dtype, format):
    depth = (np.arange(48).reshape(6, 8) * 1000.5).astype(dtype)
    np.testing.assert_array_equal(decode_still(encoded(depth, format)), depth)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No picture"),
        (encoded(paint(1), "JPEG")[:-200], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
    ids=["absent", "cut", "pointer"],
)
def test_a_bad_picture_says_why(content, words):
    with pytest.raises(MissingPictureError, match=words):
        StillPictures(1, lambda frame: content).picture(0)


@pytest.mark.parametrize("frame", [-1, 3])
def test_a_frame_out_of_range_is_never_read(frame):
    with pytest.raises(MissingPictureError, match="the last is 2"):
        StillPictures(3, pytest.fail).picture(frame)


def test_a_huge_picture_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PICTURE_PIXELS", 1000)
    with pytest.raises(MissingPictureError, match="limit of 1,000 pixels"):
        decode_still(encoded(paint(1)))


@given(
    format=st.sampled_from(["PNG", "JPEG", "TIFF"]),
    changes=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=6),
)
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_picture_decodes_or_gives_our_error(format, changes):
    content = bytearray(encoded(paint(77), format))
    for place, value in changes:
        content[place % len(content)] = value
    try:
        assert decode_still(bytes(content), (64, 64)).shape[0] <= 64
    except MissingPictureError as error:
        assert str(error).startswith("The picture is")
