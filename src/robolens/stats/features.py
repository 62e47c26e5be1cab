"""Statistics of features, as they are stored."""

import os
from collections.abc import Iterable, Iterator, Sequence

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.stats.engine import DEFAULT_QUANTILES, summarize_transforms
from robolens.stats.pooling import Sources, pool
from robolens.stats.summary import Summaries
from robolens.stats.transforms import Column


def summarize(
    datasets: Sources,
    features: str | Iterable[str] | None = None,
    *,
    episodes: Episodes = None,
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
        quantiles: Between 0 and 1. They equal `numpy.quantile` on all values in float64.
        histograms: Whether to count them too. `plot()` needs them; going without is faster.
        everything: Take dropped episodes and trimmed frames too.
        review: The file of verdicts, if not the dataset's own.
    """
    pooled = pool(datasets, episodes, everything, review)
    first = pooled.datasets[0]
    if features is None:
        keys = [
            key for key in first.numeric_keys if all(key in each.numeric_keys for each in pooled.datasets)
        ]
    else:
        keys = [features] if isinstance(features, str) else list(features)
    if not keys:
        raise RobolensError(f"No feature is selected. Choose from: {', '.join(first.numeric_keys)}.")
    notes = list(_not_shared(keys, pooled.datasets)) if features is None else []
    with unchanged(*pooled.datasets):
        summaries, findings = summarize_transforms(
            pooled.parts(keys), {key: Column(key) for key in keys}, quantiles, histograms
        )
    labels = {key: first.features[key].labels for key in keys}
    return Summaries(summaries, labels, Findings([*pooled.findings, *findings, *notes]))


def _not_shared(keys: Sequence[str], datasets: Sequence[Dataset]) -> Iterator[Finding]:
    if others := sorted({key for dataset in datasets for key in dataset.numeric_keys} - set(keys)):
        yield Finding(
            "pooled_features", "warning", f"Left out, since not every dataset has them: {', '.join(others)}."
        )
