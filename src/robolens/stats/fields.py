"""Statistics under the field names that trainers' files use, such as `mean` and `q01`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.findings import Findings
from robolens.stats.engine import summarize_arrays, summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column, LastAxis

Statistics = dict[str, np.ndarray]
"""One feature's statistics by field, as in `{"mean": [dims], "q01": [dims], "count": [1]}`."""


@cache
def quantile_of(field: str) -> float | None:
    """The quantile that a field such as `q01` or `q999` stands for."""
    if not re.fullmatch(r"q[0-9]{2,6}", field):
        return None
    return 1.0 if field == "q100" else float(f"0.{field[1:]}")


def quantiles_of(fields: Iterable[str]) -> list[float]:
    """The quantiles that `fields` need, rising."""
    return sorted({quantile for field in fields if (quantile := quantile_of(field)) is not None})


def is_computable(field: str) -> bool:
    """Whether a stored field is one that can be computed from the frames."""
    return field in ("count", "mean", "std", "min", "max") or quantile_of(field) is not None


def statistics_of(summary: Summary, fields: Iterable[str]) -> Statistics:
    """The statistics of `summary` that have the names `fields`."""
    statistics = {}
    for field in fields:
        if (quantile := quantile_of(field)) is not None:
            statistics[field] = summary.quantile(quantile)
        elif field == "count":
            statistics[field] = np.array([summary.count])
        elif field == "delta":
            statistics[field] = summary.max - summary.min
        elif field == "delta_q99_q01":
            statistics[field] = summary.quantile(0.99) - summary.quantile(0.01)
        else:
            statistics[field] = getattr(summary, field)
    return statistics


def array_statistics(arrays: Mapping[str, np.ndarray], fields: Sequence[str]) -> dict[str, Statistics]:
    """`fields` of each `[rows, ...]` array in memory, such as the columns of one episode.

    Masked values, NaN and infinity are left out. A dimension that has no other value gets zeros.
    """
    summaries = summarize_arrays(arrays, quantiles_of(fields), empty=0.0)
    return {key: statistics_of(summary, fields) for key, summary in summaries.items()}


def dataset_statistics(
    dataset: Dataset, fields: Sequence[str], last_axis: bool = False
) -> tuple[dict[str, Statistics], Findings]:
    """The same for every numeric feature of a dataset, and findings on the values that were left out.

    Args:
        last_axis: Pool all axes of a feature but the last, so that `[2, 3]` has statistics of `[3]`.
    """
    transforms = {key: LastAxis(key) if last_axis else Column(key) for key in dataset.numeric_keys}
    summaries, findings = summarize_transforms(
        dataset.parts(), transforms, quantiles_of(fields), histograms=False
    )
    return {
        key: {field: np.nan_to_num(values) for field, values in statistics_of(summary, fields).items()}
        for key, summary in summaries.items()
    }, findings
