"""Runs the picture signals on a survey, and adds their reasons and the cameras' sessions to a ranking."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.embeddings.encoder import COLOUR, INSTALL_VISION, has_vision
from robolens.findings import Finding, Findings
from robolens.ranking.pictures.scene import PictureSignal, Scene, Sighting
from robolens.ranking.pictures.survey import MOMENTS, NOT_LOOKED_AT, PictureSurvey
from robolens.ranking.result import FLAGGED_AT, NOTED_AT, RankedEpisode, Ranking
from robolens.ranking.robust import MIN_PEERS
from robolens.ranking.scoring import MAX_REASONS, ratio_score
from robolens.ranking.sessions.cameras import camera_changes
from robolens.registry import built_in, skipped

NO_PICTURES = "no_pictures"


@dataclass(eq=False)
class _Reason:
    signal: PictureSignal
    score: float
    scene: Scene
    episode: int  # its index in the scene
    sighting: Sighting

    @property
    def frame(self) -> int:
        return int(self.scene.survey.frames[self.episode, self.sighting.moment])

    def explains(self, other: "_Reason") -> bool:
        """Of two signals that see the same picture, the first in order speaks, unless it does not flag."""
        is_same_picture = other.frame == self.frame and other.signal.order > self.signal.order
        is_effect = other.signal.name in self.signal.explains or is_same_picture
        return is_effect and other.scene is self.scene and self.score >= min(FLAGGED_AT, other.score)

    def finding(self) -> Finding:
        survey, (usual, at) = self.scene.survey, (self.sighting.usual, self.sighting.moment % len(MOMENTS))
        return Finding(
            self.signal.name,
            "warning" if self.score >= FLAGGED_AT else "note",
            f"{self.sighting.message} (frame {self.frame}).",
            episode=survey.ids[self.episode],
            frames=(self.frame, self.frame),
            feature=self.scene.camera,
            remedy=self.signal.remedy,
            region=self.sighting.region_shares,
            usual=None if usual is None else (int(survey.ids[usual]), int(survey.frames[usual, at])),
        )


def not_looked_at(dataset: Dataset) -> list[Finding]:
    """The note of a ranking by the numbers alone, unless the dataset has no pictures."""
    message = "The pictures were not looked at, so a failed task or a fault of a camera may be missed."
    return [Finding(NO_PICTURES, "note", message, remedy="Give --pictures.")] if dataset.cameras else []


def with_pictures(ranking: Ranking, dataset: Dataset, pictures: PictureSurvey) -> Ranking:
    """`ranking` with all that `pictures` shows, in place of any pictures that it had."""
    ranking = ranking.by_numbers or ranking
    signals, ids = built_in(PictureSignal), np.array([each.episode for each in ranking])
    findings = [each for each in ranking.findings if each.check != NO_PICTURES]
    findings += [*pictures.findings, *_notes(dataset, pictures)]
    rows = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    scores = {signal.name: np.full(len(ids), np.nan) for signal in signals}
    reasons: dict[int, list[_Reason]] = defaultdict(list)
    with np.errstate(all="ignore"):
        changes, sessions = camera_changes(dataset, pictures)
        for scene in (Scene(pictures, camera, sessions[camera]) for camera in pictures.cameras):
            own = np.array([rows.get(id, -1) for id in scene.survey.ids.tolist()])  # -1: its rows are lost
            for signal, result in ((s, each) for s in signals for each in s.evaluate(scene)):
                if isinstance(result, Finding):
                    findings.append(result)
                    continue
                values = np.where(own >= 0, ratio_score(result[0]).round(4), np.nan)
                np.fmax.at(scores[signal.name], own, values)
                for episode in np.flatnonzero(values >= NOTED_AT).tolist():
                    reason = _Reason(signal, values[episode], scene, episode, result[1](episode))
                    reasons[own[episode]].append(reason)
    if pictures.cameras and (idle := [each for each in signals if np.isnan(scores[each.name]).all()]):
        findings.append(skipped(idle, f"fewer than {MIN_PEERS} like episodes have pictures"))
    scores = {name: values for name, values in scores.items() if not np.isnan(values).all()}
    highest = np.fmax.reduce([np.zeros(len(ids)), *scores.values()])
    episodes = [
        _merge(each, ranking, row, reasons[row]) if row in reasons else replace(each, score=score)
        for row, each in enumerate(ranking)
        for score in [max(each.score, float(highest[row]))]
    ]
    order = np.lexsort((ids, -np.array([each.score for each in episodes])))
    return replace(
        ranking,
        episodes=tuple(episodes[row] for row in order),
        signals={name: values[order] for name, values in {**ranking.signals, **scores}.items()},
        labels={**ranking.labels, **{each.name: each.label for each in signals}},
        measures={name: values[order] for name, values in ranking.measures.items()},
        findings=Findings([*findings, *(change.finding for change in changes)]),
        changes=(*ranking.changes, *changes),
        pictures=pictures,
        by_numbers=ranking,
    )


def _notes(dataset: Dataset, pictures: PictureSurvey) -> Iterator[Finding]:
    if not dataset.cameras:
        yield Finding(NOT_LOOKED_AT, "note", "No pictures were looked at: the dataset has no cameras.")
    elif pictures.encoder == COLOUR and pictures.cameras and not has_vision():
        message = "The pictures were compared by colour alone, which flags only what it is sure of."
        yield Finding(
            "colour_only", "note", message, remedy=f"A pretrained encoder sees more. {INSTALL_VISION}"
        )


def _merge(ranked: RankedEpisode, ranking: Ranking, row: int, reasons: Sequence[_Reason]) -> RankedEpisode:
    """One episode with the reasons of both kinds, worst first. A signal speaks for its worst camera."""
    flagged_for = {each.check for each in ranked.findings if each.severity == "warning"}
    best: dict[str, _Reason] = {}
    for each in sorted(reasons, key=lambda each: -each.score):
        effects = [other.score for other in reasons if each.explains(other)]
        if not (flagged_for & set(each.signal.explained_by) or any(c.explains(each) for c in reasons)):
            best.setdefault(each.signal.name, replace(each, score=max([each.score, *effects])))
    # A cause has the score of its strongest side effect, which is why the first has the episode's.
    own = [ranked.score, *(ranking.signals[each.check][row] for each in ranked.findings[1:])]
    listed = list(zip(own, ranked.findings, ranked.labels, strict=False))
    listed += [(each.score, each.finding(), each.signal.label) for each in best.values()]
    scores, findings, labels = zip(*sorted(listed, key=lambda each: -each[0])[:MAX_REASONS], strict=True)
    return replace(ranked, score=max(ranked.score, float(scores[0])), findings=findings, labels=labels)
