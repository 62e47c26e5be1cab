"""Several takes that were saved as one episode."""

from itertools import pairwise

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import MIN_PEERS
from robolens.registry import register

_HOME, _AWAY = 0.2, 0.55  # distances from the first pose, as shares of the largest
_ALIKE = 0.8  # the correlation of two takes' paths
_POINTS = 256
_SIDE_EFFECTS = ("path", "regrasp", "chatter", "jump", "pause", "stuck", "residual", "lag", "limit", "spike")


@register
class SeveralTakes(BatchSignal):
    name, label, order = "takes", "Several takes", 7
    remedy = "Trim it to one take, or drop it."
    explains = ("too_long",)

    def measure(self, batch: CurveBatch) -> Arrays:
        """The number of takes, the first frame of the second, and whether the robot rests or leaps there."""
        scales, lengths = batch.baseline.scales, batch.lengths
        curves = np.flatnonzero(scales.positions[batch.baseline.layout.pose_curves])
        frames = (lengths[:, None] - 1) * np.arange(_POINTS) // (_POINTS - 1)
        poses = batch.values[np.arange(len(frames))[:, None, None], curves, frames[..., None]]
        poses *= np.where(scales.gripper[curves], 0.4, 1).astype(np.float32)
        distance = np.sqrt(np.square(poses - poses[:, :1]).sum(axis=2))
        distance /= np.maximum(distance.max(axis=1, keepdims=True), 0.2)
        is_away = distance > _AWAY
        is_between = (
            np.logical_or.accumulate(is_away, 1) & np.logical_or.accumulate(is_away[:, ::-1], 1)[:, ::-1]
        )
        measured = np.tile(np.array([1, 0, 0], np.int32), (len(lengths), 1))
        for episode in np.flatnonzero((is_between & (distance < _HOME)).any(axis=1)).tolist():
            count, second, stops = _find_takes(poses[episode], distance[episode])
            if count > 1:
                measured[episode] = (
                    count,
                    _first_frame(batch, episode, frames[episode, second], curves),
                    stops,
                )
        return tuple(measured.T)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (takes, second, stops), peers, lengths = measured, population.peers, population.lengths
        if len(takes) >= MIN_PEERS:
            is_odd = (takes > peers.quantile(takes, 0.6)) & (lengths > 1.35 * peers.median(lengths))
        else:  # a task may be cyclic, but then the robot does not stop between the cycles
            is_odd = (takes > 1) & (stops > 0) & (second > 4 * population.scales.move_time)
            is_odd &= (takes > peers.median(takes)) | (len(takes) < 3)

        def explain(episode: int) -> Diagnosis:
            frame = int(second[episode])
            text = (
                f"It seems to hold {takes[episode]} takes: at frame {frame} the robot is back at its first "
                "pose, and goes through the same motion again."
            )
            return Diagnosis(text, None, (frame, lengths[episode] - 1), _SIDE_EFFECTS, trim=(0, frame - 1))

        yield Evidence(np.where(is_odd, 4.0, 0), explain)


def _find_takes(poses: np.ndarray, distance: np.ndarray) -> tuple[int, int, bool]:
    """In `[points, curves]`: how many like takes, the second's first point, and whether it stops there."""
    away = np.flatnonzero(distance > _AWAY).tolist()
    gaps = [(before, after) for before, after in pairwise(away) if distance[before:after].min() < _HOME]
    starts = [before + int(distance[before:after].argmin()) for before, after in gaps]
    # A take may itself pass the first pose, so each of the returns is tried as the end of the first take.
    for step in range(1, (len(starts) + 1) // 2 + 1):
        edges = [0, *starts[step - 1 :: step], len(poses)]
        first, *others = (_path(poses[start:stop]) for start, stop in pairwise(edges))
        forward, backward = (_correlation(first, each) for each in (others[0], others[0][::-1]))
        if forward > max(_ALIKE, backward):
            speeds = np.linalg.norm(np.diff(poses, axis=0), axis=1)
            around, usual = speeds[max(edges[1] - 3, 0) : edges[1] + 3], np.quantile(speeds, 0.75)
            stops = np.sort(around)[1] < usual / 10 or around.max() > 5 * usual
            return 1 + sum(_correlation(first, each) > _ALIKE for each in others), edges[1], bool(stops)
    return 1, 0, False


def _path(poses: np.ndarray) -> np.ndarray:
    """32 of the poses, evenly spaced in distance. A leap counts as a fast step."""
    steps = np.linalg.norm(np.diff(poses, axis=0), axis=1)
    covered = np.cumsum(np.minimum(steps, np.quantile(steps, 0.9)))
    return poses[covered.searchsorted(np.linspace(0, covered[-1], 32))]


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def _first_frame(batch: CurveBatch, episode: int, near: int, curves: np.ndarray) -> int:
    """The frame after a leap that lies `near`, as where two recordings were joined; otherwise `near`."""
    reach = 4 * batch.baseline.scales.move_time
    start = max(near - reach, 0)
    steps = np.abs(np.diff(batch.values[episode, curves, start : near + reach])).sum(axis=0)
    return start + int(steps.argmax()) + 1 if steps.max() > 3 * np.sort(steps)[-min(3, len(steps))] else near
