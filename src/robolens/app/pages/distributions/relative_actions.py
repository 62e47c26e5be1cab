"""The quantiles of the relative actions, at each step of the horizon."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.plot_pane import PlotPane
from robolens.app.pages.distributions.histogram_groups import MAX_CELLS
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize

if TYPE_CHECKING:
    from robolens.plots.fans import Fan


class RelativeActions(View):
    """A fan for each dimension of the relative ones among `groups`."""

    groups: Sequence[str] = param.Parameter((), doc="Names of action groups.")  # type: ignore[assignment]

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._fans, self._remark = PlotPane(), markup.html()
        self._layout = markup.column(
            markup.html(markup.heading("Relative actions", "q01–q99, q10–q90, q25–q75 and the median")),
            *(self.alert, self.status(session.relative_summaries), self._remark, self._fans),
            gap=8,
        )
        self.follow(self._draw)

    @param.depends("groups", "session.relative_summaries.value", "session.kept_selection.value")
    def _draw(self) -> None:
        from robolens.plots.fans import plot_fans

        relative = self.session.relative_summaries.value
        is_ready = None not in (relative, self.session.kept_selection.value)
        fans = (
            [fan for name in relative if name in self.groups for fan in self._fans_of(name)]
            if is_ready
            else []
        )
        self._fans.draw(plot_fans(fans[:MAX_CELLS]) if fans else None)
        if fans:
            remark = self._episodes_left_out()
        elif relative:
            remark = markup.muted("Nothing shown here is a relative action group.")
        elif self.session.dataset.has_episodes:
            remark = markup.muted("No action is relative. Pair one with a state on the Embodiment page.")
        else:
            remark = markup.muted("These samples follow no order in time, so they make no windows.")
        markup.set_html(self._remark, remark if is_ready else "")

    def _fans_of(self, group: str) -> "list[Fan]":
        """A joint has the same name as in the histograms. A relative pose has dimensions of its own."""
        from robolens.stats.plotting import fans_of

        relative, embodiment = self.session.relative_summaries.value, self.session.resolved_embodiment.value
        joints = [each for each in embodiment.joints if each.group == group and each.action]
        is_pose = embodiment.action(group).pose is not None
        titles = relative.labels[group] if is_pose else [each.label(self.session.dataset) for each in joints]
        return fans_of(relative[group], titles, embodiment.action_steps)

    def _episodes_left_out(self) -> str:
        embodiment = self.session.resolved_embodiment.value
        lengths = self.session.dataset.lengths(self.session.kept_selection.value[0])
        long_enough = sum(length > max(embodiment.action_steps) for length in lengths)
        text = (
            f"These are of {long_enough:,} of {pluralize(len(lengths), 'episode')}. The others are shorter "
            f"than the horizon of {pluralize(embodiment.horizon, 'frame')}."
        )
        return markup.message(text, "warning") if long_enough < len(lengths) else ""
