"""The pass behind `rank_by_mse`: each episode's squared gaps, summed."""

import math
from dataclasses import dataclass

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.findings import Finding
from robolens.ranking.columns import Columns


@dataclass(frozen=True)
class Gaps:
    """One block's share. `sums` is `[episodes, joints]`, or `[episodes, 1]` with the joints added up.

    `moments` is `[3, joints]`: the state's count, mean and sum of squared deviations.
    """

    episodes: np.ndarray
    frames: np.ndarray
    sums: np.ndarray
    moments: np.ndarray | None


def measure_gaps(
    part: Part, state: Columns, action: Columns, lag: int, by_joint: bool
) -> tuple[list[Gaps], list[Finding]]:
    shares = []
    findings: list[Finding] = []
    for block in part.blocks(list(dict.fromkeys(state.keys + action.keys))):
        findings += block.findings
        if not block.rows:
            continue
        measured, commanded = state(block), action(block)
        with np.errstate(all="ignore"):
            sums = _sums(measured, commanded, block.bounds, lag, by_joint)
            suspect = ~np.isfinite(sums).all(axis=1)
            if lag:  # the frames that a lag leaves out may hold NaN too
                suspect |= ~np.isfinite(
                    np.add.reduceat((measured + commanded).sum(axis=1), block.bounds[:-1])
                )
            for at in np.flatnonzero(suspect):
                rows = slice(*block.bounds[at : at + 2])
                if reason := _reason(block, rows, state, measured) or _reason(block, rows, action, commanded):
                    findings.append(reason)
                    sums[at] = np.nan
                else:  # only float32 overflowed
                    whole = np.array([0, rows.stop - rows.start])
                    sums[at] = _sums(measured[rows].astype("f8"), commanded[rows], whole, lag, by_joint)[0]
            moments = _moments(measured) if by_joint else None
        shares.append(Gaps(block.episodes, np.maximum(block.lengths - lag, 0), sums, moments))
    return shares, findings


def _sums(state: np.ndarray, action: np.ndarray, bounds: np.ndarray, lag: int, by_joint: bool) -> np.ndarray:
    rows = len(state)
    lag = min(lag, rows)
    gap = np.empty(state.shape, np.result_type(state, action, np.float32))
    np.subtract(state[lag:], action[: rows - lag], out=gap[: rows - lag], dtype=gap.dtype)
    if lag:
        gap[np.arange(rows) + lag >= np.repeat(bounds[1:], np.diff(bounds))] = 0
    squares = np.square(gap, out=gap) if by_joint else np.einsum("ij,ij->i", gap, gap)[:, None]
    return np.add.reduceat(squares, bounds[:-1], axis=0, dtype=np.float64)


def _reason(block: Block, rows: slice, columns: Columns, values: np.ndarray) -> Finding | None:
    frames, dims = np.nonzero(~np.isfinite(values[rows]))
    if not len(frames):
        return None
    episodes, (first, last) = block.locate(frames[[0, -1]] + rows.start)
    feature, dimension = columns.places[dims[0]]
    what = "NaN" if math.isnan(values[rows][frames[0], dims[0]]) else "infinity"
    return Finding(
        "non_finite",
        "warning",
        f"Episode {episodes[0]} has no score: {feature} holds {what} from frame {first} "
        f"({columns.labels[dims[0]]}).",
        episode=episodes[0],
        frames=(first, last),
        feature=feature,
        dimension=dimension,
        remedy="Drop the episode, or trim those frames away.",
    )


def _moments(state: np.ndarray) -> np.ndarray:
    finite = np.isfinite(state)
    count = finite.sum(axis=0)
    mean = state.sum(axis=0, where=finite, dtype=np.float64) / np.maximum(count, 1)
    return np.stack([count, mean, np.square(state - mean).sum(axis=0, where=finite)])


def joint_weights(shares: list[Gaps]) -> np.ndarray:
    """`[joints]`: one over the state's variance, and 0 where only rounding makes it vary."""
    count, mean, squares = np.stack([each.moments for each in shares if each.moments is not None], axis=1)
    total = count.sum(axis=0)
    centre = (count * mean).sum(axis=0) / total
    variance = (squares + count * (mean - centre) ** 2).sum(axis=0) / total
    return np.where(variance > (1e-10 * centre) ** 2, 1 / variance, 0)
