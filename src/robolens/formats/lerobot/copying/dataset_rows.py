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
from robolens.datasets.derived import dimension_order, reordered
from robolens.datasets.features import BOOKKEEPING
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.copying.inventory import Notice
from robolens.formats.lerobot.copying.lerobot_source import LeRobotSource
from robolens.formats.lerobot.copying.numeric_columns import STORABLE_DTYPES, NumericColumns
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.source import SourceCopy
from robolens.formats.lerobot.writing.dataset_spec import Clips, DatasetSpec
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, EpisodeRows
from robolens.video.clips import CameraClip, PictureSequence

_VALUES_AT_ONCE = 1 << 22
_MEASURED_FIELDS = ("dtype", "shape", "names", "info", "video_info")
_OTHER_ENTRY = Notice("Left behind, because the copy has the first dataset's entry")
_OWN_TASK_IDS = Notice("Replaced by the id of each episode's task")


def common_features(
    dataset: Dataset, sources: Sequence[SourceCopy], image_keys: Collection[str]
) -> dict[str, dict[str, Any]]:
    """The entries of `info.json` for cameras and numbers. Each type holds the values of all sources."""
    features = {}
    for key, feature in dataset.features.items():
        declared = dict(feature.declared) if isinstance(sources[0], LeRobotSource) else {}
        in_files = (number_dtype(type) for each in sources for type in each.stored_types.get(key, ()))
        dtypes = {*(each.dataset.features[key].dtype for each in sources), *filter(None, in_files)}
        if feature.is_camera:
            features[key] = declared | {"dtype": "image" if key in image_keys else "video"}
        elif key not in BOOKKEEPING and feature.is_numeric and dtypes <= STORABLE_DTYPES:
            for each in sources:
                dimension_order(dataset, each.dataset, key)  # raises before any video is written
            names = declared.get("names") if declared and feature.names else list(feature.names) or None
            dtype = np.result_type(*dtypes).name
            features[key] = declared | {"dtype": dtype, "shape": list(feature.shape), "names": names}
    return features


class DatasetRows:
    """The episodes of `dataset` that come from `source`, one at a time, with the features of `spec`."""

    def __init__(self, dataset: Dataset, source: SourceCopy, spec: DatasetSpec, clips: Clips) -> None:
        self._dataset, self._source, self._spec, self._clips = dataset, source, spec, clips
        self._keys = [key for key in dataset.numeric_keys if key in spec.features]
        self._numbers = NumericColumns(source)
        source.inventory.features.mark_copied(*spec.features, *BOOKKEEPING)
        for key in self._keys:
            self._numbers.note_references(key)
        for key, entry in spec.features.items() if isinstance(source, LeRobotSource) else ():
            for name, value in source.dataset.features[key].declared.items():
                if name not in _MEASURED_FIELDS and entry.get(name) != value:
                    source.inventory.info_fields.leave_behind(_OTHER_ENTRY, f"features/{key}/{name}")

    def __iter__(self) -> Iterator[EpisodeRows]:
        source, width = self._source, sum(self._dataset.features[key].width for key in self._keys) or 1
        episodes = map(source.kept_frames, source.new_ids)
        for batch in by_size(episodes, lambda kept: kept.count * width, _VALUES_AT_ONCE):
            for kept, values in self._read_batch(batch):
                columns = {key: self._copy_column(key, kept, values[key]) for key in self._keys}
                for key in self._spec.image_keys:
                    columns[key] = _encode_images(self._clips[key][source.new_ids[kept.episode]])
                yield EpisodeRows(columns, *source.episode_tasks(kept, self._stored_task_ids(kept, values)))

    def _read_batch(self, batch: Sequence[KeptFrames]) -> Iterator[tuple[KeptFrames, dict[str, np.ndarray]]]:
        """The numeric columns of each episode, and its `task_index` if all sources have one."""
        keys = [key for key in self._dataset.numeric_keys if key in self._keys or key == "task_index"]
        ids = [self._spec.source_ids[self._source.new_ids[kept.episode]] for kept in batch]
        loaded: dict[int, dict[str, np.ndarray]] = {}
        for block in (block for part in self._dataset.parts(ids) for block in part.blocks(keys)):
            for finding in block.findings:
                self._refuse_unreadable(finding)
            loaded |= {id: {key: block[key][rows] for key in keys} for id, rows in block.spans()}
        for id, kept in zip(ids, batch, strict=True):
            if id not in loaded:
                raise self._source.cannot_copy("The data", kept.episode, "its rows cannot be read")
            yield kept, loaded[id]

    def _refuse_unreadable(self, finding: Finding) -> None:
        """Raise for an error in reading kept frames, unless the user has accepted it."""
        source = self._source
        if finding.severity == "error" and all(each.check != finding.check for each in source.faults):
            for kept in (source.kept_frames(id) for id in finding.episodes if id in source.new_ids):
                first, last = finding.frames or (kept.first, kept.last)
                if first <= kept.last and last >= kept.first:
                    subject = finding.feature or "The data"
                    raise source.cannot_copy(subject, kept.episode, finding.text.rstrip("."))

    def _copy_column(self, key: str, kept: KeptFrames, values: np.ndarray) -> np.ndarray:
        dtype, read_all = self._spec.features[key]["dtype"], partial(self._read_untrimmed, key, kept)
        try:
            return self._numbers.copy_values(key, dtype, kept, values, read_all)
        except ValueError as error:
            raise self._source.cannot_copy(key, kept.episode, error) from error

    def _read_untrimmed(self, key: str, kept: KeptFrames) -> np.ndarray:
        order = dimension_order(self._dataset, kept.dataset, key)
        return reordered(kept.dataset.read(kept.episode, key)[key], order)

    def _stored_task_ids(self, kept: KeptFrames, values: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """`[length]`, the source's task id of each frame; None if the episode's text is its task."""
        stored = kept.dataset
        if "task_index" not in stored.numeric_keys or stored.features["task_index"].width != 1:
            return None
        if kept.is_trimmed or "task_index" not in values:
            values = stored.read(kept.episode, "task_index")
        ids, texts = to_ids(pa.array(values["task_index"].reshape(-1))), stored.episodes[kept.episode].tasks
        if isinstance(self._source, LeRobotSource) or len(texts) > 1 or not stored.tasks:
            return ids
        if np.ptp(ids[kept.rows]):  # such a column need not count as `Dataset.tasks` does
            self._source.inventory.features.leave_behind(_OWN_TASK_IDS, "task_index")
        return None


def _encode_images(pictures: CameraClip) -> pa.ChunkedArray:
    """An episode's pictures as lossless image files: PNG, or TIFF for depth that PNG cannot hold."""
    from PIL import Image

    assert isinstance(pictures, PictureSequence)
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
