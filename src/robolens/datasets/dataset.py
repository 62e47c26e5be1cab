"""What every reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.features import Feature
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.pictures.source import Pictures
from robolens.datasets.selection import Episodes, Selection, TrimmedPart, named_ids
from robolens.display import counted, html_table
from robolens.errors import DatasetChangedError, RobolensError, unknown
from robolens.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class Episode:
    """One demonstration. `length` counts its frames."""

    id: int
    length: int
    tasks: tuple[str, ...] = ()


class Dataset(ABC):
    """Features, episodes, arrays and pictures, whatever the files' layout. See `open_dataset`.

    Attributes:
        root: Its folder.
        name: Its repo id, else its folder's name.
        format: `v2.0`, `v2.1`, `v3.0`, `raw` or `pack`.
        features: Columns and cameras by key.
        tasks: The text of each task id.
        has_episodes: False where "episodes" are only bags of samples, as a pack's shards are.
        fingerprint: The state of its rows and metadata when it was opened.
    """

    root: Path
    name: str
    format: str
    fps: float
    robot_type: str | None = None
    features: Mapping[str, Feature]
    tasks: Mapping[int, str]
    has_episodes: bool = True
    fingerprint: Fingerprint

    @property
    @abstractmethod
    def episodes(self) -> Mapping[int, Episode]:
        """The episodes that have rows, by rising id."""

    @property
    @abstractmethod
    def findings(self) -> Findings:
        """What opening met with. An error here means that some rows cannot be read."""

    @abstractmethod
    def pictures(self, episode: int, camera: str) -> Pictures:
        """One camera's pictures for one episode. A missing file fails only when a picture is asked for."""

    @abstractmethod
    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        """Parts that between them hold each of `episodes` once, and no other."""

    @abstractmethod
    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        """The paths within `root` of its metadata and these episodes' rows; for None, of all now on disk."""

    def other_files(self) -> Iterable[str]:
        """The paths within `root` of what is read afresh each time, such as videos and statistics."""
        return ()

    def has_changed(self, episodes: Iterable[int] | None = None) -> bool:
        """Whether its rows or metadata differ on disk from when it was opened.

        With `episodes`, only the metadata and their files are looked at, which is quick at any size.
        """
        return self._first_change(episodes) is not None

    def require_unchanged(self, episodes: Iterable[int] | None = None) -> None:
        """Raise `DatasetChangedError` if it `has_changed`."""
        if path := self._first_change(episodes):
            raise DatasetChangedError.of(self.root, path)

    def _first_change(self, episodes: Iterable[int] | None) -> str | None:
        if episodes is None:
            return self.fingerprint.first_change(
                dict.fromkeys([*self.fingerprint.stamps, *self._files(None)])
            )
        return self.fingerprint.first_change(self._files(list(episodes)))

    @property
    def cameras(self) -> list[str]:
        """The keys of the features that hold pictures."""
        return [key for key, feature in self.features.items() if feature.is_camera]

    @property
    def numeric_keys(self) -> list[str]:
        """The keys of the features that hold numbers."""
        return [key for key, feature in self.features.items() if feature.is_numeric]

    @property
    def frames(self) -> int:
        """The frames of all episodes together."""
        return sum(episode.length for episode in self.episodes.values())

    def numeric_feature(self, key: str) -> Feature:
        """The feature `key`, or an error that lists the numeric ones."""
        if key not in self.features or not self.features[key].is_numeric:
            raise unknown("numeric feature", key, self.numeric_keys, self.name)
        return self.features[key]

    def select(self, episodes: Episodes = None) -> Selection:
        """The selection that `episodes` names, once it is known to exist and not to be empty."""
        if not self.episodes:
            causes = [f"{f.message} {f.remedy or ''}".strip() for f in self.findings if f.severity == "error"]
            raise RobolensError(" ".join([f"{self.name} has no rows that can be read.", *causes[:2]]))
        if episodes is None:
            return Selection(tuple(self.episodes))
        if not isinstance(episodes, Selection):
            return Selection(named_ids(episodes, self.episodes, self.name))
        ids = named_ids(episodes.episodes, self.episodes, self.name)
        trims = {id: episodes.trims[id] for id in ids if id in episodes.trims}
        for id, (first, last) in trims.items():
            if not 0 <= first <= last < self.episodes[id].length:
                raise RobolensError(
                    f"Frames {first}:{last} are out of range for episode {id} of {self.name}, "
                    f"which has frames 0:{self.episodes[id].length - 1}."
                )
        return Selection(ids, trims)

    def lengths(self, selection: Selection) -> list[int]:
        """The frames that `selection` has of each of its episodes."""
        ends = (selection.trims.get(id, (0, self.episodes[id].length - 1)) for id in selection.episodes)
        return [last - first + 1 for first, last in ends]

    def parts(self, episodes: Episodes = None) -> Sequence[Part]:
        """The selected frames as units of parallel work."""
        selection = self.select(episodes)
        self.require_unchanged([])
        parts = self._parts(selection.episodes)
        return [TrimmedPart(part, selection.trims) for part in parts] if selection.trims else parts

    def read(self, episode: int, keys: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """One episode's numeric features, all or `keys`, each `[frames, *shape]` in frame order."""
        keys = self.numeric_keys if keys is None else [keys] if isinstance(keys, str) else keys
        wanted = [self.numeric_feature(key).key for key in keys]
        blocks = [block for part in self.parts([episode]) for block in part.blocks(wanted)]
        self.require_unchanged([episode])
        for block in blocks:
            if block.rows:
                return dict(block.columns)
        causes = [f"{f.message} {f.remedy or ''}".strip() for block in blocks for f in block.findings]
        raise RobolensError(" ".join([f"Episode {episode} of {self.name} cannot be read.", *causes[:1]]))

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode."""
        import pandas as pd

        rows = [(e.id, e.length, e.length / self.fps, e.tasks) for e in self.episodes.values()]
        return pd.DataFrame(rows, columns=["episode", "length", "seconds", "tasks"]).set_index("episode")

    def __repr__(self) -> str:
        size = f"{counted(len(self.episodes), 'episode')}, {counted(self.frames, 'frame')}"
        return f"<Dataset {self.name}: {self.format}, {size} at {self.fps:g} fps>"

    def _repr_html_(self) -> str:
        rows = ([f.key, f.dtype, " × ".join(map(str, f.shape))] for f in self.features.values())
        table = html_table(repr(self)[1:-1], ["feature", "dtype", "shape"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")
