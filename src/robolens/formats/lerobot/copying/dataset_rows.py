"""The rows of any dataset, read through `Dataset`: its numeric features and its tasks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import to_ids
from robolens.datasets.batching import by_size
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.findings import Finding
from robolens.formats.lerobot.copying.inventory import Notice
from robolens.formats.lerobot.copying.numeric_columns import STORABLE_DTYPES, NumericColumns
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.source import SourceCopy
from robolens.formats.lerobot.writing.row_writer import EpisodeRows

_VALUES_AT_ONCE = 1 << 22
_OWN_TASK_IDS = Notice("Replaced by the id of each episode's task")


class DatasetRows:
    """A `SourceRows`: the episodes of `dataset` that come from `source`, one at a time.

    Args:
        cameras: The copy's type of each camera.
    """

    def __init__(self, dataset: Dataset, source: SourceCopy, cameras: Mapping[str, str]) -> None:
        self._dataset, self.source, self._numbers = dataset, source, NumericColumns(source)
        self._ids = list(dataset.episodes)
        self.features: dict[str, Mapping[str, Any]] = {}
        self.types: dict[str, pa.DataType | None] = {}
        self.list_columns: Collection[str] = ()
        for key, feature in dataset.features.items():
            dtype = source.edited.features[key].dtype
            if feature.is_camera:
                self.features[key] = {"dtype": cameras[key]}
            elif key not in BOOKKEEPING and feature.is_numeric and dtype in STORABLE_DTYPES:
                self.features[key] = {
                    "dtype": dtype,
                    "shape": [*feature.shape],
                    "names": [*feature.names] or None,
                }
                self.types[key] = None
                self._numbers.note_references(source.features[key].key)
        source.inventory.features.mark_copied(
            *(source.features[key].key for key in self.features), *BOOKKEEPING
        )

    def __iter__(self) -> Iterator[EpisodeRows]:
        source, width = self.source, sum(self._dataset.features[key].width for key in self.types) or 1
        episodes = map(source.kept_frames, source.new_ids)
        for batch in by_size(episodes, lambda kept: kept.count * width, _VALUES_AT_ONCE):
            for kept, values in self._read_batch(batch):
                columns = {key: self._copy_column(key, kept, values[key]) for key in self.types}
                yield EpisodeRows(columns, *source.tasks_of_rows(kept, self._stored_task_ids(kept, values)))

    def _read_batch(self, batch: Sequence[KeptFrames]) -> Iterator[tuple[KeptFrames, dict[str, np.ndarray]]]:
        """The numeric columns of each episode, and its `task_index` if all sources have one."""
        keys = [key for key in self._dataset.numeric_keys if key in self.types or key == "task_index"]
        ids = [self._ids[self.source.new_ids[kept.episode]] for kept in batch]
        loaded: dict[int, dict[str, np.ndarray]] = {}
        for block in (block for part in self._dataset.parts(ids) for block in part.blocks(keys)):
            for finding in block.findings:
                self._refuse_unreadable(finding)
            loaded |= {id: {key: block[key][rows] for key in keys} for id, rows in block.spans()}
        for id, kept in zip(ids, batch, strict=True):
            if id not in loaded:
                raise self.source.cannot_copy("The data", kept.episode, "its rows cannot be read")
            yield kept, loaded[id]

    def _refuse_unreadable(self, finding: Finding) -> None:
        """Raise for an error in reading kept frames, unless the user has accepted it."""
        source = self.source
        if finding.severity == "error" and all(each.check != finding.check for each in source.faults):
            for kept in (source.kept_frames(id) for id in finding.episodes if id in source.new_ids):
                first, last = finding.frames or (kept.first, kept.last)
                if first <= kept.last and last >= kept.first:
                    subject = finding.feature or "The data"
                    raise source.cannot_copy(subject, kept.episode, finding.text.rstrip("."))

    def _copy_column(self, key: str, kept: KeptFrames, values: np.ndarray) -> np.ndarray:
        stored = self.source.features[key]

        def read_untrimmed() -> np.ndarray:
            return stored.values(kept.dataset.read(kept.episode, stored.key)[stored.key])

        try:
            return self._numbers.copy_values(
                stored.key, self.features[key]["dtype"], kept, values, read_untrimmed
            )
        except ValueError as error:
            raise self.source.cannot_copy(key, kept.episode, error) from error

    def _stored_task_ids(self, kept: KeptFrames, values: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """`[length]`, the source's task id of each frame; None if the episode's text is its task."""
        stored = kept.dataset
        if "task_index" not in stored.numeric_keys or stored.features["task_index"].width != 1:
            return None
        if kept.moves_frames or "task_index" not in values:
            values = stored.read(kept.episode, "task_index")
        ids, texts = to_ids(pa.array(values["task_index"].reshape(-1))), stored.episodes[kept.episode].tasks
        if len(texts) > 1 or not stored.tasks:
            return ids
        if np.ptp(ids[kept.rows]):  # such a column need not count as `Dataset.tasks` does
            self.source.inventory.features.leave_behind(_OWN_TASK_IDS, "task_index")
        return None
