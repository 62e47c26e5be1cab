"""`rank_by_mse`: episodes by the squared difference between state and action."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robolens import limits
from robolens.datasets import feature_names as names
from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.display import episodes_text, html_table, id_ranges, pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings, fold
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.parallel import map_parts
from robolens.ranking.curves import (
    SelectedDimensions,
    measure_blocks,
    require_episodes,
    require_rows,
    select_dimensions,
)

if TYPE_CHECKING:
    import pandas as pd

    from robolens.embodiments.loading import EmbodimentSource


@dataclass(frozen=True, eq=False, repr=False)
class MseRanking:
    """Episodes, worst first. Those with NaN or infinity come first, and ties are in order of id.

    Attributes:
        name: The dataset's name.
        episodes: `[episodes]` ids.
        scores: `[episodes]`, in the same order. Where one is NaN, a finding says why.
    """

    name: str
    state_key: str
    action_key: str
    top_percent: float
    episodes: np.ndarray
    scores: np.ndarray
    findings: Findings

    @property
    def top(self) -> list[int]:
        """The ids of the worst `top_percent` of the episodes, and at least one."""
        count = math.ceil(len(self.episodes) * Fraction(str(self.top_percent)) / 100)
        return self.episodes[: max(1, count)].tolist()

    @property
    def mse(self) -> dict[int, float]:
        """Each episode's score by its id, worst first."""
        return dict(zip(self.episodes.tolist(), self.scores.tolist(), strict=True))

    @property
    def reasons(self) -> dict[int, str]:
        """The reason for each NaN score, by episode id."""
        return {id: f.text for f in self.findings if f.check == "non_finite" for id in f.episodes}

    @property
    def statistics(self) -> dict[str, float]:
        """The mean, std, min, max and median of the finite scores."""
        functions: dict[str, Any] = {"mean": np.mean, "std": np.std, "min": min, "max": max, "median": median}
        known = self.scores[np.isfinite(self.scores)]
        if not len(known):
            return dict.fromkeys(functions, math.nan)
        return {name: float(function(known)) for name, function in functions.items()}

    def to_text(self, name: str | None = None) -> str:
        """The top episodes as `--output` writes them. `name` replaces the dataset's name."""
        header = {
            "Dataset": name or self.name,
            "State key": self.state_key,
            "Action key": self.action_key,
            "Top percent": f"{self.top_percent}%",
        }
        lines = [
            "# High MSE Episodes Analysis",
            *(f"# {field}: {' '.join(text.splitlines())}" for field, text in header.items()),
            "",
            f"Top {self.top_percent}% episodes:",
            *(f"{id},{score:.6f}" for id, score in zip(self.top, self.scores, strict=False)),
        ]
        return "".join(f"{line}\n" for line in lines)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, worst first."""
        import pandas as pd

        top = np.arange(len(self.episodes)) < len(self.top)
        return pd.DataFrame({"mse": self.scores, "top": top}, index=pd.Index(self.episodes, name="episode"))

    def plot(self) -> Any:
        """Each episode's score against its id, with the top marked."""
        from robolens.plots.episodes import plot_scores

        return plot_scores(self.episodes, self.scores, "MSE", len(self.top))

    def __repr__(self) -> str:
        size = pluralize(len(self.episodes), "episode")
        return f"<MseRanking of {self.name}: {size}, top {self.top_percent:g}%: {id_ranges(self.top)}>"

    def _repr_html_(self) -> str:
        table = html_table(repr(self)[1:-1], ["episode", "mse"], self.mse.items())
        return table + (self.findings._repr_html_() if self.findings else "")


