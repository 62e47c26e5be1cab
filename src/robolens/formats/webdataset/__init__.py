"""WebDataset training packs: tar shards of samples, which are read in place and never extracted."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from robolens.datasets.check import Check, PackOptions
from robolens.datasets.dataset import Dataset
from robolens.display import counted
from robolens.findings import Finding
from robolens.formats.format import Format
from robolens.formats.webdataset import layout
from robolens.registry import register

if TYPE_CHECKING:
    from robolens.formats.webdataset.reader import PackDataset


@register
class WebDatasetFormat(Format):
    name, label, versions = "webdataset", "WebDataset training pack", ("pack",)
    expects = "manifest.json and shards"
    file_pattern = r"(manifest|tasks)\.json"
    inner_paths = (layout.MANIFEST,)

    @property
    def checks(self) -> Sequence[type[Check]]:  # type: ignore[override]
        from robolens.formats.webdataset import checks

        return checks.SampleCheck, checks.DuplicateKeyCheck, checks.ManifestCountCheck, checks.WidthCheck

    def detect(self, path: Path) -> bool:
        return layout.is_pack(path)

    def open(self, path: Path) -> Dataset:
        from robolens.formats.webdataset.reader import PackDataset

        return PackDataset(path)

    def describe_pack(self, dataset: Dataset, opened: int) -> str:
        pack = cast("PackDataset", dataset)
        counts = f"{counted(len(pack.shards), 'shard')}, {counted(pack.frames, 'sample')} ({opened:,} opened)"
        return (
            f"{counts}, state {s.state}, action {s.action}, chunk {s.chunk}" if (s := pack.sizes) else counts
        )

    def check_batches(self, datasets: Sequence[Dataset], options: PackOptions, sound: bool) -> list[Finding]:
        from robolens.formats.webdataset.batches import check_batches, check_mixing

        packs = cast("Sequence[PackDataset]", datasets)
        return list(check_mixing(packs)) or list(check_batches(packs, options) if sound else ())
