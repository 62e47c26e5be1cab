"""The stored statistics against the true ones, and dimensions that cannot be normalised."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robolens.checks.reading import judge_for_training, reading_findings
from robolens.datasets.check import NO_REMEDY, BuiltInCheck, CheckContext
from robolens.datasets.keys import find_keys
from robolens.display import dimensions_text, number
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Fault, Finding
from robolens.registry import register
from robolens.stats.engine import summarize_transforms
from robolens.stats.transforms import Column
from robolens.trainers.stored import stored_findings

_MAX_MEAN, _MIN_STD, _MAX_STD = 5, 1e-6, 50
_NOT_NORMALIZED = Fault(
    "pack_not_normalised",
    "error",
    f"{{feature}} is not normalised to a mean within ±{_MAX_MEAN} and a std of at most {_MAX_STD}",
    "Normalise with this dataset's own statistics before packing.",
)
_CONSTANT = Fault(
    "pack_constant",
    "warning",
    "{feature} is constant",
    "That is fine for a joint that never moves. Otherwise check the program that packs.",
)


@register
class StatisticsCheck(BuiltInCheck):
    """It reads the state and the action, and so it also reports their NaN and infinite values."""

    name, label, order = "statistics", "Statistics", 80
    remedy, needs_episodes = NO_REMEDY, True

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        trainer = context.trainer.name if context.trainer else None
        try:
            findings = stored_findings(context.subset, context.embodiment, trainer)
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError as error:
            remedy = "Correct that, and check again."
            message = f"The statistics could not be checked. {error}"
            yield Finding("stats_unchecked", "error", message, remedy=remedy)
            return
        # This is a second read of the files, so it meets the same damaged ones again.
        reported: dict[object, set[int]] = {}
        for each in context.shared(reading_findings):
            reported.setdefault((each.check, each.path, each.feature), set()).update(each.episodes)
        for each in findings:
            episodes = reported.get((each.check, each.path, each.feature))
            if each.check in ("stats_differ", "stats_rows"):  # lost or doubled rows change the true values
                yield replace(each, explained_by=(*each.explained_by, "frame_numbers"))
            elif episodes is None or not episodes.issuperset(each.episodes):
                yield judge_for_training(each, context.dataset)


@register
class NormalizedValueCheck(BuiltInCheck):
    """Each dimension of a training pack's states and actions has a small mean and a moderate spread."""

    name, label, order = "normalized_values", "Normalised values", 81
    needs_rows = False

    def is_wanted(self, context: CheckContext) -> bool:
        return context.dataset.is_normalized

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        if not (columns := {key: Column(key) for key in find_keys(context.dataset) if key}):
            return
        parts = context.dataset.sample_parts(context.samples)
        for key, summary in summarize_transforms(parts, columns, quantiles=())[0].items():
            mean, std = np.abs(summary.mean), summary.std
            if large := np.flatnonzero((mean > _MAX_MEAN) | (std > _MAX_STD)).tolist():
                worst = max(large, key=lambda dim: max(mean[dim] / _MAX_MEAN, std[dim] / _MAX_STD))
                figures = (
                    f"dimension {worst} has mean {number(summary.mean[worst])} and std {number(std[worst])}"
                )
                figures += f", the worst of {dimensions_text(large)}" if len(large) > 1 else ""
                yield _NOT_NORMALIZED.of(key).at((), figures, dimension=worst)
            if summary.count > 1 and (constant := np.flatnonzero(std <= _MIN_STD).tolist()):
                figures = f"{dimensions_text(constant)}, over the {summary.count:,} samples opened"
                yield _CONSTANT.of(key).at((), figures, dimension=constant[0])
