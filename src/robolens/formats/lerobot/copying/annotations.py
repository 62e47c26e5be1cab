"""Moves annotations with their frames: labelled spans such as subtasks, and LeRobot's language lines."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.formats.lerobot.copying.renumbering import KeptFrames

_Span = tuple[Any, Any]  # a start and an end
_MovedSpans = list[_Span | None]  # None where a trim has removed the span

# GR00T's sub_tasks and AgiBot's action_config are lists of objects with such keys.
_FRAME_KEYS = [("start_frame", "end_frame"), ("frame_start", "frame_end")]
_TIME_KEYS = [("start_time", "end_time"), ("start_timestamp", "end_timestamp")]
_BARE_KEYS = ("start", "end")  # these are frames in a field that names subtasks, and unknown elsewhere
_SUBTASKS = re.compile(r"sub_?tasks?$")
# LeRobot's subtask annotations are parallel lists, as in dense_subtask_start_frames.
_PARALLEL = re.compile(r"(.*_|)start_(frames|times)")
_PARALLEL_END = re.compile(r".*(start|end)_(frames|times)")
_SLACK_SECONDS = 1  # annotations in whole seconds reach past the first and last frames
_SELECTORS = ("style", "role", "camera")  # a language line applies until the next with the same values


def move_span_objects(name: str, value: Any, kept: KeptFrames) -> tuple[list[Any], Any] | None:
    """A list of `{start, end, ...}` as the copy has it, or None if it is no such list.

    The second result is a value beside the spans that may refer to frames too, if there is one.
    """
    if not (isinstance(value, list) and value and all(isinstance(each, dict) for each in value)):
        return None
    frame_keys = [*_FRAME_KEYS, *([_BARE_KEYS] if _SUBTASKS.search(name) else [])]
    moved: dict[tuple[str, str], _MovedSpans] = {}
    for keys in (*frame_keys, *_TIME_KEYS):
        spans = [(each.get(keys[0]), each.get(keys[1])) for each in value]
        if keys in frame_keys and _lie_in_episode(spans, kept, float):
            # An end is included where each span starts one frame after the end of the one before.
            steps = {after[0] - before[1] for before, after in pairwise(spans)}
            moved[keys] = _move_frame_spans(spans, kept, includes_end=steps == {1})
        elif keys in _TIME_KEYS and _lie_in_episode(spans, kept, kept.frame_in_source):
            moved[keys] = _move_time_spans(spans, kept)
        elif any(key in each for each in value for key in keys):
            return None
    if not moved:
        return None
    remaining = [
        each | {k: end for keys, spans in moved.items() for k, end in zip(keys, spans[at] or (), strict=True)}
        for at, each in enumerate(value)
        if all(spans[at] for spans in moved.values())
    ]
    known = {key for keys in moved for key in keys}
    others = (other for each in remaining for key, other in each.items() if key not in known)
    return remaining, next((each for each in others if each and not isinstance(each, str | bool)), None)


def move_span_lists(fields: Mapping[str, Any], kept: KeptFrames) -> dict[str, list[Any]]:
    """The lists among `fields` that hold spans' starts, ends and labels, as the copy has them."""
    by_prefix: dict[str, dict[str, _MovedSpans]] = {}
    for match in filter(None, map(_PARALLEL.fullmatch, fields)):
        prefix, unit = match.groups()
        starts, ends = fields[match[0]], fields.get(f"{prefix}end_{unit}")
        if isinstance(starts, list) and isinstance(ends, list) and len(starts) == len(ends):
            spans = list(zip(starts, ends, strict=True))
            if _lie_in_episode(spans, kept, float if unit == "frames" else kept.frame_in_source):
                move = _move_frame_spans if unit == "frames" else _move_time_spans
                by_prefix.setdefault(prefix, {})[unit] = move(spans, kept)
    result: dict[str, list[Any]] = {}
    for prefix, units in by_prefix.items():
        if len(counts := {len(spans) for spans in units.values()}) > 1:
            continue
        [count] = counts
        remaining = [at for at in range(count) if all(spans[at] for spans in units.values())]
        for name, value in fields.items():
            is_label = name in (f"{prefix}names", f"{prefix}labels") or (
                "subtask" in prefix and name.startswith(prefix[:-1]) and not _PARALLEL_END.fullmatch(name)
            )
            if is_label and isinstance(value, list) and len(value) == count:
                result[name] = [value[at] for at in remaining]
        for unit, moved in units.items():
            for side, word in enumerate(("start", "end")):
                result[f"{prefix}{word}_{unit}"] = [span[side] for at in remaining if (span := moved[at])]
    return result


