"""An action that is a copy of the same frame's state, and so teaches a policy to stay where it is."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, join_pieces
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import as_slice, count_events, count_true
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import NEARLY_ALL, in_nearly_all
from robolens.ranking.tracking import same_unit_mapping
from robolens.registry import register


@register
class CopiedAction(BatchSignal):
    name, label, order = "copied", "Action copied", 7
    remedy = "Drop the episode: it teaches a policy not to move."
    explains = ("lag", "jump", "jitter", "stuck", "residual")
    needs_pairs = True

    def measure(self, batch: CurveBatch) -> Arrays:
        """For each pair, the number of steps in which the state moves, and in how many the action copies it.

        Then the share of the arm's moving steps in which all its joints are copied, and their frames.
        """
        shape = (len(batch.lengths), batch.values.shape[2] - 1)
        arm_moves, all_copied, counts = np.zeros(shape, bool), np.ones(shape, bool), []
        for _, piece in batch.split_pairs():
            moves, equal = _moves_and_copies(piece)
            counts.append((count_true(moves), count_true(moves & equal)))
            arm = piece.baseline.scales.arm[piece.baseline.layout.paired_states]
            arm_moves |= moves[:, arm].any(axis=1)
            all_copied &= equal[:, arm].all(axis=1)
        events = count_events(all_copied & arm_moves)
        return *join_pieces(counts), events[:, 0] / (arm_moves.sum(axis=1) + 10), events[:, 1:]

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        moves, copies, share, frames = measured
        actions, used = population.layout.paired_actions, moves >= 3
        copying = (used & (copies > 0.9 * moves)).sum(axis=0)
        common = copying >= np.maximum(NEARLY_ALL * used.sum(axis=0), min(len(moves), 3))
        text = "In nearly every episode the action of {names} copies the same frame's state."
        remedy = "Record the commands, or use the next frame's state as the action."
        yield from population.common_fault("warning", text, remedy, actions[common])

        def explain_arm(episode: int) -> Diagnosis:
            text = f"The action is a copy of the same frame's state in {share[episode]:.0%} of the motion."
            return Diagnosis(text, None, frames[episode])

        ratios = np.where(common, 0, (copies / (moves + 1) - 0.9).clip(0) * 40)
        yield population.evidence(ratios, "{name} is a copy of the same frame's state.", actions)
        if not in_nearly_all(share > 0.5):
            yield Evidence(population.peers.ratio(share, 0.05, severe=0.1), explain_arm)


def _moves_and_copies(batch: CurveBatch) -> tuple[np.ndarray, np.ndarray]:
    """`[episodes, pairs, steps]`: whether the state moves, and whether the action equals it at both ends."""
    layout, scales = batch.baseline.layout, batch.baseline.scales
    gain, shift = (each.astype(np.float32)[:, None] for each in same_unit_mapping(scales, layout))
    gap = batch.values[:, as_slice(layout.paired_actions)] * gain
    gap += shift
    gap -= batch.paired_states
    equal = (np.abs(gap, out=gap) < 2e-5) & ~layout.is_rate_pair[:, None]
    return batch.speeds[:, as_slice(layout.paired_states), :-1] > 3e-4, equal[..., :-1] & equal[..., 1:]
