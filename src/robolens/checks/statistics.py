"""The stored statistics against the true ones, and dimensions that cannot be normalised."""

from collections.abc import Iterator
from dataclasses import replace

from robolens.checks.reading import judge_for_training, reading_findings
from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.registry import register
from robolens.trainers.stored import stored_findings


@register
class StatisticsCheck(BuiltInCheck):
    """It reads the state and the action, and so it also reports their NaN and infinite values."""

    name, label, order = "statistics", "Statistics", 80
    remedy = "Nothing, if that is as intended."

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
