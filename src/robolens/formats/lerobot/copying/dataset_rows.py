"""The rows of any dataset, read through `Dataset`: its numeric features, its tasks and its images."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import number_dtype, to_ids
from robolens.datasets.batching import by_size
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import dimension_order
from robolens.datasets.features import BOOKKEEPING
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.numeric_columns import STORABLE_DTYPES, NumericColumns
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.stored_rows import StoredTypes
from robolens.formats.lerobot.copying.tasks import TaskTable
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, EpisodeRows
from robolens.video.clips import PictureSequence

_VALUES_AT_ONCE = 1 << 22
_MEASURED_FIELDS = ("dtype", "shape", "names", "info", "video_info")
_OTHER_ENTRY = ItemNotice("Left behind, because the copy has the first dataset's entry", KEEP_SOURCE)
_OWN_TASK_IDS = ItemNotice("Replaced by the id of each episode's task", KEEP_SOURCE)


class DatasetRows:
    """The episodes of `dataset`, one at a time. Each column's type holds the values of all sources.

    Args:
        sources: The numeric columns of each source, in the order of the episodes.
        types: The stored column types of the LeRobot sources.
        images: For each camera that is stored in the rows, the pictures of each episode.
        accepted: The checks whose errors the user has accepted.

    Attributes:
        features: The copy's entries of `info.json`, cameras included.
    """

    def __init__(
        self,
        dataset: Dataset,
        sources: Sequence[NumericColumns],
        types: Collection[StoredTypes],
        tasks: TaskTable,
        images: Mapping[str, Sequence[PictureSequence]],
        accepted: Collection[str],
    ) -> None:
        self._dataset, self._sources, self._tasks = dataset, sources, tasks
        self._images, self._accepted, self._ids = images, accepted, list(dataset.episodes)
        self._dtypes: dict[str, str] = {}
        self.features: dict[str, Mapping[str, Any]] = {}
        stored = [each.renumbering.dataset for each in sources]
        for key, feature in dataset.features.items():
            declared = dict(feature.declared) if isinstance(stored[0], LeRobotDataset) else {}
            if feature.is_camera:
                self.features[key] = declared | {"dtype": "image" if key in images else "video"}
            elif (
                key not in BOOKKEEPING and feature.is_numeric and (dtype := _common_dtype(key, stored, types))
            ):
                for each in stored:
                    dimension_order(dataset, each, key)  # raises before any video is written
                names = declared.get("names") if declared and feature.names else list(feature.names) or None
                self.features[key] = declared | {"dtype": dtype, "shape": list(feature.shape), "names": names}
                self._dtypes[key] = dtype
        for source in sources:
            self._account_for_features(source)

    def __iter__(self) -> Iterator[EpisodeRows]:
        width = sum(self._dataset.features[key].width for key in self._dtypes) or 1
        for source in self._sources:
            renumbering = source.renumbering
            episodes = map(renumbering.kept_frames, renumbering.episodes)
            for batch in by_size(episodes, lambda kept: kept.count * width, _VALUES_AT_ONCE):
                for kept, values in zip(batch, self._read_batch(source, batch), strict=True):
                    new_id = renumbering.episodes[kept.episode]
                    columns = {key: self._copy_column(source, key, kept, values[key]) for key in self._dtypes}
                    images = {key: _encode_images(each[new_id]) for key, each in self._images.items()}
                    tasks = self._tasks.episode_tasks(kept, *self._stored_task_ids(source, kept, values))
                    yield EpisodeRows({**columns, **images}, *tasks)

    def _account_for_features(self, source: NumericColumns) -> None:
        inventory, stored = source.inventory, source.renumbering.dataset
        copied = [key for key in inventory.pending(ItemKind.FEATURE) if key in (*self.features, *BOOKKEEPING)]
        inventory.mark_copied(ItemKind.FEATURE, copied)
        for key in self._dtypes:
            source.note_references(key)
        for key, entry in self.features.items() if isinstance(stored, LeRobotDataset) else ():
            own = stored.features[key].declared.items()
            lost = (name for name, value in own if name not in _MEASURED_FIELDS and entry.get(name) != value)
            inventory.leave_behind(
                ItemKind.INFO_FIELD, (f"features/{key}/{name}" for name in lost), _OTHER_ENTRY
            )

    def _read_batch(self, source: NumericColumns, batch: Sequence[KeptFrames]) -> list[dict[str, np.ndarray]]:
        """The numeric columns of each episode, and its `task_index` if all sources have one."""
        keys = [key for key in self._dataset.numeric_keys if key in self._dtypes or key == "task_index"]
        ids = [self._ids[source.renumbering.episodes[kept.episode]] for kept in batch]
        by_stored_id = {kept.episode: kept for kept in batch}
        loaded: dict[int, dict[str, np.ndarray]] = {}
        for block in (block for part in self._dataset.parts(ids) for block in part.blocks(keys)):
            for finding in block.findings:
                self._refuse_unreadable(source, finding, by_stored_id)
            loaded |= {id: {key: block[key][rows] for key in keys} for id, rows in block.spans()}
        for id, kept in zip(ids, batch, strict=True):
            if id not in loaded:
                raise source.cannot_copy("The data", kept.episode, "its rows cannot be read")
        return [loaded[id] for id in ids]

    def _refuse_unreadable(
        self, source: NumericColumns, finding: Finding, batch: Mapping[int, KeptFrames]
    ) -> None:
        """Raise for an error in reading kept frames, unless the user has accepted it."""
        if finding.severity == "error" and finding.check not in self._accepted:
            for kept in (batch[id] for id in finding.episodes if id in batch):
                first, last = finding.frames or (kept.first, kept.last)
                if first <= kept.last and last >= kept.first:
                    raise source.cannot_copy(
                        finding.feature or "The data", kept.episode, finding.text.rstrip(".")
                    )

    def _copy_column(
        self, source: NumericColumns, key: str, kept: KeptFrames, values: np.ndarray
    ) -> np.ndarray:
        try:
            return source.copy_values(
                key, self._dtypes[key], kept, values, partial(self._read_untrimmed, key, kept)
            )
        except ValueError as error:
            raise source.cannot_copy(key, kept.episode, error) from error

    def _read_untrimmed(self, key: str, kept: KeptFrames) -> np.ndarray:
        values, order = (
            kept.dataset.read(kept.episode, key)[key],
            dimension_order(self._dataset, kept.dataset, key),
        )
        return values.reshape(kept.length, -1)[:, order].reshape(values.shape) if order else values

    def _stored_task_ids(
        self, source: NumericColumns, kept: KeptFrames, values: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, Mapping[int, int]]:
        """`[length]` the source's task id of each frame, or -1; and the new id of each that is known."""
        stored, no_ids = kept.dataset, np.full(kept.length, -1)
        if "task_index" not in stored.numeric_keys or stored.features["task_index"].width != 1:
            return no_ids, {}
        if kept.is_trimmed or "task_index" not in values:
            values = stored.read(kept.episode, "task_index")
        ids, texts = to_ids(pa.array(values["task_index"].reshape(-1))), stored.episodes[kept.episode].tasks
        if isinstance(stored, LeRobotDataset) or len(texts) > 1:
            return ids, source.renumbering.tasks
        if not stored.tasks:
            return ids, {}
        # The episode's text is the task. Such a column need not count as `Dataset.tasks` does.
        if np.ptp(ids[kept.rows]):
            source.inventory.leave_behind(ItemKind.FEATURE, ["task_index"], _OWN_TASK_IDS)
        return no_ids, {}


def _common_dtype(key: str, stored: Sequence[Dataset], types: Collection[StoredTypes]) -> str | None:
    """The type that holds a feature's declared and stored types in all sources; None if parquet has none."""
    in_files = (number_dtype(type) for each in types for type in each.get(key, ()))
    names = {*(each.features[key].dtype for each in stored), *filter(None, in_files)}
    return np.result_type(*names).name if names <= STORABLE_DTYPES else None


def _encode_images(pictures: PictureSequence) -> pa.ChunkedArray:
    """An episode's pictures as lossless image files: PNG, or TIFF for depth that PNG cannot hold."""
    from PIL import Image

    images = []
    try:
        for picture in pictures:
            file_format = "PNG" if picture.dtype in (np.uint8, np.uint16) else "TIFF"
            Image.fromarray(picture).save(file := io.BytesIO(), file_format)
            images.append({"bytes": file.getvalue(), "path": None})
    except MissingPictureError as error:
        raise RobolensError(
            f"{pictures.name} cannot be copied: {error} Drop or trim the episode, or give --no-videos."
        ) from error
    return pa.chunked_array([images], IMAGE_TYPE)
