"""The Distributions page's view: histograms, relative actions and the table of quantiles."""

from collections.abc import Sequence
from html import escape
from typing import Any

import holoviews as hv
import pandas as pd
import panel as pn

from robolens.app.components import markup
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.components.tables import Table
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.distributions.histogram_groups import (
    MAX_CELLS,
    HistogramCell,
    HistogramGroup,
    HistogramSeries,
    histogram_groups,
)
from robolens.app.pages.distributions.range_search import RangeSearch
from robolens.app.session import Session
from robolens.app.view import View
from robolens.findings import Findings
from robolens.plots import colors
from robolens.plots.fans import plot_fans
from robolens.plots.histograms import Histogram, bin_at, highlight, plot_histograms, range_between
from robolens.stats.plotting import bars_of, fans_of
from robolens.stats.shifts import shifts

_STATISTICS = ("min", "q01", "q50", "q99", "max", "mean", "std")
_MAX_SHIFTS = 10


class DistributionsView(View):
    """A histogram for each dimension, the quantiles, and relative actions over the horizon."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._groups: dict[str, HistogramGroup] = {}
        self._drawn: tuple[Any, ...] = ()
        self._histograms: list[Histogram] = []
        self._band = hv.streams.Pipe(data=None)
        self._choice = pn.widgets.Select(width=220, margin=0)
        self._scale = pn.widgets.RadioButtonGroup(options=["Linear", "Log"], margin=0)
        self._legend, self._partial_warning = markup.html(align="center"), FindingList(self, 2)
        self._grid, self._fans = PlotPane(self._choose_bin, self._choose_range, "histograms"), PlotPane()
        self._table = Table()
        self._no_fans = markup.html()
        self._range_search, self._shifts = self.subview(RangeSearch), self.subview(QuantileShifts)
        self._layout = self._build_layout()
        self.watch(lambda: self._band.send(self._range_search.chosen), "chosen", of=self._range_search)
        self.watch(self._update_choices, "value", "error", of=session.resolved_embodiment)
        self.on_input(self._draw, self._scale, self._choice)
        self.on_input(self._draw_fans, self._choice)
        self._update_choices()
        self.watch_results(self._draw, session.summaries, session.kept_selection, session.verdicts)
        self.watch_results(self._draw_fans, session.relative_summaries)

    def close(self) -> None:
        self._grid.release()
        self._band.clear()
        super().close()

    def _build_layout(self) -> pn.Column:
        session = self.session
        self._body = markup.row(
            pn.Column(
                self._grid,
                markup.html(markup.heading("Relative actions", "q01–q99, q10–q90, q25–q75 and the median")),
                *(self.status(session.relative_summaries), self._no_fans, self._fans),
                markup.html(markup.heading("Quantiles", "Exact, over every frame that counts")),
                self._table,
                styles={"gap": "8px", "min-width": "0", "flex": "1 1 0"},
                **FILL,
            ),
            pn.Column(
                self._range_search,
                self._shifts,
                width=320,
                margin=0,
                styles={"gap": "20px", "flex": "none", "position": "sticky", "top": "0"},
            ),
            visible=False,
            gap=28,
        )
        return markup.column(
            markup.row(self._choice, self._scale, self._legend, gap=12),
            self.alert,
            self._partial_warning,
            self.status(session.summaries),
            self.subview(VerdictNotices),
            self._body,
            gap=12,
        )

    def _update_choices(self) -> None:
        resolved = self.session.resolved_embodiment
        if not resolved.is_done:
            self._groups = {}
            return
        sections = histogram_groups(self.session.dataset, resolved.value)
        self._groups = {f"{name}/{title}": g for name in sections for title, g in sections[name].items()}
        groups = {name: {title: f"{name}/{title}" for title in sections[name]} for name in sections}
        chosen = self._choice.value
        if chosen not in self._groups or chosen == next(iter(self._choice.values), None):
            chosen = next(iter(self._groups), None)
        self._choice.param.update(groups=groups, value=chosen)
        self._draw()
        self._draw_fans()

    def _draw(self) -> None:
        summaries, shown = self.session.summaries.value, self._groups.get(self._choice.value)
        self._body.visible = ready = None not in (summaries, shown, self.session.kept_selection.value)
        found = Findings([*self.session.dataset.findings, *summaries.findings] if ready else [])
        errors = [each for each in found if each.severity == "error"]
        warning = markup.message("These figures are partial.", "warning") if errors else ""
        self._partial_warning.show_findings(errors, above=warning)
        if not ready or shown is None:
            return
        before, self._drawn = self._drawn, (id(summaries), shown.cells, self._scale.value, summaries)
        if before[:3] == self._drawn[:3]:
            return
        cells = sorted(shown.cells, key=lambda cell: _is_constant(summaries, cell))
        self._histograms = [
            Histogram(cell.title, tuple(_bars(summaries, series) for series in cell.series)) for cell in cells
        ]
        self._legend.object = _legend(shown)
        histograms = self._histograms
        self._band.clear()
        self._band = hv.streams.Pipe(data=None)
        self._range_search.set_cells(cells)
        self._band.update(data=self._range_search.chosen)
        band = hv.DynamicMap(lambda data: highlight(histograms, data), streams=[self._band])
        self._grid.draw(plot_histograms(histograms, log=self._scale.value == "Log"), over=band)
        wide_enough: dict[str, Any] = {
            "layout": "fit_data_fill",
            "configuration": {"columnDefaults": {"minWidth": 82}},
        }
        self._table.show_rows(_quantiles(shown, summaries), pagination=None, **wide_enough)
        self._shifts.set_cells(shown.cells)

    def _draw_fans(self) -> None:
        relative, embodiment = self.session.relative_summaries.value, self.session.resolved_embodiment.value
        shown = self._groups.get(self._choice.value)
        fans = []
        if None not in (relative, embodiment) and shown:
            for group in (name for name in relative if name in shown.action_groups):
                fans += fans_of(relative[group], relative.labels[group], embodiment.action_steps)
        self._fans.draw(plot_fans(fans[:MAX_CELLS]) if fans else None)
        if relative:
            reason = "Nothing shown here is a relative action group."
        elif self.session.dataset.has_episodes:
            reason = "No action is relative. Pair one with a state and mark it so on the Embodiment page."
        else:
            reason = "These samples follow no order in time, so they make no windows."
        self._no_fans.param.update(object=markup.muted(reason), visible=relative is not None and not fans)

    def _choose_bin(self, x: float, y: float) -> None:
        if chosen := bin_at(self._histograms, x, y):
            self._range_search.choose(*chosen)

    def _choose_range(self, bounds: Bounds) -> None:
        if chosen := range_between(self._histograms, bounds):
            self._range_search.choose(*chosen)


class QuantileShifts(View):
    """How far the verdicts moved the quantiles. It is computed only once they leave out a frame."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._cells: Sequence[HistogramCell] = ()
        self._text = markup.html()
        self._layout = markup.column(
            markup.html(markup.heading("How the verdicts moved the quantiles")),
            self._text,
            self.status(session.unfiltered_summaries),
            self.alert,
            visible=False,
            gap=6,
        )
        self.watch(self._show, "value", "outdated", of=session.unfiltered_summaries)

    def set_cells(self, cells: Sequence[HistogramCell]) -> None:
        """Show the shifts of these cells' dimensions."""
        self._cells = cells
        self._show()

    def _show(self) -> None:
        session = self.session
        _, findings = session.kept_selection.value or (None, ())
        notes = [each for each in findings if each.check == "verdicts"]
        self._layout.visible = bool(notes)
        if not notes:
            return
        session.unfiltered_summaries.request()
        before, after = session.unfiltered_summaries.value, session.summaries.value
        self._text.object = markup.muted(notes[0].text)
        if before is None or after is None:
            return
        names = {
            (series.feature, series.dimension): cell.title + (" (action)" if at else "")
            for cell in self._cells
            for at, series in enumerate(cell.series)
        }
        moved = shifts(before, after, dict.fromkeys(feature for feature, _ in names))
        rows = [
            (names[each.feature, each.dimension], each.statistic, each.before, each.after)
            for each in moved
            if (each.feature, each.dimension) in names
        ]
        quantiles = [row for row in rows if row[1].startswith("q")][: _MAX_SHIFTS - 4]
        extremes = [row for row in rows if not row[1].startswith("q")][: _MAX_SHIFTS - len(quantiles)]
        table = markup.table(["Largest moves", "", "Before", "After"], quantiles + extremes)
        self._text.object += table if rows else markup.muted("No q01, q99, min or max has moved.")


