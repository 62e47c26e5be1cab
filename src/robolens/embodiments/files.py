"""The files that an embodiment can be saved as."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.embodiments.gr00t.export import config_text, for_gr00t, modality_text
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import refuse_newer_embodiment, to_text
from robolens.embodiments.wallx import keys_text
from robolens.errors import RobolensError, unknown
from robolens.files import typed_path, write_together
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.formats.outputs import refuse_dataset_file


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

    def require_writable(self, dataset: Dataset, path: Path) -> None:
        """Raise if `path` is another of a dataset's own files, or an embodiment of a newer robolens."""
        refuse_newer_embodiment(path)
        own = dataset.metadata_folder if self.in_dataset else None
        if own is None or path.parent.resolve() != own.resolve():
            refuse_dataset_file(path)
        elif find_hub_snapshot(own):
            raise RobolensError(
                f"{dataset.name} is in the Hub cache, so nothing is written there. Choose another folder."
            )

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


FILES_OF = {"robolens": ("robolens",), "gr00t": ("modality.json", "GR00T config"), "wallx": ("wall-x keys",)}
"""The `FILE_TYPES` that each trainer needs."""


def write_embodiment(
    dataset: DatasetSource,
    trainer: str = "robolens",
    output_dir: str | os.PathLike[str] | None = None,
    *,
    embodiment: EmbodimentSource = None,
) -> dict[Path, Path | None]:
    """Write the files that describe an embodiment. Returns each, with the backup of what it replaced.

    Args:
        trainer: `gr00t` for `modality.json` and a config, `wallx` for its keys, or `robolens` for all.
        output_dir: By default `modality.json` goes to `meta/`, and the rest to the working directory.
        embodiment: A tag, a file or an embodiment. By default the dataset's own, else an inferred one.
    """
    dataset = open_dataset(dataset)
    if trainer not in FILES_OF:
        raise unknown("kind of file", trainer, FILES_OF)
    with unchanged(dataset):
        loaded, contents = load_embodiment(dataset, embodiment), {}
        for each in map(FILE_TYPES.__getitem__, FILES_OF[trainer]):
            folder = each.folder(dataset) if output_dir is None else typed_path(output_dir)
            each.require_writable(dataset, path := folder / each.file_name(loaded))
            contents[path] = each.text(dataset, loaded)
    return dict.fromkeys(contents) | write_together(contents, way_out="Give another --output-dir.")