def rank_by_mse(
    dataset: DatasetSource,
    *,
    state_key: str | None = None,
    action_key: str | None = None,
    top_percent: float = 1.0,
    per_frame: bool = False,
    lag: int = 0,
    scale: bool = False,
    paired: bool = False,
    embodiment: "EmbodimentSource" = None,
    episodes: Episodes = None,
) -> MseRanking:
    """Rank episodes by the sum over frames of the mean over dimensions of `(state - action)²`.

    Args:
        state_key: The measured feature; inferred if not given. Likewise `action_key`.
        top_percent: The share of episodes in the result's `top`, which has at least one.
        per_frame: Take the mean over frames, so that long episodes do not score higher.
        lag: Compare each action with the state this many frames later.
        scale: Divide each joint by its state's std. A constant joint then counts as 0.
        paired: Compare the embodiment's pairs, not the two features position by position.
        embodiment: A tag, a file or an embodiment to take the pairs from. It implies `paired`.
    """
    if not 0 <= top_percent <= 100:
        raise RobolensError(f"The top percent must be from 0 to 100, not {top_percent}.")
    if lag < 0:
        raise RobolensError(f"The lag is the frames from an action to its state. Give 0 or more, not {lag}.")
    dataset = require_episodes(open_dataset(dataset))
    findings = list(dataset.findings)
    if paired or embodiment is not None:
        state, action = _paired_dimensions(dataset, embodiment, state_key, action_key)
    else:
        state, action = _whole_features(dataset, state_key, action_key)
        if (reordered := _in_state_order(dataset, state, action)).dimensions != action.dimensions:
            text = f"{action.keys[0]} has the state's joints in another order, so they are matched by name."
            findings.append(Finding("joint_order", "note", text))
            action = reordered

    blocks: list[_BlockErrors] = []
    from_reading: list[Finding] = []
    compare = partial(_measure_block, state, action, min(lag, limits.EPISODE_VALUES), scale)
    measure = partial(measure_blocks, compare, state.keys + action.keys)
    with unchanged(dataset):
        for measured, found in map_parts(measure, dataset.parts(episodes), "Comparing state and action"):
            blocks += measured
            from_reading += found
        findings += [*fold(from_reading), *(each for block in blocks for each in block.non_finite)]
        require_rows(dataset, len(blocks), findings)

    ids = np.concatenate([each.episodes for each in blocks])
    frames = np.concatenate([each.frames for each in blocks])
    sums = np.concatenate([each.sums for each in blocks])
    with np.errstate(all="ignore"):
        scores = (sums * _inverse_variances(blocks) if scale else sums).sum(axis=1) / state.width
    if not frames.any():
        raise RobolensError(
            f"No episode of {dataset.name} is longer than the lag of {lag} frames. Give less."
        )
    if short := ids[frames == 0].tolist():
        text = f"A lag of {lag} frames leaves nothing to compare in {episodes_text(short)}: the score is 0."
        findings.append(Finding("shorter_than_lag", "note", text, episodes=tuple(short)))
    if per_frame:
        scores /= np.maximum(frames, 1)
    order = np.lexsort((ids, np.where(np.isnan(scores), -np.inf, -scores)))
    state_key, action_key = ", ".join(state.keys), ", ".join(action.keys)
    return MseRanking(
        dataset.name, state_key, action_key, float(top_percent), ids[order], scores[order], Findings(findings)
    )


def _whole_features(
    dataset: Dataset, state_key: str | None, action_key: str | None
) -> list[SelectedDimensions]:
    """All dimensions of the state feature and of the action feature, which must have the same shape."""
    for key in filter(None, (state_key, action_key)):
        dataset.numeric_feature(key)
    if state_key is None or action_key is None:
        from robolens.embodiments.inference import infer_keys

        state_key, action_key = infer_keys(dataset, state_key, action_key)
    state, action = dataset.numeric_feature(state_key), dataset.numeric_feature(action_key)
    if [size for size in state.shape if size > 1] != [size for size in action.shape if size > 1]:
        raise RobolensError(
            f"{state.key} has shape {list(state.shape)} and {action.key} has shape {list(action.shape)}, so "
            "they cannot be compared by position. Use --paired to compare the joints that belong together."
        )
    return [select_dimensions(dataset, [(f.key, dim) for dim in range(f.width)]) for f in (state, action)]


def _in_state_order(
    dataset: Dataset, state: SelectedDimensions, action: SelectedDimensions
) -> SelectedDimensions:
    """`action` in the order of `state` if both name the same joints, and otherwise unchanged."""
    measured, commanded = (
        [names.without_role(names.words(name)) for name in dataset.features[each.keys[0]].names]
        for each in (state, action)
    )
    if not measured or len(set(measured)) < len(measured) or sorted(measured) != sorted(commanded):
        return action
    return select_dimensions(dataset, [action.dimensions[commanded.index(name)] for name in measured])


