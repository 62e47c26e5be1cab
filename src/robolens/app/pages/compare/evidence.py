"""The lower half of the Compare page: histograms, usual paths, typical pictures or the player."""

from functools import partial
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, buttons_field
from robolens.app.components.plot_pane import PlotPane
from robolens.app.components.tables import Table
from robolens.app.pages.compare import typical_pictures
from robolens.app.pages.compare.options import CompareOptions
from robolens.app.pages.compare.pair_player import PairPlayer
from robolens.app.session import Session
from robolens.app.view import View
from robolens.findings import Finding

if TYPE_CHECKING:
    from robolens.comparison.result import Pair

_PLOTTED = 12
_SHOWN_BY = {"calibration": "paths", "control": "paths", "clipped": "histograms"}
_LEGENDS = {"histograms": "Dashed: q01 and q99", "paths": "The median, and q10 to q90"}


class Evidence(View):
    """Shows how the two sides of `pair` differ, the worst dimensions first."""

    options_class = CompareOptions
    options: CompareOptions

    pair: "Pair | None" = param.Parameter()  # type: ignore[assignment]

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.pair_player, self._decoding = self.subview(PairPlayer), self.job("Reading pictures")
        self._legend, self._plot, self._table = (
            markup.html(align="center"),
            PlotPane(css_class="histograms"),
            Table(),
        )
        self._pictures = markup.html(stylesheets=[typical_pictures.STYLE])
        self._dimensions = Field(self.options.param.dimensions, show_label=False, layout={"width": 190})
        heading = markup.html(
            markup.heading("Dimensions", "Worst first. A click plays an episode of each side.")
        )
        self._numbers = markup.column(self._plot, heading, self._table, gap=10)
        show = buttons_field(self.options.param.show, show_label=False)
        self._layout = markup.column(
            markup.row(show, self._dimensions, self.pair_player.controls, self._legend, gap=12),
            *(self.alert, self.status(self._decoding), self._numbers, self._pictures, self.pair_player),
            gap=10,
        )
        self.follow(self._list_dimensions, self._show)

    def show_finding(self, finding: Finding) -> None:
        """Turn to what shows it best."""
        assert self.pair
        dimensions = [(each.feature, each.dimension) for each in self.pair.dimensions]
        at = next(
            (at for at, each in enumerate(dimensions) if each == (finding.feature, finding.dimension)), 0
        )
        show = (
            "pictures" if finding.feature in self.pair.first.dataset.cameras else _SHOWN_BY.get(finding.check)
        )
        self.options.param.update(show=show or "player", dimensions=str(at // _PLOTTED * _PLOTTED + 1))

    def play(self, feature: str | None, dimension: int | None) -> None:
        """Turn to the player, with that dimension highlighted."""
        self.pair_player.focus = None if dimension is None else (feature, dimension)
        self.options.show = "player"

    @param.depends("pair")
    def _list_dimensions(self) -> None:
        import pandas as pd

        if self.pair is None:
            return
        listed = self.pair.dimensions
        pages = {
            f"Dimensions {first + 1}–{min(first + _PLOTTED, len(listed))} of {len(listed)}": str(first + 1)
            for first in range(0, len(listed), _PLOTTED)
        }
        self.options.offer("dimensions", pages or {"No dimensions": "1"})
        rows = [
            (each.name, each.feature, each.change or "", each.shift, each.scale, round(100 * each.clipped, 1))
            for each in listed
        ]
        header = ["Dimension", "Feature", "Differs in", "Shift (stds)", "Scale", "Clipped (%)"]
        frame = pd.DataFrame(rows, columns=header)
        self._table.show_rows(
            frame if any(each.change for each in listed) else frame.drop(columns="Differs in"),
            lambda row: self.play(listed[row].feature, listed[row].dimension),
            selectable=False,
        )

    @param.depends("pair", "options.show", "options.dimensions")
    def _show(self) -> None:
        pair, show = self.pair, self.options.show
        self._layout.visible, self.pair_player.pair = pair is not None, pair if show == "player" else None
        self._decoding.clear()
        markup.set_html(self._pictures, "")
        if pair is None:
            return
        from robolens.comparison.plotting import SIDE_COLORS, overlaid_histograms, overlaid_paths

        self._numbers.visible = show in _LEGENDS and bool(pair.dimensions)
        self._dimensions.visible = show in _LEGENDS and len(pair.dimensions) > _PLOTTED
        keys = "".join(map(markup.swatch, SIDE_COLORS, (pair.first.name, pair.other.name)))
        legend = f'<p class="muted">{keys}<span style="margin-left:16px">{_LEGENDS.get(show)}</span></p>'
        self._legend.object = legend if self._numbers.visible else ""
        if self._numbers.visible:
            first = int(self.options.dimensions) - 1
            draw = overlaid_histograms if show == "histograms" else overlaid_paths
            self._plot.draw(draw(pair, pair.dimensions[first : first + _PLOTTED]))
        elif show == "pictures":
            work = partial(typical_pictures.pictures_html, pair, not self.session.read_only)
            self._decoding.start(work, then=partial(markup.set_html, self._pictures))
