"""`PictureSurvey`: the few kilobytes that are kept of each episode's pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from robolens.embeddings.encoder import Threshold
from robolens.findings import Finding

NOT_LOOKED_AT, NOT_DOWNLOADED = "pictures_not_looked_at", "pictures_not_downloaded"

MOMENTS = (0, 0.25, 0.5, 0.75, 1)
"""The pictures that are looked at, from an episode's first frame to its last."""


@dataclass(frozen=True, eq=False)
class CameraSurvey:
    """One camera. Each array has the shape `[episodes, ...]`, by rising id.

    Attributes:
        frames: `[moments]`, the frame of each picture, or -1 where it is missing.
        group: It is the same for the episodes that were compared with each other.
        has_own_task: Whether those have its task.
        ends: `[2, ranks]`, the distance in place of the first and last picture. NaN if it was not compared.
        foreign: `[moments, ranks]`, the distance of each picture from anything in the others. Likewise NaN.
        end_regions, foreign_regions: `[..., 4]`, the `Novelty.regions` of those.
        likeness: `[moments, features]`, close for like pictures.
        colour, contrast, sharpness, white: `[moments, ...]`, as in `Appearance`.
        palette, layout: Likewise, of the first picture only.
    """

    ids: np.ndarray
    frames: np.ndarray
    group: np.ndarray
    has_own_task: np.ndarray
    ends: np.ndarray
    end_regions: np.ndarray
    foreign: np.ndarray
    foreign_regions: np.ndarray
    likeness: np.ndarray
    colour: np.ndarray
    contrast: np.ndarray
    sharpness: np.ndarray
    white: np.ndarray
    palette: np.ndarray
    layout: np.ndarray

    @classmethod
    def join(cls, pieces: Sequence["CameraSurvey"]) -> "CameraSurvey":
        order = np.argsort(np.concatenate([piece.ids for piece in pieces]))
        return cls(
            *(np.concatenate([getattr(piece, f.name) for piece in pieces])[order] for f in fields(cls))
        )

    @property
    def seen(self) -> np.ndarray:
        """`[episodes, moments]`, whether there is a picture."""
        return self.frames >= 0

    @property
    def is_blank(self) -> np.ndarray:
        """`[episodes, moments]`, whether the picture shows nothing."""
        return self.seen & is_blank(self.colour, self.contrast)

    @property
    def is_usable(self) -> np.ndarray:
        """`[episodes, moments]`, whether there is a picture that shows something."""
        return self.seen & ~self.is_blank


def is_blank(colour: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Whether a picture is of one colour, or black but for noise."""
    return (contrast < 1) | ((contrast < 4) & (colour.max(axis=-1) < 20))


@dataclass(frozen=True, eq=False)
class PictureSurvey:
    """What was seen, by camera.

    Attributes:
        encoder: The name of the encoder that was used, with its thresholds `in_place` and `anywhere`.
        findings: What was not looked at, and why.
        key: It is the same for two surveys of the same pictures by the same encoder.
    """

    encoder: str
    in_place: Threshold
    anywhere: Threshold
    cameras: Mapping[str, CameraSurvey]
    findings: tuple[Finding, ...]
    key: str = ""

    @property
    def lacks_downloads(self) -> bool:
        """Whether some videos were left on the Hub."""
        return any(each.check == NOT_DOWNLOADED for each in self.findings)

    def distances_from(
        self, episode: int, camera: str | None, moment: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids, and how unlike this episode's picture theirs is at the nearest of `MOMENTS`.

        Both are empty if this episode has no such picture. Without `camera`, it takes the first.
        """
        survey = self.cameras.get(camera or next(iter(self.cameras), ""))
        at = int(np.abs(np.subtract(MOMENTS, moment)).argmin())
        if survey is None or episode not in (ids := survey.ids[survey.seen[:, at]]):
            return np.zeros(0, np.int64), np.zeros(0)
        vectors = survey.likeness[survey.seen[:, at], at].astype(np.float32)
        distances = np.linalg.norm(vectors - vectors[ids.searchsorted(episode)], axis=1).astype(float)
        return ids, distances / (np.median(distances) or 1)
