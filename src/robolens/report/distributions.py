"""The report's histograms."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import counted, number
from robolens.report import svg
from robolens.report.joints import Joint
from robolens.stats.engine import summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column

_MOST_JOINTS = 120
_KEY = (
    '<p class="key"><span class="swatch state"></span>state <span class="swatch action"></span>action '
    "<span>Over all frames. Dotted lines mark q01 and q99; heights go by the square root of the count."
    "</span></p>"
)


def distributions(dataset: Dataset, joints: Sequence[Joint]) -> str:
    shown = joints[:_MOST_JOINTS]
    if not shown:
        return '<p class="muted">There are no numeric features to draw.</p>'
    keys = {key for joint in shown for key, _ in joint.sides.values()}
    summaries, findings = summarize_transforms(dataset.parts(), {key: Column(key) for key in sorted(keys)})
    groups: dict[str, list[Joint]] = {}
    for joint in shown:
        groups.setdefault(joint.group, []).append(joint)
    parts = [_KEY, *(_group(name, members, summaries) for name, members in groups.items())]
    if not findings.ok:
        parts.insert(0, '<p class="muted">Partial: some rows could not be read.</p>')
    if len(joints) > len(shown):
        rest = counted(len(joints) - len(shown), "more dimension")
        parts.append(f'<p class="muted"><code>robolens stats</code> has {rest}.</p>')
    return "".join(parts)


def _group(name: str, joints: Sequence[Joint], summaries: Mapping[str, Summary]) -> str:
    cells, constants = [], []
    for joint in joints:
        sides = {side: (summaries[key], dim) for side, (key, dim) in joint.sides.items()}
        ranges = np.array([[summary.min.flat[dim], summary.max.flat[dim]] for summary, dim in sides.values()])
        label = escape(joint.label)
        if not (ranges[:, 0] < ranges[:, 1]).any():
            constants.append(f"{label} ({' and '.join(dict.fromkeys(map(number, ranges[:, 0].tolist())))})")
            continue
        low, high = number(float(np.nanmin(ranges)), 3), number(float(np.nanmax(ranges)), 3)
        cells.append(
            f'<figure><figcaption title="{label}">{label}</figcaption>{svg.histograms(sides, joint.label)}'
            f'<div class="ends"><span>{low}</span><span>{high}</span></div></figure>'
        )
    grid = f'<div class="histograms">{"".join(cells)}</div>' if cells else ""
    still = f'<p class="muted">Constant: {", ".join(constants)}.</p>' if constants else ""
    return f"<h3>{escape(name)}</h3>{grid}{still}"
