"""Statistics of features, as they are stored."""

import os
from collections.abc import Iterable

from robolens.datasets.derived import require_poolable
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.opening import DatasetSources, open_datasets
from robolens.stats.engine import DEFAULT_QUANTILES, summarize_transforms
from robolens.stats.pooling import Tasks, pool_kept
from robolens.stats.summary import Summaries
from robolens.stats.transforms import Column


def summarize(
    datasets: DatasetSources,
    features: str | Iterable[str] | None = None,
    *,
    episodes: Episodes = None,
    task: Tasks = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    histograms: bool = True,
    everything: bool = False,
    review: str | os.PathLike[str] | None = None,
) -> Summaries:
    """Exact statistics of each dimension, over one dataset or pooled over several.

    Dimensions are matched by name, and stand in the first dataset's order.

    Args:
        features: The keys to summarise; by default every numeric one that the datasets share.
        episodes: Ids, or text as in "0-9,12"; by default all.
        task: Only the episodes with this text, or with one of several.
        quantiles: Between 0 and 1. They equal `numpy.quantile` on all values in float64.
        histograms: Whether to count them too. `plot()` needs them; going without is faster.
        everything: Take dropped episodes and trimmed frames too.
        review: The file of verdicts, if not the dataset's own.
    """
    opened = open_datasets(datasets, review)
    pooled, findings = pool_kept(opened, episodes, everything, review, task)
    if features is None:
        keys = pooled.numeric_keys
        if others := sorted({key for dataset in opened for key in dataset.numeric_keys} - set(keys)):
            message = f"Left out, since not every dataset has them: {join_names(others)}."
            findings.append(Finding("pooled_features", "warning", message))
    else:
        keys = [features] if isinstance(features, str) else list(features)
    if not keys:
        raise RobolensError(f"No feature is selected. Choose from: {', '.join(opened[0].numeric_keys)}.")
    require_poolable(opened, keys)
    with unchanged(pooled):
        columns = {key: Column(key) for key in keys}
        summaries, of_rows = summarize_transforms(pooled.parts(), columns, quantiles, histograms)
    labels = {key: pooled.features[key].labels for key in keys}
    return Summaries(summaries, labels, Findings([*findings, *of_rows]))
