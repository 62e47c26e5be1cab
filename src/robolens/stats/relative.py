"""Statistics of actions as seen from the state, for each step of the horizon."""

import os
from collections.abc import Iterable, Mapping

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import dimension_order
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes, Selection
from robolens.display import counted
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment, Group
from robolens.embodiments.validation import validate_embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.stats.engine import DEFAULT_QUANTILES, summarize_transforms
from robolens.stats.pooling import Sources, pool
from robolens.stats.summary import Summaries
from robolens.stats.windows import RelativeActions, window_frames


def summarize_relative(
    datasets: Sources,
    embodiment: EmbodimentSource = None,
    *,
    horizon: int | None = None,
    episodes: Episodes = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    histograms: bool = True,
    everything: bool = False,
    review: str | os.PathLike[str] | None = None,
) -> Summaries:
    """Exact statistics of relative actions: `[steps, dims]` for each action group.

    The groups are those that the embodiment marks relative, or all that are paired where it is inferred.
    Only whole windows count, and none crosses an episode's end. The other arguments are `summarize`'s.

    Args:
        embodiment: A GR00T tag, a GR00T config file or a saved embodiment. By default it is inferred.
        horizon: The steps in a window. By default the embodiment's own, else 16.
    """
    pooled = pool(datasets, episodes, everything, review)
    first, *others = pooled.datasets
    resolved = load_embodiment(first, embodiment, horizon=horizon)
    views = relative_transforms(first, resolved)
    if not views:
        raise _nothing_relative(first, resolved)
    for other in others:
        _require_alike(first, views, other, load_embodiment(other, embodiment, horizon=horizon))
    require_windows([(dataset, dataset.select()) for dataset in pooled.datasets], resolved)
    with unchanged(*pooled.datasets):
        parts = pooled.parts(dict.fromkeys(key for view in views.values() for key in view.keys))
        summaries, findings = summarize_transforms(parts, views, quantiles, histograms)
    if not any(summary.count for summary in summaries.values()):
        raise _too_short(resolved, "those selected are all shorter")
    labels = {
        name: [first.features[view.action.feature].labels[dim] for dim in view.action.dims]
        for name, view in views.items()
    }
    chosen = [Finding("embodiment", "note", " ".join(resolved.notes))] if resolved.inferred else []
    return Summaries(summaries, labels, Findings([*pooled.findings, *findings, *chosen]))


def relative_transforms(dataset: Dataset, embodiment: Embodiment) -> dict[str, RelativeActions]:
    """A view for each group that is relative. Where nobody has said which are, for each that is paired."""
    _require_episodes(dataset)
    return {
        group.name: RelativeActions(group, embodiment.state(group.state), embodiment.action_steps)
        for group in validate_embodiment(dataset, embodiment).actions
        if group.relative or (embodiment.inferred and group.state is not None)
    }


def require_windows(selected: Iterable[tuple[Dataset, Selection]], embodiment: Embodiment) -> None:
    """Refuse, before any row is read, where no selected episode is long enough for one window."""
    longest = 0
    for dataset, selection in selected:
        for id in selection.episodes:
            first, last = selection.trims.get(id, (0, dataset.episodes[id].length - 1))
            longest = max(longest, last - first + 1)
            if longest >= window_frames(embodiment.action_steps):
                return
    raise _too_short(embodiment, f"the longest has {longest:,}")


def _too_short(embodiment: Embodiment, but: str) -> RobolensError:
    frames = counted(window_frames(embodiment.action_steps), "frame")
    return RobolensError(
        f"No episode is long enough for the horizon: a window of {counted(embodiment.horizon, 'step')} "
        f"takes {frames}, and {but}. Choose a shorter horizon."
    )


def _require_episodes(dataset: Dataset) -> None:
    if not dataset.has_episodes:
        raise RobolensError(
            f"{dataset.name} is a pack: its samples name no episode and follow no order in time, so they "
            "make no windows of relative actions. Take the dataset that it was made from."
        )


def _nothing_relative(dataset: Dataset, embodiment: Embodiment) -> RobolensError:
    if embodiment.inferred:
        cause = f"No action of {dataset.name} is paired with a state. {' '.join(embodiment.notes)}"
    else:
        cause = f"No action group of the embodiment {embodiment.name} is relative."
    return RobolensError(
        f"{cause} To choose for yourself, save an embodiment from the explorer's Embodiment view and give it "
        "with --embodiment FILE."
    )


def _require_alike(
    first: Dataset, views: Mapping[str, RelativeActions], other: Dataset, embodiment: Embodiment
) -> None:
    theirs = relative_transforms(other, embodiment)

    def in_other(group: Group) -> list[tuple[str, int]]:
        order = dimension_order(first, other, group.feature)
        return [(group.feature, order[dim] if order else dim) for dim in group.dims]

    def is_alike(view: RelativeActions, their: RelativeActions) -> bool:
        pairs = set(zip(in_other(view.action), in_other(view.state), strict=True))
        places = ([(group.feature, dim) for dim in group.dims] for group in (their.action, their.state))
        same_kind = (view.steps, view.action.pose) == (their.steps, their.action.pose)
        # An embodiment that is named for all datasets gives positions in the first.
        return view == their or (same_kind and pairs == set(zip(*places, strict=True)))

    if differing := [
        name for name, view in views.items() if not (name in theirs and is_alike(view, theirs[name]))
    ]:
        raise RobolensError(
            f"{first.name} and {other.name} differ in the dimensions or pairing of {', '.join(differing)}, "
            "so they cannot be pooled. Take them one at a time, or give one saved embodiment for both."
        )
