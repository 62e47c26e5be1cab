"""The table of dimensions, each with its histogram as the network gets it."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

import panel as pn

from robolens.app.components import markup
from robolens.app.components.plot_pane import PlotPane
from robolens.display import number
from robolens.plots import colors
from robolens.trainers.compare import format_pair
from robolens.trainers.normalized import NormalizedDimension
from robolens.trainers.scaling import scheme_fields
from robolens.trainers.scaling_problems import ScalingProblem

MOST_ROWS = 300
_ROW_PIXELS = 34
_PERCENTS = (23, 19, 11, 11, 18, 18)  # the columns' widths; the histograms lie over the second
_LEGEND = "The band is [−1, 1]. The bar at each end counts all beyond it"
_LABELS = {
    "constant_dimension": "constant",
    "nearly_constant": "barely moves",
    "equal_quantiles": "q01 = q99",
    "stretched_range": "stretched",
}

_CSS = f"""
table {{ table-layout: fixed; }}
td, th {{ box-sizing: border-box; height: {_ROW_PIXELS}px; padding: 0 8px 0 0; line-height: 14px; }}
td, th {{ overflow-wrap: normal; vertical-align: middle; }}
:is(td, th).number {{ white-space: normal; }}
.entry {{ color: var(--rl-text); font-weight: 600; }}
.entry .name small {{ color: var(--rl-muted); font-weight: 400; }}
.name {{ display: -webkit-box; overflow: hidden; overflow-wrap: anywhere; white-space: normal; }}
.name {{ -webkit-box-orient: vertical; -webkit-line-clamp: 2; }}
.name small {{ display: inline-block; color: var(--tone); font-size: 11px; font-weight: 500; }}
.name span {{ margin-right: 6px; }}
table:not(.stored) tr > :last-child {{ display: none; }}
.toned {{ color: var(--tone); font-weight: 600; }}
"""


class DimensionsTable(pn.viewable.Viewer):
    """One section for each entry and scheme. All of its histograms are one figure."""

    def __init__(self) -> None:
        super().__init__()
        self._table, self._histograms = markup.html(stylesheets=[_CSS]), PlotPane(css_class="normalized")
        left, width = _PERCENTS[:2]
        over = {"position": "absolute", "left": f"{left}%", "width": f"{width}%"}
        self._layout = markup.column(
            markup.html(markup.heading("What the network gets", _LEGEND)),
            markup.column(
                self._table,
                pn.Column(self._histograms, margin=0, styles=over),
                styles={"position": "relative", "min-width": "470px"},
            ),
            visible=False,
            gap=4,
        )

    def __panel__(self) -> pn.Column:
        return self._layout

    def show_rows(self, rows: Sequence[NormalizedDimension], problems: Sequence[ScalingProblem]) -> None:
        """Show these dimensions, or nothing if there are none."""
        from robolens.plots.strips import Strip, plot_strips

        by_dimension = {(problem.computed, dim): problem for problem in problems for dim in problem.dims}
        lines, strips = [], []
        for _, grouped in groupby(rows[:MOST_ROWS], lambda row: (row.computed, row.scheme)):
            section = list(grouped)
            color = colors.ACTION if section[0].computed.entry.is_action else colors.STATE
            lines += [
                _heading(section[0]),
                *(_table_row(r, by_dimension.get((r.computed, r.dim))) for r in section),
            ]
            strips += [Strip(section[0].reach), *(Strip(row.reach, row.counts, color) for row in section)]
        has_stored = any(row.stored is not None for row in rows)
        percents = _PERCENTS if has_stored else (*_PERCENTS[:-2], sum(_PERCENTS[-2:]))
        columns = "".join(f'<col style="width:{percent}%">' for percent in percents)
        rest = markup.muted(
            f"The first {MOST_ROWS} of {len(rows):,} dimensions are shown. The findings cover all."
        )
        table = (
            f'<table class="{"stored" * has_stored}"><colgroup>{columns}</colgroup>{"".join(lines)}</table>'
        )
        self._table.object = table + (rest if len(rows) > MOST_ROWS else "")
        self._histograms.draw(plot_strips(strips, _ROW_PIXELS) if strips else None)
        self._layout.visible = bool(rows)


def _heading(row: NormalizedDimension) -> str:
    entry = row.computed.entry
    pair = ", ".join(scheme_fields(row.scheme))
    step = f' title="At step {entry.steps[-1]}. Each step has its own."' if entry.steps else ""
    scheme = f"{row.scheme} by step" if entry.steps else row.scheme
    title, beyond = escape(entry.title), "Clipped" if row.clipped else "Outside"
    return (
        f'<tr><th class="entry" title="{title}"><div class="name"><span>{title}</span>'
        f"<small>{scheme}</small></div></th><th></th>"
        f'<th class="number" title="The share of values beyond ±1">{beyond}</th>'
        '<th class="number" title="The largest magnitude that the network gets">Largest</th>'
        f'<th class="number"{step}>True {pair}</th><th class="number"{step}>Stored</th></tr>'
    )


def _table_row(row: NormalizedDimension, problem: ScalingProblem | None) -> str:
    label = escape(row.computed.entry.labels[row.dim])
    found = problem and problem.finding
    mark = f'<small class="{found.severity}">{_LABELS[found.check]}</small>' if found else ""
    outside = "0" if not row.outside else "<0.1%" if row.outside < 0.001 else f"{row.outside:.1%}"
    stored, difference = "–" if row.stored is None else _pair(row.stored), row.difference
    wrong = difference is not None and difference.is_error
    return (
        f'<tr><td title="{label}"><div class="name"><span>{label}</span>{mark}</div></td>'
        "<td></td>"
        f"{_cell(outside, 'muted' * (not row.outside))}"
        f"{_cell(number(row.largest, 3), 'toned warning' * (row.largest > 10))}"
        f"{_cell(_pair(row.true))}"
        f"{_cell(stored, 'toned error' if wrong else 'muted', str(difference or ''))}</tr>"
    )


def _cell(text: str, classes: str = "", hint: str = "") -> str:
    return f'<td class="number {classes}" title="{escape(hint or text)}">{escape(text)}</td>'


def _pair(values: tuple[float, float]) -> str:
    return ", ".join(format_pair(*values)).replace("-", "−")  # a hyphen would break the line
