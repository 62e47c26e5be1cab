"""Advice for a trainer's settings: how far ahead actions stay predictable, the lag, and the idle frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.derived import Subset
from robolens.datasets.fingerprint import unchanged
from robolens.display import html_table, number, pluralize
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.formats.opening import DatasetSources, open_together
from robolens.parallel import map_parts
from robolens.ranking.baseline import Baseline, fit_baseline, sample_curves
from robolens.ranking.curves import CurveLayout, measure_blocks, require_episodes
from robolens.ranking.robust import sample_indices
from robolens.ranking.tracking import lag_correlations
from robolens.verdicts.selection import ReviewSource, select_kept

if TYPE_CHECKING:
    import pandas as pd

_MOST_EPISODES = 96
_PREDICTABLE = 0.5  # a correlation
_LEAST_CORRELATION = 0.3
_IDLE_SPEED = 0.03  # ranges a second
_IDLE_SECONDS = 0.2
_POINTS = 50
_NOTHING_MOVES = "Nothing moves in these episodes."


@dataclass(frozen=True, eq=False)
class Tip:
    """One measure, with a sentence and the curve that it was read from.

    Attributes:
        value: None if it cannot be measured. The `text` then says why, and the curve is empty.
        axes: The labels of `x` and `y`.
        mark: The x at which the value was read, if there is one.
    """

    title: str
    text: str
    value: float | None = None
    x: np.ndarray = field(default_factory=lambda: np.zeros(0))
    y: np.ndarray = field(default_factory=lambda: np.zeros(0))
    axes: tuple[str, str] = ("", "")
    mark: float | None = None

    def plot(self, **options: Any) -> Any:
        """The curve, with a line at the `mark`."""
        from robolens.plots.paths import plot_curve

        return plot_curve(self.x, self.y, self.axes, self.mark, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """What a sample of `episodes` kept episodes says about a trainer's settings.

    Attributes:
        horizon: The frames for which an action stays predictable.
        lag: The frames by which the state follows the action.
        idle: The share of the frames in which nothing moves.
    """

    horizon: Tip
    lag: Tip
    idle: Tip
    episodes: int

    @property
    def tips(self) -> Mapping[str, Tip]:
        return {"horizon": self.horizon, "lag": self.lag, "idle": self.idle}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each of the three."""
        import pandas as pd

        return pd.DataFrame(
            [(each.value, each.text) for each in self.tips.values()], list(self.tips), ["value", "text"]
        )

    def plot(self) -> Any:
        """The three curves."""
        from robolens.plots.figures import enable_notebook_display, stack_figures

        enable_notebook_display()
        return stack_figures({each.title: each.plot() for each in self.tips.values()})

    def __repr__(self) -> str:
        return "\n".join(each.text for each in self.tips.values())

    def _repr_html_(self) -> str:
        caption = f"Advice from {pluralize(self.episodes, 'episode')}"
        return html_table(caption, ["", ""], ([each.title, each.text] for each in self.tips.values()))


def advise(
    dataset: DatasetSources,
    embodiment: EmbodimentSource = None,
    *,
    everything: bool = False,
    review: ReviewSource = None,
) -> Advice:
    """Measure up to 96 of the kept episodes. The arguments are those of `rank` and `summarize`."""
    dataset = require_episodes(open_together(dataset))
    with unchanged(dataset), np.errstate(all="ignore"):
        loaded = load_embodiment(dataset, embodiment)
        kept = Subset(dataset, select_kept(dataset, everything=everything, review=review)[0])
        ids, layout = list(kept.episodes), CurveLayout.of(dataset, loaded)
        baseline = fit_baseline(kept, ids, layout)
        parts = kept.parts([ids[at] for at in sample_indices(len(ids), _MOST_EPISODES)])
        read = partial(measure_blocks, partial(_scaled_curves, baseline), layout.keys)
        episodes = [
            each for found, _ in map_parts(read, parts, "Sampling episodes", local=True) for each in found
        ]
        horizon = _horizon(episodes, baseline, dataset.fps, loaded.horizon)
        return Advice(
            horizon,
            _lag(episodes, baseline, dataset.fps),
            _idle(episodes, baseline, dataset.fps),
            len(episodes),
        )


def _scaled_curves(baseline: Baseline, block: Block) -> Iterator[np.ndarray]:
    """`[curves, frames]` for each episode."""
    for _, curves in sample_curves(baseline.layout, block):
        baseline.rotations.make_continuous(curves[None])
        yield ((curves - baseline.scales.centre[:, None]) / baseline.scales.range[:, None]).astype(np.float32)


