"""Whether a pack's values look normalised, as the trainer takes them to be."""

from collections.abc import Iterator, Sequence

import numpy as np

from robolens.display import dimensions_named, number
from robolens.findings import Finding
from robolens.formats.webdataset.reader import ACTION, STATE, PackDataset, ShardPart
from robolens.stats.engine import summarize_transforms
from robolens.stats.transforms import Column

_MOST_MEAN, _LEAST_STD, _MOST_STD = 5, 1e-6, 50
_NAMES = {STATE: "state", ACTION: "first action"}


def normalised_findings(pack: PackDataset, parts: Sequence[ShardPart]) -> Iterator[Finding]:
    """Each dimension of the states and first actions in `parts` must have a modest mean and spread."""
    summaries, _ = summarize_transforms(parts, {key: Column(key) for key in _NAMES}, quantiles=())
    for key, summary in summaries.items():
        mean, std = np.abs(summary.mean), summary.std
        if (wild := np.flatnonzero((mean > _MOST_MEAN) | (std > _MOST_STD))).size:
            worst = wild[np.maximum(mean / _MOST_MEAN, std / _MOST_STD)[wild].argmax()]
            yield Finding(
                "pack_not_normalised",
                "error",
                f"The {_NAMES[key]} of {pack.root} is not normalised in {dimensions_named(wild.tolist())}: "
                f"dimension {worst} has mean {number(summary.mean[worst])} and std {number(std[worst])}, "
                f"where |mean| may reach {_MOST_MEAN} and std {_MOST_STD}.",
                feature=key,
                dimension=worst,
                remedy="Normalise with this dataset's own statistics before packing.",
            )
        if summary.count > 1 and (constant := np.flatnonzero(std <= _LEAST_STD)).size:
            yield Finding(
                "pack_constant",
                "warning",
                f"The {_NAMES[key]} of {pack.root} is constant in {dimensions_named(constant.tolist())}, "
                f"over the {summary.count:,} samples opened.",
                feature=key,
                dimension=constant[0],
                remedy="That is fine for a joint that never moves; else look at the packer.",
            )
