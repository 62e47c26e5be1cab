"""WebDataset training packs: tar shards of samples, read in place and never extracted."""

from pathlib import Path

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

    def detect(self, path: Path) -> bool:
        return path.is_dir() and layout.recognises(path)

    def open(self, path: Path) -> Dataset:
        from robolens.formats.webdataset.reader import PackDataset

        return PackDataset(path)