def _lie_in_episode(spans: Sequence[_Span], kept: KeptFrames, to_frame: Callable[[float], float]) -> bool:
    """False for spans in other units or with another origin, of which a trim would leave nothing."""
    if not all(type(end) in (int, float) and abs(end) < 1e18 for span in spans for end in span):
        return False
    slack = _SLACK_SECONDS * kept.dataset.fps
    frames = ((to_frame(start), to_frame(end)) for start, end in spans)
    return all(
        -slack <= start <= end <= kept.length + slack and (start < kept.length or start == end)
        for start, end in frames
    )


def _move_frame_spans(spans: Sequence[_Span], kept: KeptFrames, includes_end: bool = True) -> _MovedSpans:
    """The spans in the copy's frames. A span of length 0 is an event."""
    if not kept.moves_frames:
        return list(spans)
    trimmed: _MovedSpans = [
        (max(start - kept.first, 0), min(end - kept.first, kept.last - kept.first + 1 - includes_end))
        if start <= kept.last and (end > kept.first or (end == kept.first and (includes_end or start == end)))
        else None
        for start, end in spans
    ]
    if kept.clock is None:
        return trimmed
    nearest = kept.clock.nearest

    def resample(start: float, end: float) -> _Span | None:
        first, stop = int(nearest.searchsorted(start)), int(nearest.searchsorted(end + includes_end))
        if start == end:
            return (min(first, len(nearest) - 1),) * 2
        return (first, stop - includes_end) if first < stop else None

    return [span and resample(*span) for span in trimmed]


def _move_time_spans(spans: Sequence[_Span], kept: KeptFrames) -> _MovedSpans:
    """The spans in the copy's seconds."""
    fps, cuts_end = kept.fps, kept.last < kept.length - 1
    positions = [(kept.frame_in_copy(start), kept.frame_in_copy(end)) for start, end in spans]
    return [
        None
        if (kept.first and end < 0) or (cuts_end and start > kept.count - 1)
        else (max(start, 0) / fps, max(min(end, kept.count), 0) / fps)
        for start, end in positions
    ]


def resample_events(column: pa.ChunkedArray, kept: KeptFrames) -> pa.ChunkedArray | None:
    """The kept frames' lists of events, each event once, on the copy's frames. None for any other column."""
    lists = column.combine_chunks()
    if kept.clock is None or not isinstance(lists, pa.ListArray | pa.LargeListArray):
        return None
    if not isinstance(events := lists.flatten(), pa.StructArray) or "timestamp" in events.type.names:
        return None
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy())
    offsets = np.concatenate([[0], ends[kept.clock.nearest[:-1]], ends[-1:]])
    return pa.chunked_array([type(lists).from_arrays(offsets, events, lists.type)])


def move_language_lines(column: pa.ChunkedArray, kept: KeptFrames) -> pa.ChunkedArray:
    """The kept frames' lists of lines, with each line at its frame's time in the copy.

    Lines after the last kept frame are removed. Earlier lines that still apply at the first get time 0.
    """
    return pa.chunked_array([_move_lines(chunk, kept) for chunk in column.chunks], column.type)


def _move_lines(lists: pa.Array, kept: KeptFrames) -> pa.Array:
    if not isinstance(lists, pa.ListArray | pa.LargeListArray):
        return lists
    lines = lists.flatten()
    if not (isinstance(lines, pa.StructArray) and len(lines) and "timestamp" in lines.type.names):
        return lists
    fields = dict(zip(lines.type.names, lines.flatten(), strict=True))
    kind = fields["timestamp"].type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return lists
    distinct, inverse = np.unique(fields["timestamp"].to_numpy(zero_copy_only=False), return_inverse=True)
    positions = np.array([kept.frame_in_copy(float(each)) for each in distinct], float)[inverse]
    rows = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())

    selectors = (map(str, fields[name].to_pylist()) for name in _SELECTORS if name in fields)
    channels = list(zip(rows.tolist(), *selectors, strict=True))
    early = np.flatnonzero(positions <= 0).tolist()
    latest = {channels[at]: positions[at] for at in sorted(early, key=positions.__getitem__)}
    is_kept = ~(positions > kept.count - 1) if kept.last < kept.length - 1 else np.full(len(lines), True)
    if kept.first:
        is_kept[early] = [positions[at] == latest[channels[at]] for at in early]

    # The copy's timestamps are float32. A line a rounding error later than its frame would miss it.
    seconds = (np.maximum(positions, 0) / kept.fps).astype(np.float32)
    fields["timestamp"] = pa.array(seconds, from_pandas=True).cast(kind)
    moved = pa.StructArray.from_arrays(list(fields.values()), fields=list(lines.type), mask=lines.is_null())
    offsets = np.concatenate([[0], np.cumsum(np.bincount(rows[is_kept], minlength=len(lists)))])
    return type(lists).from_arrays(offsets, moved.filter(is_kept), lists.type, mask=lists.is_null())
