"""The report's worst episodes, each with its reasons, a plot and a picture."""

from collections.abc import Mapping, Sequence
from html import escape

from robolens.datasets.dataset import Dataset
from robolens.display import id_ranges, pluralize
from robolens.embodiments.model import Joint
from robolens.errors import CancelledError, MissingPictureError, RobolensError
from robolens.findings import Finding, Findings
from robolens.plots.svg import curves_svg
from robolens.ranking.result import Ranking, score_text
from robolens.report.evidence import telling_curves, telling_frame, telling_picture
from robolens.report.verdicts import verdict_tag
from robolens.verdicts.marks import Mark
from robolens.video.isolation import DecoderPool

_MOST_RANKED, _LEAST_RANKED, _MOST_FAULTY = 6, 3, 4
_MOST_REASONS = 3
_PICTURE_SIZE = (560, 420)


def worst_episodes_html(
    dataset: Dataset, ranking: Ranking, findings: Findings, joints: Sequence[Joint], marks: Mapping[int, Mark]
) -> str:
    """The top of the ranking, and the episodes in which a check found particular frames at fault."""
    faults: dict[int, list[Finding]] = {}
    for finding in findings:
        if finding.frames and finding.episode in dataset.episodes and finding.severity != "note":
            faults.setdefault(finding.episodes[0], []).append(finding)
    flagged = ranking.flagged
    closest = [each.episode for each in ranking.episodes[:_LEAST_RANKED]]
    ranked = {each.episode: each for each in ranking}
    cards = []
    with DecoderPool() as decoders:
        for id in dict.fromkeys([*flagged[:_MOST_RANKED], *list(faults)[:_MOST_FAULTY], *closest]):
            signals, checks = list(ranked[id].findings if id in ranked else ()), faults.get(id, [])
            reasons = (signals + checks if id in flagged else checks + signals)[:_MOST_REASONS]
            score = f"score {score_text(ranked[id].score)}" if id in ranked else "not ranked"
            evidence = _evidence_html(dataset, id, reasons[0] if reasons else None, joints, decoders)
            heading = _heading_html(dataset, id, score, verdict_tag(marks, id), reasons, ranking)
            cards.append(f"<article>{heading}{evidence}</article>")
    lead = "No episode is flagged. These come closest."
    if flagged:
        share = f"{len(flagged):,} of {pluralize(len(ranking), 'episode')}"
        lead = f"The ranking flags {share}: {id_ranges(flagged, 30)}."
    return f'<p class="muted">{lead}</p>{"".join(cards)}'


def _heading_html(
    dataset: Dataset, id: int, score: str, verdict: str, reasons: Sequence[Finding], ranking: Ranking
) -> str:
    episode = dataset.episodes[id]
    facts = [score, pluralize(episode.length, "frame"), *(task[:200] for task in episode.tasks[:1])]
    items = ""
    for each in reasons:
        label = ranking.labels.get(each.check) or each.check.replace("_", " ").capitalize()
        items += f'<li><span class="tag {each.severity}">{escape(label)}</span> {escape(each.message)}</li>'
    about = f'<span class="muted">{escape(" · ".join(facts))}</span>'
    header = f"<header><h3>Episode {id}</h3>{verdict}{about}</header>"
    return f"{header}<ul>{items}</ul>" if items else header


def _evidence_html(
    dataset: Dataset, id: int, reason: Finding | None, joints: Sequence[Joint], decoders: DecoderPool
) -> str:
    plot = _plot_html(dataset, id, reason, joints) if joints else ""
    picture = _picture_html(dataset, id, reason, decoders) if dataset.cameras else ""
    return f'<div class="evidence">{plot}{picture}</div>'


def _plot_html(dataset: Dataset, id: int, reason: Finding | None, joints: Sequence[Joint]) -> str:
    try:
        label, curves = telling_curves(dataset, id, reason, joints)
    except CancelledError:
        raise
    except RobolensError as error:
        return f'<figure class="absent">{escape(str(error))}</figure>'
    cursor = telling_frame(dataset, id, reason) if dataset.cameras else None
    legend = "".join(f'<span class="stroke {side}"></span>{side} ' for side in curves)
    return (
        f'<figure class="plot"><figcaption><b>{escape(label)}</b><span class="key">{legend}</span>'
        f"</figcaption>{curves_svg(curves, reason.frames if reason else None, cursor, label)}</figure>"
    )


def _picture_html(dataset: Dataset, id: int, reason: Finding | None, decoders: DecoderPool) -> str:
    try:
        camera, url = telling_picture(dataset, id, reason, _PICTURE_SIZE, decoders)
    except MissingPictureError as error:
        return f'<figure class="absent">No picture. {escape(str(error))}</figure>'
    frame = telling_frame(dataset, id, reason)
    caption = escape(f"{camera.removeprefix('observation.images.')}, frame {frame}")
    picture = f'<img alt="{caption}" src="{url}">'
    return f'<figure class="picture"><figcaption>{caption}</figcaption>{picture}</figure>'
