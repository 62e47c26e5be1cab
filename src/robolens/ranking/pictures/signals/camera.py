"""A camera that is black, badly exposed or blurred in one episode."""

from collections.abc import Iterator

import numpy as np

from robolens.findings import Finding
from robolens.ranking.pictures.scene import PictureSignal, Scene, Sighting, Sightings, median_and_std
from robolens.ranking.pictures.survey import MOMENTS
from robolens.ranking.robust import NEARLY_ALL
from robolens.registry import register

_COMPARISONS = ("unusual_start", "unusual_ending", "foreign")


@register
class BlankCamera(PictureSignal):
    name, label, order = "blank_camera", "Black camera", 1
    remedy = "Drop the episode, and check the camera's cable."
    explains = ("exposure", "blur", *_COMPARISONS)

    def evaluate(self, scene: Scene) -> Iterator[Sightings | Finding]:
        survey = scene.survey
        seen, is_blank = survey.seen, survey.is_blank
        shares = is_blank.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        is_common = (shares >= NEARLY_ALL) & (seen.sum(axis=0) > 2)
        if is_common.all() or (is_common[0] and not is_common[1:].any()):
            when = "" if is_common.all() else " in the first frame"
            text = f"Camera {scene.name} is black or of one colour{when} in nearly every episode."
            remedy = "Train without that camera." if is_common.all() else "Trim the starts."
            yield Finding(self.name, "warning", text, feature=scene.camera, remedy=remedy)
        # A camera on a hand may be covered at the same moment of many episodes.
        is_odd = is_blank & ~is_common & ((shares < 0.3) | (is_blank == seen).all(axis=1, keepdims=True))

        def explain(episode: int) -> Sighting:
            at, count = int(is_odd[episode].argmax()), int(is_blank[episode].sum())
            how = "black" if survey.colour[episode, at].max() < 20 else "of one colour"
            text = f"Camera {scene.name} is {how} in {count} of the {seen[episode].sum()} pictures looked at"
            return Sighting(text, at, scene.usual_peer(episode, np.where(seen & ~is_blank, 0, np.nan)[:, at]))

        ratios = np.where(is_odd.any(axis=1), 2.0 ** is_blank.sum(axis=1), 0)
        yield np.where(seen.any(axis=1), ratios, np.nan), explain


@register
class BadExposure(PictureSignal):
    name, label, order = "exposure", "Bad exposure", 2
    remedy = "Drop the episode if the scene cannot be made out."
    explains = ("blur", *_COMPARISONS)

    def evaluate(self, scene: Scene) -> Iterator[Sightings]:
        survey = scene.survey
        by_moment = _against_session(scene, np.log(survey.colour.mean(axis=2) + 2))
        change = _middle(by_moment)
        burnt = _middle(_against_session(scene, survey.white))
        # A picture cannot get much brighter before it is white.
        floor = np.where(change < 0, np.log(1.7), np.where(burnt > 0.2, np.log(1.15), np.log(1.5)))

        def explain(episode: int) -> Sighting:
            factor, at = np.exp(change[episode]), _nearest(by_moment[episode], change[episode])
            text = f"Camera {scene.name} is {factor:.0%} as bright as usual"
            if factor > 1:
                text = f"Camera {scene.name} is {factor:.1f} times as bright as usual"
                text += f", and {survey.white[episode, at]:.0%} of it is white" * bool(burnt[episode] > 0.1)
            return Sighting(text, at, scene.usual_peer(episode, np.abs(by_moment[:, at])))

        yield (np.abs(change) / np.fmax(floor, 6 * _std(scene, change))) ** 2, explain


@register
class Blur(PictureSignal):
    name, label, order = "blur", "Blurred", 3
    remedy = "Drop the episode, and check the camera's focus and lens."
    explains = _COMPARISONS

    def evaluate(self, scene: Scene) -> Iterator[Sightings]:
        by_moment = _against_session(scene, np.log(scene.survey.sharpness + 1e-3))
        # Motion blurs some pictures of any episode, so it takes all but one.
        ordered = -np.sort(-by_moment, axis=1)
        change = np.where(np.isnan(ordered[:, 2]), ordered[:, 0], ordered[:, 1])

        def explain(episode: int) -> Sighting:
            detail = f"{np.exp(change[episode]):.0%} of the usual fine detail"
            text = f"Camera {scene.name} is blurred: it has {detail}"
            at = _nearest(by_moment[episode], change[episode])
            return Sighting(text, at, scene.usual_peer(episode, np.abs(by_moment[:, at])))

        yield ((-change).clip(0) / np.fmax(np.log(1.8), 4 * _std(scene, change))) ** 2, explain


def _against_session(scene: Scene, values: np.ndarray) -> np.ndarray:
    """`[episodes, moments]` less the usual value at that moment. NaN where there is nothing to see."""
    values = np.where(scene.survey.is_usable, values, np.nan)
    usual = median_and_std(values, scene.peers)[0]
    return values - np.where(np.isnan(usual), median_and_std(values, scene.session)[0], usual)


def _middle(values: np.ndarray) -> np.ndarray:
    """`[episodes]`, the median over the moments that are not NaN."""
    known = np.isfinite(values).sum(axis=1)
    return np.sort(values, axis=1)[np.arange(len(values)), ((known - 1) // 2).clip(0, len(MOMENTS) - 1)]


def _nearest(values: np.ndarray, wanted: float) -> int:
    return int(np.nanargmin(np.abs(values - wanted)))


def _std(scene: Scene, values: np.ndarray) -> np.ndarray:
    return median_and_std(values[:, None], scene.survey.group)[1][:, 0]
