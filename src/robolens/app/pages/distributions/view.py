"""The Distributions page's view: histograms, relative actions, advice and the table of quantiles."""

from typing import TYPE_CHECKING, Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, buttons_field
from robolens.app.components.findings import FindingList
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.components.tables import Table
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.distributions.histogram_groups import (
    HistogramCell,
    HistogramGroup,
    HistogramSeries,
    histogram_groups,
)
from robolens.app.pages.distributions.options import DistributionsOptions
from robolens.app.pages.distributions.quantile_shifts import QuantileShifts
from robolens.app.pages.distributions.range_search import RangeSearch
from robolens.app.pages.distributions.relative_actions import RelativeActions
from robolens.app.pages.distributions.trainer_advice import TrainerAdvice
from robolens.app.session import Session
from robolens.app.view import View
from robolens.findings import Findings
from robolens.plots import colors

if TYPE_CHECKING:
    import pandas as pd

    from robolens.plots.histograms import Histogram

_STATISTICS = ("min", "q01", "q50", "q99", "max", "mean", "std")


class DistributionsView(View):
    """A histogram for each dimension, the quantiles, and relative actions over the horizon."""

    options_class = DistributionsOptions
    options: DistributionsOptions

    def __init__(self, session: Session, **params: Any) -> None:
        import holoviews as hv

        super().__init__(session, **params)
        self._drawn: tuple[Any, ...] = ()
        self._histograms: list[Histogram] = []
        self._band = hv.streams.Pipe(data=None)
        self._legend, self._partial_warning = markup.html(align="center"), FindingList(self, 2)
        self._grid, self._table = PlotPane(self._choose_bin, self._choose_range, "histograms"), Table()
        self._range_search, self._shifts = self.subview(RangeSearch), self.subview(QuantileShifts)
        self._relative = self.subview(RelativeActions)
        self._layout = self._build_layout()
        self.watch(lambda: self._band.send(self._range_search.searched), "searched", of=self._range_search)
        self.watch(self._draw, "error", of=session.resolved_embodiment)
        self.follow(self._draw)

    def close(self) -> None:
        self._grid.release()
        self._band.clear()
        super().close()

    def _build_layout(self) -> pn.Column:
        beside = {"flex": "none", "position": "sticky", "top": "0"}
        plots = markup.row(
            markup.column(self._grid, self._relative, gap=8, styles={"min-width": "0", "flex": "1 1 560px"}),
            markup.column(
                self._range_search, self._shifts, gap=20, width=330, sizing_mode=None, styles=beside
            ),
            gap=24,
            styles={"flex-wrap": "wrap"},
        )
        heading = markup.html(markup.heading("Quantiles", "Exact, over every frame that counts"))
        self._body = markup.column(
            plots, self.subview(TrainerAdvice), heading, self._table, visible=False, gap=10
        )
        group = Field(self.options.param.group, show_label=False, layout={"width": 220})
        return markup.column(
            markup.row(
                group, buttons_field(self.options.param.scale, show_label=False), self._legend, gap=12
            ),
            self.alert,
            self._partial_warning,
            self.status(self.session.summaries),
            self.subview(VerdictNotices),
            self._body,
            gap=12,
        )

    @param.depends(
        *("options.group", "options.scale", "session.resolved_embodiment.value"),
        *("session.summaries.value", "session.kept_selection.value", "session.verdicts.value"),
    )
    def _draw(self) -> None:
        import holoviews as hv

        from robolens.plots.histograms import Histogram, highlight, plot_histograms

        session, shown = self.session, self._chosen_group()
        summaries, kept = session.summaries.value, session.kept_selection.value
        self._body.visible = ready = None not in (summaries, shown, kept)
        found = Findings([*session.dataset.findings, *summaries.findings] if ready else [])
        errors = [each for each in found if each.severity == "error"]
        warning = markup.message("These figures are partial.", "warning") if errors else ""
        self._partial_warning.show_findings(errors, above=warning)
        if not ready or shown is None:
            self._drawn = self._range_search.cells = self._shifts.cells = ()
            return
        before, self._drawn = self._drawn, (id(summaries), id(kept), shown, self.options.scale)
        if before == self._drawn:
            return
        cells = tuple(sorted(shown.cells, key=lambda cell: _is_constant(summaries, cell)))
        histograms = self._histograms = [
            Histogram(cell.title, tuple(_bars(summaries, series) for series in cell.series)) for cell in cells
        ]
        self._legend.object = _legend(shown)
        self._band.clear()
        self._band = hv.streams.Pipe(data=None)
        self._range_search.cells, self._shifts.cells = cells, shown.cells
        self._relative.groups = shown.action_groups
        self._band.update(data=self._range_search.searched)
        band = hv.DynamicMap(lambda data: highlight(histograms, data), streams=[self._band])
        self._grid.draw(plot_histograms(histograms, log=self.options.scale == "log"), over=band)
        if before[:3] != self._drawn[:3]:
            self._table.show_rows(_quantiles(shown, summaries), pagination=None)

    def _chosen_group(self) -> HistogramGroup | None:
        resolved = self.session.resolved_embodiment
        if not resolved.is_done:
            return None
        groups = histogram_groups(self.session.dataset, resolved.value)
        self.options.offer("group", list(groups))
        return groups.get(self.options.group)

    def _choose_bin(self, x: float, y: float) -> None:
        from robolens.plots.histograms import bin_at

        if self._drawn and (chosen := bin_at(self._histograms, x, y)):
            self._range_search.choose(*chosen)

    def _choose_range(self, bounds: Bounds) -> None:
        from robolens.plots.histograms import range_between

        if self._drawn and (chosen := range_between(self._histograms, bounds, self._grid.drag_start)):
            self._range_search.choose(*chosen)


def _color(series: HistogramSeries) -> str:
    return colors.ACTION if series.is_action else colors.STATE


def _bars(summaries: Any, series: HistogramSeries) -> Any:
    from robolens.stats.plotting import bars_of

    return bars_of(summaries[series.feature], series.dimension, series.feature, _color(series))


def _is_constant(summaries: Any, cell: HistogramCell) -> bool:
    return all(
        summaries[series.feature].min.flat[series.dimension]
        == summaries[series.feature].max.flat[series.dimension]
        for series in cell.series
    )


def _legend(shown: HistogramGroup) -> str:
    colors = dict.fromkeys((series.feature, _color(series)) for cell in shown.cells for series in cell.series)
    keys = "".join(markup.swatch(color, key) for key, color in colors)
    return f'<p class="muted">{keys}<span style="margin-left:16px">Dashed: q01 and q99</span></p>'


def _quantiles(shown: HistogramGroup, summaries: Any) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        (
            cell.title,
            series.feature.removeprefix("observation."),
            *(getattr(summaries[series.feature], name).flat[series.dimension] for name in _STATISTICS),
        )
        for cell in shown.cells
        for series in cell.series
    ]
    return pd.DataFrame(rows, columns=["Dimension", "Feature", *_STATISTICS])
