"""The arithmetic by which a trainer turns statistics into the values that its network gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Scheme = Literal["mean-std", "min-max", "q01-q99", "q10-q90"]


def scheme_fields(scheme: Scheme) -> tuple[str, str]:
    """The names of the two statistics that a scheme uses."""
    first, second = scheme.split("-")
    return first, second


@dataclass(frozen=True)
class AffineMap:
    """`(x - origin) * gain + shift`, before any clipping. Each array has the shape of the statistics."""

    origin: np.ndarray
    gain: np.ndarray
    shift: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin) * self.gain + self.shift

    def largest(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The largest magnitude that it gives for values from `low` to `high`."""
        return np.maximum(np.abs(self(low)), np.abs(self(high)))


@dataclass(frozen=True)
class Scaling:
    """One trainer's arithmetic.

    Attributes:
        clips: Whether it clips to [-1, 1]. Under mean-std that holds only for actions.
        epsilon: What it adds to every divisor.
        std_epsilon: What it adds only to the std.
        zero_divisor: What it divides by instead of 0. With None, a std of 0 leaves the values as they
            are, and a range whose ends are `numpy.isclose` makes them 0.
    """

    clips: bool = False
    epsilon: float = 0.0
    std_epsilon: float = 0.0
    zero_divisor: float | None = None

    def affine_map(self, scheme: Scheme, statistics: Mapping[str, np.ndarray]) -> AffineMap:
        """What the trainer does under `scheme`, given these statistics."""
        origin, second = (np.asarray(statistics[field], np.float64) for field in scheme_fields(scheme))
        if scheme == "mean-std":
            std = second + self.epsilon + self.std_epsilon
            unscaled = (std == 0) & (self.zero_divisor is None)
            gain = 1 / np.where(std == 0, self.zero_divisor or 1, std)
            return AffineMap(np.where(unscaled, 0, origin), gain, np.zeros_like(origin))
        span, zeroed = second - origin + self.epsilon, self.is_zeroed(origin, second)
        gain = 2 / np.where(span == 0, self.zero_divisor or 1, span)
        return AffineMap(origin, np.where(zeroed, 0, gain), np.where(zeroed, 0.0, -1.0))

    def is_zeroed(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Whether the trainer treats each range as empty, and gives the network 0 in every frame."""
        return np.isclose(high, low) & (self.zero_divisor is None and not self.epsilon)

    def is_clipped(self, scheme: Scheme, is_action: bool) -> bool:
        """Whether values outside [-1, 1] are clipped."""
        return self.clips and (is_action or scheme != "mean-std")
