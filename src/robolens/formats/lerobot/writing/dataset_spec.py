"""The description of a LeRobot dataset that is to be written, and the paths of its files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

CHUNK_SIZE = 1000
DATA_FILE_MB = 100
VIDEO_FILE_MB = 200

_TEMPLATES = {
    "v2.1": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


@dataclass(frozen=True)
class DatasetSpec:
    """All that is known of a dataset before its rows and pictures are read.

    Attributes:
        source_ids: For each episode, the id that findings give for it.
        features: The entries of `info.json`. The timestamp and the indices need none. A camera's size
            and codec are filled in from its pictures.
        tasks: The text of each task id, counted from 0.
        info: Further fields of `info.json`.
        episode_fields: Further fields of the episode table, for each episode.
        task_fields: Further fields of the task table, for each task.
        field_types: The Arrow types of those fields, where the source has some.
        list_columns: The features of shape `[1]` that are lists, where the format allows that.
    """

    version: str
    fps: float
    source_ids: Sequence[int]
    features: Mapping[str, Mapping[str, Any]]
    tasks: Sequence[str]
    info: Mapping[str, Any] = field(default_factory=dict)
    episode_fields: Sequence[Mapping[str, Any]] = ()
    task_fields: Sequence[Mapping[str, Any]] = ()
    field_types: Mapping[str, Any] = field(default_factory=dict)
    list_columns: Collection[str] = ()

    @property
    def shares_files(self) -> bool:
        """Whether a file holds many episodes."""
        return self.version == "v3.0"

    @property
    def image_keys(self) -> list[str]:
        """The cameras whose pictures are stored in the rows."""
        return [key for key, entry in self.features.items() if entry["dtype"] == "image"]

    @property
    def rate(self) -> Fraction:
        """The frame rate as a fraction, which video files need."""
        return Fraction(self.fps).limit_denominator(10_000)

    @property
    def data_path(self) -> str:
        return _TEMPLATES[self.version][0]

    @property
    def video_path(self) -> str:
        return _TEMPLATES[self.version][1]

    def data_file(self, number: int) -> str:
        """The path of the `number`-th file of rows."""
        return self.data_path.format(**_template_fields(number))

    def video_file(self, camera: str, number: int) -> str:
        """The path of a camera's `number`-th file."""
        return self.video_path.format(video_key=camera, **_template_fields(number))


def file_pointer(stem: str, number: int) -> dict[str, int]:
    """The fields in which a v3.0 episode table names the `number`-th file of `stem`, such as "data"."""
    return {f"{stem}/chunk_index": number // CHUNK_SIZE, f"{stem}/file_index": number % CHUNK_SIZE}


def _template_fields(number: int) -> dict[str, int]:
    chunk, file = divmod(number, CHUNK_SIZE)
    return {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_index": number}