def _paired_dimensions(
    dataset: Dataset, embodiment: "EmbodimentSource", state_key: str | None, action_key: str | None
) -> list[SelectedDimensions]:
    """The states and the actions of the joints under position control."""
    from robolens.embodiments.loading import load_embodiment

    pairs = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key).comparable_pairs
    if not pairs:
        raise RobolensError(
            f"No action of {dataset.name} is paired with a state, as happens with velocities, deltas and "
            "torques. Name the pairs with --embodiment, or use `robolens rank`, which needs none."
        )
    return [select_dimensions(dataset, side) for side in zip(*pairs, strict=True)]


class _BlockErrors(NamedTuple):
    """The squared errors of one block's episodes.

    Attributes:
        frames: `[episodes]`, the number of frames that were compared.
        sums: `[episodes, joints]`, or `[episodes, 1]` with the joints added up.
        moments: `[3, joints]`: the state's count, mean and sum of squared deviations. Only for `scale`.
        non_finite: A finding for each episode whose sum is NaN.
    """

    episodes: np.ndarray
    frames: np.ndarray
    sums: np.ndarray
    moments: np.ndarray | None
    non_finite: list[Finding]


def _measure_block(
    state: SelectedDimensions, action: SelectedDimensions, lag: int, by_joint: bool, block: Block
) -> Iterator[_BlockErrors]:
    measured, commanded, findings = _stack(state, block), _stack(action, block), []
    sums = _sum_squares(measured, commanded, block.bounds, lag, by_joint)
    suspect = ~np.isfinite(sums).all(axis=1)
    if lag:  # the frames that a lag leaves out may hold NaN too
        suspect |= ~np.isfinite(np.add.reduceat((measured + commanded).sum(axis=1), block.bounds[:-1]))
    for index in np.flatnonzero(suspect):
        rows = slice(*block.bounds[index : index + 2])
        locate = partial(_find_non_finite, int(block.episodes[index]), int(block.first_frames[index]))
        if finding := locate(state, measured[rows]) or locate(action, commanded[rows]):
            findings.append(finding)
            sums[index] = np.nan
        else:  # the values are finite, but their squares overflowed float32
            bounds = np.array([0, rows.stop - rows.start])
            sums[index] = _sum_squares(measured[rows].astype("f8"), commanded[rows], bounds, lag, by_joint)[0]
    moments = _moments(measured) if by_joint else None
    yield _BlockErrors(block.episodes, np.maximum(block.lengths - lag, 0), sums, moments, findings)


def _stack(side: SelectedDimensions, block: Block) -> np.ndarray:
    """`[rows, dims]`. A whole feature is not copied."""
    arrays = side.by_feature(block)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=1)


def _sum_squares(
    state: np.ndarray, action: np.ndarray, bounds: np.ndarray, lag: int, by_joint: bool
) -> np.ndarray:
    rows = len(state)
    lag = min(lag, rows)
    error = np.empty(state.shape, np.result_type(state, action, np.float32))
    np.subtract(state[lag:], action[: rows - lag], out=error[: rows - lag], dtype=error.dtype)
    if lag:
        error[np.arange(rows) + lag >= np.repeat(bounds[1:], np.diff(bounds))] = 0
    squares = np.square(error, out=error) if by_joint else np.einsum("ij,ij->i", error, error)[:, None]
    return np.add.reduceat(squares, bounds[:-1], axis=0, dtype=np.float64)


def _find_non_finite(
    id: int, first_frame: int, side: SelectedDimensions, values: np.ndarray
) -> Finding | None:
    """The finding for NaN or infinity in one episode's `[frames, dims]`, if it has any."""
    frames, dims = np.nonzero(~np.isfinite(values))
    if not len(frames):
        return None
    first, last = frames[[0, -1]] + first_frame
    feature, dimension = side.dimensions[dims[0]]
    what = "NaN" if math.isnan(values[frames[0], dims[0]]) else "infinity"
    return Finding(
        "non_finite",
        "warning",
        f"Episode {id} has no score: {feature} holds {what} from frame {first} ({side.labels[dims[0]]}).",
        episode=id,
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


def _inverse_variances(blocks: list[_BlockErrors]) -> np.ndarray:
    """`[joints]`: one over the state's variance, and 0 for a joint that varies only by rounding."""
    count, mean, squares = np.stack([each.moments for each in blocks if each.moments is not None], axis=1)
    total = count.sum(axis=0)
    centre = (count * mean).sum(axis=0) / total
    variance = (squares + count * (mean - centre) ** 2).sum(axis=0) / total
    return np.where(variance > (1e-10 * centre) ** 2, 1 / variance, 0)
