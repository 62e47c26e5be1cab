"""The rows of all sources of a copy, with one set of columns and one type for each."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from robolens.datasets.features import BOOKKEEPING
from robolens.errors import MissingPictureError, RobolensError
from robolens.formats.lerobot.copying.inventory import Notice
from robolens.formats.lerobot.copying.numeric_columns import cast_exactly
from robolens.formats.lerobot.copying.source import SourceCopy
from robolens.formats.lerobot.copying.stored_rows import cast_column, common_type
from robolens.formats.lerobot.writing.dataset_spec import Clips
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, EpisodeRows
from robolens.video.clips import CameraClip, PictureSequence

_MEASURED_FIELDS = ("dtype", "shape", "names", "info", "video_info", "fps")
_OTHER_ENTRY = Notice("Left behind, because the copy has the first dataset's entry")
_NOT_IN_ALL = Notice("Left behind, because another dataset has no such column")


class SourceRows(Protocol):
    """One source's kept episodes, in order, under the copy's keys.

    Attributes:
        features: Its entries of `info.json`, cameras included.
        types: For each column, its Arrow type; None for numbers and images.
        list_columns: The features of shape `[1]` that it stores as lists.
    """

    source: SourceCopy
    features: dict[str, Mapping[str, Any]]
    types: dict[str, pa.DataType | None]
    list_columns: Collection[str]

    def __iter__(self) -> Iterator[EpisodeRows]: ...


class JoinedRows:
    """It has the columns that all `sources` have. A type holds the values of all of them.

    Args:
        images: The pictures of the cameras that are stored in the rows, but are in no source's columns.
    """

    def __init__(self, sources: Sequence[SourceRows], images: Clips, fps: float) -> None:
        self._sources, self._images, first = sources, images, sources[0]
        shared = set.intersection(*({*each.features, *each.types} for each in sources)) | {*BOOKKEEPING}
        self.features = {key: dict(entry) for key, entry in first.features.items() if key in shared}
        self._types = {key: self._common_type(key) for key in first.types if key in shared}
        self.list_columns = first.list_columns
        for key, entry in self.features.items():
            if key in self._types and self._types[key] is None and entry["dtype"] != "image":
                entry["dtype"] = np.result_type(*(each.features[key]["dtype"] for each in sources)).name
            if "fps" in entry and entry["fps"] == first.source.dataset.fps:
                entry["fps"] = fps
        for each in sources:
            self._name_what_is_lost(each, shared)

    def __iter__(self) -> Iterator[EpisodeRows]:
        for each in self._sources:
            for (old, new), rows in zip(each.source.new_ids.items(), each, strict=True):
                columns = {}
                for key, type in self._types.items():
                    try:
                        columns[key] = self._in_type(key, rows.columns[key], type)
                    except (pa.ArrowException, ValueError, TypeError) as error:
                        raise each.source.cannot_copy(key, old, error) from error
                columns |= {key: _encode_images(clips[new]) for key, clips in self._images.items()}
                yield rows._replace(columns=columns)

    def _common_type(self, key: str) -> pa.DataType | None:
        types = list(dict.fromkeys(each.types.get(key) for each in self._sources))
        try:
            if len(types) == 1 or None not in types:
                return types[0] if len(types) == 1 else common_type(types)
        except pa.ArrowException:
            pass
        other = next(each for each in self._sources if each.types.get(key) != types[0])
        raise RobolensError(
            f"The column {key} holds another kind of value in {other.source.dataset.name} than in "
            f"{self._sources[0].source.dataset.name}. Give --drop-feature {key}."
        )

    def _in_type(self, key: str, column: Any, type: pa.DataType | None) -> Any:
        if isinstance(column, np.ndarray):
            dtype = self.features[key]["dtype"]
            has_nulls = np.ma.is_masked(column) and column.dtype != dtype
            return cast_exactly(np.ma.filled(column.astype(float), np.nan) if has_nulls else column, dtype)
        return column if type in (None, column.type) else cast_column(column, type)

    def _name_what_is_lost(self, rows: SourceRows, shared: Collection[str]) -> None:
        inventory = rows.source.inventory
        lost = (key for key in (*rows.features, *rows.types) if key not in shared)
        inventory.features.leave_behind(_NOT_IN_ALL, *lost)
        for key, entry in self.features.items():
            for name, value in rows.features.get(key, {}).items():
                if name not in _MEASURED_FIELDS and entry.get(name) != value:
                    inventory.info_fields.leave_behind(_OTHER_ENTRY, f"features/{key}/{name}")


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
