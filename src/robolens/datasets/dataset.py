"""`Dataset`: what every dataset offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.features import Feature, StoredFeature
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.held_rows import held_parts
from robolens.datasets.open_options import OpenOptions
from robolens.datasets.selection import Episodes, Selection, TrimmedPart, named_ids
from robolens.display import html_table, pluralize
from robolens.errors import DatasetChangedError, RobolensError, unknown
from robolens.findings import Findings
from robolens.video.pictures import Pictures, VideoWindow

if TYPE_CHECKING:
    import pandas as pd

    from robolens.datasets.source import Source

META_FOLDER = "meta"


@dataclass(frozen=True, slots=True)
class Episode:
    """One demonstration. `length` counts its frames.

    Attributes:
        name: What a recording calls it, such as `demo_12` or the name of its bag.
        splits: The recording's splits that it is in, such as `train`.
        success: Whether it ended well, where a recording's metadata says so.
    """

    id: int
    length: int
    tasks: tuple[str, ...] = ()
    name: str = ""
    splits: tuple[str, ...] = ()
    success: bool | None = None

    @property
    def recorded(self) -> dict[str, object]:
        """Those of `name`, `splits` and `success` that it has."""
        values = {"name": self.name, "splits": self.splits, "success": self.success}
        return {field: value for field, value in values.items() if value not in ("", (), None)}


class FeatureSource(NamedTuple):
    """The arrays or topics of a recording that a feature is made of, and a few words on how."""

    names: tuple[str, ...]
    remark: str = ""


class Origin(NamedTuple):
    """The stored dataset that an episode comes from, its id there, and the frame at which it starts."""

    dataset: "Dataset"
    episode: int
    first_frame: int = 0


class ExportOrigin(NamedTuple):
    """What a copy records of the dataset that robolens made it from.

    Attributes:
        selection: The source's frames that it has. It is empty if there were several sources.
        part: For a part of a split, its name. `split` is then the same in all its parts.
        options: What the source was opened with.
    """

    source: str
    selection: Selection
    is_edited: bool
    part: str | None
    split: object
    options: OpenOptions


class Dataset(ABC):
    """Features, episodes, arrays and pictures, whatever the files' layout. See `open_dataset`.

    Attributes:
        root: Its folder or file; None for one in memory and for a derived one.
        metadata_folder: The folder in it for verdicts and statistics, if its format has one.
        name: Its repo id, else the name of `root`.
        format: `v2.0`, `v2.1`, `v3.0`, `raw`, `pack`, `hdf5`, `zarr`, `rlds`, `rosbag`, or a plug-in's name.
        format_label: The format in words, such as "LeRobot v2.1".
        features: Columns and cameras by key.
        tasks: The text of each task id.
        declared_features: Each feature's entry in the metadata that trainers read, also of features that
            the rows lack. None if its format has no such metadata.
        episode_stats_path: The file of statistics for each episode, if trainers read that one.
        has_episodes: False where "episodes" are only bags of samples, as a pack's shards are.
        is_normalized: Whether its states and actions are stored as a network takes them.
        is_recording: Whether its format is one that only a robot's recorder writes, and no converter.
        has_images_in_rows: Whether reading one image means reading all images of its episode.
        open_options: Those of `open_dataset` that its format has used.
        has_assumed_fps: Whether neither the files nor the user gave `fps`. It is then not exported.
        has_made_clock: Whether its rows are sampled at `fps` from streams with times of their own.
        roles: For a recording, the arrays or topics in each of the `ROLES`. Otherwise it is empty.
        fingerprint: The state of its rows and metadata when it was opened. A derived dataset has none.
    """

    root: Path | None = None
    metadata_folder: Path | None = None
    name: str
    format: str
    format_label: str
    fps: float
    robot_type: str | None = None
    features: Mapping[str, Feature]
    tasks: Mapping[int, str]
    declared_features: Mapping[str, Mapping[str, Any]] | None = None
    episode_stats_path: Path | None = None
    has_episodes: bool = True
    is_normalized: bool = False
    is_recording: bool = False
    has_images_in_rows: bool = False
    open_options: OpenOptions = OpenOptions()
    has_assumed_fps: bool = False
    has_made_clock: bool = False
    roles: Mapping[str, Sequence[str]] = {}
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

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        """The fingerprint's paths for the metadata and these episodes' rows; for None, of all now on disk."""
        return ()

    @property
    def declared_episodes(self) -> Mapping[int, Episode]:
        """The episodes as its metadata lists them, which is quick at any size. They may be wrong."""
        return self.episodes

    @property
    def declared_frames(self) -> int | None:
        """The total that its metadata states, which may be wrong. None if it takes reading to know."""
        return None

    def row_files(self) -> set[str]:
        """The paths within `root` that hold the rows of its episodes, and no metadata."""
        return set(self._files(list(self.episodes))) - set(self._files([]))

    def other_files(self) -> Iterable[str]:
        """The paths within `root` of what is read afresh each time, such as videos and statistics."""
        return ()

    def unread_content(self) -> Sequence[str] | None:
        """What its files hold besides its features, as paths within `root` or in words; None if unknown."""
        return None

    def feature_sources(self) -> Mapping[str, FeatureSource]:
        """For a recording, what each feature is made of, by its key. This may read all its files."""
        return {}

    def role_choices(self) -> Mapping[str, Sequence[str]]:
        """For a recording, the arrays or topics that `use` may name for each role."""
        return {}

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        """The stretch of a video file that holds exactly this episode's pictures, where there is one."""
        return None

    def has_pictures_on_disk(self, episode: int, camera: str) -> bool:
        """False where asking for these pictures would download them."""
        return True

    def picture_key(self, episode: int, camera: str, *, download: bool = False) -> str:
        """With `cache_key`, a text that changes when these pictures do. `download` fetches them first."""
        if self.features[camera].dtype != "video" or not (
            download or self.has_pictures_on_disk(episode, camera)
        ):
            return ""
        try:
            window = self.video_window(episode, camera)
        except RobolensError:  # asking for the pictures gives the reason
            return ""
        return ascii(window and (window, Fingerprint.take(window.path.parent, [window.path.name]).stamps))

    def episodes_in_same_videos(self, camera: str, episodes: Iterable[int]) -> Iterable[int]:
        """`episodes`, and all others that may share a video file with them, even if its rows are lost."""
        return self.episodes

    def timestamps(self, episode: int) -> np.ndarray:
        """`[frames]` in seconds: the stored ones, or else the frame's number divided by the frame rate."""
        length = self.episodes[episode].length
        if "timestamp" not in self.numeric_keys:
            return np.arange(length) / self.fps
        return self.read(episode, ["timestamp"])["timestamp"].reshape(length, -1)[:, 0].astype(np.float64)

    def origin(self, episode: int) -> Origin:
        """Where an episode is stored."""
        return Origin(self, episode)

    def stored_feature(self, episode: int, key: str) -> StoredFeature:
        """What a feature is made of in the dataset that stores `episode`."""
        return StoredFeature(key)

    def exported_from(self) -> ExportOrigin | None:
        """None unless robolens exported it."""
        return None

    def as_source(self, array: str | None, action_shift: int | None, keys: Sequence[str]) -> "Source":
        """What a correct conversion of this dataset holds. `verify` compares with that.

        Args:
            array: The joint positions from which both the state and the action were made, if the user
                named them. Otherwise the dataset's own state and action are used.
            action_shift: See `Source`. None for the default: 1 with an `array`, and otherwise 0.
            keys: The converted dataset's keys for the state and the action. The same keys are preferred.
        """
        from robolens.datasets.source import default_source

        return default_source(self, array, action_shift, keys)

    @property
    def stored_datasets(self) -> Sequence["Dataset"]:
        """The datasets whose files it reads: itself, unless it is derived."""
        return [self]

    @property
    def cache_key(self) -> str:
        """A text that is the same for two datasets only if their content is."""
        return ascii((self.fingerprint.digest, self.name, self.format, self.fps, self.open_options))

    def has_changed(self, episodes: Iterable[int] | None = None) -> bool:
        """Whether its rows or metadata differ on disk from when it was opened.

        With `episodes`, only the metadata and their files are looked at, which is quick at any size.
        """
        try:
            self.require_unchanged(episodes)
        except DatasetChangedError:
            return True
        return False

    def require_unchanged(self, episodes: Iterable[int] | None = None) -> None:
        """Raise `DatasetChangedError` if it `has_changed`."""
        if episodes is None:
            paths: Iterable[str] = dict.fromkeys([*self.fingerprint.stamps, *self._files(None)])
        else:
            paths = self._files(list(episodes))
        if path := self.fingerprint.first_change(paths):
            raise DatasetChangedError.of(self.root, path)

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

    @property
    def splits(self) -> dict[str, list[int]]:
        """The ids of the episodes in each of a recording's splits."""
        splits: dict[str, list[int]] = {}
        for episode in self.episodes.values():
            for name in episode.splits:
                splits.setdefault(name, []).append(episode.id)
        return splits

    def numeric_feature(self, key: str) -> Feature:
        """The feature `key`, or an error that lists the numeric ones."""
        if key not in self.features or not self.features[key].is_numeric:
            raise unknown("numeric feature", key, self.numeric_keys, self.name)
        return self.features[key]

    def require_camera(self, key: str) -> None:
        """Raise an error that lists the cameras, unless `key` is one."""
        if key not in self.cameras:
            raise unknown("camera", key, self.cameras, self.name)

    def select(self, episodes: Episodes = None) -> Selection:
        """The selection that `episodes` names, once it is known to exist and not to be empty."""
        if not self.episodes:
            causes = [f"{f.text} {f.remedy or ''}".strip() for f in self.findings if f.severity == "error"]
            raise RobolensError(" ".join([f"{self.name} has no rows that can be read.", *causes[:2]]))
        if episodes is None:
            return Selection(tuple(self.episodes))
        if isinstance(episodes, str) and (splits := self.splits):
            if episodes.strip() in splits:
                return Selection(tuple(splits[episodes.strip()]))
            if episodes.strip()[:1].isalpha() and episodes.strip().lower() != "all":
                raise unknown("split", episodes, splits, self.name)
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
        is_whole = len(selection.episodes) == len(self.episodes)
        parts = (held_parts(self) if is_whole else None) or self._parts(selection.episodes)
        return [TrimmedPart(part, selection.trims) for part in parts] if selection.trims else parts

    def sample_parts(self, frames: int) -> Sequence[Part]:
        """Parts with about `frames` frames from all over a training pack. Otherwise, or for 0, all frames."""
        return self.parts() if self.episodes else []

    def read(self, episode: int, keys: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """One episode's numeric features, all or `keys`, each `[frames, *shape]` in frame order."""
        keys = self.numeric_keys if keys is None else [keys] if isinstance(keys, str) else keys
        wanted = [self.numeric_feature(key).key for key in keys]
        blocks = [block for part in self.parts([episode]) for block in part.blocks(wanted)]
        self.require_unchanged([episode])
        for block in blocks:
            if block.rows:
                return dict(block.columns)
        causes = [f"{f.text} {f.remedy or ''}".strip() for block in blocks for f in block.findings]
        raise RobolensError(" ".join([f"Episode {episode} of {self.name} cannot be read.", *causes[:1]]))

    def to_frame(self, episode: int | None = None) -> "pd.DataFrame":
        """One row for each episode; or for each frame of one `episode`, with a column for each dimension."""
        import pandas as pd

        if episode is not None:
            columns = {
                key if self.features[key].width == 1 else f"{key}:{label}": column
                for key, values in self.read(episode).items()
                for label, column in zip(
                    self.features[key].labels, values.reshape(len(values), -1).T, strict=True
                )
            }
            return pd.DataFrame(columns).rename_axis("frame")
        rows = [
            {
                "episode": e.id,
                "length": e.length,
                "seconds": e.length / self.fps,
                "tasks": e.tasks,
                **e.recorded,
            }
            for e in self.episodes.values()
        ]
        return pd.DataFrame(
            rows, columns=None if rows else ["episode", "length", "seconds", "tasks"]
        ).set_index("episode")

    def __repr__(self) -> str:
        size = f"{pluralize(len(self.episodes), 'episode')}, {pluralize(self.frames, 'frame')}"
        return f"<Dataset {self.name}: {self.format}, {size} at {self.fps:g} fps>"

    def _repr_html_(self) -> str:
        rows = ([f.key, f.dtype, " × ".join(map(str, f.shape))] for f in self.features.values())
        table = html_table(repr(self)[1:-1], ["feature", "dtype", "shape"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")


def readable_metadata_folder(dataset: Dataset) -> Path | None:
    """Where to look for verdicts and `modality.json`: its `metadata_folder`, else `meta/` in its root."""
    return dataset.metadata_folder or (dataset.root and dataset.root / META_FOLDER)
