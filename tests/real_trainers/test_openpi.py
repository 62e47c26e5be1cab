"""openpi takes our exports with our statistics."""

import numpy as np
import pytest

import robolens
from tests.real_trainers.episodes import EPISODES, TASKS, TRIMMED, assert_same_frames, column, export, windows
from tests.support.datasets import write_dataset

HORIZON = 5


@pytest.mark.parametrize("quantiles", [False, True], ids=["mean and std", "quantiles"])
@pytest.mark.parametrize("delta_mask", [(), (2, -1)], ids=["absolute", "deltas"])
def test_openpi_gives_the_expected_values_with_our_statistics(openpi, delta_mask, quantiles, tmp_path):
    source = write_dataset(tmp_path / "source", EPISODES, version="v3.0", tasks=TASKS)
    copy, assets = export(source, tmp_path / "copy", TRIMMED, "v2.1"), tmp_path / "assets"
    robolens.norm_openpi(copy, assets, horizon=HORIZON, delta_mask=delta_mask or None)
    samples = openpi.call(
        "samples", root=copy, assets=assets, horizon=HORIZON, delta_mask=delta_mask, quantiles=quantiles
    )
    assert_same_frames(samples, TRIMMED)
    state, action = column(TRIMMED, "observation.state"), windows(TRIMMED, HORIZON)
    if delta_mask:
        action[..., :2] -= state[:, None, :2]
    for name, values in (("state", state), ("action", action)):
        rows = values.reshape(-1, 3).astype(float)
        if quantiles:
            low, high = np.quantile(rows, [0.01, 0.99], axis=0)
            expected = (values - low) / (high - low + 1e-6) * 2 - 1
        else:
            expected = (values - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6)
        np.testing.assert_allclose(samples[f"normalized/{name}"], expected, atol=1e-4)
