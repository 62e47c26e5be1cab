"""The share of one dataset's frames that another one's statistics would clip."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.display import join_names
from robolens.findings import Finding, Severity
from robolens.ranking.baseline import Baseline
from robolens.ranking.curves import SelectedDimensions
from robolens.stats.engine import summarize_transforms
from robolens.stats.summary import Summary

CLIPPED = "clipped"

_MARGIN = 0.25  # of the range from q01 to q99
_PARKED_MARGIN = 0.25  # of a moving joint's range
WARNED_SHARE = 0.3
_FEW_EPISODES = 10  # the statistics of few episodes have not seen all that the robot does


class Shares(NamedTuple):
    """Shares of the frames: `[curves + 1]`, the last for the frames with any curve outside.

    Attributes:
        clipped: Outside q01 to q99, where GR00T clips and beyond which openpi passes 1.
        outside: Outside the minimum and the maximum.
        far: Outside q01 to q99 by more than episodes of one session vary.
    """

    clipped: np.ndarray
    outside: np.ndarray
    far: np.ndarray


def by_curve(summaries: Mapping[str, Summary], curves: SelectedDimensions, statistic: str) -> np.ndarray:
    """`[curves]` of a statistic, such as "q01"."""
    return np.array([getattr(summaries[key], statistic).flat[dim] for key, dim in curves.dimensions])


def measure_shares(
    parts: Sequence[Part], reference: Mapping[str, Summary], episodes: int, baseline: Baseline
) -> Shares:
    """Of the frames in `parts`, by the statistics `reference` of so many `episodes`. The shares are exact."""
    layout, scales = baseline.layout, baseline.scales
    low, high, least, most = (by_curve(reference, layout, name) for name in ("q01", "q99", "min", "max"))
    margin = _MARGIN * (high - low)
    for side in layout.sides.values():
        # A joint that hardly moves comes to rest somewhere else each time.
        usual = np.quantile((high - low)[side], 0.75)
        is_parked = ~scales.moving[side] | ((high - low)[side] < 0.3 * usual) & ~scales.gripper[side]
        margin[side] = np.maximum(margin[side], _PARKED_MARGIN * usual * is_parked)
    margin *= 1 + scales.gripper  # what it holds decides how far it closes
    margin *= 1 + _FEW_EPISODES / episodes + (_FEW_EPISODES / episodes) ** 2 / 2
    bounds = (low, high), (least, most), (np.minimum(low - margin, least), np.maximum(high + margin, most))
    transforms = {name: _Outside(layout, *each) for name, each in zip(Shares._fields, bounds, strict=True)}
    summaries, _ = summarize_transforms(parts, transforms, (), histograms=False)
    return Shares(*(summaries[name].mean for name in Shares._fields))


def clipping_findings(
    baseline: Baseline, own: Shares, other: Shares, explained: Sequence[int], first_name: str
) -> Iterator[Finding]:
    """One on the share that is clipped. `explained` are the curves whose calibration differs.

    It is a warning if a curve lies far outside.
    """
    layout, by_share = baseline.layout, np.argsort(-other.clipped[:-1], kind="stable").tolist()
    far = [curve for curve in by_share if other.far[curve] >= WARNED_SHARE]
    serious = far or [
        curve for curve in by_share if curve in explained and other.clipped[curve] >= WARNED_SHARE
    ]
    worst = (serious or by_share)[0]
    side = "state" if worst < layout.state_count else "action"
    message = (
        f"The q01 and q99 of {first_name} would clip {other.clipped[-1]:.0%} of these frames in some "
        f"dimension, and {own.clipped[-1]:.0%} of its own. "
        f"In {layout.labels[worst]} ({side}) it is {other.clipped[worst]:.0%}."
    )
    details = [f"{other.outside[-1]:.0%} of the frames lie outside its minimum or maximum."]
    if len(labels := list(dict.fromkeys(layout.labels[curve] for curve in far))) > 1:
        details.append(f"Far outside: {join_names(labels)}.")
    remedy = (
        "Do not fine-tune or roll out with those statistics. Compute them over both." if serious else None
    )
    feature, dimension = layout.dimensions[worst]
    severity: Severity = "warning" if serious else "note"
    yield Finding(
        CLIPPED, severity, message, feature=feature, dimension=dimension, remedy=remedy, details=(*details,)
    )


@dataclass(frozen=True, eq=False)
class _Outside:
    """A transform to `[rows, curves + 1]`: 1 where a curve is outside `low` to `high`, and where any is."""

    curves: SelectedDimensions
    low: np.ndarray
    high: np.ndarray

    @property
    def keys(self) -> tuple[str, ...]:
        return self.curves.keys

    def __call__(self, block: Block) -> np.ndarray:
        values = np.hstack(self.curves.by_feature(block))
        outside = (values < self.low) | (values > self.high)
        return np.column_stack([outside, outside.any(axis=1)]).astype(np.float32)
