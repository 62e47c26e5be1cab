"""One camera's episodes with their peers, and the form of the signals that judge them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from robolens.datasets.cameras import camera_name
from robolens.embeddings import COLUMNS, ROWS
from robolens.embeddings.encoder import Threshold
from robolens.embeddings.novelty import RANKS
from robolens.findings import Finding
from robolens.ranking.pictures.survey import CameraSurvey, PictureSurvey
from robolens.ranking.sessions.splitting import MIN_SESSION
from robolens.registry import Plugin


@dataclass(frozen=True)
class Sighting:
    """What a signal saw in one episode.

    Attributes:
        moment: The index in `MOMENTS` of the picture that shows it.
        usual: The index of an episode whose picture is usual there.
        region: The left, top, right and bottom edge, in patches; None for the whole picture.
    """

    message: str
    moment: int
    usual: int | None
    region: np.ndarray | None = None

    @property
    def region_shares(self) -> tuple[float, float, float, float] | None:
        if self.region is None:
            return None
        left, top, right, bottom = (self.region / (COLUMNS, ROWS, COLUMNS, ROWS)).round(4).tolist()
        return left, top, right, bottom


Sightings = tuple[np.ndarray, Callable[[int], Sighting]]
"""`[episodes]` ratios, NaN where it could not judge; and what it saw in the episode at an index."""


class Scene:
    """An `episode` is an index among the camera's. Its peers are of its group and of its session.

    Attributes:
        session: `[episodes]`, equal for those between which the view and the light did not change.
        rank: `[episodes]`, the index in `RANKS` that suits the number of its peers.
    """

    def __init__(self, pictures: PictureSurvey, camera: str, session: np.ndarray) -> None:
        self.pictures, self.camera, self.session = pictures, camera, session
        self.survey: CameraSurvey = pictures.cameras[camera]
        self.name = camera_name(camera)
        self.peers = np.unique([self.survey.group, session], axis=1, return_inverse=True)[1].reshape(-1)
        self.peer_count = np.bincount(self.peers, self.survey.seen.any(axis=1))[self.peers]
        wanted = np.maximum(np.minimum(self.peer_count / 4, 5), self.peer_count / 16)
        self.rank = (RANKS.searchsorted(wanted, side="right") - 1).clip(0)

    def at_own_rank(self, values: np.ndarray) -> np.ndarray:
        """`[episodes, moments, ...]`, from `[episodes, moments, ranks, ...]`."""
        return values[np.arange(len(values)), :, self.rank]

    def ratios(self, distances: np.ndarray, threshold: Threshold) -> np.ndarray:
        """`[episodes, moments]` distances, each divided by the threshold for its peers and its moment."""
        distances = np.where((self.peer_count >= MIN_SESSION)[:, None], distances, np.nan)
        limit = np.full(distances.shape, threshold.least)
        for groups in (self.survey.group, self.peers):  # one session may vary more than the others
            usual, std = median_and_std(distances, groups)
            limit = np.fmax(limit, np.maximum(threshold.times * usual, usual + threshold.stds * std))
        return distances / limit / np.where(self.survey.has_own_task, 1, 1.25)[:, None]

    def usual_peer(self, episode: int, sizes: np.ndarray) -> int | None:
        """The peer with the smallest of `[episodes]` sizes."""
        is_known = np.isfinite(sizes) & (np.arange(len(sizes)) != episode)
        candidates = np.flatnonzero(is_known & (self.peers == self.peers[episode]))
        candidates = candidates if len(candidates) else np.flatnonzero(is_known)
        return int(candidates[sizes[candidates].argmin()]) if len(candidates) else None


def median_and_std(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `[episodes, columns]`, the median and the robust std of its group's, without NaN."""
    middle, std = np.full((2, *values.shape), np.nan)
    order = np.argsort(groups, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        for column, own in enumerate(values[members].T):
            if len(known := own[np.isfinite(own)]) >= MIN_SESSION:
                middle[members, column] = centre = np.median(known)
                std[members, column] = 1.48 * np.median(np.abs(known - centre))
    return middle, std


def worst_moment(ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest of `[episodes, moments]` ratios and its moment. It is NaN only where all are."""
    moments = np.nan_to_num(ratios, nan=-1).argmax(axis=1)
    return ratios[np.arange(len(ratios)), moments], moments


class PictureSignal(Plugin):
    """One way in which an episode's pictures can be suspicious. `order` puts a cause before its effects.

    Attributes:
        explains: The picture signals that this fault also sets off in the same camera.
        explained_by: The signals of the numbers that say more about the same thing.
    """

    kind = "picture signal"
    package = "robolens.ranking.pictures.signals"
    explains: tuple[str, ...] = ()
    explained_by: tuple[str, ...] = ()

    @abstractmethod
    def evaluate(self, scene: Scene) -> Iterator[Sightings | Finding]:
        """Its tests of all episodes, and the faults that nearly all of them have."""