def _horizon(episodes: list[np.ndarray], baseline: Baseline, fps: float, chosen: int) -> Tip:
    """By the correlation of each moving action with itself some frames later, about each episode's mean."""
    title, layout, scales = "Predictable actions", baseline.layout, baseline.scales
    is_action = np.arange(layout.width) >= layout.state_count
    curves = scales.arm & is_action if (scales.arm & is_action).any() else scales.moving & is_action
    if not curves.any():
        return Tip(title, "No action changes in these episodes.")
    most = max(1, int(np.median([each.shape[1] for each in episodes])) // 2)
    products = np.zeros((curves.sum(), most + 1))
    for each in episodes:
        centred = each[curves] - each[curves].mean(axis=1, keepdims=True)
        size = each.shape[1] + most + 1
        products += np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2, size)[:, : most + 1]
    correlation = np.median(np.nan_to_num(products / products[:, :1], nan=1), axis=0)
    frames = int(np.append(correlation >= _PREDICTABLE, False).argmin()) - 1
    text = (
        f"An action stays predictable for about {_frames_text(max(frames, 0), fps)}. The horizon of {chosen} "
    )
    if chosen <= frames:
        text += "lies within that."
    else:
        text += f"reaches past that, so predict again after {pluralize(max(frames, 1), 'step')} at most."
    shown = min(most, max(3 * frames, chosen, 8)) + 1
    return Tip(
        title,
        text,
        max(frames, 0),
        np.arange(shown),
        correlation[:shown],
        ("Frames ahead", "Correlation"),
        frames,
    )


def _lag(episodes: list[np.ndarray], baseline: Baseline, fps: float) -> Tip:
    title, tracking = "Lag of the state", baseline.tracking
    if not len(tracking.lag):
        return Tip(title, "No action is paired with a state, so there is no lag to measure.")
    if not (tracking.correlation > _LEAST_CORRELATION).any() or (lag := tracking.median_lag) is None:
        return Tip(title, "No state follows its action closely enough to measure a lag.")
    lags, by_lag = lag_correlations(episodes, baseline.scales, baseline.layout)
    correlation = np.average(by_lag, axis=0, weights=tracking.correlation)
    if lag < 0:
        text = f"The state runs ahead of the action by {_frames_text(-lag, fps)}. The two may be exchanged."
    elif lag == 0 and not baseline.layout.is_rate_pair.all():
        text = "The state moves in the same frame as the action. A policy may copy it, and stand still."
    elif lag <= 1:
        text = f"The state follows the action within {_frames_text(1, fps)}, so no delay needs allowing for."
    else:
        text = f"The state follows the action by {_frames_text(lag, fps)}. "
        text += "Execute more steps of a chunk than that."
    return Tip(title, text, lag, lags, correlation, ("Frames behind", "Correlation"), lag)


def _idle(episodes: list[np.ndarray], baseline: Baseline, fps: float) -> Tip:
    """A frame is idle if no joint that takes part in the motion, and no command, moves within 0.2 s."""
    title, scales, span = "Idle frames", baseline.scales, max(1, round(_IDLE_SECONDS * fps))
    if not scales.moving.any():
        return Tip(title, _NOTHING_MOVES, 1)
    curves = scales.positions | (scales.moving & (not scales.positions.any()))
    limit = (_IDLE_SPEED * span / fps + 3 * scales.noise[curves])[:, None]
    along, counts = np.zeros(_POINTS), np.zeros(3)
    for each in episodes:
        frames = np.arange(length := each.shape[1])
        first = np.minimum(frames, max(length - 1 - span, 0))
        values = each[curves]
        is_idle = (np.abs(values[:, np.minimum(first + span, length - 1)] - values[:, first]) <= limit).all(
            axis=0
        )
        along += is_idle[np.arange(_POINTS) * (length - 1) // (_POINTS - 1)]
        start = length if is_idle.all() else is_idle.argmin()
        counts += is_idle.sum(), start, is_idle[::-1].argmin()
    share, start, end = counts / sum(each.shape[1] for each in episodes)
    text = f"Nothing moves in {share:.0%} of the frames: "
    text += f"{start:.0%} at the start and {end:.0%} at the end of an episode."
    if start >= 0.05:
        text += " A policy may learn to wait for ever, so trim the starts."
    elif share - start - end >= 0.15:
        text += " A chunk should outlast the pauses between."
    return Tip(
        title,
        text,
        share,
        np.linspace(0, 100, _POINTS),
        100 * along / len(episodes),
        ("% of the episode", "% idle"),
    )


def _frames_text(frames: int, fps: float) -> str:
    return f"{pluralize(frames, 'frame')} ({number(frames / fps, 2)} s)"
