"""Raw YAM recordings: a folder for each episode, and a file for each frame."""

from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.format import Format
from robolens.formats.yam import layout
from robolens.formats.yam.checks import PictureFileCheck
from robolens.registry import register


@register
class YamFormat(Format):
    name, label, versions = "yam", "Raw YAM recording", ("raw",)
    checks = (PictureFileCheck,)
    expects = "numbered episode folders"
    file_pattern = r"\d+/metadata\.json"

    def detect(self, path: Path) -> bool:
        return path.is_dir() and layout.is_recording(path)

    def open(self, path: Path) -> Dataset:
        from robolens.formats.yam.reader import RawDataset

        return RawDataset(path)

    def open_with(self, path: Path, options: OpenOptions) -> Dataset:
        dataset = self.open(path)
        dataset.fps = options.fps or dataset.fps
        dataset.open_options = OpenOptions(options.fps)
        return dataset
