"""A gripper that closes more often than the task needs, as in a second try at a grasp."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import StillRuns
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import MIN_PEERS
from robolens.registry import register

_RARE = 0.15  # where more of the peers have the extra strokes, they are how the task is done


@register
class SecondGrasp(BatchSignal):
    name, label, order = "regrasp", "Second grasp", 15
    remedy = "Drop the episode, unless you want the policy to learn to try again."
    explains = ("path",)

    def measure(self, batch: CurveBatch) -> Arrays:
        """For each gripper: its strokes, and how much three of them look like a retry, with their frames.

        In a retry the gripper closes, opens and closes again at about one place, and then the arm goes on.
        That likeness is 1 where the three lie within half of the distance that the arm goes on by.
        """
        scales, pose = batch.baseline.scales, batch.baseline.layout.pose_curves
        shape = (len(batch.lengths), int(scales.gripper.sum()), batch.values.shape[2])
        owner, frame = batch.strokes
        counts = np.bincount(owner, minlength=shape[0] * shape[1]).reshape(shape[:2])
        first = np.flatnonzero(owner[:-2] == owner[2:])
        episode, arm = owner[first] // max(shape[1], 1), np.flatnonzero((scales.arm & ~scales.rate)[pose])

        def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            poses = (batch.values[episode[:, None], arm, frames[:, None]] for frames in (one, other))
            return np.sqrt(np.square(np.subtract(*poses)).sum(axis=1) / max(len(arm), 1))

        closed, opened, again = (frame[first + step] for step in range(3))
        is_last = np.append(owner, -1)[first + 3] != owner[first]
        onward = np.where(is_last, batch.lengths[episode] - 1, np.append(frame, 0)[first + 3])
        apart = np.maximum(distance(closed, again), distance(closed, opened) / 2)
        likeness = (distance(again, onward) / 2 / (apart + 0.01)).astype(np.float32)
        likeness *= again - closed > scales.move_time / 2  # a quicker one is a bounce of the trigger
        tries = StillRuns(shape, owner[first] * shape[2] + closed, owner[first] * shape[2] + again)
        return counts.astype(np.float32), *tries.largest(likeness + 1e-6)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (counts, likeness, frames), peers = measured, population.peers
        grippers = np.flatnonzero(population.scales.gripper)
        usual = peers.median(counts)
        if len(counts) < MIN_PEERS:
            extra = (likeness > 1) & ((counts > usual) | (len(counts) < 3))
            ratios = np.where(extra, 1.5, 0)
        else:
            extra = (counts >= usual + 2) & (usual > 0)
            is_rare = peers.quantile(counts, 1 - _RARE) < usual + 2
            ratios = extra * np.where(is_rare, 1.6 + 0.4 * (likeness > 1), 0.85 * (likeness > 1))
        # One finger that twitches is no grasp, and the command says more than the state.
        for hand in population.layout.hands(grippers[population.scales.moving[grippers]]):
            columns = grippers.searchsorted(hand)
            ratios[:, columns] *= (extra[:, columns].mean(axis=1) > 0.5)[:, None]
        ratios *= ~np.isin(grippers, population.layout.paired_states)

        def explain(episode: int, column: int) -> Diagnosis:
            curve, count = grippers[column], counts[episode, column]
            text = f"{population.name(curve)} opens or closes {count:.0f} times"
            text += f", where {usual[episode, column]:.0f} is usual" * bool(usual[episode, column] < count)
            if likeness[episode, column] > 1:
                text += ": it closes twice at one place, as in a second try at a grasp"
            return Diagnosis(f"{text}.", curve, frames[episode, column])

        yield Evidence.of_worst_curve(ratios, explain)
