"""Checking training packs, which hold samples and no episodes: each pack alone, and then all together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.check import CheckContext, PackOptions
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.keys import find_keys
from robolens.display import counted, dimensions_named, number
from robolens.findings import Finding, Findings, fold
from robolens.formats.checking import checks_of_format
from robolens.formats.format import format_of
from robolens.stats.engine import summarize_transforms
from robolens.stats.transforms import Column

_MAX_MEAN, _MIN_STD, _MAX_STD = 5, 1e-6, 50


@dataclass(frozen=True)
class CheckedPack:
    """The result for one pack. `opened` counts the samples that were opened, and `description` sums it up."""

    dataset: Dataset
    opened: int
    description: str
    findings: Findings


@dataclass(frozen=True)
class PackReport:
    """The result for each pack, and for batches of all of them.

    Attributes:
        batches: How many batches of `batch_size` were made. It is 0 unless all fit the trainer's schema.
    """

    packs: tuple[CheckedPack, ...]
    batches: int
    batch_size: int
    batch_findings: Findings

    @property
    def findings(self) -> Findings:
        """Those of every pack, and of the batches."""
        return Findings([*(each for pack in self.packs for each in pack.findings), *self.batch_findings])


def check_packs(datasets: Sequence[Dataset], options: PackOptions) -> PackReport:
    """Run the format's checks on each pack, and test its values. If all are sound, make batches of them."""
    with unchanged(*datasets):
        packs = tuple(_check_pack(dataset, options) for dataset in datasets)
        sound, format = all(pack.findings.ok for pack in packs), format_of(datasets[0])
        findings = None
        if options.batches and format and all(format_of(dataset) is format for dataset in datasets):
            findings = format.check_batches(datasets, options, sound)
    batches = options.batches if sound and findings == [] else 0
    return PackReport(packs, batches, options.batch_size, Findings(findings or ()))


def _check_pack(dataset: Dataset, options: PackOptions) -> CheckedPack:
    parts = dataset.sample_parts(options.samples)
    findings = [*CheckContext(dataset, checks_of_format(dataset), pack_options=options).findings()]
    findings += dataset.findings
    if dataset.is_normalized:
        findings += _check_normalized(dataset, parts)
    opened, format = sum(part.rows for part in parts), format_of(dataset)
    description = format and format.describe_pack(dataset, opened)
    return CheckedPack(dataset, opened, description or counted(opened, "sample"), fold(findings))


def _check_normalized(dataset: Dataset, parts: Sequence[Part]) -> Iterator[Finding]:
    """Each dimension of the states and actions in `parts` must have a small mean and a moderate spread."""
    names = {
        key: name for key, name in zip(find_keys(dataset), ("state", "first action"), strict=True) if key
    }
    if not names:
        return
    summaries, _ = summarize_transforms(parts, {key: Column(key) for key in names}, quantiles=())
    for key, summary in summaries.items():
        mean, std = np.abs(summary.mean), summary.std
        if (large := np.flatnonzero((mean > _MAX_MEAN) | (std > _MAX_STD))).size:
            worst = large[np.maximum(mean / _MAX_MEAN, std / _MAX_STD)[large].argmax()]
            yield Finding(
                "pack_not_normalised",
                "error",
                f"The {names[key]} is not normalised in {dimensions_named(large.tolist())}: "
                f"dimension {worst} has mean {number(summary.mean[worst])} and std {number(std[worst])}.",
                feature=key,
                dimension=worst,
                details=(f"The mean must be within ±{_MAX_MEAN}, and the std at most {_MAX_STD}.",),
                remedy="Normalise with this dataset's own statistics before packing.",
            )
        if summary.count > 1 and (constant := np.flatnonzero(std <= _MIN_STD)).size:
            yield Finding(
                "pack_constant",
                "warning",
                f"The {names[key]} is constant in {dimensions_named(constant.tolist())}, "
                f"over the {summary.count:,} samples opened.",
                feature=key,
                dimension=constant[0],
                remedy="That is fine for a joint that never moves. Otherwise check the program that packs.",
            )
