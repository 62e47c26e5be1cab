"""What is amiss with each dimension, going by its statistics alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robolens.trainers.compute import Measured
from robolens.trainers.scaling import Scheme, is_zeroed
from robolens.trainers.trainer import Trainer

_STILL = 0.01  # of the range of the entry's typical dimension
_STILL_ALONE = 1e-3  # of its own magnitude
_EQUAL = 1e-6  # q01 to q99, as a share of their magnitude
_STRETCHED = 0.2  # q01 to q99, as a share of the range


@dataclass
class Traits:
    """An entry's dimensions by what is amiss with them.

    Attributes:
        spans: `[dims]`, the ranges. `typical` is the median from q01 to q99 of those that move.
        cores: `[steps, dims]`, the share of the range that lies between q01 and q99.
    """

    spans: np.ndarray
    typical: float
    cores: np.ndarray
    zero: list[int] = field(default_factory=list)
    constant: list[int] = field(default_factory=list)
    still: list[int] = field(default_factory=list)
    equal: list[int] = field(default_factory=list)
    stretched: list[int] = field(default_factory=list)


def traits_of(trainer: Trainer, measured: Measured) -> Traits:
    entry = measured.entry
    low, high, q01, q99 = (entry.by_step(measured.figures[name]) for name in ("min", "max", "q01", "q99"))
    with np.errstate(all="ignore"):
        spans, magnitude = (high - low).max(axis=0), np.maximum(abs(low), abs(high)).max(axis=0)
        cores = np.where(high > low, (q99 - q01) / (high - low), 1)
        narrow = (q99 - q01 <= _EQUAL * np.maximum(abs(q01), abs(q99))) | is_zeroed(trainer, q01, q99)
        equal = (narrow & (high > low)).any(axis=0)
        usual = (q99 - q01).max(axis=0)
    moving, least = np.sort(usual[usual > 0]), cores.min(axis=0)
    traits = Traits(spans, float(moving[len(moving) // 2]) if len(moving) else 0.0, cores)
    for dim in (dim for dim in entry.inputs if np.isfinite(spans[dim])):
        if spans[dim] == 0:
            (traits.constant if magnitude[dim] else traits.zero).append(dim)
        elif spans[dim] < max(_STILL * traits.typical * (not entry.relative), _STILL_ALONE * magnitude[dim]):
            traits.still.append(dim)
        elif equal[dim] and "q01-q99" in schemes_of(trainer, measured, [dim]):
            traits.equal.append(dim)
        elif least[dim] < _STRETCHED:
            traits.stretched.append(dim)
    traits.stretched.sort(key=least.__getitem__)
    return traits


def schemes_of(trainer: Trainer, measured: Measured, dims: Sequence[int]) -> Sequence[Scheme]:
    """Those that may be applied to `dims`."""
    fixed = measured.entry.inputs[dims[0]]
    return [fixed] if fixed else [scheme for scheme in trainer.schemes if scheme != "q10-q90"]
