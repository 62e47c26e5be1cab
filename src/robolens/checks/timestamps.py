"""Gaps, reversals, drift and jitter in the timestamps. Rounding is none of these."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.check import BuiltInCheck, CheckContext, RowScan
from robolens.display import number, pluralize
from robolens.findings import EXPORT_COPY, SEVERITIES, Action, Fault, Finding
from robolens.registry import register
from robolens.stats.nonfinite import locate_non_finite
from robolens.video.timing import TOLERANCE_SECONDS

_REGULAR_SECONDS = 2e-5
_EVEN_COPY = "An exported copy has even timestamps."
_REVERSAL = Fault(
    "timestamp_reversal",
    "error",
    "Time stands still or runs backwards in {}",
    "Look at those frames, and drop or trim the episode if rows are repeated or misplaced.",
    explained_by=("frame_numbers",),
)
_GAP = Fault(
    "timestamp_gap",
    "error",
    "The timestamps show that frames are missing in {}",
    "Trim or drop the episode, or export with --resample: a window across a gap covers more time than it "
    "seems.",
    explained_by=("frame_numbers",),
)
_DRIFT = Fault(
    "timestamp_drift",
    "warning",
    "The timestamps of {} run at another rate than the dataset's",
    "If every episode does, correct the fps that the dataset declares. Otherwise export with --resample.",
)
_START = Fault(
    "timestamp_start", "warning", "The timestamps of {} do not start at 0", _EVEN_COPY, action=EXPORT_COPY
)
_JITTER = Fault(
    "timestamp_jitter",
    "note",
    "The timestamps of {} jitter",
    f"That is normal for a real clock, but some trainers allow only 0.1 ms. {_EVEN_COPY}",
    action=EXPORT_COPY,
)
# What an uneven clock causes, most serious first.
_CLOCK_EFFECTS = {
    "timestamp_gap": "frames are missing",
    "video_tolerance": "pictures are over 0.1 ms from their rows' times",
    "timestamp_start": "the timestamps do not start at 0",
    "timestamp_jitter": "the timestamps jitter",
}


class TimestampScan(RowScan[tuple[set[int], list[Finding]]]):
    """For each block that has `irregular_episodes`: their ids, and their faults."""

    def __init__(self, context: CheckContext) -> None:
        self.keys, self.fps = context.scalar_keys("timestamp"), context.dataset.fps

    def scan(self, block: Block) -> Iterator[tuple[set[int], list[Finding]]]:
        if irregular := irregular_episodes(block, self.fps):
            findings = [replace(each, severity="error") for each in locate_non_finite(block, "timestamp")]
            for (episode, rows), first_frame in zip(block.spans(), block.first_frames.tolist(), strict=True):
                if episode in irregular:
                    findings += _check_episode(episode, first_frame, block["timestamp"][rows], self.fps)
            yield irregular, findings


@register
class TimestampCheck(BuiltInCheck):
    name, label, order = "timestamps", "Timestamps", 41
    scans = (TimestampScan,)
    hidden_by_copy = ("timestamp_gap", "timestamp_reversal", "timestamp_drift", "non_finite")
    mended_by_verdict = ("timestamp_gap", "timestamp_reversal")
    needs_episodes = True

    def skip_reason(self, context: CheckContext) -> str | None:
        has_times = context.scalar_keys("timestamp")
        return super().skip_reason(context) or (None if has_times else "the dataset has no timestamp")

    def inspect(self, context: CheckContext) -> Iterable[Finding]:
        return (finding for _, findings in context.scanned(TimestampScan) for finding in findings)


def join_uneven_clock(findings: Sequence[Finding], fps: float) -> Sequence[Finding]:
    """Folded `findings`, in which the most serious effect of a clock that jitters stands for the others."""
    findings = [_with_resampling(each, fps) for each in findings]
    uneven = {id for each in findings if each.check == _JITTER.check for id in each.episodes}
    effects = [each for each in findings if each.check in _CLOCK_EFFECTS and uneven.issuperset(each.episodes)]
    effects.sort(key=lambda each: (SEVERITIES.index(each.severity), list(_CLOCK_EFFECTS).index(each.check)))
    others = [each for each in effects if each.check != effects[0].check]
    if not others:
        return findings

    def effect(finding: Finding) -> str:
        return f"{_CLOCK_EFFECTS[finding.check]} in {pluralize(len(finding.episodes), 'episode')}"

    worst = effects[0]
    joined = replace(
        worst, details=(*worst.details, f"Also, {'; '.join(dict.fromkeys(map(effect, others)))}.")
    )
    if len(worst.episodes) > 1:
        joined = replace(joined, message=f"The clock is uneven, and {effect(worst)}.")
    return [joined if each is worst else each for each in findings if each not in others]


def _with_resampling(finding: Finding, fps: float) -> Finding:
    """A gap has no action yet where too many episodes have one to drop them."""
    if finding.check != "timestamp_gap" or finding.action:
        return finding
    remedy = "Resample a copy to an even clock. That fills gaps of up to a second; trim or drop longer ones."
    action = Action("Resample a copy", (*EXPORT_COPY.arguments, "--resample", f"{fps:g}"))
    return replace(finding, remedy=remedy, action=action)


def irregular_episodes(block: Block, fps: float) -> set[int]:
    """The episodes whose timestamps differ from frame / fps by more than the rounding of float32."""
    frames = np.arange(block.rows) - np.repeat(block.bounds[:-1] - block.first_frames, block.lengths)
    nominal = frames / fps
    is_regular = np.abs(block["timestamp"].reshape(-1) - nominal) <= _REGULAR_SECONDS + nominal * 2.0**-23
    return set(block.episodes[~np.logical_and.reduceat(is_regular, block.bounds[:-1])].tolist())


def _check_episode(episode: int, first_frame: int, stored: np.ndarray, fps: float) -> Iterator[Finding]:
    """`stored` has the timestamps from `first_frame` on."""
    seconds = stored.reshape(-1).astype(np.float64)
    if not np.isfinite(times := seconds * fps).all():
        return
    if first_frame == 0 and abs(times[0]) >= 0.5:
        figures = f"they start at {number(seconds[0])} s, which is frame {number(times[0], 3)}"
        yield _START.at((episode,), figures, size=abs(times[0]))
    if len(times) > 1:
        rounding = np.abs(seconds).max() * (2.0**-23 if stored.dtype.itemsize <= 4 else 2.0**-52)
        yield from _check_steps(episode, first_frame, times, fps, rounding)


def _check_steps(
    episode: int, first_frame: int, times: np.ndarray, fps: float, rounding: float
) -> Iterator[Finding]:
    """`times` is `[frames]`, in frame periods. `rounding` is their precision in seconds."""
    steps = np.diff(times)
    usual = max(float(np.median(steps)), 0) or 1
    backwards = steps <= 0
    gaps = steps > 1.5 * usual
    delays = times / usual - np.arange(len(times))
    for at in np.flatnonzero(gaps).tolist():
        # If one timestamp is only late, the next ones are on time again. After a gap they stay late.
        gaps[at] = np.median(delays[at + 1 : at + 6]) - np.median(delays[max(at - 4, 0) : at + 1]) >= 0.7
    if backwards.any():
        at = int(np.argmin(steps))
        frames = (first_frame + at, first_frame + at + 1)
        figures = f"it steps by {number(steps[at], 3)} frames between frames {frames[0]} and {frames[1]}"
        yield _REVERSAL.at((episode,), figures + _other_places(backwards), frames, size=-steps[at])
        return
    if gaps.any():
        at = int(np.argmax(steps * gaps))
        frames, lost = (first_frame + at, first_frame + at + 1), max(round(steps[at] / usual - 1), 1)
        figures = f"{pluralize(lost, 'frame')} between frames {frames[0]} and {frames[1]}"
        yield _GAP.at((episode,), figures + _other_places(gaps), frames, size=lost)
    even = steps[~gaps]
    if abs(drift := float((even - 1).sum())) >= 1 + gaps.sum():
        rate = f"{number(fps / even.mean())} fps for {fps:g}"
        figures = f"{rate}, {number(abs(drift), 3)} frames {'late' if drift > 0 else 'early'} by the end"
        yield _DRIFT.at((episode,), figures, size=abs(drift))
    elif (jitter := float(np.abs(even - 1).max()) / fps) > TOLERANCE_SECONDS + rounding:
        yield _JITTER.at((episode,), f"by up to {number(jitter * 1e3, 2)} ms", size=jitter)


def _other_places(places: np.ndarray) -> str:
    return f", and at {pluralize(int(places.sum()) - 1, 'other place')}" if places.sum() > 1 else ""
