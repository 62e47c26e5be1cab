"""The description of a LeRobot dataset that is to be written, and the paths of its files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from robolens.formats.lerobot import layout
from robolens.formats.writer import StatisticsEngine
from robolens.video.clips import CameraClip

CHUNK_SIZE = 1000
FILE_MB = {"data": 100, "video": 200}  # the size at which a v3.0 file is full

Fields = Mapping[str, Any]
Clips = Mapping[str, Sequence[CameraClip]]  # for each camera, the pictures of each episode


@dataclass
class DatasetSpec:
    """All that is known of a dataset before its rows and pictures are read.

    Attributes:
        folder: The empty folder to fill.
        source_ids: For each episode, the id that findings give for it.
        tasks: The text of each task id, counted from 0.
        features: The entries of `info.json`. The timestamp and the indices need none. A camera's size
            and codec are filled in from its pictures.
        info: Further fields of `info.json`.
        episode_fields, task_fields: Further fields of the episode table and of the task table, by id.
        field_types: The Arrow types of those fields, where the source has some.
        list_columns: The features of shape `[1]` that are lists, where the format allows that.
    """

    folder: Path
    version: str
    engine: StatisticsEngine
    fps: float
    source_ids: Sequence[int]
    tasks: Sequence[str]
    features: Mapping[str, Fields] = field(default_factory=dict)
    info: Fields = field(default_factory=dict)
    episode_fields: Mapping[int, Fields] = field(default_factory=dict)
    task_fields: Mapping[int, Fields] = field(default_factory=dict)
    field_types: Fields = field(default_factory=dict)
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

    def template(self, is_video: bool) -> str:
        """`video_path` or `data_path` of `info.json`."""
        if self.shares_files:
            return layout.V3_VIDEO if is_video else layout.V3_DATA
        return layout.V2_VIDEO if is_video else layout.V2_DATA

    def new_file(self, number: int, camera: str | None = None) -> Path:
        """The path of the `number`-th file of a camera, or of the rows. Its folder is created."""
        chunk, file = divmod(number, CHUNK_SIZE)
        path = self.folder / self.template(camera is not None).format(
            video_key=camera, chunk_index=chunk, file_index=file, episode_chunk=chunk, episode_index=number
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def file_pointer(stem: str, number: int) -> dict[str, int]:
    """The fields in which a v3.0 episode table names the `number`-th file of `stem`, such as "data"."""
    return {f"{stem}/chunk_index": number // CHUNK_SIZE, f"{stem}/file_index": number % CHUNK_SIZE}
