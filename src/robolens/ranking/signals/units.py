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
        """Other units change the size of the values and the size of their motion by the same factor.

        An episode that covers more or less ground changes both too, but not the speed.
        """
        scales, peers, values = population.scales, population.peers, population.coarse.values
        centre = (scales.centre / scales.range).astype(np.float32)
        size = np.abs(values + centre[:, None]).mean(axis=2)
        shape = values - values.mean(axis=2, keepdims=True)
        motion = np.sqrt(np.square(shape).mean(axis=2))
        # The size of a rate says how fast the robot moved, so only the positions show the units.
        is_position = ~scales.rate
        known = (peers.median(size) > 1e-3) & (peers.median(motion) > 1e-4) & (motion > 0)
        log_size, log_motion = (_log_ratio(each, peers.median(each)) * known for each in (size, motion))
        yield _rates_against_states(population, log_motion)
        known &= is_position
        log_speed = log_motion - _log_ratio(population.lengths, peers.median(population.lengths))[:, None]

        is_short = population.lengths < peers.median(population.lengths) / 2
        for name, side in population.layout.sides.items():
            if len(curves := np.flatnonzero(known[:, side].any(axis=0)) + side.start) > 1:
                overall = _shared(log_size[:, curves])
                floor = np.where((len(curves) > 3) & ~is_short, 0.35, 2.5)
                threshold = np.maximum(6 * peers.robust_std(overall), floor) * peers.margin
                yield _whole_side(name, curves, overall, _nearer_to_0(log_motion, log_speed), threshold)
            # A whole task or chunk may be in other units and agree with itself, so compare with the baseline.
            if len(curves := np.flatnonzero(scales.moving[side]) + side.start) > 1:
                overall = _shared(_log_ratio(size, np.abs(centre) + 0.2)[:, curves])
                overall *= (overall > 0) | (is_position[curves].all() & motion[:, curves].any(axis=1))
                yield _whole_side(name, curves, overall, _log_ratio(motion, 0.25), 2.8)

        agree = (log_size * log_motion > 0) & (motion > 1e-7 * size) & is_position
        log_factor = np.minimum(np.abs(log_size), 1.5 * np.abs(log_motion)) * agree
        # A gripper that stays closed has small values too, but its curve has lost its shape. And if all
        # joints move little, the episode is idle or unfinished.
        typical = peers.median(shape)
        same_shape = (shape * typical).mean(axis=2) > 0.5 * motion * typical.std(axis=2)
        is_usual = peers.quantile(size, 0.25) > peers.quantile(size, 0.75) / 2.5
        others_move = median(log_motion[:, scales.moving | ~scales.moving.any()], axis=1)[:, None] > -0.5
        log_factor *= (log_size > 0) | (others_move & (same_shape | ~scales.gripper))
        log_factor *= is_usual | (same_shape & (log_size > 0))  # how much it is used may vary widely
        floor = np.where(scales.arm & (log_size > 0), 1.6, 2.5)
        threshold = np.maximum(4 * peers.robust_std(log_size), floor) * peers.margin[:, None]

        def explain(episode: int, curve: int) -> Diagnosis:
            return Diagnosis(_describe(population.name(curve), log_size[episode, curve]), curve)

        yield Evidence.of_worst_curve((log_factor / threshold) ** 2, explain)


def _rates_against_states(population: Population, log_motion: np.ndarray) -> Evidence:
    """Where all rates are larger or smaller than usual, and the motion that they command is not."""
    layout, peers = population.layout, population.peers
    pairs = layout.is_rate_pair & population.scales.moving[layout.paired_states]
    actions = layout.paired_actions[pairs]
    if len(actions) < 2:
        return Evidence(np.zeros(len(log_motion)), lambda episode: Diagnosis(""))
    speed = population.coarse.travel / population.lengths
    excess = median(log_motion[:, actions], axis=1) - _log_ratio(speed, peers.median(speed))
    excess *= np.abs(median(log_motion[:, actions], axis=1)) > np.abs(excess) / 2
    excess *= speed > peers.median(speed) / 3
    ratios = (excess / np.maximum(6 * peers.robust_std(excess), 1.1) / peers.margin) ** 2
    return Evidence(ratios, lambda at: Diagnosis(_describe("The whole action", excess[at]), actions[0]))


def _whole_side(
    side: str, curves: np.ndarray, log_size: np.ndarray, log_motion: np.ndarray, threshold: np.ndarray | float
) -> Evidence:
    """For the whole state or action. `log_size` is `[episodes]`; `log_motion` is `[episodes, curves]`."""
    motion_agrees = (2 * median(log_motion[:, curves], axis=1) / np.where(log_size, log_size, 1)).clip(0, 1)
    return Evidence(
        (log_size * motion_agrees / threshold) ** 2,
        lambda episode: Diagnosis(_describe(f"The whole {side}", log_size[episode]), curves[0]),
    )


def _shared(log_sizes: np.ndarray) -> np.ndarray:
    """`[episodes]`: the median of `[episodes, curves]`, unless two in five curves are far nearer to 0."""
    ordered, spare = np.sort(log_sizes, axis=1), (2 * log_sizes.shape[1] - 1) // 5
    least = np.maximum(ordered[:, spare], -ordered[:, -1 - spare]).clip(0)
    return np.median(ordered, axis=1).clip(-1.5 * least, 1.5 * least)


def _nearer_to_0(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.abs(one) < np.abs(other), one, other) * (one * other > 0)


def _log_ratio(values: np.ndarray, typical: np.ndarray | float) -> np.ndarray:
    return np.log((values + 1e-9) / (typical + 1e-9))


def _describe(subject: str, log_factor: float) -> str:
    factor = float(np.exp(abs(log_factor)))
    digits = number(factor, 2 + (factor >= 99.5))
    times = f"{digits} times" if log_factor > 0 else f"1/{digits} of"
    causes = (cause for known, cause in _KNOWN_FACTORS.items() if abs(log_factor - np.log(known)) < 0.35)
    return f"{subject} is about {times} its usual size{''.join(f', as with {cause}' for cause in causes)}."
