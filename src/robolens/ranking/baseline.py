"""The baseline: what is normal for a dataset, fitted to a sample of its episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.ranking.curve_math import interpolate_non_finite
from robolens.ranking.curves import CurveLayout, measure_blocks, require_rows
from robolens.ranking.robust import median, sample_indices
from robolens.ranking.rotations import RotationCurves, find_rotations
from robolens.ranking.scales import CurveScales, fit_scales
from robolens.ranking.tracking import TrackingModel, fit_tracking

_SAMPLE_EPISODES = 48
_SAMPLE_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Baseline:
    """What signals measure against, so that neither units nor the frame rate change a score."""

    layout: CurveLayout
    rotations: RotationCurves
    scales: CurveScales
    tracking: TrackingModel

    def subset(self, curves: np.ndarray, pairs: slice) -> "Baseline":
        """The baseline of only `curves`. If `pairs` is not empty, they must be its states, then actions."""
        tracking = TrackingModel(**{name: values[pairs] for name, values in vars(self.tracking).items()})
        by_curve = {name: values[curves] for name, values in vars(self.scales).items() if name != "move_time"}
        paired = np.arange(len(tracking.lag))
        layout = CurveLayout(
            tuple(self.layout.dimensions[curve] for curve in curves),
            tuple(self.layout.labels[curve] for curve in curves),
            int((curves < self.layout.state_count).sum()),
            paired,
            paired + len(paired),
            self.layout.is_rate_pair[pairs],
            self.layout.is_timed_pair[pairs],
            tuple(self.layout.groups[curve] for curve in curves),
            self.layout.has_gripper_name[curves],
            self.layout.has_rate_name[curves],
        )
        return Baseline(layout, RotationCurves(), replace(self.scales, **by_curve), tracking)


def fit_baseline(dataset: Dataset, ids: Sequence[int], layout: CurveLayout) -> Baseline:
    """The baseline of the episodes `ids`. The sample is drawn by id, so it does not depend on the files."""
    read = partial(measure_blocks, partial(sample_curves, layout), layout.keys)
    sample: dict[int, np.ndarray] = {}
    findings: list[Finding] = []
    left = list(ids)
    while left and not sample:  # it repeats only if every episode drawn is unreadable
        drawn = {left[index] for index in sample_indices(len(left), _SAMPLE_EPISODES)}
        left = [id for id in left if id not in drawn]
        for curves, found in map_parts(read, dataset.parts(drawn), "Sampling episodes", local=True):
            sample |= dict(curves)
            findings += found
    require_rows(dataset, len(sample), findings)

    episodes = _drop_other_units([sample[id] for id in sorted(sample)], layout)
    rotations = find_rotations(episodes)
    for each in episodes:
        rotations.make_continuous(each[None])
    scales = fit_scales(episodes, layout)
    centre, span = scales.centre[:, None], scales.range[:, None]
    scaled = [((each - centre) / span).astype(np.float32) for each in episodes]
    return Baseline(layout, rotations, scales, fit_tracking(scaled, scales, layout))


def sample_curves(layout: CurveLayout, block: Block) -> Iterator[tuple[int, np.ndarray]]:
    """Each episode's id and finite `[curves, frames]`. A long episode gives only its start."""
    features = layout.by_feature(block)
    max_frames = max(256, _SAMPLE_VALUES // (_SAMPLE_EPISODES * layout.width))
    for id, rows in block.spans():
        values = np.hstack([feature[rows][:max_frames] for feature in features])
        curves = interpolate_non_finite(np.array(values.T, np.result_type(values, np.float32), order="C"))
        yield id, curves.clip(-1e30, 1e30, out=curves)


def _drop_other_units(episodes: list[np.ndarray], layout: CurveLayout) -> list[np.ndarray]:
    """The episodes whose values are within a factor of 5 of the median magnitude, or all if none is."""
    sizes = np.array([np.abs(each).mean(axis=1, dtype=float) for each in episodes])
    typical = median(sizes)
    outlier = np.zeros(len(episodes), bool)
    for side in layout.sides.values():
        if (nonzero := typical[side] > 0).any():
            factor = median(sizes[:, side][:, nonzero] / typical[side][nonzero], axis=1)
            outlier |= (factor > 5) | (factor < 0.2)
    return [episodes[index] for index in np.flatnonzero(~outlier)] or episodes
