"""How each trainer turns statistics into the numbers that its network gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Scheme = Literal["mean-std", "min-max", "q01-q99", "q10-q90"]
Figures = Mapping[str, np.ndarray]
"""One entry's statistics by field, as in `{"mean": [dims], "std": [dims]}`."""

SCHEME_FIELDS: dict[Scheme, tuple[str, str]] = {
    "mean-std": ("mean", "std"),
    "min-max": ("min", "max"),
    "q01-q99": ("q01", "q99"),
    "q10-q90": ("q10", "q90"),
}


@dataclass(frozen=True)
class Trainer:
    """A trainer's arithmetic.

    Attributes:
        name: Its word on the command line.
        schemes: Those that it offers, its default first.
        clips: Whether it clips to [-1, 1]. Under mean-std that holds for actions only.
        added: What it adds to every divisor.
        for_zero: What it divides by instead of 0. None where it makes the dimension 0.
    """

    name: str
    title: str
    schemes: tuple[Scheme, ...]
    clips: bool = False
    added: float = 0.0
    for_zero: float | None = None


GR00T = Trainer("gr00t", "GR00T", ("q01-q99", "min-max", "mean-std"), clips=True)
LEROBOT = Trainer("lerobot", "LeRobot", ("mean-std", "min-max", "q01-q99", "q10-q90"), for_zero=1e-8)
OPENPI = Trainer("openpi", "openpi", ("q01-q99", "mean-std"), added=1e-6)
WALLX = Trainer("wallx", "wall-x", ("min-max", "q01-q99"), clips=True, for_zero=1.0)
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
    centred = scheme == "mean-std"
    divisor = (second if centred else second - origin) + trainer.added
    erased = (divisor == 0) & (trainer.for_zero is None)
    gain = (1 if centred else 2) / np.where(divisor == 0, trainer.for_zero or 1, divisor)
    return Scale(origin, np.where(erased, 0, gain), np.where(erased | centred, 0.0, -1.0))


def is_clipped(trainer: Trainer, scheme: Scheme, is_action: bool) -> bool:
    """Whether values outside [-1, 1] are cut off."""
    return trainer.clips and (is_action or scheme != "mean-std")
