import os
import sys
from fractions import Fraction

import av
import pytest

from robolens.video.encoding import encode, encoders_for
from tests.support.datasets import paint


@pytest.mark.skipif(sys.platform != "linux", reason="scheduling policies are Linux's")
def test_encoding_av1_leaves_the_threads_priority_alone(tmp_path):
    before = os.sched_getscheduler(0)
    frames = [av.VideoFrame.from_ndarray(paint(number)).reformat(format="yuv420p") for number in range(3)]
    encode(frames, tmp_path / "out.mp4", Fraction(30), encoders_for("av1", lossless=False), 2)
    assert os.sched_getscheduler(0) == before
