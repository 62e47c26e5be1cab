"""The files that an embodiment can be saved as."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.embodiments.gr00t.export import config_text, for_gr00t, modality_text
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import VERSION, from_document, is_saved, to_text
from robolens.embodiments.wallx import keys_text
from robolens.errors import RobolensError
from robolens.files import as_int, read_json


@dataclass(frozen=True)
class EmbodimentFileType:
    """One type of file.

    Attributes:
        name: The file's name, where `{}` stands for the embodiment's name.
        about: A sentence on what it holds.
        text: Gives its content.
        use: Gives the arguments of a robolens command that reads the file at a path.
        in_dataset: Whether it belongs in the dataset's metadata folder.
    """

    name: str
    about: str
    text: Callable[[Dataset, Embodiment], str]
    use: Callable[[str, Embodiment], list[str]]
    in_dataset: bool = False

    def file_name(self, embodiment: Embodiment) -> str:
        """A name that any file system takes, and that Python can import."""
        return self.name.format(re.sub(r"\W+", "_", embodiment.name).strip("_").lower()[:60] or "robot")

    def folder(self, dataset: Dataset) -> Path:
        """The folder that it is saved in by default."""
        return (dataset.metadata_folder if self.in_dataset else None) or Path.cwd()


def _norm_gr00t(file: str, embodiment: Embodiment) -> list[str]:
    config = for_gr00t(embodiment).config
    assert config is not None
    tag = TAG_NAMES[config.tag]
    return ["norm", "gr00t", "DATASET", "--embodiment-tag", tag, "--modality-config-path", file]


FILE_TYPES = {
    "robolens": EmbodimentFileType(
        "{}_embodiment.json",
        "All that is set here. Every command takes it.",
        lambda dataset, embodiment: to_text(embodiment),
        lambda file, embodiment: ["stats", "DATASET", "--relative", "--embodiment", file],
    ),
    "modality.json": EmbodimentFileType(
        "modality.json",
        "The groups' slices, which GR00T reads from the meta folder.",
        modality_text,
        lambda file, embodiment: ["check", "DATASET"],
        in_dataset=True,
    ),
    "GR00T config": EmbodimentFileType(
        "{}_config.py",
        "How each group is learned. It needs modality.json too.",
        config_text,
        _norm_gr00t,
    ),
    "wall-x keys": EmbodimentFileType(
        "{}_wallx_keys.json",
        "The groups' slices, under the names that wall-x gives them.",
        keys_text,
        lambda file, embodiment: ["norm", "wallx", "DATASET", "--keys", file, "--output-dir", "."],
    ),
}


def refuse_newer_embodiment(path: Path) -> None:
    """Raise if `path` holds an embodiment that a newer robolens saved."""
    try:
        document = read_json(path)
    except RobolensError:
        return
    if is_saved(document) and (as_int(document.get("version")) or 0) > VERSION:
        from_document(document, str(path))  # raises, and says to upgrade
