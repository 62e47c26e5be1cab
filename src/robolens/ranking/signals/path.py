"""A path that no other episode of the task takes."""

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import FEW_EPISODES, NO_MOTION, BatchSignal, Results, Skip
from robolens.ranking.curve_math import find_peak, peak_extent
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import MIN_PEERS, Peers, quantile, sample_indices
from robolens.registry import register

_MAX_CORRELATED = 64


@register
class UnusualPath(BatchSignal):
    name, label, order = "path", "Unusual path", 23
    remedy = "Watch it: it may be a failure, another task, or useful variety."
    weight = 0.4

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        scales, coarse, peers = population.scales, population.coarse, population.peers
        curves = np.flatnonzero(scales.positions[population.layout.pose_curves])
        if len(coarse.lengths) < MIN_PEERS or not len(curves):
            no_curves = (
                Skip("only rates are recorded, and no positions") if scales.moving.any() else NO_MOTION
            )
            yield FEW_EPISODES if len(coarse.lengths) < MIN_PEERS else no_curves
            return
        path = coarse.path[:, curves]
        weights = np.where(scales.gripper[curves], 0.4, 1).astype(np.float32)[:, None]
        deviations = np.abs(path - peers.median(path))

        def evidence(ratios: np.ndarray, power: int, worst: np.ndarray) -> Evidence:
            def explain(episode: int) -> Diagnosis:
                curve, deviation = curves[worst[episode]], deviations[episode, worst[episode]]
                size, point = find_peak(deviation)
                name, amount = population.name(curve), population.size_text(curve, float(size))
                text = f"The path is unlike the others: {name} is up to {amount} from the usual one."
                return Diagnosis(text, curve, coarse.path_frames[episode, peak_extent(deviation, point, 0.4)])

            return Evidence((ratios / peers.margin) ** power, explain)

        # The whole path is far from the most similar episodes.
        distance = peers.neighbour_distance((path * weights).reshape(len(path), -1))
        worst = (deviations**2 * weights**2).sum(axis=2).argmax(axis=1)
        yield evidence(peers.ratio(distance, 0.08, times=1.6), 2, worst)

        # A few joints go where the other episodes do not go, at that point of the path or near it.
        low, high = path.copy(), path.copy()
        for shift in (1, 2, 3):
            for bound, reduce in ((low, np.minimum), (high, np.maximum)):
                reduce(bound[..., shift:], path[..., :-shift], out=bound[..., shift:])
                reduce(bound[..., :-shift], path[..., shift:], out=bound[..., :-shift])
        beyond = np.maximum(path - peers.quantile(high, 0.85), peers.quantile(low, 0.15) - path).clip(0)
        outside = np.sort(beyond * weights**0.5, axis=2)[..., -3:].mean(axis=2)
        distance = np.sqrt((np.sort(outside, axis=1)[:, -3:] ** 2).sum(axis=1))
        yield evidence(peers.ratio(distance, 0.3, times=2), 2, outside.argmax(axis=1))

        # The joints take a combination of values that they have in no other episode.
        sample = sample_indices(len(curves), _MAX_CORRELATED)
        distance, worst = _mahalanobis_distances(peers, path[:, sample])
        yield evidence(peers.ratio(distance, 4, times=1.5), 3, sample[worst])

        # A joint that nearly all other episodes use is not used.
        used = np.ptp(path, axis=2)
        ratios = peers.quantile(used, 0.1) / (used + 0.02) / 15 / peers.margin[:, None]
        # Where the operator also leaves out other joints at will, that is more likely a choice.
        is_optional = (peers.quantile(used, 0.25) < 0.02) & (peers.quantile(used, 0.85) > 0.2)
        ratios[is_optional.any(axis=1)] /= 2
        text = "{name} hardly moves, though it does in nearly every other episode."
        yield population.evidence(ratios, text, curves)


def _mahalanobis_distances(peers: Peers, path: np.ndarray) -> Arrays:
    """`[episodes]`: the distance of each one's three most unusual poses, and the curve that adds most."""
    poses = path.transpose(0, 2, 1)
    distance, worst = np.zeros(len(path), np.float32), np.zeros(len(path), int)
    for members, references in peers.groups:
        kept = others = poses[references[sample_indices(len(references), 128)]].astype(float)
        for _ in range(2):  # the second fit leaves out the most unusual episodes of the first
            flat = kept.reshape(-1, kept.shape[2])
            centre = flat.mean(axis=0)
            covariance = (flat - centre).T @ (flat - centre) / len(flat)
            inverse = np.linalg.inv(covariance + 0.04**2 * np.eye(len(centre)))
            furthest = (((others - centre) @ inverse) * (others - centre)).sum(axis=2).max(axis=1)
            kept = others[furthest <= quantile(furthest, 0.85)]
        own = (poses[members] - centre).astype(np.float32)
        terms = (own @ inverse.astype(np.float32)) * own
        squares = terms.sum(axis=2)
        distance[members] = np.sqrt(np.sort(squares, axis=1)[:, -3:].mean(axis=1).clip(0))
        worst[members] = terms[np.arange(len(own)), squares.argmax(axis=1)].argmax(axis=1)
    return distance, worst
