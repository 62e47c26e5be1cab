"""`np.quantile` against `ranking.robust.order_statistics`: for one call, and for a whole ranking.

python -m benchmarks.plumbing_quantiles
"""

import sys
import time
import timeit
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np

import robolens
from benchmarks.harness import report
from robolens.ranking.robust import order_statistics
from tests.support.takes import ACTION, NAMES, STATE, robot_episodes


def with_numpy(values: np.ndarray, *shares: float, axis: int = 0) -> list[np.ndarray]:
    return [np.quantile(values, q, axis=axis, method="lower" if q >= 0.5 else "higher") for q in shares]


def rank_seconds(dataset: robolens.Dataset, function: Callable[..., list[np.ndarray]]) -> float:
    """The CPU time of one ranking that uses `function` for its order statistics."""
    modules = [module for name, module in sys.modules.items() if name.startswith("robolens.ranking.")]
    with ExitStack() as stack:
        for module in modules:
            if hasattr(module, "order_statistics"):
                stack.enter_context(patch.object(module, "order_statistics", function))
        started = time.process_time()
        robolens.rank(dataset)
        return time.process_time() - started


def main() -> None:
    curves = np.random.default_rng(0).random((4096, 14, 32), np.float32)
    for axis, shares in ((0, [0.5]), (2, [0.2, 0.5, 0.8])):
        calls = [partial(each, curves, *shares, axis=axis) for each in (with_numpy, order_statistics)]
        numpy, ours = (min(timeit.repeat(call, timer=time.process_time, number=1)) for call in calls)
        report(f"np.quantile over order_statistics: {shares} along axis {axis}", numpy / ours)

    dataset = robolens.ArrayDataset(robot_episodes(1000).values(), 30, names={STATE: NAMES, ACTION: NAMES})
    robolens.rank(dataset)  # imports the signals
    runs = [[rank_seconds(dataset, each) for each in (with_numpy, order_statistics)] for _ in range(5)]
    numpy, ours = np.min(runs, axis=0)
    detail = f"{numpy:.2f} s against {ours:.2f} s of CPU, 1,000 synthetic episodes"
    report("rank: time with np.quantile over time with order_statistics", numpy / ours, detail=detail)


if __name__ == "__main__":
    main()
