"""The controls that order and narrow the queue."""

from collections import Counter

import panel as pn

from robolens.app.components.fields import Field
from robolens.app.components.markup import FILL
from robolens.app.pages.review.episode_table import EpisodeTable
from robolens.app.pages.review.options import FILTERS, FLAGGED, LIKENESS, ReviewOptions

_MAX_LISTED_TASKS = 200  # with more, the task filter is a search box
_ACTIVE = ":host(.active) .bk-input { border-color: var(--rl-accent); color: var(--rl-accent); }"
_HALF = {"styles": {"flex": "1 1 45%", "min-width": "0"}}


class QueueFilters(pn.viewable.Viewer):
    """A filter that is set has the accent colour."""

    def __init__(self, options: ReviewOptions) -> None:
        super().__init__()
        self._options = options
        self._fields = {
            name: Field(options.param[name], show_label=False, layout=_HALF, stylesheets=[_ACTIVE])
            for name in ("order", *FILTERS)
        }
        self._fields["task_contains"].widget.placeholder = "Task contains…"
        for name in ("task_contains", "success", "split"):
            self._fields[name].visible = False
        self._layout = pn.FlexBox(*self._fields.values(), gap="6px", **FILL)

    def __panel__(self) -> pn.FlexBox:
        return self._layout

    def lay_out_in_a_row(self) -> None:
        """For the whole width of a page."""
        for field in self._fields.values():
            field.styles = {"flex": "1 1 0", "min-width": "0", "max-width": "260px"}

    def offer(self, table: EpisodeTable, *, is_final: bool) -> None:
        """List the choices for this queue. Until `is_final`, a signal or check may be yet to report."""
        options, dataset, findings = self._options, table.dataset, table.findings
        orders = {f"By {table.noun}": "episode", "By length": "length"}
        if dataset.has_episodes:
            ranking = table.ranking
            signals = {findings.label(name): name for name in (ranking.signals if ranking else ())}
            orders = {"By score": "score", "By MSE": "mse"} | orders
            orders |= {f"By {_lower_first(label)}": signals[label] for label in sorted(signals)}
        if options.like is not None:
            orders[f"Like episode {options.like}"] = LIKENESS
        options.offer("order", orders, strict=is_final)
        counts = Counter(task for id in dataset.episodes for task in table.tasks(id) if task)
        is_listed = len(counts) <= _MAX_LISTED_TASKS
        tasks = {f"{task} ({count:,})": task for task, count in sorted(counts.items())} if is_listed else {}
        options.offer("task", {"All tasks": None} | tasks, strict=is_listed)
        checks = sorted(
            (findings.label(name), name, len(ids)) for name, ids in findings.episodes_by_check.items()
        )
        reasons = {"All findings": None, f"Flagged ({len(findings.flagged):,})": FLAGGED}
        options.offer(
            "reason", reasons | {f"{label} ({n:,})": name for label, name, n in checks}, strict=is_final
        )
        good, splits = sum(table.success.values()), dataset.splits
        outcomes = {f"Succeeded ({good:,})": "yes", f"Failed ({len(table.success) - good:,})": "no"}
        options.offer(
            "success", {"All outcomes": None} | (outcomes if table.success else {}), strict=is_final
        )
        options.offer("split", {"All splits": None} | {f"{n} ({len(ids):,})": n for n, ids in splits.items()})
        shown = {"task": is_listed, "task_contains": not is_listed}
        shown |= {"success": bool(table.success), "split": len(splits) > 1}
        shown |= dict.fromkeys(("reason", "verdict"), dataset.has_episodes)
        for name, is_usual in shown.items():
            field, is_set = self._fields[name], bool(getattr(options, name))
            field.visible, field.widget.css_classes = is_usual or is_set, ["active"] if is_set else []


def _lower_first(label: str) -> str:
    """Unless its first word has other capitals, as NaN has."""
    word, space, rest = label.partition(" ")
    return (word.lower() if word.istitle() else word) + space + rest
