"""Two joints whose columns are exchanged."""

from collections.abc import Sequence

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import FEW_EPISODES, BatchSignal, Results, Skip
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import MIN_PEERS
from robolens.ranking.signals import units
from robolens.registry import register

_CANDIDATES = 2


@register
class SwappedJoints(BatchSignal):
    name, label, order = "swapped", "Joints swapped", 5
    remedy = "Put the columns back in order, or drop the episode."
    explains = ("units", *units.OtherUnits.explains)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        """Swapped on one side, each follows the other's command. On both, each has the other's path."""
        coarse, states = population.coarse, population.layout.paired_states.tolist()
        sides = [side for side in population.layout.sides.values() if side.stop - side.start > 1]
        has_peers = len(population.lengths) >= MIN_PEERS
        if len(states) > 1:
            why = "each follows the other's command"
            yield _find_swaps(population, states, coarse.values[:, states], coarse.expected, why)
        elif not (sides and has_peers):
            yield FEW_EPISODES if sides else Skip("neither the state nor the action has two dimensions")
        for side in sides if has_peers else ():
            actual, why = coarse.values[:, side, ::2], "each moves as the other usually does"
            curves = range(side.start, side.stop)
            yield _find_swaps(population, curves, actual, population.peers.median(actual), why)


def _find_swaps(
    population: Population, curves: Sequence[int], actual: np.ndarray, expected: np.ndarray, why: str
) -> Evidence:
    """How much better `actual` fits `expected` with two curves exchanged; both `[episodes, curves, n]`."""
    scales = population.scales
    span, centre, moving = scales.range[curves, None], scales.centre[curves, None], scales.moving[curves]
    error = np.abs(actual - expected).mean(axis=2)
    allowed = np.maximum(population.peers.quantile(error, 0.7), population.floor(0.01)[curves])
    misfit = error / allowed
    ratios, partners = np.zeros(len(actual)), np.zeros((len(actual), 2), int)
    suspects = np.flatnonzero(misfit.max(axis=1) > 2)
    actual, expected = actual[suspects] * span + centre, expected[suspects] * span + centre
    allowed, misfit = allowed[suspects] * span.T, misfit[suspects]
    each = np.arange(len(suspects))
    for first in np.argsort(-misfit, axis=1)[:, :_CANDIDATES].T:
        # The misfit of both curves if `first` were exchanged with each other, in `actual` or in `expected`.
        there = np.abs(actual[each, first, None] - expected).mean(axis=2)
        back = np.abs(actual - expected[each, first, None]).mean(axis=2)
        own = allowed[each, first, None]
        after = np.minimum(np.maximum(there / allowed, back / own), np.maximum(there / own, back / allowed))
        before = np.sqrt(misfit[each, first, None] * misfit)
        gain = np.where(after < 4, before / np.maximum(after, 1) / 3, 0)
        gain *= (moving[first, None] | moving) | (gain > 3)  # two parked joints can fit each other by chance
        gain[each, first] = 0
        better = gain.max(axis=1) > ratios[suspects]
        ratios[suspects[better]] = gain.max(axis=1)[better]
        partners[suspects[better]] = np.stack([first, gain.argmax(axis=1)], axis=1)[better]

    def explain(episode: int) -> Diagnosis:
        one, other = (curves[index] for index in partners[episode])
        both = f"{population.name(one)} and {population.layout.labels[other]}"
        return Diagnosis(f"{both} seem swapped: {why}.", one)

    return Evidence(ratios, explain)
