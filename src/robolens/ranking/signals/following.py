"""In one episode: a joint that moves against its command, or that moves without one."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_pair
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register

_SIDE_EFFECTS = ("units", "offset", "zero", "stuck", "limit", "lag", "residual", "path", "too_short")


@register
class Opposed(BatchSignal):
    name, label, order = "opposed", "Against its command", 6
    remedy = "Correct the sign, or drop the episode."
    explains = _SIDE_EFFECTS
    needs_pairs = True

    @per_pair
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each pair: the correlation of the state's motion with the expected one, and the smaller one."""
        stride = 2 * batch.baseline.scales.window
        own, expected = (np.diff(each[..., ::stride]) for each in (batch.paired_states, batch.expected))
        sizes = [np.sqrt(np.einsum("epw,epw->ep", each, each)) for each in (own, expected)]
        return np.einsum("epw,epw->ep", own, expected) / (sizes[0] * sizes[1] + 1e-9), np.minimum(*sizes)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (correlation, motion), states = measured, population.layout.paired_states
        is_tracked = population.scales.moving[states] & (population.peers.quantile(correlation, 0.7) > 0.7)
        ratios = np.where(is_tracked & (correlation < -0.6) & (motion > 0.1), -8 * correlation, 0)
        text = "{name} follows its command the other way round than in other episodes."
        yield population.evidence(ratios, text, states)


@register
class NoCommand(BatchSignal):
    name, label, order = "no_command", "No command", 4
    remedy = "Drop the episode: it has no action to learn from."
    explains = (*_SIDE_EFFECTS, "swapped")

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        layout, coarse = population.layout, population.coarse
        used, moving = coarse.high - coarse.low, population.scales.moving
        robot_moves = (used * moving)[:, : layout.state_count].max(axis=1, initial=0) > 0.3
        is_constant = robot_moves & ~used[:, layout.state_count :].any(axis=1) & ("action" in layout.sides)

        def explain(episode: int) -> Diagnosis:
            is_zero = all(
                population.value_text(curve, coarse.low[episode, curve]) == "0"
                for curve in range(layout.state_count, layout.width)
            )
            return Diagnosis(f"Every action is {'0' if is_zero else 'constant'} while the robot moves.")

        is_common = is_constant.all() or in_nearly_all(is_constant)  # `following_faults` reports that
        yield Evidence(np.where(is_constant & (not is_common), 32.0, 0), explain)
        # The other joints may move one that has a velocity of 0, as they do the angles of a tool.
        states, actions = layout.paired_states, layout.paired_actions
        is_dead = (used[:, actions] == 0) & (used[:, states] > 0.3) & moving[states]
        is_dead &= (population.tracking.correlation > 0.8) | ~layout.is_rate_pair
        is_dead &= population.peers.quantile(used[:, actions], 0.7) > 0
        text = "{name} stays at {value}, while the joint moves by {share:.0%} of its range."
        figures = {"value": coarse.low[:, actions], "share": used[:, states]}
        yield population.evidence(np.where(is_dead, 8.0, 0), text, actions, **figures)
