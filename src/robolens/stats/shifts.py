"""How far the ends of each distribution moved when frames were left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from robolens.stats.summary import Summaries


@dataclass(frozen=True)
class Shift:
    """One statistic of one flat dimension. `share` is the move over the dimension's former range."""

    feature: str
    dimension: int
    statistic: str
    before: float
    after: float
    share: float


def shifts(before: Summaries, after: Summaries, features: Iterable[str]) -> list[Shift]:
    """Each q01, q99, min and max of `features` that moved, the largest move first."""
    moved = []
    for feature in features:
        extent = (before[feature].max - before[feature].min).ravel()
        for statistic in ("q01", "q99", "min", "max"):
            old, new = (getattr(each[feature], statistic).ravel() for each in (before, after))
            for dim in np.flatnonzero(np.abs(new - old) > 0).tolist():
                share = float(abs(new[dim] - old[dim]) / extent[dim])
                moved.append(Shift(feature, dim, statistic, float(old[dim]), float(new[dim]), share))
    return sorted(moved, key=lambda each: -each.share)
