"""The episodes that a signal compares, with the thresholds and the wording that all signals share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.display import join_names, number, pluralize
from robolens.findings import Finding, Severity
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import CoarseCurves
from robolens.ranking.robust import Peers, quantiles

_PARKED_FACTOR = 12
_RATE_FACTOR = 8


@dataclass(frozen=True)
class Diagnosis:
    """Why one episode is suspicious, and where.

    Attributes:
        curve: The curve that it is about, if any. A user's signal gives `feature` and `dimension` instead.
        frames: The first and last frame; None for the whole episode.
        side_effects: The signals that it sets off in other curves and frames too.
        trim: The first and last frame to keep, if a trim removes the fault.
    """

    message: str
    curve: int | None = None
    frames: Sequence[int] | np.ndarray | None = None
    side_effects: tuple[str, ...] = ()
    trim: tuple[int, int] | None = None
    feature: str | None = None
    dimension: int | None = None


@dataclass(frozen=True)
class Evidence:
    """One test of all episodes. A signal may make several, and an episode gets the highest score.

    Attributes:
        ratios: `[episodes]`, each measured size divided by its threshold. NaN where it was not measured.
        explain: Gives the diagnosis for the episode at an index.
        signal: The signal that it counts for, if that is not the one that yields it.
        relabels: If given, the score is the highest of these signals' scores, wherever the ratio is not 0.
    """

    ratios: np.ndarray
    explain: Callable[[int], Diagnosis]
    signal: str | None = None
    relabels: tuple[str, ...] = ()

    @classmethod
    def of_worst_curve(cls, ratios: np.ndarray, explain: Callable[[int, int], Diagnosis]) -> "Evidence":
        """From `[episodes, columns]`. `explain` gets the episode's index and its worst column."""
        if not ratios.shape[1]:
            ratios = np.zeros((len(ratios), 1))
        worst = ratios.argmax(axis=1)
        return cls(ratios.max(axis=1), lambda episode: explain(episode, int(worst[episode])))


class Wording:
    """Names and sizes of curves, in the dataset's terms."""

    def __init__(self, baseline: Baseline, fps: float) -> None:
        self.layout, self.scales, self.fps = baseline.layout, baseline.scales, fps

    def name(self, curve: int) -> str:
        """As in "the measured elbow"."""
        side = "measured" if curve < self.layout.state_count else "commanded"
        return f"the {side} {self.layout.labels[curve]}"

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


class Population(Wording):
    """Up to a few thousand episodes, and the parts of their baseline. An `episode` is an index among them.

    Attributes:
        few_episodes_factor: A factor on every floor. It is near 1, unless there are very few episodes.
    """

    def __init__(self, baseline: Baseline, coarse: CoarseCurves, peers: Peers, fps: float) -> None:
        super().__init__(baseline, fps)
        self.tracking, self.rotations = baseline.tracking, baseline.rotations
        self.coarse, self.lengths, self.peers = coarse, coarse.lengths, peers
        self.few_episodes_factor = 1 + 15 / max(len(self.lengths), 3) ** 2

    def floor(self, arm: float, gripper: float | None = None) -> np.ndarray:
        """`[curves]`, the lowest threshold, scaled. It is higher for a parked joint, whose range is tiny.

        It is higher for a rate too, which a joystick or a key changes in steps.
        """
        scales, factor = self.scales, self.few_episodes_factor
        parked = np.where(scales.moving, 1, (_PARKED_FACTOR + 800 * scales.noise) * factor)
        rough = np.where(scales.rate, _RATE_FACTOR, 1)
        return (np.where(scales.gripper, gripper or arm, arm) * parked * factor * rough).astype(np.float32)

    def discount_common(self, ratios: np.ndarray, curves: np.ndarray | slice = slice(None)) -> np.ndarray:
        """`[episodes, curves]` ratios, reduced where many episodes are near the threshold in some curve.

        That is a property of the robot, as with a hand on which a different finger twitches each time.
        Arms, grippers and parked joints are treated separately, so that one kind hides no fault of another.
        """
        kinds = np.where(self.scales.moving, self.scales.gripper, 2)[curves]
        discount = np.ones(len(kinds), np.float32)
        for kind in set(kinds.tolist()) if len(ratios) > 1 else ():
            common, rare = quantiles(ratios[:, kinds == kind].max(axis=1), 0.55, 0.93)
            # A property of the robot raises the middle episodes too. A group of faulty episodes does not.
            discount[kinds == kind] = np.clip(min(1.5 * rare, 11 * common), 1, 5 if kind else 2.5)
        return ratios / discount

    def evidence(
        self,
        ratios: np.ndarray,
        template: str,
        curves: Sequence[int] | np.ndarray | None = None,
        frames: np.ndarray | None = None,
        **figures: np.ndarray,
    ) -> Evidence:
        """The evidence of each episode's worst curve, from `[episodes, curves]` ratios.

        Args:
            template: The message. Its fields are the curve's `{name}`, the `figures`, and with `frames`
                their `{duration}` and `{frame_count}`.
            curves: The curve of each column, if the columns are not all curves.
            frames: `[episodes, curves, 2]`, the first and last frame; None for the whole episode.
            figures: `[episodes, curves]` each. The scaled `size` and `value` are written in the dataset's
                units, and the sign of `size` gives `{above_or_below}`.
        """

        def explain(episode: int, column: int) -> Diagnosis:
            curve = column if curves is None else curves[column]
            where = None if frames is None else frames[episode, column]
            fields = {name: values[episode, column] for name, values in figures.items()}
            if "size" in fields:
                fields["above_or_below"] = "above" if fields["size"] > 0 else "below"
                fields["size"] = self.size_text(curve, fields["size"])
            if "value" in fields:
                fields["value"] = self.value_text(curve, fields["value"])
            if where is not None:
                count = where[1] - where[0] + 1
                fields |= {"duration": self.seconds_text(count), "frame_count": pluralize(count, "frame")}
            return Diagnosis(template.format(name=self.name(curve), **fields), curve, where)

        return Evidence.of_worst_curve(ratios, explain)

    def common_fault(
        self, severity: Severity, template: str, remedy: str, curves: Sequence[int] | np.ndarray
    ) -> Iterator[Finding]:
        """The finding for a fault that nearly all episodes have in `curves`, unless there are none.

        `template` may hold `{names}`, as in "elbow, wrist and 3 more", and the `{name}` of the first curve.
        """
        if len(curves):
            names = join_names(list(dict.fromkeys(self.layout.labels[curve] for curve in curves)), most=4)
            message = template.format(names=names, name=self.name(curves[0]))
            feature, dim = self.layout.dimensions[curves[0]]
            yield Finding("", severity, message, feature=feature, dimension=dim, remedy=remedy)
