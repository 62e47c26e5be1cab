"""The version label and the path templates, against the files."""

from collections.abc import Iterator

from robolens.display import counted
from robolens.findings import Finding
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.reader import LeRobotDataset

INFO = "meta/info.json"


def check_version(dataset: LeRobotDataset) -> Iterator[Finding]:
    label = dataset.info.get("codebase_version")
    if f"v{str(label).strip().lower().removeprefix('v')}" != dataset.format:
        said = "gives no codebase_version" if label is None else f"says that this is {label!r:.40}"
        yield Finding(
            "version_label",
            "error",
            f"{INFO} {said}, but the files are laid out as {dataset.format}.",
            path=INFO,
            remedy=f'Set "codebase_version" to "{dataset.format}".',
        )
    if leftovers := dataset.layout.leftovers:
        yield Finding(
            "leftover_layout",
            "warning",
            f"Beside the {dataset.format} rows, {counted(len(leftovers), 'file')} of another version "
            f"remain, such as {leftovers[0]}. They are not counted.",
            path=leftovers[0],
            remedy="Move them out of the dataset: a trainer that loads every parquet file counts them twice.",
        )


def check_templates(dataset: LeRobotDataset) -> Iterator[Finding]:
    used = {"data_path": dataset.layout.data_template}
    if any(feature.dtype == "video" for feature in dataset.features.values()):
        used["video_path"] = dataset.layout.video_template
    for key, template in used.items():
        declared = dataset.info.get(key)
        if not isinstance(declared, str) or safe_path(declared.strip()) != template:
            yield Finding(
                "path_template",
                "error",
                f"{INFO} gives {declared!r:.120} for {key}, which names no {dataset.format} file "
                "inside the dataset.",
                path=INFO,
                remedy=f'Set "{key}" to "{template}", which was used instead.',
            )
