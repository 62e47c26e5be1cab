"""A raw recording as the dataset that a faithful conversion of it would be."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.datasets.fingerprint import Fingerprint
from robolens.display import counted
from robolens.errors import MissingPictureError, RobolensError, unknown
from robolens.findings import Finding, Findings
from robolens.formats.npz import NpzError
from robolens.formats.yam import layout
from robolens.formats.yam.take import Take, open_take, read_row
from robolens.video.pictures import NoPictures, Pictures

STATE, ACTION = "observation.state", "action"
_FPS = 30.0
_PROBES = 5


class RawDataset(Dataset):
    """A take of N frames has N - 1 rows: the state is its joints, and the action the next frame's.

    Attributes:
        takes: Every numbered folder in text order, those without rows included.
    """

    root: Path
    format, format_label = "raw", "raw recording"

    def __init__(self, root: Path, fps: float | None = None) -> None:
        if fps is not None and not (math.isfinite(fps) and fps > 0):
            raise RobolensError(f"A frame rate must be above 0, not {fps:g}.")
        self.root = Path(root).absolute()
        self.name = self.root.resolve().name
        self.fps = _FPS if fps is None else float(fps)
        self.fingerprint = Fingerprint.take(self.root, self._files(None))
        self.takes = [open_take(id, self.root / name) for id, name in enumerate(layout.take_names(self.root))]
        texts = dict.fromkeys(_task(take) for take in self.takes if take.frames > 1)
        self.tasks = dict(enumerate(texts))

    @cached_property
    def features(self) -> Mapping[str, Feature]:  # type: ignore[override]
        width = self._width
        features = [Feature(key, "float64", (width,)) for key in (STATE, ACTION) if width]
        features += [
            Feature(layout.CAMERA_PREFIX + camera, "image", self._picture_shape(camera))
            for camera in self.camera_folders
        ]
        features += [Feature(key, "float32" if key == "timestamp" else "int64", (1,)) for key in BOOKKEEPING]
        return {feature.key: feature for feature in features}

    @cached_property
    def camera_folders(self) -> list[str]:
        """The cameras that any take has, by their folders' names."""
        return sorted({name for take in self.takes for name in take.cameras()})

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        return {t.id: Episode(t.id, t.frames - 1, t.prompts[:1]) for t in self.takes if t.frames > 1}

    @cached_property
    def findings(self) -> Findings:
        findings = [finding for take in self.takes for finding in take.findings]
        for take in self.takes:
            if take.frames < 2 and not take.findings:
                message = f"{take.folder} has {counted(take.frames, 'frame')}, too few for a row."
                findings.append(Finding("empty_episode", "warning", message, take.id, path=str(take.folder)))
        if not self._width and self.episodes:
            findings += self.takes[next(iter(self.episodes))].joints(layout.ARRAY).findings
        return Findings(findings)

    def pictures(self, episode: int, camera: str) -> Pictures:
        if camera not in self.cameras:
            raise unknown("camera", camera, self.cameras, self.name)
        take = self.takes[self.select([episode]).episodes[0]]
        name = camera.removeprefix(layout.CAMERA_PREFIX)
        if not take.camera_folder(name).is_dir():
            return NoPictures(f"{take.folder.name} has no folder {layout.PICTURES}/{name}.")
        return take.pictures(name)

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        lengths = (episode.length for episode in self.episodes.values())
        firsts = dict(zip(self.episodes, accumulate(lengths, initial=0), strict=False))
        task_ids = {text: id for id, text in self.tasks.items()}
        return [
            _TakePart(self.takes[id], self._width, self.fps, firsts[id], task_ids[_task(self.takes[id])])
            for id in episodes
        ]

    def other_files(self) -> Iterable[str]:
        return [f"{take.folder.name}/{layout.PICTURES}" for take in self.takes]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        if episodes is None:
            names = layout.take_names(self.root)
        else:
            names = [self.takes[id].folder.name for id in episodes]
        return [f"{name}/{part}" for name in names for part in (layout.METADATA, layout.NUMBERS)]

    @cached_property
    def _width(self) -> int:
        """That of most of the first files that can be read, so that one odd file doesn't decide."""
        widths: list[int] = []
        for take in self.takes:
            for _, name in sorted(layout.frame_files(take.numbers, ("npz",)).items())[:_PROBES]:
                with suppress(NpzError):
                    widths.append(len(read_row(str(take.numbers / name), layout.ARRAY)))
            if len(widths) >= 3 * _PROBES:
                break
        return Counter(widths).most_common(1)[0][0] if widths else 0

    def _picture_shape(self, camera: str) -> tuple[int, ...]:
        takes = (take for take in self.takes if take.camera_folder(camera).is_dir())
        for take in islice(takes, _PROBES):
            with take.pictures(camera) as pictures:
                for frame in range(min(take.frames, _PROBES)):
                    with suppress(MissingPictureError):
                        return pictures.picture(frame).shape
        return (0, 0, 3)


def _task(take: Take) -> str:
    return take.prompts[0] if take.prompts else ""


@dataclass(frozen=True)
class _TakePart:
    take: Take
    width: int
    fps: float
    first_index: int
    task_index: int

    @property
    def rows(self) -> int:
        return self.take.frames - 1

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        frames = np.arange(self.rows)[:, None]
        columns: dict[str, np.ndarray] = {
            "timestamp": (frames / self.fps).astype(np.float32),
            "frame_index": frames,
            "episode_index": np.full_like(frames, self.take.id),
            "index": frames + self.first_index,
            "task_index": np.full_like(frames, self.task_index),
        }
        findings: tuple[Finding, ...] = ()
        if STATE in keys or ACTION in keys:
            joints = self.take.joints(layout.ARRAY, self.width)
            findings = joints.findings
            if not joints.known.any():
                yield Block(findings=findings)
                return
            columns |= {STATE: joints.values[:-1], ACTION: joints.values[1:]}
        ids, bounds = np.array([self.take.id]), np.array([0, self.rows])
        yield Block(ids, bounds, np.zeros(1, np.int64), {key: columns[key] for key in keys}, findings)
