"""WebDataset training packs: tar shards of samples, which are read in place and never extracted."""

from collections.abc import Sequence
from pathlib import Path

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.formats.format import Format
from robolens.formats.webdataset import layout
from robolens.registry import register


@register
class WebDatasetFormat(Format):
    name, label, versions = "webdataset", "WebDataset training pack", ("pack",)
    expects = "manifest.json and shards"
    file_pattern = r"(manifest|tasks)\.json"
    inner_paths = (layout.MANIFEST,)

    @property
    def checks(self) -> Sequence[type[Check]]:  # type: ignore[override]
        from robolens.formats.webdataset import batches, checks

        return checks.SampleCheck, batches.BatchCheck

    def detect(self, path: Path) -> bool:
        return layout.is_pack(path)

    def open(self, path: Path) -> Dataset:
        from robolens.formats.webdataset.reader import PackDataset

        return PackDataset(path)
