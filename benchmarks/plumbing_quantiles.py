"""`np.quantile` against `ranking.robust.quantiles`: for one call, and for a whole ranking.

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
from robolens.ranking.robust import quantiles
from tests.support.takes import ACTION, NAMES, STATE, robot_episodes


def with_numpy(values: np.ndarray, *shares: float, axis: int = 0) -> list[np.ndarray]:
    return [np.quantile(values, q, axis=axis, method="lower" if q >= 0.5 else "higher") for q in shares]


def rank_seconds(dataset: robolens.Dataset, function: Callable[..., list[np.ndarray]]) -> float:
    """The CPU time of one ranking that uses `function` for its quantiles."""
    modules = [module for name, module in sys.modules.items() if name.startswith("robolens.ranking.")]
    with ExitStack() as stack:
        for module in modules:
            if hasattr(module, "quantiles"):
                stack.enter_context(patch.object(module, "quantiles", function))
        started = time.process_time()
        robolens.rank(dataset)
        return time.process_time() - started


def main() -> None:
    curves = np.random.default_rng(0).random((4096, 14, 32), np.float32)
    for axis, shares in ((0, [0.5]), (2, [0.2, 0.5, 0.8])):
        calls = [partial(each, curves, *shares, axis=axis) for each in (with_numpy, quantiles)]
        numpy, ours = (min(timeit.repeat(call, timer=time.process_time, number=1)) for call in calls)
        report(f"np.quantile over quantiles: {shares} along axis {axis}", numpy / ours)

    episodes = list(robot_episodes(1000).values())
    for tasks in (1, 100):
        with_tasks = [each | {"task": f"task {id % tasks}"} for id, each in enumerate(episodes)]
        dataset = robolens.ArrayDataset(with_tasks, 30, names={STATE: NAMES, ACTION: NAMES})
        robolens.rank(dataset)  # imports the signals
        runs = [[rank_seconds(dataset, each) for each in (with_numpy, quantiles)] for _ in range(5)]
        numpy, ours = np.min(runs, axis=0)
        detail = f"{numpy:.2f} s against {ours:.2f} s of CPU, 1,000 synthetic episodes"
        report(f"rank of {tasks} tasks: time with np.quantile over ours", numpy / ours, detail=detail)


if __name__ == "__main__":
    main()
