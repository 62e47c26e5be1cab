"""A video file and the episodes in it, as they are sent to the process that reads it."""

from dataclasses import dataclass, field
from pathlib import Path

from robolens.video.pictures import VideoWindow


@dataclass(frozen=True, slots=True)
class Shot:
    """One episode's share of a video file. An episode whose rows are lost has no `rows`."""

    episode: int
    window: VideoWindow
    rows: int | None


@dataclass(frozen=True, slots=True)
class VideoFile:
    """A camera's file, by its `name` within the dataset."""

    camera: str
    name: str
    path: Path
    shots: list[Shot] = field(default_factory=list)

    @property
    def episodes(self) -> tuple[int, ...]:
        """Those that have rows."""
        return tuple(shot.episode for shot in self.shots if shot.rows)
