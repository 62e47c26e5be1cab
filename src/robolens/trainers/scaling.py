"""How each trainer turns statistics into the numbers that its network gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robolens.registry import register
from robolens.trainers.trainer import Trainer

Scheme = Literal["mean-std", "min-max", "q01-q99", "q10-q90"]
Figures = Mapping[str, np.ndarray]
"""One entry's statistics by field, as in `{"mean": [dims], "std": [dims]}`."""

SCHEME_FIELDS: dict[Scheme, tuple[str, str]] = {
    "mean-std": ("mean", "std"),
    "min-max": ("min", "max"),
    "q01-q99": ("q01", "q99"),
    "q10-q90": ("q10", "q90"),
}


@register
class Gr00t(Trainer):
    name, label, formats = "gr00t", "GR00T", ("v2.0", "v2.1")
    schemes, clips = ("q01-q99", "min-max", "mean-std"), True

    def recomputed_features(self, dataset):
        from robolens.trainers.gr00t.files import float_prints, gr00t_stats_valid

        return [key for key in float_prints(dataset) if not gr00t_stats_valid(dataset, [key])]


@register
class LeRobot(Trainer):
    name, label, formats = "lerobot", "LeRobot", ("v3.0",)
    schemes = ("mean-std", "min-max", "q01-q99", "q10-q90")
    added_to_std = for_zero = 1e-8
    skip_episodes = "Train with --dataset.exclude_episodes='{dropped}'"


@register
class OpenPi(Trainer):
    name, label, formats = "openpi", "openpi", ("v2.0", "v2.1")
    schemes, added = ("q01-q99", "mean-std"), 1e-6


@register
class WallX(Trainer):
    name, label = "wallx", "wall-x"
    schemes, clips, for_zero = ("min-max", "q01-q99"), True, 1.0
    skip_episodes = "Set data.lerobot_config.episodes to the list that `robolens marks --kept` prints."


GR00T, LEROBOT, OPENPI, WALLX = Gr00t(), LeRobot(), OpenPi(), WallX()
TRAINERS = {trainer.name: trainer for trainer in (GR00T, LEROBOT, OPENPI, WALLX)}


@dataclass(frozen=True)
class Scale:
    """`(x - origin) * gain + shift`, before any clipping. Each is shaped as the statistics are."""

    origin: np.ndarray
    gain: np.ndarray
    shift: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin) * self.gain + self.shift

    def largest(self, figures: Figures) -> np.ndarray:
        """The largest magnitude that comes of the values that `figures` describe."""
        return np.maximum(np.abs(self(figures["min"])), np.abs(self(figures["max"])))


def scale(trainer: Trainer, scheme: Scheme, figures: Figures) -> Scale:
    """What `trainer` does under `scheme`, given the statistics `figures`."""
    origin, second = (np.asarray(figures[field], np.float64) for field in SCHEME_FIELDS[scheme])
    if scheme == "mean-std":
        std = second + trainer.added + trainer.added_to_std
        passed = (std == 0) & (trainer.for_zero is None)
        gain = 1 / np.where(std == 0, trainer.for_zero or 1, std)
        return Scale(np.where(passed, 0, origin), gain, np.zeros_like(origin))
    span, zeroed = second - origin + trainer.added, is_zeroed(trainer, origin, second)
    gain = 2 / np.where(span == 0, trainer.for_zero or 1, span)
    return Scale(origin, np.where(zeroed, 0, gain), np.where(zeroed, 0.0, -1.0))


def is_zeroed(trainer: Trainer, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether `trainer` takes each range for none, and gives the network 0 in every frame."""
    return np.isclose(high, low) & (trainer.for_zero is None and not trainer.added)


def is_clipped(trainer: Trainer, scheme: Scheme, is_action: bool) -> bool:
    """Whether values outside [-1, 1] are cut off."""
    return trainer.clips and (is_action or scheme != "mean-std")
