"""Statistics of actions relative to the state, for each step of the horizon."""

import os
from collections.abc import Iterable, Mapping

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import order_in, require_poolable
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.display import pluralize
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment, Group
from robolens.embodiments.validation import validate_embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.opening import DatasetSources, open_datasets
from robolens.stats.engine import DEFAULT_QUANTILES, summarize_transforms
from robolens.stats.pooling import Tasks, pool_kept
from robolens.stats.summary import Summaries
from robolens.stats.windows import RelativeActions, window_frames


def summarize_relative(
    datasets: DatasetSources,
    embodiment: EmbodimentSource = None,
    *,
    horizon: int | None = None,
    episodes: Episodes = None,
    task: Tasks = None,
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
    opened = open_datasets(datasets, review)
    pooled, findings = pool_kept(opened, episodes, everything, review, task)
    first, *others = opened
    loaded = load_embodiment(first, embodiment, horizon=horizon)
    transforms = relative_transforms(first, loaded)
    if not transforms:
        raise _nothing_relative_error(first, loaded)
    for other in others:
        _require_same_groups(first, transforms, other, load_embodiment(other, embodiment, horizon=horizon))
    require_window(opened, loaded)
    require_poolable(opened, (key for each in transforms.values() for key in each.keys))
    with unchanged(pooled):
        summaries, of_rows = summarize_transforms(pooled.parts(), transforms, quantiles, histograms)
    if not any(summary.count for summary in summaries.values()):
        raise _too_short_error(loaded, "those selected are all shorter")
    labels = {
        name: [first.features[each.action.feature].labels[dim] for dim in each.action.dims]
        for name, each in transforms.items()
    }
    if loaded.inferred:
        message, *details = loaded.notes or ["The embodiment is inferred."]
        findings.append(Finding("embodiment", "note", message, details=tuple(details)))
    return Summaries(summaries, labels, Findings([*findings, *of_rows]))


def relative_transforms(dataset: Dataset, embodiment: Embodiment) -> dict[str, RelativeActions]:
    """A transform for each relative group; in an inferred embodiment, for each group that has a state."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"{dataset.name} is a {dataset.stored_datasets[0].format_label}: its samples have no episode and "
            "no order in time, so they make no windows of relative actions. Take the dataset that it was "
            "made from."
        )
    return {
        group.name: RelativeActions(group, embodiment.state(group.state), embodiment.action_steps)
        for group in validate_embodiment(dataset, embodiment).actions
        if group.relative or (embodiment.inferred and group.state is not None)
    }


def require_window(datasets: Iterable[Dataset], embodiment: Embodiment) -> None:
    """Raise, before any row is read, if no episode is long enough for one window."""
    longest = max(episode.length for dataset in datasets for episode in dataset.episodes.values())
    if longest < window_frames(embodiment.action_steps):
        raise _too_short_error(embodiment, f"the longest has {longest:,}")


def _too_short_error(embodiment: Embodiment, lengths: str) -> RobolensError:
    frames = pluralize(window_frames(embodiment.action_steps), "frame")
    return RobolensError(
        f"No episode is long enough for the horizon: a window of {pluralize(embodiment.horizon, 'step')} "
        f"takes {frames}, and {lengths}. Choose a shorter horizon."
    )


def _nothing_relative_error(dataset: Dataset, embodiment: Embodiment) -> RobolensError:
    if embodiment.inferred:
        cause = f"No action of {dataset.name} is paired with a state. {' '.join(embodiment.notes)}"
    else:
        cause = f"No action group of the embodiment {embodiment.name} is relative."
    return RobolensError(
        f"{cause} To choose for yourself, save an embodiment from the explorer's Embodiment view and give it "
        "with --embodiment FILE."
    )


def _require_same_groups(
    first: Dataset, transforms: Mapping[str, RelativeActions], other: Dataset, embodiment: Embodiment
) -> None:
    theirs = relative_transforms(other, embodiment)

    def dimensions_in_other(group: Group) -> list[tuple[str, int]]:
        order = order_in(first, other, group.feature)
        return [(group.feature, order[dim] if order else dim) for dim in group.dims]

    def is_same(our: RelativeActions, their: RelativeActions) -> bool:
        pairs = set(zip(dimensions_in_other(our.action), dimensions_in_other(our.state), strict=True))
        their_pairs = set(zip(their.action.dimensions, their.state.dimensions, strict=True))
        same_kind = (our.steps, our.action.pose) == (their.steps, their.action.pose)
        # An embodiment that is named for all datasets gives positions in the first.
        return our == their or (same_kind and pairs == their_pairs)

    if differing := [
        name for name, our in transforms.items() if not (name in theirs and is_same(our, theirs[name]))
    ]:
        raise RobolensError(
            f"{first.name} and {other.name} differ in the dimensions or pairing of {', '.join(differing)}, "
            "so they cannot be pooled. Take them one at a time, or give one saved embodiment for both."
        )
