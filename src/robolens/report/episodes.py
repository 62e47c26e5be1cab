"""The report's worst episodes, each with its reasons, a plot and a picture."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import id_ranges, pluralize
from robolens.embodiments.model import Joint
from robolens.errors import CancelledError, MissingPictureError, RobolensError
from robolens.findings import Finding, Findings
from robolens.plots.svg import curves_svg
from robolens.ranking.result import Ranking, score_text
from robolens.report.joints import joint_sides
from robolens.video.isolation import DecoderError, DecoderPool
from robolens.video.pictures import Pictures, VideoWindow
from robolens.video.video_pictures import VideoPictures

_MOST_RANKED, _LEAST_RANKED, _MOST_FAULTY = 6, 3, 4
_MOST_REASONS = 3
_PICTURE_SIZE = (560, 420)


def worst_episodes_html(
    dataset: Dataset, ranking: Ranking, findings: Findings, joints: Sequence[Joint]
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
            cards.append(
                f"<article>{_heading_html(dataset, id, score, reasons, ranking)}{evidence}</article>"
            )
    lead = "No episode is flagged. These come closest."
    if flagged:
        share = f"{len(flagged):,} of {pluralize(len(ranking), 'episode')}"
        lead = f"The ranking flags {share}: {id_ranges(flagged, 30)}."
    return f'<p class="muted">{lead}</p>{"".join(cards)}'


def _heading_html(dataset: Dataset, id: int, score: str, reasons: Sequence[Finding], ranking: Ranking) -> str:
    episode = dataset.episodes[id]
    facts = [score, pluralize(episode.length, "frame"), *(task[:200] for task in episode.tasks[:1])]
    items = ""
    for each in reasons:
        label = ranking.labels.get(each.check) or each.check.replace("_", " ").capitalize()
        items += f'<li><span class="tag {each.severity}">{escape(label)}</span> {escape(each.message)}</li>'
    header = f'<header><h3>Episode {id}</h3><span class="muted">{escape(" · ".join(facts))}</span></header>'
    return f"{header}<ul>{items}</ul>" if items else header


def _evidence_html(
    dataset: Dataset, id: int, reason: Finding | None, joints: Sequence[Joint], decoders: DecoderPool
) -> str:
    """The plot and the picture for the middle of the frames that `reason` is about."""
    last = dataset.episodes[id].length - 1
    frame = min(sum((reason and reason.frames) or (0, last)) // 2, last)
    cameras = sorted(dataset.cameras, key=lambda key: not (reason and key == reason.feature))
    plot = _plot_html(dataset, id, reason, frame if cameras else None, joints)
    picture = _picture_html(dataset, id, frame, cameras, decoders) if cameras else ""
    return f'<div class="evidence">{plot}{picture}</div>'


def _plot_html(
    dataset: Dataset, id: int, reason: Finding | None, cursor: int | None, joints: Sequence[Joint]
) -> str:
    try:
        columns = dataset.read(id, {key for joint in joints for key, _ in joint.dimensions})
    except CancelledError:
        raise
    except RobolensError as error:
        return f'<figure class="absent">{escape(str(error))}</figure>'
    if not joints:
        return ""
    named = (joint for joint in joints if reason and (reason.feature, reason.dimension) in joint.dimensions)
    joint = next(named, None) or max(joints, key=lambda each: _range_in_steps(_curves(each, columns)))
    curves, label = _curves(joint, columns), joint.label(dataset)
    legend = "".join(f'<span class="stroke {side}"></span>{side} ' for side in curves)
    return (
        f'<figure class="plot"><figcaption><b>{escape(label)}</b><span class="key">{legend}</span>'
        f"</figcaption>{curves_svg(curves, reason.frames if reason else None, cursor, label)}</figure>"
    )


def _curves(joint: Joint, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The joint's state and action, each `[frames]`."""
    return {
        side: columns[key].reshape(len(columns[key]), -1)[:, dim].astype(np.float64)
        for side, (key, dim) in joint_sides(joint).items()
    }


def _range_in_steps(curves: Mapping[str, np.ndarray]) -> float:
    """A joint's range over its largest step: high for an arm that moves, low for noise or a switch."""
    values = next(iter(curves.values()))
    values = values[np.abs(values) < 1e300]
    step = np.abs(np.diff(values)).max(initial=0)
    return float(np.ptp(values) / step) if step else 0.0


def _picture_html(
    dataset: Dataset, id: int, frame: int, cameras: Sequence[str], decoders: DecoderPool
) -> str:
    """That frame from the first of `cameras` that has it, or else why there is none."""
    causes = []
    for camera in cameras:
        try:
            pictures = dataset.pictures(id, camera)
            if isinstance(pictures, VideoPictures):  # a damaged video may crash its decoder
                window = dataset.video_window(id, camera)
                jpeg = decoders.call(_video_jpeg, window, dataset.timestamps(id), dataset.fps, frame)
            else:
                jpeg = _jpeg(pictures, frame)
        except MissingPictureError as error:
            causes.append(str(error))
        except DecoderError as error:
            causes.append(f"The decoder {error}.")
        else:
            encoded = base64.b64encode(jpeg).decode()
            caption = escape(f"{camera.removeprefix('observation.images.')}, frame {frame}")
            return (
                f'<figure class="picture"><figcaption>{caption}</figcaption>'
                f'<img alt="{caption}" src="data:image/jpeg;base64,{encoded}"></figure>'
            )
    return f'<figure class="absent">No picture. {escape(causes[0])}</figure>'


def _video_jpeg(window: VideoWindow, timestamps: np.ndarray, fps: float, frame: int) -> bytes:
    return _jpeg(VideoPictures(window, timestamps, fps), frame)


def _jpeg(pictures: Pictures, frame: int) -> bytes:
    from PIL import Image

    with pictures:
        picture = pictures.picture(frame, _PICTURE_SIZE)
    if picture.ndim == 2:
        depth = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
        picture = (255 * (depth - depth.min()) / (np.ptp(depth) or 1)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=82)
    return buffer.getvalue()
