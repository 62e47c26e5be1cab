"""A step that does not fit the motion around it: in one joint, or in many when frames were lost."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, join_pieces
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import find_peak, take_frames, weighted_sum
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import quantile
from robolens.ranking.scales import CurveScales
from robolens.registry import register

_AROUND = np.array([*range(-8, -1), *range(2, 9)])


@register
class Jump(BatchSignal):
    name, label, order = "jump", "Jump", 16
    remedy = "Drop the episode, or trim it to one side of the jump."

    def measure(self, batch: CurveBatch) -> Arrays:
        """For each curve's worst jump: its size above those around it, its step, and the values at its ends.

        Then for the state, the action and both: the largest share of curves that jump in the same step,
        that step, and every curve's jump there.
        """
        scales, sides = batch.baseline.scales, list(batch.baseline.layout.sides.values())
        # Each curve has one vote, of at most 1, so that a gripper that switches cannot decide alone.
        weights = (scales.positions * np.where(scales.gripper, 0.3, 1)).astype(np.float32)
        for side in sides:
            weights[side] /= max(weights[side].sum(), 3)
        shares = np.zeros((len(batch.lengths), len(sides) + 1, batch.values.shape[2]), np.float32)
        worst = []
        for curves, piece in batch.split_curves():
            jumps = np.abs(piece.jumps)
            size, step = find_peak(jumps)
            background = quantile(take_frames(jumps, step[..., None] + _AROUND), 0.85, axis=2)
            ends = take_frames(piece.values, step[..., None] + np.arange(2))
            worst.append(((size - background).clip(0), step, ends))
            votes = np.divide(jumps, piece.speeds + _min_jump(scales)[curves, None], out=jumps)
            np.square(votes, out=votes)
            for index, side in enumerate(sides):
                own = slice(max(side.start - curves.start, 0), max(side.stop - curves.start, 0))
                shares[:, index] += weighted_sum(votes[:, own], weights[curves][own])
        shares[:, -1] = shares[:, :-1].sum(axis=1) / len(sides)
        share, step = find_peak(shares)
        episodes = np.arange(len(step))[:, None]
        jumps = np.concatenate([piece.jumps[episodes, :, step] for _, piece in batch.split_curves()], axis=2)
        return *join_pieces(worst), share, step, jumps

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        prominence, steps, ends, share, shared_step, jumps = measured
        scales, peers = population.scales, population.peers
        floor = np.r_[np.full(share.shape[1] - 1, 0.1), 0.06] * population.few_episodes_factor
        by_side = peers.ratio(share, floor, severe=4 * floor)
        worst_side = np.arange(len(by_side)), by_side.argmax(axis=1)
        lost_frames, shared_step, jumps = by_side[worst_side], shared_step[worst_side], jumps[worst_side]

        def one_joint(curve: int, size: float, step: int) -> Diagnosis:
            text = f"{population.name(curve)} jumps by {population.size_text(curve, size)}"
            return Diagnosis(f"{text} from one frame to the next.", curve, (step, step + 1))

        def explain_shared(episode: int) -> Diagnosis:
            sizes, step = np.abs(jumps[episode]) * scales.positions / _min_jump(scales), shared_step[episode]
            curve = int((sizes * np.where(scales.gripper, 0.3, 1)).argmax())
            if all((sizes[side] > 1).sum() <= 1 for side in population.layout.sides.values()):
                return one_joint(curve, jumps[episode, curve], step)
            example = f"{population.name(curve)} by {population.size_text(curve, jumps[episode, curve])}"
            # A command may jump for many reasons, but the robot itself cannot.
            cause = ", as when frames are lost" * bool((sizes[: population.layout.state_count] > 1).sum() > 1)
            text = f"Several joints jump at once{cause}: {example}."
            return Diagnosis(text, curve, (step, step + 1), side_effects=("limit", "stuck", "residual"))

        def explain_curve(episode: int, curve: int) -> Diagnosis:
            step, (before, after) = steps[episode, curve], ends[episode, curve]
            is_shared = lost_frames[episode] > 0.7 and step == shared_step[episode]
            return explain_shared(episode) if is_shared else one_joint(curve, after - before, step)

        yield Evidence(lost_frames, explain_shared)
        # A gripper may be at the end of its range, and anywhere within it one frame before or after.
        switched = scales.gripper & (np.abs(np.abs(ends).max(axis=2) - 0.5) < 0.08)
        floor = np.maximum(population.floor(0.15, gripper=0.35), 5 * scales.noise)
        floor = floor * np.where(switched, 3.5, 1)
        ratios = peers.ratio(prominence, floor, severe=3 * floor)
        yield Evidence.of_worst_curve(population.discount_common(ratios), explain_curve)


def _min_jump(scales: CurveScales) -> np.ndarray:
    """`[curves]`, the smallest jump that counts."""
    return (0.004 + 4 * scales.noise).astype(np.float32)
