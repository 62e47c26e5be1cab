"""A first or last picture that is unlike the other episodes', and something that none of them shows."""

from collections.abc import Iterator

import numpy as np

from robolens.embeddings import COLUMNS, PATCHES, ROWS
from robolens.ranking.pictures.scene import PictureSignal, Scene, Sighting, Sightings, worst_moment
from robolens.registry import register

_STEEPNESS = 3  # distances have a ceiling, so one that is a quarter past its threshold is far out


@register
class ForeignObject(PictureSignal):
    name, label, order = "foreign", "Something in view", 20
    remedy = "Drop or trim the episode if it does not belong there."
    explained_by = ("too_short",)

    def evaluate(self, scene: Scene) -> Iterator[Sightings]:
        distances = scene.at_own_rank(scene.survey.foreign)
        ratios, moments = worst_moment(scene.ratios(distances, scene.pictures.anywhere))
        regions = scene.at_own_rank(scene.survey.foreign_regions)

        def explain(episode: int) -> Sighting:
            at, region = moments[episode], regions[episode, moments[episode]]
            text = f"Camera {scene.name} shows something {_place(region)} that the other episodes do not"
            return Sighting(text, at, scene.usual_peer(episode, distances[:, at]), region)

        yield ratios**_STEEPNESS, explain


class _UnusualEnd(PictureSignal):
    end: int
    noun: str
    explained_by = ("too_short",)

    def evaluate(self, scene: Scene) -> Iterator[Sightings]:
        distances = scene.at_own_rank(scene.survey.ends)
        regions = scene.at_own_rank(scene.survey.end_regions)[:, self.end]

        def explain(episode: int) -> Sighting:
            place = _place(regions[episode])
            text = f"The {self.noun} picture of camera {scene.name} is unlike the others {place}"
            usual = scene.usual_peer(episode, distances[:, self.end])
            return Sighting(text, self.end, usual, regions[episode])

        yield scene.ratios(distances, scene.pictures.in_place)[:, self.end] ** _STEEPNESS, explain


@register
class UnusualEnding(_UnusualEnd):
    name, label, order = "unusual_ending", "Unusual ending", 10
    remedy = "Watch it: the task may have failed, or been done another way."
    end, noun = -1, "last"


@register
class UnusualStart(_UnusualEnd):
    name, label, order = "unusual_start", "Unusual start", 30
    remedy = "Watch it: the scene may not have been reset, or it may be useful variety."
    end, noun = 0, "first"


def _place(region: np.ndarray) -> str:
    """As in "at the top left"."""
    left, top, right, bottom = region.tolist()
    if (right - left) * (bottom - top) > 0.6 * PATCHES:
        return "in most of the view"
    across = ("left", "", "right")[3 * (left + right) // (2 * COLUMNS + 1)]
    down = ("top", "", "bottom")[3 * (top + bottom) // (2 * ROWS + 1)]
    return f"at the {f'{down} {across}'.strip()}" if down or across else "in the middle"
