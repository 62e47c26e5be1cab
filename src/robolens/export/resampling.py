"""Puts a copy's source on an even clock, and says what that does and does not mend."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robolens.datasets.derived import Subset
from robolens.datasets.edited import Edited
from robolens.datasets.features import StoredFeature
from robolens.datasets.interpolation import GAP_PERIODS, Kind
from robolens.datasets.resampled import Resampled
from robolens.display import join_names, pluralize
from robolens.embodiments.interpolation import plan_interpolation
from robolens.embodiments.loading import EmbodimentSource, embodiment_or_none
from robolens.findings import Finding

UNKNOWN_CONTROL = "unknown_control"
LONGEST_GAP_SECONDS = 1
"""The most time that resampling makes up between two frames."""

_SAME_RATE = 0.05
_TREATMENTS: dict[Kind, str] = {
    "position": "Interpolated",
    "velocity": "Averaged, as velocities",
    "delta": "Summed, as deltas",
    "switch": "Held where they jump, as switches",
    "label": "Taken from the nearest frame",
}


def resample(
    kept: Subset, fps: float, embodiment: EmbodimentSource, edited: Edited
) -> tuple[Resampled, list[Finding]]:
    """`kept` at `fps`, with a note on how, and an error if `edited` keeps actions of an unknown kind."""
    stored, episode = kept.source, kept.selection.episodes[0]
    plan = plan_interpolation(stored, embodiment_or_none(stored, embodiment))
    resampled = Resampled(kept, fps, plan.features)
    copied = {each.key: each for key in edited.features for each in [edited.stored_feature(episode, key)]}

    def labels(key: str, dims: Sequence[int]) -> list[str]:
        own = copied.get(key, StoredFeature(key, ())).dims
        return [stored.features[key].labels[dim] for dim in dims if own is None or dim in own]

    treated: dict[str, list[str]] = {}
    for key, ways in plan.features.items():
        for way in (way for way in ways if labels(key, way.dims)):
            some = [key] if len(ways) == 1 else [f"{join_names(labels(key, way.dims), 3)} of {key}"]
            treated.setdefault(_TREATMENTS.get(way.kind, "Turned, as rotations"), []).extend(some)
    message = f"Resampled to {fps:g} fps: {pluralize(kept.frames, 'frame')} became {resampled.frames:,}"
    if gaps := sum(int(_gaps(times, stored.fps).sum()) for times in resampled.uneven.values()):
        message += f", and {pluralize(gaps, 'gap')} in time {'was' if gaps == 1 else 'were'} filled"
    details = [f"{treatment}: {'; '.join(some)}." for treatment, some in treated.items()]
    details += ["A picture is that of the nearest frame."] * bool(edited.cameras)
    findings = [Finding("resampled", "note", f"{message}.", details=tuple(details))]
    unknown = [label for key, dim in plan.unknown for label in labels(key, [dim])]
    if unknown and abs(fps / stored.fps - 1) > _SAME_RATE:
        message = (
            f"{join_names(unknown, 4)} may be deltas, which change with the rate, but would be interpolated."
        )
        remedy = (
            'Declare deltas with "absolute": false in meta/modality.json, or name an --embodiment that has '
            "them. Accept it if they are positions or velocities."
        )
        findings.append(Finding(UNKNOWN_CONTROL, "error", message, feature=plan.unknown[0][0], remedy=remedy))
    return resampled, findings


def without_mended(findings: Sequence[Finding], resampled: Resampled) -> Iterator[Finding]:
    """The `findings`, which are not folded, without those on a clock that resampling puts right."""
    fps = resampled.source.fps

    def is_mended(episode: int) -> bool:
        times = resampled.uneven.get(episode)
        return times is not None and np.diff(times).max() <= LONGEST_GAP_SECONDS + 1.01 / fps

    with_gaps = {id for each in findings if each.check == "timestamp_gap" for id in each.episodes}
    for each in findings:
        is_of_clock = each.check in ("timestamp_gap", "timestamp_drift") or (
            each.check == "frame_numbers" and with_gaps.issuperset(each.episodes)
        )
        if is_of_clock and each.episodes and all(map(is_mended, each.episodes)):
            continue
        remedy = f"Resampling makes up no more than {LONGEST_GAP_SECONDS} s. Trim or drop the episode."
        yield replace(each, remedy=remedy, action=None) if each.check == "timestamp_gap" else each


def _gaps(times: np.ndarray, fps: float) -> np.ndarray:
    return np.diff(times) > GAP_PERIODS / fps
