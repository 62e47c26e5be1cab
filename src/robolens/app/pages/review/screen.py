"""Keeps the player showing an episode, with the next one read ahead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from robolens.app.pages.review.curves import Columns, Numbers, plots
from robolens.app.pages.review.joints import JointGroup, whereabouts
from robolens.app.pages.review.reasons import label
from robolens.app.player import Band, Camera, Clip, Player
from robolens.app.session import Session
from robolens.datasets.dataset import Dataset
from robolens.errors import DatasetChangedError, RobolensError
from robolens.findings import Finding

if TYPE_CHECKING:
    from robolens.ranking.trajectory_band import TrajectoryBand


@dataclass(frozen=True)
class Programme:
    """What to read: an episode, the `other` that it is compared with, and the groups to plot."""

    dataset: Dataset
    episode: int
    other: int | None
    groups: tuple[JointGroup, ...]

    @property
    def keys(self) -> list[str]:
        """The features that the groups need."""
        joints = (joint for group in self.groups for joint in group.joints)
        return list(dict.fromkeys(key for joint in joints for key, _ in joint.columns))


@dataclass(frozen=True, eq=False)
class _Take:
    """A programme, read. Its clip has only cameras so far."""

    programme: Programme
    clip: Clip
    numbers: Numbers
    problems: tuple[Band, ...]


class Screen:
    """Reads in the background, and calls `on_read` when there is something new to `draw`."""

    def __init__(self, session: Session, player: Player, on_read: Callable[[], object]) -> None:
        self._player, self._on_read = player, on_read
        self.reading, self.finding_usual = (
            session.job("Reading the episode"),
            session.job("Finding the usual path"),
        )
        self._ahead = session.job("Reading the next episode")
        self._wanted: Programme | None = None
        self._upcoming: Programme | None = None
        self._usual_of: Programme | None = None
        self._take: _Take | None = None
        self._drawn: tuple[object, ...] = ()

    @property
    def shown(self) -> Programme | None:
        """The programme last asked for, once it has been read."""
        return self._wanted if self._take and self._take.programme == self._wanted else None

    @property
    def wanted(self) -> int | None:
        """The episode last asked for."""
        return self._wanted.episode if self._wanted else None

    def load(self, programme: Programme | None, upcoming: Programme | None, usual: bool) -> None:
        """Have `programme` read, with its usual path if asked for, and `upcoming` after it."""
        is_new, self._wanted = programme != self._wanted, programme
        before, self._upcoming = self._upcoming, upcoming
        if (usual_of := programme if usual else None) != self._usual_of:
            self._usual_of = usual_of
            self.finding_usual.clear()
            if usual_of:
                self.finding_usual.start(partial(_usual_path, usual_of), then=lambda _: self._on_read())
        if programme is None:
            self.clear()
        elif not is_new:
            if upcoming != before and self.shown:
                self._read_ahead()
        elif (ahead := self._ahead.value) and ahead.programme == programme:
            self.reading.clear()
            self._arrived(ahead)
        else:
            self.reading.start(partial(_read, programme), then=self._arrived)

    def draw(self, findings: Sequence[Finding], lags: Any, trim: tuple[int, int] | None) -> None:
        """Put what has been read in the player, unless it is there already as it should be."""
        take, usual = self._take, self.finding_usual.value
        inputs = (take, findings, lags, trim, bool(usual))
        if take is None or inputs == self._drawn:
            return
        self._drawn, groups = inputs, take.programme.groups
        bands = tuple(_band(finding, groups) for finding in findings)
        numbers = replace(take.numbers, usual=usual or {}, lags=lags)
        drawn = plots(groups, numbers, suspect={band.plot for band in bands if band.plot})
        self._player.load(replace(take.clip, plots=drawn, bands=bands + take.problems, trim=trim))

    def clear(self) -> None:
        """Empty the player."""
        self._wanted = self._upcoming = self._take = None
        self._drawn = ()
        self.reading.clear()
        self._ahead.clear()
        self._player.prefetch(None)
        self._player.load(None)

    def _arrived(self, take: _Take) -> None:
        last, now = self._take, take.programme
        if last and replace(last.programme, groups=now.groups) == now:
            take = replace(take, clip=last.clip)  # other plots of the same pictures
        self._take = take
        self._on_read()
        self._read_ahead()

    def _read_ahead(self) -> None:
        if self._upcoming:
            self._ahead.start(partial(_read, self._upcoming), then=lambda t: self._player.prefetch(t.clip))
        else:
            self._ahead.clear()


def _read(programme: Programme) -> _Take:
    dataset, other = programme.dataset, programme.other
    ids = [programme.episode] if other is None else [programme.episode, other]
    problems = []

    def columns(id: int) -> Columns:
        try:
            return dataset.read(id, programme.keys) if programme.keys else {}
        except DatasetChangedError:
            raise
        except RobolensError as error:  # its pictures may still play
            problems.append(Band("Unreadable", None, str(error), "error"))
            return {}

    def camera(key: str, id: int) -> Camera:
        short = key.removeprefix("observation.").removeprefix("images.")
        caption = short if other is None else f"{short} · episode {id}"
        return Camera(
            f"{key} of episode {id}" if id == other else key, partial(dataset.pictures, id, key), caption
        )

    cameras = tuple(camera(key, id) for key in dataset.cameras for id in ids)
    clip = Clip(max(dataset.episodes[id].length for id in ids), dataset.fps, cameras)
    numbers = Numbers(columns(programme.episode), {} if other is None else columns(other), f"ep. {other}")
    return _Take(programme, clip, numbers, tuple(problems))


def _usual_path(programme: Programme) -> "dict[str, TrajectoryBand]":
    from robolens.ranking.trajectory_band import trajectory_bands

    joints = (joint for group in programme.groups if not group.extra for joint in group.joints)
    keys = list(dict.fromkeys(joint.columns[0][0] for joint in joints)) or programme.keys
    if not (paths := dict(trajectory_bands(programme.dataset, programme.episode, keys))):
        raise RobolensError("There are too few other episodes to tell a usual path.")
    return paths


def _band(finding: Finding, groups: tuple[JointGroup, ...]) -> Band:
    plot, joint = whereabouts(groups, (finding.feature, finding.dimension)) or (None, None)
    # A state and its action may have different names, of which the legend shows one.
    alias = f" It is plotted as {joint}." if joint and joint not in finding.message else ""
    return Band(label(finding.check), finding.frames, finding.message + alias, finding.severity, joint, plot)
