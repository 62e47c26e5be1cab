"""`open_dataset`: from a path or a repo id to a `Dataset`, through the registered formats."""

import copy
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from robolens.datasets.arrays import ArrayDataset
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Concatenation, concatenate
from robolens.datasets.feature_names import unused_name
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.open_options import OpenOptions, Use
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.files import typed_path
from robolens.findings import Finding, Findings
from robolens.formats.format import Format, each_format
from robolens.registry import failure, load_failures, registered

DatasetSource = Dataset | str | os.PathLike[str]
DatasetSources = DatasetSource | Iterable[DatasetSource]
PluginFailures = dict[str, Finding]  # by the name of the format whose `detect` raised

_MAX_SEARCHED_PATHS = 500


def open_dataset(
    source: DatasetSource,
    *,
    root: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    force_download: bool = False,
    fps: float | None = None,
    use: Use | None = None,
) -> Dataset:
    """Open a dataset of any registered format. Opening changes nothing.

    Args:
        source: A folder, a file, or a repo id such as "lerobot/pusht". A repo id is looked for in `root`,
            then among the datasets that were downloaded, and last on the Hub.
        root: The dataset's own folder, for a repo id.
        revision: The branch, tag or commit to take from the Hub.
        force_download: Download from the Hub even what is on disk.
        fps: The frame rate of a recording; for a ROS bag, that of the clock on which its topics are put.
        use: A recording's arrays or topics for the `state`, the `action`, the `cameras` or the `others`,
            as in `{"state": ["obs/joint_pos", "obs/gripper_pos"]}`. By default they are chosen by name.
    """
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        raise RobolensError(f"Give one dataset, folder or repo id here, not a {type(source).__name__}.")
    text = os.fspath(source)
    if not text.strip():
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    path, options = typed_path(text if root is None else root), OpenOptions.of(fps, use)
    try:
        if not (isinstance(source, str) and is_repo_id(text)) or (root is None and path.exists()):
            return _open_path(path, options)
        if root is not None:
            path = path / text if (path / text).is_dir() else path
            if path.is_dir() and any(path.iterdir()):
                dataset = _open_path(path, options)
                dataset.name = text
                return dataset
        from robolens.formats.lerobot.hub import open_repo

        return open_repo(download_folder(), text, revision, force_download)
    except (OSError, ValueError) as error:
        raise RobolensError(f"{text} cannot be opened: {getattr(error, 'strerror', error)}.") from error


def open_datasets(sources: DatasetSources, review: object = None) -> list[Dataset]:
    """Open one dataset or several. A `review` is refused with several, since it can be of only one."""
    listed = [sources] if isinstance(sources, Dataset | str | os.PathLike) else sources
    datasets = [open_dataset(source) for source in listed]
    if not datasets:
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    if review is not None and len(datasets) > 1:
        raise RobolensError("A review file belongs to one dataset. Leave it out to use each one's own.")
    return datasets


def with_distinct_names(datasets: Sequence[Dataset]) -> list[Dataset]:
    """The datasets. Those with the same name get that of their parent folder in front, or a number."""
    distinct: list[Dataset] = []
    for each in datasets:
        roots = [other.root for other in datasets if other.name == each.name]
        name = f"{each.root.parent.name}/{each.name}" if each.root and len(set(roots)) > 1 else each.name
        if (name := unused_name(name, [other.name for other in distinct])) != each.name:
            each = copy.copy(each)
            each.name = name
        distinct.append(each)
    return distinct


def open_together(sources: DatasetSources) -> Dataset:
    """One dataset, or several as one, whose episodes are counted from 0 in the order given."""
    datasets = with_distinct_names(open_datasets(sources))
    for other in datasets[1:]:
        first = datasets[0]
        if other.fps != first.fps:
            raise RobolensError(
                f"{other.name} has {other.fps:g} fps and {first.name} has {first.fps:g}, so they cannot be "
                f"taken as one. Merge them with --resample {min(first.fps, other.fps):g}."
            )
    return concatenate(datasets)


def reopen_dataset(dataset: Dataset, options: OpenOptions | None = None) -> Dataset:
    """`dataset` as it is on disk now, with its name, and its own or these `options`. It downloads nothing.

    A dataset without files of its own is returned as it is.
    """
    from robolens.formats.lerobot.reader import LeRobotDataset

    if isinstance(dataset, Concatenation) and all(each.root for each in dataset.sources):
        return open_together(map(reopen_dataset, dataset.sources))
    if (root := dataset.root) is None:
        return dataset
    if not root.exists():
        raise RobolensError(f"The {'file' if root.suffix else 'folder'} {root} is gone.")
    failures: PluginFailures = {}
    if (format := detect_format(root, failures)) is None:
        raise RobolensError(" ".join([f"{root} is not a dataset any more.", *_texts(failures.values())]))
    reopened = _open(format, root, dataset.open_options if options is None else options, failures)
    reopened.name = dataset.name
    if isinstance(dataset, LeRobotDataset) and isinstance(reopened, LeRobotDataset):
        reopened.remote = dataset.remote
    return reopened


