"""The episodes that a signal compares, with the thresholds and the wording that all signals share."""

import numpy as np

from robolens.display import names_listed, number
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import CoarseCurves
from robolens.ranking.robust import Peers, order_statistics

NEARLY_ALL = 0.8
_PARKED_FACTOR = 12


def in_nearly_all(holds: np.ndarray) -> np.ndarray:
    """Whether `[episodes, ...]` is true in nearly all episodes. It takes at least three episodes."""
    return (holds.mean(axis=0) >= NEARLY_ALL) & (len(holds) > 2)


class Population:
    """Up to a few thousand episodes, and the parts of their baseline. An `episode` is an index among them.

    Attributes:
        few_episodes_factor: A factor on every floor. It is near 1, unless there are very few episodes.
    """

    def __init__(self, baseline: Baseline, coarse: CoarseCurves, peers: Peers, fps: float) -> None:
        self.layout, self.scales = baseline.layout, baseline.scales
        self.tracking, self.rotations = baseline.tracking, baseline.rotations
        self.coarse, self.lengths, self.peers, self.fps = coarse, coarse.lengths, peers, fps
        self.few_episodes_factor = 1 + 15 / max(len(self.lengths), 3) ** 2

    def floor(self, arm: float, gripper: float | None = None) -> np.ndarray:
        """`[curves]`, the lowest threshold, scaled. It is higher for a parked joint, whose range is tiny."""
        scales, factor = self.scales, self.few_episodes_factor
        parked = np.where(scales.moving, 1, (_PARKED_FACTOR + 800 * scales.noise) * factor)
        return (np.where(scales.gripper, gripper or arm, arm) * parked * factor).astype(np.float32)

    def discount_common(self, ratios: np.ndarray, curves: np.ndarray | slice = slice(None)) -> np.ndarray:
        """`[episodes, curves]` ratios, reduced where many episodes are near the threshold in some curve.

        That is a property of the robot, as with a hand on which a different finger twitches each time.
        Arms, grippers and parked joints are treated separately, so that one kind hides no fault of another.
        """
        kinds = np.where(self.scales.moving, self.scales.gripper, 2)[curves]
        discount = np.ones(len(kinds), np.float32)
        for kind in set(kinds.tolist()) if len(ratios) > 1 else ():
            common, rare = order_statistics(ratios[:, kinds == kind].max(axis=1), 0.55, 0.93)
            # A property of the robot raises the middle episodes too. A group of faulty episodes does not.
            discount[kinds == kind] = np.clip(min(1.5 * rare, 11 * common), 1, 5 if kind else 2.5)
        return ratios / discount

    def name(self, curve: int) -> str:
        """As in "the measured elbow"."""
        side = "measured" if curve < self.layout.state_count else "commanded"
        return f"the {side} {self.layout.labels[curve]}"

    def names(self, curves: np.ndarray) -> str:
        """The first few labels, as in "elbow, wrist and 3 more"."""
        return names_listed(list(dict.fromkeys(self.layout.labels[curve] for curve in curves)), most=4)

    def size_text(self, curve: int, size: float) -> str:
        """A scaled difference in the dataset's units, as in "0.4 (20% of its range)"."""
        size = abs(float(size))
        percent = f"{number(100 * size, 2 + (size >= 0.995))}% of"
        share = percent if size < 2 else f"{number(size, 2 + (size >= 99.5) + (size >= 999.5))} times"
        return f"{number(float(size * self.scales.range[curve]), 3)} ({share} its range)"

    def value_text(self, curve: int, scaled: float) -> str:
        """A scaled value in the dataset's units."""
        value = float(scaled * self.scales.range[curve] + self.scales.centre[curve])
        return number(value if abs(value) > 1e-5 * self.scales.range[curve] else 0, 3)

    def seconds_text(self, frames: float) -> str:
        return f"{frames / self.fps:,.1f} s"
