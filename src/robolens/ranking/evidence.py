"""What a signal is given, and what it hands back.

A signal is a module of `signals` with two functions. `measure(batch)` runs on the workers, and
reduces frames to a tuple of arrays that have an entry for each episode. `judge(scene, *arrays)`
compares those across episodes, and yields `Evidence` about episodes and `Trait`s of the dataset.
A signal that needs only the outline has no `measure`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.display import names_listed, number
from robolens.findings import Severity
from robolens.ranking.outline import Outline
from robolens.ranking.profile import Profile
from robolens.ranking.robust import Cohorts, quantiles

NEARLY_ALL = 0.8
_PARKED = 12


@dataclass(frozen=True)
class Clue:
    """A sentence, and the curve and the first and last frame that it is about.

    One that is `far_reaching` upsets tracking on other curves and frames too.
    """

    text: str
    curve: int | None
    frames: Sequence[int] | np.ndarray
    far_reaching: bool = False


@dataclass(frozen=True)
class Evidence:
    """`[episodes]` sizes, where 1 is the line between normal and not, and the clue for a position.

    One that `renames` other checks has no score of its own: where its size isn't 0, it takes theirs.
    """

    check: str
    sizes: np.ndarray
    clue: Callable[[int], Clue]
    renames: tuple[str, ...] = ()

    @classmethod
    def by_curve(cls, check: str, sizes: np.ndarray, clue: Callable[[int, int], Clue]) -> "Evidence":
        """From `[episodes, columns]`, by each episode's worst column, which `clue` is given too."""
        if not sizes.shape[1]:
            sizes = np.zeros((len(sizes), 1))
        worst = sizes.argmax(axis=1)
        return cls(check, sizes.max(axis=1), lambda at: clue(at, int(worst[at])))


@dataclass(frozen=True)
class Trait:
    """Something true of nearly every episode, and so no reason to single one out."""

    check: str
    text: str
    remedy: str
    curve: int | None = None
    severity: Severity = "note"


Conclusions = Iterator[Evidence | Trait]


@dataclass(frozen=True, eq=False)
class Scene:
    """The episodes being compared."""

    profile: Profile
    outline: Outline
    cohorts: Cohorts

    @property
    def doubt(self) -> float:
        """A factor on every floor, near 1 unless the episodes are too few to show what is normal."""
        return 1 + 15 / max(len(self.outline.lengths), 3) ** 2

    def floor(self, arm: float, gripper: float | None = None) -> np.ndarray:
        """`[curves]`, the least size that matters, in ranges. A nudge fills a parked joint's range."""
        scales = self.profile.scales
        parked = np.where(scales.moving, 1, (_PARKED + 800 * scales.noise) * self.doubt)
        return (np.where(scales.gripper, gripper or arm, arm) * parked * self.doubt).astype(np.float32)

    def beyond_quirks(self, sizes: np.ndarray, curves: np.ndarray | slice = slice(None)) -> np.ndarray:
        """`[episodes, curves]` sizes, made smaller where many episodes cross the line on some curve.

        That is how this robot is, as fingers twitch now here and now there. Arms, grippers and
        parked joints are taken apart, so that one kind's quirks don't hide another's faults.
        """
        scales = self.profile.scales
        kinds = np.where(scales.moving, scales.gripper, 2)[curves]
        quirks = np.ones(len(kinds), np.float32)
        for kind in set(kinds.tolist()) if len(sizes) > 1 else ():
            common, rare = quantiles(sizes[:, kinds == kind].max(axis=1), 0.55, 0.93)
            # Quirks shade into the ordinary episodes, where a batch of faults stands apart from them.
            quirks[kinds == kind] = np.clip(min(1.5 * rare, 11 * common), 1, 5 if kind else 2.5)
        return sizes / quirks

    def name(self, curve: int) -> str:
        """As in "the measured elbow"."""
        return self.profile.joints.name(curve)

    def names(self, curves: np.ndarray) -> str:
        """The first few by label, as in "elbow, wrist and 3 more"."""
        labels = list(dict.fromkeys(self.profile.joints.label(curve) for curve in curves))
        return names_listed(labels, most=4)

    def amount(self, curve: int, size: float) -> str:
        """A scaled difference, in the dataset's units and against the curve's range."""
        size = abs(float(size))
        digits = 2 + (size >= 99.5) + (size >= 999.5)
        share = (
            f"{number(100 * size, 2 + (size >= 0.995))}% of" if size < 2 else f"{number(size, digits)} times"
        )
        return f"{number(float(size * self.profile.scales.range[curve]), 3)} ({share} its range)"

    def value(self, curve: int, scaled: float) -> str:
        """A scaled value, in the dataset's units."""
        scales = self.profile.scales
        value = float(scaled * scales.range[curve] + scales.centre[curve])
        return number(value if abs(value) > 1e-5 * scales.range[curve] else 0, 3)

    def whole(self, at: int) -> tuple[int, int]:
        """The first and last frame of the episode at this position."""
        return 0, int(self.outline.lengths[at]) - 1

    def seconds(self, frames: float) -> str:
        return f"{frames / self.profile.fps:,.1f} s"

    def shared(self, holds: np.ndarray) -> np.ndarray:
        """Whether `[episodes, ...]` holds in nearly all episodes. One or two make no habit."""
        return (holds.mean(axis=0) >= NEARLY_ALL) & (len(holds) > 2)
