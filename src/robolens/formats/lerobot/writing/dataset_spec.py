"""What a dataset that is to be written will be, and where its files go."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

FORMATS = ("v2.1", "v3.0")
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
class Blueprint:
    """All that is known of a dataset before its rows and pictures are seen.

    Attributes:
        features: The entries of `info.json`. The timestamp and the indices need none. A camera's size
            and codec are filled in from its pictures.
        tasks: The text of each task id, counted from 0.
        info: Further fields of `info.json`.
        episode_fields: Further fields of the episode table, for each episode; likewise `task_fields`.
        field_types: The Arrow types of those fields, where they have some already.
        list_columns: The features of shape `[1]` that are lists, where the format allows that.
    """

    format: str
    fps: float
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
        return self.format == "v3.0"

    @property
    def rate(self) -> Fraction:
        """The frame rate as video files want it."""
        return Fraction(self.fps).limit_denominator(10_000)

    @property
    def data_path(self) -> str:
        return _TEMPLATES[self.format][0]

    @property
    def video_path(self) -> str:
        return _TEMPLATES[self.format][1]

    def data_file(self, number: int) -> str:
        """The path of the `number`-th file of rows."""
        return self.data_path.format(**_place(number))

    def video_file(self, camera: str, number: int) -> str:
        """The path of a camera's `number`-th file."""
        return self.video_path.format(video_key=camera, **_place(number))


def nearest_format(format: str) -> str:
    """The format in which a dataset of `format` is copied unless another is asked for."""
    return "v3.0" if format == "v3.0" else "v2.1"


def pointer(stem: str, number: int) -> dict[str, int]:
    """How a v3.0 episode table points at the `number`-th file of a kind."""
    return {f"{stem}/chunk_index": number // CHUNK_SIZE, f"{stem}/file_index": number % CHUNK_SIZE}


def _place(number: int) -> dict[str, int]:
    chunk, file = divmod(number, CHUNK_SIZE)
    return {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_index": number}