def is_repo_id(text: str) -> bool:
    """Whether `text` has the form `owner/name`."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text, re.ASCII))


def download_folder() -> Path:
    """The folder of downloaded datasets, which is LeRobot's own home folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    hugging_face = Path(os.environ.get("HF_HOME") or cache / "huggingface")
    return typed_path(os.environ.get("HF_LEROBOT_HOME") or hugging_face / "lerobot")


def find_downloaded(repo_id: str) -> Path | None:
    """The folder of a repo that is on disk already. This never uses the network."""
    from robolens.formats.lerobot.hub import find_repo

    return find_repo(download_folder(), repo_id)


def is_dataset(path: Path) -> bool:
    """Whether the file or folder `path` is itself a dataset of any format."""
    return detect_format(path) is not None


def detect_format(path: Path, failures: PluginFailures | None = None) -> Format | None:
    """The first format that accepts `path`. A plug-in that raises is passed over and put in `failures`."""
    for format in each_format():
        try:
            if format.detect(path):
                return format
        except Exception as error:
            if format.is_built_in:
                raise
            if failures is not None:
                failures.setdefault(format.name, failure(f"The format {format.name}", error))
    return None


def _open_path(path: Path, options: OpenOptions) -> Dataset:
    failures: PluginFailures = {}
    root, format = _locate(path, failures)
    return _open(format, root, options, failures)


def _open(format: Format, root: Path, options: OpenOptions, failures: PluginFailures) -> Dataset:
    dataset = format.open_with(root, options) if format.is_built_in else _open_with_plugin(format, root)
    if options.use and not dataset.roles:
        raise RobolensError(
            f"{root} is in the format {format.label}, which has keys of its own. --use is for HDF5, Zarr, "
            "RLDS and ROS bags."
        )
    if failures:
        # Only warnings: an error among a dataset's findings means that some of its rows cannot be read.
        warnings = (replace(each, severity="warning") for each in failures.values())
        vars(dataset)["findings"] = Findings([*dataset.findings, *warnings])
    return dataset


def _open_with_plugin(format: Format, root: Path) -> Dataset:
    """The plug-in's dataset, with its format, and with a root and a fingerprint if it has none."""
    before_reading = Fingerprint.take(root.parent, [root.name])
    subject, way_out = f"{root} cannot be opened. The format {format.name}", "Mend the file or the plug-in."
    try:
        dataset = format.open(root)
    except (CancelledError, DatasetChangedError):
        raise
    except Exception as error:
        raise RobolensError(f"{failure(subject, error).text} {way_out}") from error
    if not isinstance(dataset, Dataset):
        raise RobolensError(f"{subject} returned a {type(dataset).__name__}, not a Dataset. {way_out}")
    dataset = copy.copy(dataset)  # the plug-in may return the same object every time
    if dataset.root is None:
        dataset.root, dataset.fingerprint = root, before_reading
        if getattr(dataset, "name", None) in (None, ArrayDataset.format):  # it was given no name
            dataset.name = root.name
    dataset.format, dataset.format_label = format.name, format.label
    return dataset


def _locate(given: Path, failures: PluginFailures) -> tuple[Path, Format]:
    """The dataset at `given`, the one that `given` is a part of, or the only one beneath it."""
    if not given.exists():
        raise RobolensError(
            f"{given} does not exist. Give a dataset's folder, or a repo id such as lerobot/pusht."
        )
    path = Path(os.path.abspath(given))  # noqa: PTH100 - a link keeps the name that the user knows
    if format := detect_format(path, failures):
        return path, format
    for pattern in (pattern for format in registered(Format) for pattern in format.inner_paths):
        if path.match(pattern) and (format := detect_format(root := path.parents[pattern.count("/")])):
            return root, format
    for level in _levels_beneath(path):
        found = [(child, format) for child in level if (format := detect_format(child, failures))]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(given / child.relative_to(path)) for child, _ in found[:10])
            raise RobolensError(f"{given} holds {len(found)} datasets. Name one of them: {names}.")
    formats = "; ".join(f"{f.label} ({f.expects})" if f.expects else f.label for f in registered(Format))
    message = f"{given} is not a dataset. Give a repo id, or a path in one of these formats: {formats}."
    raise RobolensError(" ".join([message, *_texts([*failures.values(), *load_failures()])]))


def _levels_beneath(path: Path) -> Iterator[list[Path]]:
    """The folders and files in `path`, and then the folders in those folders."""
    children = _children(path)
    folders = list(islice(filter(os.path.isdir, children), _MAX_SEARCHED_PATHS))
    yield folders + list(islice(filter(os.path.isfile, children), _MAX_SEARCHED_PATHS))
    grandchildren = (child for folder in folders for child in _children(folder))
    yield list(islice(filter(os.path.isdir, grandchildren), _MAX_SEARCHED_PATHS))


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    except OSError:
        return []


def _texts(findings: Iterable[Finding]) -> list[str]:
    return [each.text for each in findings]
