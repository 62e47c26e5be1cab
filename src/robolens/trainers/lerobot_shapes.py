"""The shape of LeRobot's statistics, which is not always the shape of the feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.features import Feature
from robolens.stats.views import Column, View


def lerobot_stats_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """LeRobot pools all axes of a numeric feature but the last, so `[2, 3]` has statistics of `[3]`.

    Its `count` is the number of frames even so, and that holds for cameras too.
    """
    return tuple(shape[-1:])


def lerobot_view(feature: Feature) -> View:
    """The view whose statistics have `lerobot_stats_shape`. It may give several rows for a frame."""
    return Column(feature.key) if len(feature.shape) == 1 else _LastAxis(feature.key)


@dataclass(frozen=True)
class _LastAxis:
    key: str

    @property
    def keys(self) -> Sequence[str]:
        return (self.key,)

    def __call__(self, block: Block) -> np.ndarray:
        values = block[self.key]
        return values.reshape(-1, *lerobot_stats_shape(values.shape[1:]))
