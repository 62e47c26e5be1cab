"""The report's worst episodes, each with its reasons, a plot and a picture."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import counted, id_ranges
from robolens.errors import CancelledError, RobolensError
from robolens.findings import Finding, Findings
from robolens.ranking.result import LABELS, Ranking, score_text
from robolens.report import svg
from robolens.report.joints import Joint
from robolens.report.picture import snapshot
from robolens.video.isolation import Isolation

_MOST_RANKED, _LEAST_RANKED, _MOST_FAULTY = 6, 3, 4
_MOST_REASONS = 3


def worst_episodes(dataset: Dataset, ranking: Ranking, findings: Findings, joints: Sequence[Joint]) -> str:
    """The top of the ranking, and the episodes in which a check found particular frames at fault."""
    located: dict[int, list[Finding]] = {}
    for finding in findings:
        if finding.frames and finding.episode in dataset.episodes and finding.severity != "note":
            located.setdefault(finding.episodes[0], []).append(finding)
    flagged = ranking.flagged
    closest = [each.episode for each in ranking.episodes[:_LEAST_RANKED]]
    ranked = {each.episode: each for each in ranking}
    cards = []
    with Isolation() as isolation:
        for id in dict.fromkeys([*flagged[:_MOST_RANKED], *list(located)[:_MOST_FAULTY], *closest]):
            own, faults = list(ranked[id].findings if id in ranked else ()), located.get(id, [])
            reasons = own + faults if id in flagged else faults + own
            score = f"score {score_text(ranked[id].score)}" if id in ranked else "not ranked"
            cards.append(_card(dataset, id, score, reasons[:_MOST_REASONS], joints, isolation))
    lead = "No episode is flagged. These come closest."
    if flagged:
        share = f"{len(flagged):,} of {counted(len(ranking), 'episode')}"
        lead = f"The ranking flags {share}: {id_ranges(flagged, 30)}."
    return f'<p class="muted">{lead}</p>{"".join(cards)}'


def _card(
    dataset: Dataset,
    id: int,
    score: str,
    reasons: Sequence[Finding],
    joints: Sequence[Joint],
    isolation: Isolation,
) -> str:
    episode, first = dataset.episodes[id], reasons[0] if reasons else None
    band = first.frames if first else None
    frame = min(sum(band or (0, episode.length - 1)) // 2, episode.length - 1)
    facts = [score, counted(episode.length, "frame"), *(task[:200] for task in episode.tasks[:1])]
    items = "".join(
        f'<li><span class="tag {each.severity}">{escape(_label(each))}</span> {escape(each.message)}</li>'
        for each in reasons
    )
    cameras = sorted(dataset.cameras, key=lambda key: not (first and key == first.feature))
    plot = _plot(dataset, id, first, frame if cameras else None, joints)
    picture = snapshot(dataset, id, frame, cameras, isolation) if cameras else ""
    return (
        f"<article><header><h3>Episode {id}</h3>"
        f'<span class="muted">{escape(" · ".join(facts))}</span></header>'
        f"{f'<ul>{items}</ul>' if items else ''}"
        f'<div class="evidence">{plot}{picture}</div></article>'
    )


def _label(finding: Finding) -> str:
    return LABELS.get(finding.check) or finding.check.replace("_", " ").capitalize()


def _plot(
    dataset: Dataset, id: int, reason: Finding | None, cursor: int | None, joints: Sequence[Joint]
) -> str:
    try:
        columns = dataset.read(id, {key for joint in joints for key, _ in joint.sides.values()})
    except CancelledError:
        raise
    except RobolensError as error:
        return f'<figure class="absent">{escape(str(error))}</figure>'
    if not joints:
        return ""
    place = reason and (reason.feature, reason.dimension)
    band = reason.frames if reason else None
    named = (joint for joint in joints if place in joint.sides.values())
    joint = next(named, None) or max(joints, key=lambda each: _liveliness(_lines(each, columns)))
    lines = _lines(joint, columns)
    key = "".join(f'<span class="stroke {side}"></span>{side} ' for side in lines)
    return (
        f'<figure class="plot"><figcaption><b>{escape(joint.label)}</b><span class="key">{key}</span>'
        f"</figcaption>{svg.curves(lines, band, cursor, joint.label)}</figure>"
    )


def _lines(joint: Joint, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        side: columns[key].reshape(len(columns[key]), -1)[:, dim].astype(np.float64)
        for side, (key, dim) in joint.sides.items()
    }


def _liveliness(lines: Mapping[str, np.ndarray]) -> float:
    """How far a joint ranges against its largest step: high for an arm, low for noise or a switch."""
    values = next(iter(lines.values()))
    values = values[np.abs(values) < 1e300]
    step = np.abs(np.diff(values)).max(initial=0)
    return float(np.ptp(values) / step) if step else 0.0
