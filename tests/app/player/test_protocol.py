import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from robolens.app.player.protocol import reduce_curves


def test_a_short_stretch_is_sent_as_it_is():
    step, points = reduce_curves([np.arange(100), np.array([1.0, np.inf, 3, 4])], 1, 5)
    assert step == 1
    np.testing.assert_array_equal(points, [[1, 2, 3, 4, 5], [np.nan, 3, 4, np.nan, np.nan]])


@given(frames=st.integers(3_001, 120_000), place=st.floats(0, 1), sign=st.sampled_from([-1, 1]))
def test_a_spike_of_one_frame_survives_where_it_was(frames, place, sign):
    curve, at = np.zeros(frames), round(place * (frames - 1))
    curve[at] = 7 * sign
    step, points = reduce_curves([curve], 0, frames - 1)
    assert points.size <= 3_000
    assert (points[0].reshape(-1, 2) == 7 * sign).any(axis=1).nonzero()[0].tolist() == [at // step]


def test_many_long_curves_stay_a_small_message():
    assert reduce_curves([np.zeros(20_000)] * 1_000, 0, 19_999)[1].nbytes <= 4_000_000
