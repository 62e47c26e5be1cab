"""Compares one dataset with a reference: their structure, numbers and pictures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from robolens.comparison.calibration import CALIBRATION, calibration_differences, calibration_findings
from robolens.comparison.cameras import Surveys, camera_findings, survey_cameras, typical_episode
from robolens.comparison.clipping import WARNED_SHARE, Shares, by_curve, clipping_findings, measure_shares
from robolens.comparison.control import control_findings, find_controls
from robolens.comparison.motion import Motion, timing_findings
from robolens.comparison.result import ComparedDimension, Pair, Side
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Concatenation
from robolens.embodiments.model import Embodiment
from robolens.findings import Finding, Findings
from robolens.ranking.baseline import fit_baseline
from robolens.ranking.curves import CurveLayout
from robolens.ranking.population import Wording
from robolens.ranking.sessions.calibration import Difference
from robolens.ranking.sessions.change import tasks_say_nothing
from robolens.stats.engine import summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column

_NO_NUMBERS = Finding(
    "not_compared",
    "warning",
    "No numbers were compared: the two have no state or action in common.",
    remedy="Give them the same keys and dimensions.",
)


class Reference:
    """What others are compared with. It is measured once.

    Args:
        dataset: The others must have its features, with dimensions that match by name.
        embodiment: None if it has no state or action.
        pictures: Whether to compare the cameras.
        statistics: Whether to read every frame, for the histograms and the share that is clipped.
        save: Whether to add to the cache.
    """

    def __init__(
        self,
        name: str,
        dataset: Dataset,
        embodiment: Embodiment | None,
        *,
        pictures: bool = True,
        statistics: bool = True,
        save: bool = True,
    ) -> None:
        self._name, self._dataset, self._embodiment = name, dataset, embodiment
        self._pictures, self._statistics, self._save = pictures and bool(dataset.cameras), statistics, save
        self.baseline = None
        if embodiment and (embodiment.states or embodiment.actions):
            with np.errstate(all="ignore"):
                self.baseline = fit_baseline(
                    dataset, list(dataset.episodes), CurveLayout.of(dataset, embodiment)
                )
        self._surveys = survey_cameras(dataset, save) if self._pictures else {}
        self._controls = find_controls(dataset)

    def compare(self, name: str, dataset: Dataset) -> Pair:
        """How `dataset` differs."""
        surveys = survey_cameras(dataset, self._save) if self._pictures else {}
        cameras = self._dataset.cameras if self._pictures else []
        of_cameras = list(camera_findings(cameras, self._surveys, surveys, self._name))
        if (baseline := self.baseline) is None:
            sides = self._side(self._name, self._dataset, self._surveys), self._side(name, dataset, surveys)
            return Pair(*sides, Findings([_NO_NUMBERS, *of_cameras]))
        # Together they have one order of dimensions.
        both, own_ids = Concatenation([self._dataset, dataset]), np.array(list(dataset.episodes))
        ids = range(len(self._dataset.episodes), len(both.episodes))
        wording, shares_task = Wording(baseline, self._dataset.fps), self._shares_task(both, dataset)
        with np.errstate(all="ignore"):
            motion = Motion.of(both, ids, dataset.fps, baseline)
            motion = replace(motion, ids=own_ids[motion.ids - ids.start])
            differences = calibration_differences(
                wording, self._motion.profiles, motion.profiles, shares_task
            )
            findings = list(calibration_findings(wording, differences, self._name))
            summaries, dimensions = self._summarize(both, ids), []
            if self._statistics:
                shares = measure_shares(both.parts(ids), self._summaries, ids.start, baseline)
                curves = [each.curve for each in differences]
                findings += clipping_findings(baseline, self._shares, shares, curves, self._name)
                dimensions = list(self._dimensions(name, summaries, shares, differences))
            findings += [*of_cameras, *timing_findings(self._motion, motion, self._name, shares_task)]
        if of_control := list(control_findings(self._controls, find_controls(dataset), self._name)):
            findings = [*of_control, *(each for each in findings if each.check not in (CALIBRATION, "lag"))]
        first = self._side(self._name, self._dataset, self._surveys, self._motion, self._summaries)
        other = self._side(name, dataset, surveys, motion, summaries)
        return Pair(first, other, Findings(findings), tuple(dimensions), self._embodiment)

    @cached_property
    def _motion(self) -> Motion:
        assert self.baseline
        return Motion.of(self._dataset, list(self._dataset.episodes), self._dataset.fps, self.baseline)

    @cached_property
    def _summaries(self) -> Mapping[str, Summary]:
        return self._summarize(self._dataset, list(self._dataset.episodes))

    @cached_property
    def _shares(self) -> Shares:
        assert self.baseline
        return measure_shares(
            self._dataset.parts(), self._summaries, len(self._dataset.episodes), self.baseline
        )

    def _summarize(self, dataset: Dataset, ids: Sequence[int]) -> Mapping[str, Summary]:
        if not (self._statistics and self.baseline):
            return {}
        columns = {key: Column(key) for key in self.baseline.layout.keys}
        return summarize_transforms(dataset.parts(ids), columns, (0.01, 0.99), histograms=True)[0]

    def _shares_task(self, both: Dataset, other: Dataset) -> bool:
        known = {each.tasks for each in self._dataset.episodes.values()}
        shared = sum(each.tasks in known for each in other.episodes.values())
        return 2 * shared > len(other.episodes) or tasks_say_nothing(both, list(both.episodes))

    def _side(
        self,
        name: str,
        dataset: Dataset,
        surveys: Surveys,
        motion: Motion | None = None,
        summaries: Mapping[str, Summary] | None = None,
    ) -> Side:
        pictures = {key: id for key, survey in surveys.items() if (id := typical_episode(survey)) is not None}
        if motion is None or self.baseline is None:
            return Side(name, dataset, next(iter([*pictures.values(), *dataset.episodes])), pictures=pictures)
        filmed = {id for survey in surveys.values() for id in survey.ids[survey.is_usable[:, 0]].tolist()}
        episode = min(motion.by_likeness(self.baseline), key=lambda id: id not in filmed)
        paths = np.quantile(motion.paths, [0.1, 0.5, 0.9], axis=0).swapaxes(0, 1)
        by_dimension = dict(zip(self.baseline.layout.dimensions, paths, strict=True))
        return Side(name, dataset, episode, summaries or {}, by_dimension, pictures)

    def _dimensions(
        self, name: str, summaries: Mapping[str, Summary], shares: Shares, differences: Sequence[Difference]
    ) -> Iterator[ComparedDimension]:
        """Worst first. A parked joint is clipped by any small change, so it comes after those that move."""
        assert self.baseline
        layout, moving = self.baseline.layout, self.baseline.scales.moving
        changes = {each.curve: each.kind for each in differences}
        means, stds = (
            [by_curve(s, layout, of) for s in (self._summaries, summaries)] for of in ("mean", "std")
        )
        is_same = (means[0] == means[1]) & (stds[0] == stds[1])
        shifts, scales = (
            np.where(is_same, 0, (means[1] - means[0]) / stds[0]),
            np.where(is_same, 1, stds[1] / stds[0]),
        )
        figures = np.array(
            [*means, *stds, shifts, scales, shares.clipped[:-1], shares.outside[:-1]]
        ).T.tolist()
        sizes = shares.clipped[:-1] + 0.1 * np.nan_to_num(
            np.abs(shifts) + np.abs(np.log(scales)), posinf=0
        ).clip(0, 1)

        def badness(curve: int) -> tuple[object, ...]:
            return curve in changes, shares.far[curve] >= WARNED_SHARE, moving[curve], sizes[curve]

        for curve in sorted(range(layout.width), key=badness, reverse=True):
            yield ComparedDimension(
                name, *layout.dimensions[curve], layout.labels[curve], changes.get(curve), *figures[curve]
            )
