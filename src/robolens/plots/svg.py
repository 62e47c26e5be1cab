"""Small plots as inline SVG, for a page that may run no script. Its style sheet gives their colours."""

from collections.abc import Mapping
from html import escape

import numpy as np

from robolens.plots.axes import ticks

_WIDTH, _HEIGHT = 200, 56
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 630, 8, 172
_COLUMNS = _RIGHT - _LEFT


def histogram_svg(histograms: Mapping[str, tuple[np.ndarray, np.ndarray, np.ndarray]], label: str) -> str:
    """Overlaid histograms by CSS class: each has `[bins + 1]` edges, `[bins]` counts and values to mark."""
    drawn = {side: each for side, each in histograms.items() if len(each[1])}
    low, high = min(each[0][0] for each in drawn.values()), max(each[0][-1] for each in drawn.values())
    shapes = []
    for side, (edges, counts, marked) in drawn.items():
        xs = _to_pixels(edges, low, high, 0, _WIDTH)
        # On a root scale, and never under a pixel, the rare values that stretch a range stay in sight.
        ys = _HEIGHT - np.where(counts, np.maximum(np.sqrt(counts / counts.max()) * (_HEIGHT - 2), 1), 0)
        steps = "".join(f"V{y:.1f}H{x:.1f}" for x, y in zip(xs[1:], ys, strict=True))
        shapes.append(f'<path class="bars {side}" d="M{xs[0]:.1f} {_HEIGHT}{steps}V{_HEIGHT}"/>')
        marks = _to_pixels(marked, low, high, 0, _WIDTH)
        shapes.append(f'<path class="mark {side}" d="{"".join(f"M{x:.1f} 0V{_HEIGHT}" for x in marks)}"/>')
    box = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none"'
    return f'<svg {box} role="img" aria-label="Histogram of {escape(label)}">{"".join(shapes)}</svg>'


def curves_svg(
    lines: Mapping[str, np.ndarray],
    band: tuple[int, int] | None,
    cursor: int | None,
    label: str,
    axes: bool = True,
) -> str:
    """`[frames]` values by CSS class, over a band of frames and a cursor at one.

    Without `axes`, it stretches to any shape.
    """
    last = max(max(map(len, lines.values())) - 1, 1)
    finite = np.concatenate([each[np.isfinite(each)] for each in lines.values()]).astype(np.float64)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = (high / 2 - low / 2) * 0.1 or abs(high) * 0.1 or 1.0
    low, high = max(low - margin, -1e308), min(high + margin, 1e308)
    shapes = []
    for value, text in ticks((low, high), 6):
        y = _to_pixels(value, low, high, _BOTTOM, _TOP)
        shapes.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>')
        shapes.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
    for value, _ in ticks((0, last), min(7, last)):
        x = _to_pixels(value, 0, last, _LEFT, _RIGHT)
        shapes.append(f'<text x="{x:.1f}" y="{_BOTTOM + 16}" text-anchor="middle">{value:,.0f}</text>')
    shapes.append(f'<text x="0" y="{_BOTTOM + 16}">frame</text>')
    shapes = shapes if axes else []
    if band:
        left, right = _to_pixels(np.clip(band, 0, last), 0, last, _LEFT, _RIGHT)
        size = f'width="{right - left + 4:.1f}" height="{_BOTTOM - _TOP}"'
        shapes.append(f'<rect class="band" x="{left - 2:.1f}" y="{_TOP}" {size}/>')
    if cursor is not None:
        x = _to_pixels(cursor, 0, last, _LEFT, _RIGHT)
        shapes.append(f'<path class="cursor" d="M{x:.1f} {_TOP}V{_BOTTOM}"/>')
    for side, values in lines.items():
        frames = frames_to_draw(values)
        xs, ys = (
            _to_pixels(frames, 0, last, _LEFT, _RIGHT),
            _to_pixels(values[frames], low, high, _BOTTOM, _TOP),
        )
        shapes.append(f'<path class="line {side}" d="{_polyline(xs, ys)}"/>')
    box = f'viewBox="0 0 {_RIGHT + 14} {_BOTTOM + 20}"'
    box = box if axes else f'viewBox="{_LEFT} 0 {_COLUMNS} {_BOTTOM + _TOP}" preserveAspectRatio="none"'
    return f'<svg {box} role="img" aria-label="{escape(label)} over time">{"".join(shapes)}</svg>'


def _to_pixels(values: np.ndarray | float, low: float, high: float, start: float, stop: float) -> np.ndarray:
    share = (np.asarray(values, np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    return start + share * (stop - start)


def frames_to_draw(values: np.ndarray) -> np.ndarray:
    """The frames to draw: in a long episode the lowest and highest of each column, so that spikes stay."""
    if len(values) <= 2 * _COLUMNS:
        return np.arange(len(values))
    size = -(-len(values) // _COLUMNS)
    columns = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(columns)) * size
    return np.unique([starts + columns.argmin(axis=1), starts + columns.argmax(axis=1)])


def _polyline(xs: np.ndarray, ys: np.ndarray) -> str:
    """A path through the points, broken where one isn't finite."""
    known = np.isfinite(ys)
    joined = np.concatenate([[False], known[:-1]])
    points = zip(xs[known].tolist(), ys[known].tolist(), joined[known].tolist(), strict=True)
    return "".join(f"{'L' if join else 'M'}{x:.1f} {y:.1f}" for x, y, join in points)
