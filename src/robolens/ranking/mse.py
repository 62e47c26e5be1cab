"""Episodes by the squared gap between state and action."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens import limits
from robolens.datasets import feature_names as names
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.display import counted, episodes_named, html_table, id_ranges
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.opening import open_dataset
from robolens.parallel import map_parts
from robolens.ranking.columns import Columns, require_episodes, require_rows

if TYPE_CHECKING:
    from robolens.embodiments.model import Embodiment


def rank_by_mse(
    dataset: Dataset | str | Path,
    *,
    state_key: str | None = None,
    action_key: str | None = None,
    top_percent: float = 1.0,
    per_frame: bool = False,
    lag: int = 0,
    scale: bool = False,
    paired: bool = False,
    embodiment: "Embodiment | str | Path | None" = None,
    episodes: Episodes = None,
) -> "MseRanking":
    """Rank episodes by the sum over frames of the mean over dimensions of `(state - action)²`.

    Args:
        state_key: The measured feature; inferred if not given. Likewise `action_key`.
        top_percent: The share of episodes in the result's `top`, which has at least one.
        per_frame: Take the mean over frames, so that long episodes aren't favoured.
        lag: Compare each action with the state this many frames later.
        scale: Divide each joint by its state's std. A constant joint then counts as 0.
        paired: Compare the embodiment's pairs, not the two features position by position.
        embodiment: A tag, a file or an embodiment to take the pairs from. It implies `paired`.
    """
    if not 0 <= top_percent <= 100:
        raise RobolensError(f"The top percent must be from 0 to 100, not {top_percent}.")
    if lag < 0:
        raise RobolensError(
            f"The lag counts frames from an action to a later state. Give 0 or more, not {lag}."
        )
    dataset = require_episodes(open_dataset(dataset))
    found = list(dataset.findings)
    if paired or embodiment is not None:
        state, action = _paired(dataset, embodiment, state_key, action_key)
    else:
        state, action = _whole(dataset, state_key, action_key)
        if (matched := _matched_by_name(dataset, state, action)) != action:
            message = f"{action.keys[0]} has the state's joints in another order. They are matched by name."
            found.append(Finding("joint_order", "note", message))
            action = matched

    shares: list[Gaps] = []
    measure = partial(
        measure_gaps, state=state, action=action, lag=min(lag, limits.EPISODE_VALUES), by_joint=scale
    )
    with unchanged(dataset):
        for gaps, findings in map_parts(measure, dataset.parts(episodes), "Comparing state and action"):
            shares += gaps
            found += findings
        require_rows(dataset, len(shares), found)

    ids = np.concatenate([each.episodes for each in shares])
    frames = np.concatenate([each.frames for each in shares])
    sums = np.concatenate([each.sums for each in shares])
    with np.errstate(all="ignore"):
        scores = (sums * joint_weights(shares) if scale else sums).sum(axis=1) / state.width
    if not frames.any():
        raise RobolensError(
            f"No episode of {dataset.name} is longer than the lag of {lag} frames. Give less."
        )
    if short := ids[frames == 0].tolist():
        message = (
            f"A lag of {lag} frames leaves nothing to compare in {episodes_named(short)}, so the score is 0."
        )
        found.append(Finding("shorter_than_lag", "note", message, episodes=tuple(short)))
    if per_frame:
        scores /= np.maximum(frames, 1)
    order = np.lexsort((ids, np.where(np.isnan(scores), -np.inf, -scores)))
    return MseRanking(
        name=dataset.name,
        state_key=", ".join(state.keys),
        action_key=", ".join(action.keys),
        top_percent=float(top_percent),
        episodes=ids[order],
        scores=scores[order],
        findings=Findings(found),
    )


def _whole(dataset: Dataset, state_key: str | None, action_key: str | None) -> tuple[Columns, Columns]:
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
    return (
        Columns.of(dataset, [(state.key, dim) for dim in range(state.width)]),
        Columns.of(dataset, [(action.key, dim) for dim in range(action.width)]),
    )


def _matched_by_name(dataset: Dataset, state: Columns, action: Columns) -> Columns:
    """`action` in the order of `state`, where both name the same joints; else as it is."""
    measured, commanded = (
        [names.without_role(names.words(name)) for name in dataset.features[each.keys[0]].names]
        for each in (state, action)
    )
    if not measured or len(set(measured)) < len(measured) or sorted(measured) != sorted(commanded):
        return action
    places = dict(zip(commanded, action.places, strict=True))
    return Columns.of(dataset, [places[name] for name in measured])


def _paired(
    dataset: Dataset, source: Any, state_key: str | None, action_key: str | None
) -> tuple[Columns, Columns]:
    from robolens.embodiments.loading import load_embodiment

    found = load_embodiment(dataset, source, state_key=state_key, action_key=action_key).comparable_pairs
    if not found:
        raise RobolensError(
            f"No action of {dataset.name} is paired with a state, as happens with velocities, deltas and "
            "torques. Name the pairs with --embodiment, or use `robolens rank`, which needs none."
        )
    return (
        Columns.of(dataset, [state for state, _ in found]),
        Columns.of(dataset, [action for _, action in found]),
    )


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


if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class MseRanking:
    """Episodes, worst first. Those that hold NaN or infinity lead, and ties keep episode order.

    Attributes:
        name: The dataset's.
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
        """Why each episode that has no score has none."""
        return {id: f.message for f in self.findings if f.check == "non_finite" for id in f.episodes}

    @property
    def statistics(self) -> dict[str, float]:
        """The mean, std, min, max and median of the scores that there are."""
        known = self.scores[np.isfinite(self.scores)]  # sorted already
        if not len(known):
            return dict.fromkeys(("mean", "std", "min", "max", "median"), math.nan)
        median = (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2
        figures = {
            "mean": known.mean(),
            "std": known.std(),
            "min": known[-1],
            "max": known[0],
            "median": median,
        }
        return {name: float(value) for name, value in figures.items()}

    def to_text(self, name: str | None = None) -> str:
        """The top as `--output` writes it. `name` stands for the dataset's."""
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
        size = counted(len(self.episodes), "episode")
        return f"<MseRanking of {self.name}: {size}, top {self.top_percent:g}%: {id_ranges(self.top)}>"

    def _repr_html_(self) -> str:
        table = html_table(repr(self)[1:-1], ["episode", "mse"], self.mse.items())
        return table + (self.findings._repr_html_() if self.findings else "")
