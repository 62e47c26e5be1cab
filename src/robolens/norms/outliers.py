"""The episodes and frames in which a dimension lies far outside its usual range."""

from dataclasses import dataclass

from robolens.norms.compute import Measured
from robolens.norms.extremes import peak_frame


@dataclass(frozen=True)
class Outlier:
    """One episode's extreme, on the `high` or the low side of a `column` of the entry's probe.

    `frames` run from the state to the action that gave it, and are None until `frame_of` is asked.
    """

    source: int
    episode: int
    frames: tuple[int, int] | None
    column: int
    high: bool

    @property
    def key(self) -> tuple[int, int]:
        return self.source, self.episode


def outliers(measured: Measured, dim: int) -> list[Outlier]:
    """Worst first, the episodes with a value further beyond q01 or q99 than those are apart."""
    entry, probe = measured.entry, measured.entry.probe
    extremes = measured.tracker.extremes(probe) if probe else None
    if probe is None or extremes is None:
        return []
    excess: dict[tuple[int, int], float] = {}
    found: dict[tuple[int, int], Outlier] = {}
    for position, step in enumerate(probe.steps):
        at, column = entry.steps.index(step) if entry.steps else 0, position * len(entry.dims) + dim
        q01, q99 = (float(entry.by_step(measured.figures[name])[at, dim]) for name in ("q01", "q99"))
        for side, fence in enumerate([q99 + (q99 - q01), -q01 + (q99 - q01)]):
            for value, source, episode, frame in zip(
                *(array[side, column].tolist() for array in vars(extremes).values()), strict=True
            ):
                # The first step tells the frame best, so a later one has to be clearly worse to replace it.
                if (beyond := (value - fence) * (0.5 if position else 1)) > excess.get((source, episode), 0):
                    frames = probe.frames(frame, step) if frame >= 0 else None
                    if frames:  # a padded window reaches past the episode's end
                        last = measured.sheet.sources[source].dataset.episodes[episode].length - 1
                        frames = (frames[0], min(frames[1], last))
                    excess[source, episode] = beyond
                    found[source, episode] = Outlier(source, episode, frames, column, high=side == 0)
    return [found[key] for key in sorted(found, key=lambda key: (-excess[key], key))]


def frame_of(measured: Measured, outlier: Outlier) -> int:
    """The frame at which to open the player. This may read the episode."""
    probe = measured.entry.probe
    if outlier.frames or probe is None:
        return outlier.frames[0] if outlier.frames else 0
    source = measured.sheet.sources[outlier.source]
    row = peak_frame(source, outlier.episode, probe, outlier.column, outlier.high)
    return probe.frames(row, probe.steps[0])[0]
