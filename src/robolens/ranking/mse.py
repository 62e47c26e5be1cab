"""Episodes by the squared gap between state and action."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens import limits
from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.opening import open_dataset
from robolens.parallel import map_parts
from robolens.ranking.columns import Columns, require_episodes, require_rows
from robolens.ranking.mse_gaps import Gaps, joint_weights, measure_gaps
from robolens.ranking.mse_result import MseRanking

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
) -> MseRanking:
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
