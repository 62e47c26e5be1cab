"""The table of dimensions, each with its histogram as the network gets it."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

from robolens.app.components import markup
from robolens.display import number
from robolens.plots import colors
from robolens.trainers.compare import format_pair
from robolens.trainers.normalized import BINS, NormalizedDimension
from robolens.trainers.scaling import scheme_fields
from robolens.trainers.scaling_problems import ScalingProblem

MOST_ROWS = 300
_BAR, _HEIGHT, _GAP = 3, 28, 5
_WIDTH = (BINS + 2) * _BAR + 2 * _GAP
_LABELS = {
    "constant_dimension": "constant",
    "nearly_constant": "barely moves",
    "equal_quantiles": "q01 = q99",
    "stretched_range": "stretched",
}

CSS = f"""
table.normalized {{ margin-top: 6px; table-layout: fixed; }}
.normalized th {{ position: sticky; top: 0; z-index: 1; padding-block: 6px 2px; background: var(--rl-bg); }}
.normalized th:not(.entry) {{ color: var(--rl-muted); }}
.normalized td {{ padding-block: 2px; }}
.normalized td, .normalized th {{ overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }}
.normalized td, .normalized th {{ vertical-align: middle; }}
.normalized td.number {{ line-height: 14px; overflow-wrap: normal; white-space: normal; }}
.normalized .entry {{ color: var(--rl-text); font-weight: 600; }}
.normalized .entry .name small {{ color: var(--rl-muted); font-weight: 400; }}
.normalized .name {{ display: flex; flex-wrap: wrap; gap: 0 8px; align-items: baseline; line-height: 14px; }}
.normalized .name small {{ color: var(--tone); font-size: 11px; font-weight: 500; }}
.normalized .name span:first-child {{ overflow: hidden; text-overflow: ellipsis; }}
.normalized .toned {{ color: var(--tone); font-weight: 600; }}
.normalized svg {{ display: block; width: 100%; height: {_HEIGHT}px; }}
.normalized svg rect {{ fill: var(--rl-surface); }}
.normalized svg text {{ fill: var(--rl-muted); font-size: 11px; text-anchor: middle; }}
.normalized svg .beyond {{ fill: var(--rl-muted); }}
"""


def dimensions_table(rows: Sequence[NormalizedDimension], problems: Sequence[ScalingProblem]) -> str:
    """One section for each entry and scheme."""
    by_dimension = {(problem.computed, dim): problem for problem in problems for dim in problem.dims}
    columns = "".join(f'<col style="width:{percent}%">' for percent in (23, 25, 9, 9, 17, 17))
    sections = []
    for _, grouped in groupby(rows[:MOST_ROWS], lambda row: (row.computed, row.scheme)):
        section = list(grouped)
        lines = "".join(_table_row(row, by_dimension.get((row.computed, row.dim))) for row in section)
        sections.append(f"<tbody>{_heading(section[0])}{lines}</tbody>")
    rest = f"The first {MOST_ROWS} of {len(rows):,} dimensions are shown. The findings cover all."
    table = f'<table class="normalized"><colgroup>{columns}</colgroup>{"".join(sections)}</table>'
    return table + (markup.muted(rest) if len(rows) > MOST_ROWS else "")


def _heading(row: NormalizedDimension) -> str:
    entry = row.computed.entry
    pair = ", ".join(scheme_fields(row.scheme))
    step = f' title="At step {entry.steps[-1]}. Each step has its own."' if entry.steps else ""
    ticks = [-1, 0, 1] if row.reach < 2 else [-4, -1, 1, 4]
    axis = "".join(f'<text x="{_x(tick, row.reach) / _WIDTH:.1%}" y="19">{tick}</text>' for tick in ticks)
    scheme = f"{row.scheme} by step" if entry.steps else row.scheme
    title, beyond = escape(entry.title), "Clipped" if row.clipped else "Outside"
    return (
        f'<tr><th class="entry" title="{title}"><div class="name"><span>{title}</span>'
        f"<small>{scheme}</small></div></th>"
        f"<th><svg>{axis.replace('>-', '>−')}</svg></th>"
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
        f"<td>{_histogram(row, label)}</td>"
        f"{_cell(outside, 'muted' * (not row.outside))}"
        f"{_cell(number(row.largest, 3), 'toned warning' * (row.largest > 10))}"
        f"{_cell(_pair(row.true))}"
        f"{_cell(stored, 'toned error' if wrong else 'muted', str(difference or ''))}</tr>"
    )


def _cell(text: str, classes: str = "", hint: str = "") -> str:
    return f'<td class="number {classes}" title="{escape(hint or text)}">{escape(text)}</td>'


def _pair(values: tuple[float, float]) -> str:
    return ", ".join(format_pair(*values)).replace("-", "−")  # a hyphen would break the line


def _histogram(row: NormalizedDimension, label: str) -> str:
    """Heights go by the square root, and any value at all shows, so that thin tails are visible."""
    tallest = max(int(row.counts.max()), 1)
    bars: dict[bool, list[str]] = {False: [], True: []}
    left, right = _x(-1, row.reach), _x(1, row.reach)
    for position, count in enumerate(row.counts.tolist()):
        if count:
            x = position * _BAR + _GAP * ((position > 0) + (position > BINS))
            height = max((count / tallest) ** 0.5 * _HEIGHT, 1.5)
            bars[not left <= x < right].append(f"M{x} {_HEIGHT}v{-height:.1f}h{_BAR}V{_HEIGHT}z")
    color = colors.ACTION if row.computed.entry.is_action else colors.STATE
    return (
        f'<svg role="img" aria-label="{label}, normalised" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'preserveAspectRatio="none" shape-rendering="crispEdges">'
        f'<rect x="{left:.0f}" width="{right - left:.0f}" height="{_HEIGHT}"/>'
        f'<path fill="{color}" d="{"".join(bars[False])}"/>'
        f'<path class="beyond" d="{"".join(bars[True])}"/></svg>'
    )


def _x(value: float, reach: float) -> float:
    return round(_GAP + _BAR + (value + reach) / (2 * reach) * BINS * _BAR)
