"""Reads the episode for the player in the background, and the next one in advance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from robolens.app.pages.review.plot_groups import (
    Columns,
    EpisodeCurves,
    PlotGroup,
    build_plots,
    find_joint,
    plotted_keys,
)
from robolens.app.player import Band, Camera, Clip, Player, Region
from robolens.app.session import Session
from robolens.datasets.cameras import camera_name
from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Dimension
from robolens.errors import DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.video.pictures import HeldPicture

if TYPE_CHECKING:
    from robolens.ranking.trajectory_band import TrajectoryBand

_MAX_USUAL = 2


@dataclass(frozen=True)
class EpisodeRequest:
    """What to read: an episode, the `other` one that it is compared with, and the groups to plot.

    Attributes:
        source: What it is read from: `dataset`, or that with the episodes added since.
        usual: The camera, the episode and the frame of each usual picture to show beside it.
    """

    dataset: Dataset
    source: Dataset = field(compare=False)
    episode: int
    other: int | None
    groups: tuple[PlotGroup, ...]
    usual: tuple[tuple[str, int, int], ...] = ()

    @property
    def keys(self) -> list[str]:
        """The features that the groups need."""
        return plotted_keys(self.groups)


@dataclass(frozen=True, eq=False)
class _LoadedEpisode:
    """The result of a request. Its clip has cameras but no plots, and a band for each read error."""

    request: EpisodeRequest
    clip: Clip
    curves: EpisodeCurves


class EpisodeLoader:
    """Calls `on_loaded` when there is something new to `draw`.

    Attributes:
        reading: The job that reads the requested episode.
        finding_usual_path: The job that computes the range in which the other episodes stay.
        request: The latest request.
    """

    def __init__(self, session: Session, player: Player, on_loaded: Callable[[], object]) -> None:
        self._player, self._on_loaded = player, on_loaded
        self.reading = session.job("Reading the episode")
        self.finding_usual_path = session.job("Finding the usual path")
        self._reading_next = session.job("Reading the next episode")
        self.request: EpisodeRequest | None = None
        self._next_request: EpisodeRequest | None = None
        self._usual_path_request: EpisodeRequest | None = None
        self._loaded: _LoadedEpisode | None = None
        self._drawn: tuple[object, ...] = ()

    @property
    def loaded_episode(self) -> int | None:
        """The id of the requested episode, once it has been read."""
        loaded = self._loaded and self._loaded.request
        return loaded.episode if loaded and loaded == self.request else None

    def load(
        self, request: EpisodeRequest | None, next_request: EpisodeRequest | None, usual_path: bool
    ) -> None:
        """Read `request`, with its usual path if `usual_path` is set, and then `next_request`."""
        is_new, self.request = request != self.request, request
        next_is_new, self._next_request = next_request != self._next_request, next_request
        if (usual := request if usual_path else None) != self._usual_path_request:
            self._usual_path_request = usual
            self.finding_usual_path.clear()
            if usual:
                self.finding_usual_path.start(partial(_usual_paths, usual), then=lambda _: self._on_loaded())
        if request is None:
            self.clear()
        elif not is_new:
            if next_is_new and self.loaded_episode is not None:
                self._read_next()
        elif (prefetched := self._reading_next.value) and prefetched.request == request:
            self.reading.clear()
            self._on_read(prefetched)
        else:
            self.reading.start(partial(_read_episode, request), then=self._on_read)

    def draw(
        self,
        findings: Sequence[tuple[str, Finding]],
        lags: Mapping[Dimension, int],
        trim: tuple[int, int] | None,
    ) -> None:
        """Put the loaded episode in the player, unless nothing has changed. Each finding has its label."""
        loaded, usual = self._loaded, self.finding_usual_path.value
        inputs = (loaded, findings, lags, trim, bool(usual))
        if loaded is None or inputs == self._drawn:
            return
        self._drawn, groups = inputs, loaded.request.groups
        bands = tuple(_finding_band(label, finding, groups) for label, finding in findings)
        curves = replace(loaded.curves, usual_paths=usual or {}, lags=lags)
        plots = build_plots(groups, curves, keep_open={band.plot for band in bands if band.plot})
        self._player.load(replace(loaded.clip, plots=plots, bands=bands + loaded.clip.bands, trim=trim))

    def clear(self) -> None:
        """Empty the player."""
        self.request = self._next_request = self._loaded = None
        self._drawn = ()
        self.reading.clear()
        self._reading_next.clear()
        self._player.prefetch(None)
        self._player.load(None)

    def _on_read(self, loaded: _LoadedEpisode) -> None:
        last = self._loaded
        if last and replace(last.request, groups=loaded.request.groups) == loaded.request:
            # Only the plots differ, so the browser keeps its pictures and its playhead.
            loaded = replace(loaded, clip=replace(last.clip, bands=loaded.clip.bands))
        self._loaded = loaded
        self._on_loaded()
        self._read_next()

    def _read_next(self) -> None:
        if self._next_request:
            read = partial(_read_episode, self._next_request)
            self._reading_next.start(read, then=lambda loaded: self._player.prefetch(loaded.clip))
        else:
            self._reading_next.clear()


def usual_pictures(findings: Sequence[tuple[str, Finding]]) -> tuple[tuple[str, int, int], ...]:
    """For `EpisodeRequest.usual`: those of the first findings that name one."""
    named = ((each.feature, *each.usual) for _, each in findings if each.usual and each.feature)
    return tuple(dict.fromkeys(named))[:_MAX_USUAL]


def _usual_key(camera: str, episode: int, frame: int) -> str:
    return f"{camera} of episode {episode} at frame {frame}"


def _read_episode(request: EpisodeRequest) -> _LoadedEpisode:
    dataset, other = request.source, request.other
    ids = [request.episode] if other is None else [request.episode, other]
    errors = []

    def read_rows(id: int) -> Columns:
        try:
            return dataset.read(id, request.keys) if request.keys else {}
        except DatasetChangedError:
            raise
        except RobolensError as error:  # its pictures may still play
            errors.append(Band("Unreadable", None, str(error), "error"))
            return {}

    def camera(key: str, id: int) -> Camera:
        short = camera_name(key)
        caption = short if other is None else f"{short} · episode {id}"
        name = f"{key} of episode {id}" if id == other else key
        return Camera(name, partial(dataset.pictures, id, key), caption)

    curves = EpisodeCurves(read_rows(ids[0]), {} if other is None else read_rows(other), f"ep. {other}")
    cameras = []
    for key in dataset.cameras:
        cameras += [camera(key, id) for id in ids]
        for id, frame in (each[1:] for each in request.usual if each[0] == key):
            opener = partial(HeldPicture, partial(dataset.pictures, id, key), frame)
            cameras.append(Camera(_usual_key(key, id, frame), opener, f"usual: episode {id}, frame {frame}"))
    frames = max(dataset.episodes[id].length for id in ids)
    return _LoadedEpisode(request, Clip(frames, dataset.fps, tuple(cameras), bands=tuple(errors)), curves)


def _usual_paths(request: EpisodeRequest) -> "dict[str, TrajectoryBand]":
    from robolens.ranking.trajectory_band import trajectory_bands

    joints = (joint for group in request.groups if not group.is_extra for joint in group.joints)
    keys = list(dict.fromkeys(joint.dimensions[0][0] for joint in joints)) or request.keys
    if not (paths := dict(trajectory_bands(request.source, request.episode, keys))):
        raise RobolensError("There are too few other episodes to compute a usual path.")
    return paths


def _finding_band(label: str, finding: Finding, groups: tuple[PlotGroup, ...]) -> Band:
    plot, joint = find_joint(groups, (finding.feature, finding.dimension)) or (None, None)
    # A state and its action may have different names, and the legend shows only one.
    alias = f" It is plotted as {joint}." if joint and joint not in finding.message else ""
    band = Band(label, finding.frames, finding.text + alias, finding.severity, joint, plot)
    if not (finding.region and finding.feature and finding.frames):
        return band
    usual = finding.usual and _usual_key(finding.feature, *finding.usual)
    return replace(band, region=Region(finding.region, finding.feature, usual))