def _color(series: HistogramSeries) -> str:
    return colors.ACTION if series.is_action else colors.STATE


def _bars(summaries: Any, series: HistogramSeries) -> Any:
    return bars_of(summaries[series.feature], series.dimension, series.feature, _color(series))


def _is_constant(summaries: Any, cell: HistogramCell) -> bool:
    return all(
        summaries[series.feature].min.flat[series.dimension]
        == summaries[series.feature].max.flat[series.dimension]
        for series in cell.series
    )


def _legend(shown: HistogramGroup) -> str:
    colors = dict.fromkeys((series.feature, _color(series)) for cell in shown.cells for series in cell.series)
    keys = "".join(
        f'<span class="swatch" style="background:{color}"></span>{escape(key)}' for key, color in colors
    )
    return f'<p class="muted">{keys}<span style="margin-left:16px">Dashed: q01 and q99</span></p>'


def _quantiles(shown: HistogramGroup, summaries: Any) -> pd.DataFrame:
    rows = [
        (
            summaries.labels[series.feature][series.dimension],
            series.feature.removeprefix("observation."),
            *(getattr(summaries[series.feature], name).flat[series.dimension] for name in _STATISTICS),
        )
        for cell in shown.cells
        for series in cell.series
    ]
    return pd.DataFrame(rows, columns=["Dimension", "Feature", *_STATISTICS])
