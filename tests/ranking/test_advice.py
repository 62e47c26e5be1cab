import numpy as np
import pytest

import robolens
from tests.support.figures import labels_in


def episodes_of(period=60, lag=3, rest=0):
    """Six episodes that stand still for `rest` frames, and then swing for 600."""
    episodes = []
    for seed in range(6):
        time = np.r_[np.zeros(rest), np.arange(600)][:, None]
        phases = np.random.default_rng(seed).uniform(0, 6, 3)
        action = np.sin(2 * np.pi * time / period + phases) + 0.2 * np.sin(time / 4.7 + phases)
        episodes.append(
            {"observation.state": action[np.maximum(np.arange(len(time)) - lag, 0)], "action": action}
        )
    return robolens.ArrayDataset(episodes, 30)


@pytest.mark.parametrize("period", [60, 120])
def test_a_sine_stays_predictable_for_a_sixth_of_its_period(period):
    horizon = robolens.advise(episodes_of(period)).horizon
    assert abs(horizon.value - period / 6) <= 2
    assert ("lies within" in horizon.text) == (period == 120)


@pytest.mark.parametrize(("lag", "words"), [(0, "same frame"), (1, "no delay"), (4, "by 4 frames (0.13 s)")])
def test_the_lag_is_the_planted_one(lag, words):
    tip = robolens.advise(episodes_of(lag=lag)).lag
    assert (tip.value, tip.x[tip.y.argmax()], words in tip.text) == (lag, lag, True)


def test_the_idle_share_is_the_planted_one_until_it_is_trimmed():
    dataset = episodes_of(rest=200)
    idle = robolens.advise(dataset).idle
    assert (idle.value, "trim the starts" in idle.text) == (pytest.approx(0.25, abs=0.015), True)
    robolens.open_review(dataset).mark("all", trim=(200, None))
    advice = robolens.advise(dataset)
    assert advice.idle.value < 0.01
    assert "Idle frames" in labels_in(advice.plot())


def test_what_cannot_be_measured_says_why():
    still = robolens.ArrayDataset([{"observation.state": np.ones((9, 2)), "action": np.ones((9, 2))}] * 2, 30)
    advice = robolens.advise(still)
    assert (advice.horizon.value, advice.lag.value, advice.idle.value) == (None, None, 1)
    assert "No action changes" in advice._repr_html_()
