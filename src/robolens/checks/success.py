"""Episodes that the recording itself calls failed."""

from collections.abc import Iterator

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.display import ids_argument
from robolens.findings import Action, Fault, Finding
from robolens.registry import register


@register
class SuccessCheck(BuiltInCheck):
    name, label, order = "success", "Recorded success", 60
    hidden_by_copy = ("recorded_failure",)

    def is_wanted(self, context: CheckContext) -> bool:
        return any(each.success is not None for each in context.dataset.episodes.values())

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        if ids := [id for id in context.selection.episodes if context.dataset.episodes[id].success is False]:
            remedy = "A policy learns to imitate them too. Drop them, unless your trainer reads `success`."
            drop = Action("Drop them", ("mark", "DATASET", ids_argument(ids), "drop"))
            yield Fault(
                "recorded_failure", "warning", "A failure is recorded for {}", remedy, action=drop
            ).at(ids)
