"""The Distributions view's layout, its histograms, its table and its fans."""

from html import escape
from typing import Any

import holoviews as hv
import pandas as pd
import panel as pn

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.components.tables import Table
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.distributions.in_range import InRange
from robolens.app.pages.distributions.moves import Moves
from robolens.app.pages.distributions.sheets import MOST_CELLS, Cell, Place, Sheet, sheets
from robolens.app.session import Session
from robolens.app.view import View
from robolens.findings import Findings
from robolens.plots import colors
from robolens.plots.fans import plot_fans
from robolens.plots.histograms import Histogram, bin_at, highlight, plot_histograms, range_between
from robolens.stats.plotting import bars_of, fans_of

_STATISTICS = ("min", "q01", "q50", "q99", "max", "mean", "std")


class DistributionsView(View):
    """A histogram for each dimension, the quantiles, and relative actions over the horizon."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._sheets: dict[str, Sheet] = {}
        self._drawn: tuple[Any, ...] = ()
        self._histograms: list[Histogram] = []
        self._band = hv.streams.Pipe(data=None)
        self._choice = pn.widgets.Select(width=220, margin=0)
        self._scale = pn.widgets.RadioButtonGroup(options=["Linear", "Log"], margin=0)
        self._legend, self._partial = markup.html(align="center"), markup.html(visible=False)
        self._grid, self._fans = PlotPane(self._choose_bin, self._choose_range, "histograms"), PlotPane()
        self._table = Table()
        self._no_fans = markup.html()
        self._in_range, self._moves = self.subview(InRange), self.subview(Moves)
        self._layout = self._arranged()
        self.watch(lambda: self._band.send(self._in_range.chosen), "chosen", of=self._in_range)
        self.watch(self._offer_sheets, "value", "error", of=session.resolved_embodiment)
        self.on_input(self._draw, self._scale, self._choice)
        self.on_input(self._draw_fans, self._choice)
        self._offer_sheets()
        self.watch_results(self._draw, session.summaries, session.kept_selection, session.verdicts)
        self.watch_results(self._draw_fans, session.relative_summaries)

    def __panel__(self) -> pn.Column:
        return self._layout

    def close(self) -> None:
        self._grid.release()
        self._band.clear()
        super().close()

    def _arranged(self) -> pn.Column:
        session = self.session
        self._body = pn.Row(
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
                self._in_range,
                self._moves,
                width=320,
                margin=0,
                styles={"gap": "20px", "flex": "none", "position": "sticky", "top": "0"},
            ),
            visible=False,
            styles={"gap": "28px"},
            **FILL,
        )
        return pn.Column(
            pn.Row(self._choice, self._scale, self._legend, styles={"gap": "12px"}, **FILL),
            *(self.alert, self._partial, self.status(session.summaries)),
            *(self.subview(VerdictNotices), self._body),
            styles={"gap": "12px"},
            **FILL,
        )

    def _offer_sheets(self) -> None:
        resolved = self.session.resolved_embodiment
        if resolved.value is None and not resolved.error:
            self._sheets = {}
            return
        kinds = sheets(self.session.dataset, resolved.value)
        self._sheets = {f"{kind}/{title}": sheet for kind in kinds for title, sheet in kinds[kind].items()}
        groups = {kind: {title: f"{kind}/{title}" for title in kinds[kind]} for kind in kinds}
        chosen = self._choice.value
        if chosen not in self._sheets or chosen == next(iter(self._choice.values), None):
            chosen = next(iter(self._sheets), None)
        self._choice.param.update(groups=groups, value=chosen)
        self._draw()
        self._draw_fans()

    def _draw(self) -> None:
        summaries, sheet = self.session.summaries.value, self._sheets.get(self._choice.value)
        self._body.visible = ready = None not in (summaries, sheet, self.session.kept_selection.value)
        found = Findings([*self.session.dataset.findings, *summaries.findings] if ready else [])
        errors = [each.message for each in found if each.severity == "error"]
        text = f"These figures are partial. {' '.join(errors[:2])}"
        self._partial.param.update(
            object=markup.message(text, "warning") if errors else "", visible=bool(errors)
        )
        if not ready or sheet is None:
            return
        before, self._drawn = self._drawn, (id(summaries), sheet.cells, self._scale.value, summaries)
        if before[:3] == self._drawn[:3]:
            return
        cells = sorted(sheet.cells, key=lambda cell: _is_constant(summaries, cell))
        self._histograms = [
            Histogram(cell.title, tuple(_bars(summaries, place) for place in cell.places)) for cell in cells
        ]
        self._legend.object = _legend(sheet)
        histograms = self._histograms
        self._band.clear()
        self._band = hv.streams.Pipe(data=None)
        self._in_range.offer(cells)
        self._band.update(data=self._in_range.chosen)
        band = hv.DynamicMap(lambda data: highlight(histograms, data), streams=[self._band])
        self._grid.draw(plot_histograms(histograms, log=self._scale.value == "Log"), over=band)
        wide_enough: dict[str, Any] = {
            "layout": "fit_data_fill",
            "configuration": {"columnDefaults": {"minWidth": 82}},
        }
        self._table.show_rows(_quantiles(sheet, summaries), pagination=None, **wide_enough)
        self._moves.offer(sheet.cells)

    def _draw_fans(self) -> None:
        relative, embodiment = self.session.relative_summaries.value, self.session.resolved_embodiment.value
        sheet = self._sheets.get(self._choice.value)
        fans = []
        if None not in (relative, embodiment) and sheet:
            for group in (name for name in relative if name in sheet.groups):
                fans += fans_of(relative[group], relative.labels[group], embodiment.action_steps)
        self._fans.draw(plot_fans(fans[:MOST_CELLS]) if fans else None)
        if relative:
            none = "Nothing shown here is a relative action group."
        elif self.session.dataset.has_episodes:
            none = "No action is relative. Pair one with a state and mark it so in the Embodiment view."
        else:
            none = "A pack's samples follow no order in time, so they make no windows."
        self._no_fans.param.update(object=markup.muted(none), visible=relative is not None and not fans)

    def _choose_bin(self, x: float, y: float) -> None:
        if chosen := bin_at(self._histograms, x, y):
            self._in_range.choose(*chosen)

    def _choose_range(self, bounds: Bounds) -> None:
        if chosen := range_between(self._histograms, bounds):
            self._in_range.choose(*chosen)


def _color(place: Place) -> str:
    return colors.ACTION if place.is_action else colors.STATE


def _bars(summaries: Any, place: Place) -> Any:
    return bars_of(summaries[place.feature], place.dimension, place.feature, _color(place))


def _is_constant(summaries: Any, cell: Cell) -> bool:
    return all(
        summaries[place.feature].min.flat[place.dimension]
        == summaries[place.feature].max.flat[place.dimension]
        for place in cell.places
    )


def _legend(sheet: Sheet) -> str:
    colors = dict.fromkeys((place.feature, _color(place)) for cell in sheet.cells for place in cell.places)
    keys = "".join(
        f'<span class="swatch" style="background:{color}"></span>{escape(key)}' for key, color in colors
    )
    return f'<p class="muted">{keys}<span style="margin-left:16px">Dashed: q01 and q99</span></p>'


def _quantiles(sheet: Sheet, summaries: Any) -> pd.DataFrame:
    rows = [
        (
            summaries.labels[place.feature][place.dimension],
            place.feature.removeprefix("observation."),
            *(getattr(summaries[place.feature], name).flat[place.dimension] for name in _STATISTICS),
        )
        for cell in sheet.cells
        for place in cell.places
    ]
    return pd.DataFrame(rows, columns=["Dimension", "Feature", *_STATISTICS])
