"""Values that are a multiple of those in other episodes, as degrees are of radians."""

import numpy as np

from robolens.display import number
from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import median
from robolens.registry import register

_KNOWN_FACTORS = {57.3: "degrees in place of radians", 1 / 57.3: "radians in place of degrees"}


@register
class OtherUnits(BatchSignal):
    name, label, order = "units", "Other units", 6
    remedy = "Convert the episode, or drop it."
    explains: tuple[str, ...] = (
        *("chatter", "spike", "jitter", "limit", "stuck", "jump", "lag", "offset", "zero"),
        *("idle_start", "idle_end", "too_short", "residual", "path"),
    )

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        """Other units change the size of the values and the size of their motion by the same factor."""
        scales, peers, values = population.scales, population.peers, population.coarse.values
        centre = (scales.centre / scales.range).astype(np.float32)
        size = np.abs(values + centre[:, None]).mean(axis=2)
        shape = values - values.mean(axis=2, keepdims=True)
        motion = np.sqrt(np.square(shape).mean(axis=2))
        known = (peers.median(size) > 1e-3) & (peers.median(motion) > 1e-4)
        log_size, log_motion = (_log_ratio(each, peers.median(each)) * known for each in (size, motion))

        for name, side in population.layout.sides.items():
            if len(curves := np.flatnonzero(known[:, side].any(axis=0)) + side.start) > 1:
                overall = median(log_size[:, curves], axis=1)
                threshold = np.maximum(6 * peers.robust_std(overall), 0.35) * peers.margin
                yield _whole_side(name, curves, overall, log_motion, threshold)
            # A whole task or chunk may be in other units and agree with itself, so compare with the baseline.
            if len(curves := np.flatnonzero(scales.moving[side]) + side.start) > 1:
                overall = median(_log_ratio(size, np.abs(centre) + 0.2)[:, curves], axis=1)
                yield _whole_side(name, curves, overall, _log_ratio(motion, 0.25), 2.8)

        agree = (log_size * log_motion > 0) & (motion > 1e-7 * size)
        log_factor = np.minimum(np.abs(log_size), 1.5 * np.abs(log_motion)) * agree
        # A gripper that stays closed has small values too, but its curve has lost its shape. And if all
        # joints move little, the episode is idle or unfinished.
        typical = peers.median(shape)
        same_shape = (shape * typical).mean(axis=2) > 0.5 * motion * typical.std(axis=2)
        others_move = median(log_motion[:, scales.moving | ~scales.moving.any()], axis=1)[:, None] > -0.5
        log_factor *= (log_size > 0) | (others_move & (same_shape | ~scales.gripper))
        floor = np.where(scales.arm & (log_size > 0), 1.6, 2.5)
        threshold = np.maximum(4 * peers.robust_std(log_size), floor) * peers.margin[:, None]

        def explain(episode: int, curve: int) -> Diagnosis:
            return Diagnosis(_describe(population.name(curve), log_size[episode, curve]), curve)

        yield Evidence.of_worst_curve((log_factor / threshold) ** 2, explain)


def _whole_side(
    side: str, curves: np.ndarray, log_size: np.ndarray, log_motion: np.ndarray, threshold: np.ndarray | float
) -> Evidence:
    """For the whole state or action. `log_size` is `[episodes]`; `log_motion` is `[episodes, curves]`."""
    motion_agrees = (2 * median(log_motion[:, curves], axis=1) / np.where(log_size, log_size, 1)).clip(0, 1)
    return Evidence(
        (log_size * motion_agrees / threshold) ** 2,
        lambda episode: Diagnosis(_describe(f"The whole {side}", log_size[episode]), curves[0]),
    )


def _log_ratio(values: np.ndarray, typical: np.ndarray | float) -> np.ndarray:
    return np.log((values + 1e-9) / (typical + 1e-9))


def _describe(subject: str, log_factor: float) -> str:
    factor = float(np.exp(abs(log_factor)))
    digits = number(factor, 2 + (factor >= 99.5))
    times = f"{digits} times" if log_factor > 0 else f"1/{digits} of"
    causes = (cause for known, cause in _KNOWN_FACTORS.items() if abs(log_factor - np.log(known)) < 0.35)
    return f"{subject} is about {times} its usual size, as with {next(causes, 'other units')}."
