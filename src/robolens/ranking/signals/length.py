"""An episode that is cut short, or far too long."""

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import MIN_PEERS, Peers
from robolens.registry import register


@register
class TooShort(BatchSignal):
    name, label, order = "too_short", "Cut short", 11
    remedy = "Drop the episode if the task is not done."
    weight, explains = 0.7, ("path",)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        lengths, peers = population.lengths, population.peers
        typical, shorter = peers.median(lengths), (-_log_z_scores(peers, lengths, 0.12)).clip(0)
        further = _log_z_scores(peers, population.coarse.travel + 1e-3, 0.1)
        # A quick demonstration is short too, but it covers the whole distance and ends where the others do.
        start, end = (_pose_z_scores(population, point) for point in (0, -1))
        unfinished = np.maximum(np.maximum(start, end), 0) + (-further).clip(0, 4) / 2

        def explain(episode: int) -> Diagnosis:
            own, usual = population.seconds_text(lengths[episode]), population.seconds_text(typical[episode])
            text, last = f"It lasts {own}, where {usual} is usual", lengths[episode] - 1
            if start[episode] > max(end[episode], 2):
                return Diagnosis(f"{text}, and starts where other episodes don't.", None, (0, 0))
            ending = ", and stops where other episodes don't" if end[episode] > 2 else ""
            return Diagnosis(f"{text}{ending}.", None, (last, last))

        yield Evidence(((shorter + np.minimum(unfinished, 2 * shorter)) / 6 / peers.margin) ** 2, explain)


@register
class TooLong(BatchSignal):
    name, label, order = "too_long", "Too long", 12
    remedy = "Look for retries and pauses, and trim or drop it."
    weight, explains = 0.7, ("lag", "stuck", "limit", "residual", "path")

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        lengths, peers = population.lengths, population.peers
        typical = peers.median(lengths)

        def explain(episode: int) -> Diagnosis:
            own, usual = population.seconds_text(lengths[episode]), population.seconds_text(typical[episode])
            factor = lengths[episode] / typical[episode]
            return Diagnosis(f"It lasts {own}, {factor:.1f} times the usual {usual}.")

        yield Evidence((_log_z_scores(peers, lengths, 0.12).clip(0) / 3.5 / peers.margin) ** 2, explain)


def _log_z_scores(peers: Peers, values: np.ndarray, min_std: float) -> np.ndarray:
    """`[episodes]`, by how many robust stds the logarithm of each value exceeds that of the peers' median."""
    logs = np.log(values / peers.median(values))
    return logs / np.maximum(peers.robust_std(logs), min_std)


def _pose_z_scores(population: Population, point: int) -> np.ndarray:
    """`[episodes]`, in robust stds: how far the pose at one coarse point is from the nearest peers' poses."""
    curves, peers = population.layout.pose_curves, population.peers
    poses = population.coarse.values[:, curves, point][:, population.scales.moving[curves]]
    if len(poses) < MIN_PEERS:
        return np.zeros(len(poses))
    std = np.maximum(peers.robust_std(poses - peers.median(poses)), 0.05)
    return _log_z_scores(peers, peers.neighbour_distance(poses / std) + 0.2, 0.2)
