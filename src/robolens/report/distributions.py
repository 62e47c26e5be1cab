"""The report's histograms."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import number, pluralize
from robolens.embodiments.model import Joint
from robolens.plots.svg import histogram_svg
from robolens.report.joints import joint_sides
from robolens.stats.engine import summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column

_MOST_JOINTS = 120
_BINS = 40
_LEGEND = (
    '<p class="key"><span class="swatch state"></span>state <span class="swatch action"></span>action '
    "<span>Over all frames. Dotted lines mark q01 and q99; heights go by the square root of the count."
    "</span></p>"
)


def distributions_html(dataset: Dataset, joints: Sequence[Joint]) -> str:
    """A histogram for each joint, over all frames, by group."""
    shown = joints[:_MOST_JOINTS]
    if not shown:
        return '<p class="muted">There are no numeric features to draw.</p>'
    keys = {key for joint in shown for key, _ in joint.dimensions}
    summaries, findings = summarize_transforms(dataset.parts(), {key: Column(key) for key in sorted(keys)})
    groups: dict[str, list[Joint]] = {}
    for joint in shown:
        groups.setdefault(joint.group, []).append(joint)
    parts = [_LEGEND, *(_group_html(dataset, name, members, summaries) for name, members in groups.items())]
    if not findings.ok:
        parts.insert(0, '<p class="muted">Partial: some rows could not be read.</p>')
    if len(joints) > len(shown):
        rest = pluralize(len(joints) - len(shown), "more dimension")
        parts.append(f'<p class="muted"><code>robolens stats</code> has {rest}.</p>')
    return "".join(parts)


def _group_html(
    dataset: Dataset, name: str, joints: Sequence[Joint], summaries: Mapping[str, Summary]
) -> str:
    cells, constants = [], []
    for joint in joints:
        sides = {side: (summaries[key], dim) for side, (key, dim) in joint_sides(joint).items()}
        ranges = np.array([[summary.min.flat[dim], summary.max.flat[dim]] for summary, dim in sides.values()])
        label = escape(joint.label(dataset))
        if not (ranges[:, 0] < ranges[:, 1]).any():
            constants.append(f"{label} ({' and '.join(dict.fromkeys(map(number, ranges[:, 0].tolist())))})")
            continue
        low, high = number(float(np.nanmin(ranges)), 3), number(float(np.nanmax(ranges)), 3)
        histograms = {
            side: (*summary.histogram(dim, _BINS), np.array([summary.q01.flat[dim], summary.q99.flat[dim]]))
            for side, (summary, dim) in sides.items()
        }
        plot = histogram_svg(histograms, joint.label(dataset))
        cells.append(
            f'<figure><figcaption title="{label}">{label}</figcaption>{plot}'
            f'<div class="ends"><span>{low}</span><span>{high}</span></div></figure>'
        )
    grid = f'<div class="histograms">{"".join(cells)}</div>' if cells else ""
    constant = f'<p class="muted">Constant: {", ".join(constants)}.</p>' if constants else ""
    return f"<h3>{escape(name)}</h3>{grid}{constant}"
