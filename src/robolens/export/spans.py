"""Labelled stretches of an episode, such as subtasks, moved and clipped with its trim."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from robolens.export.renumbering import Cut

Span = tuple[Any, Any]

# GR00T's sub_tasks and AgiBot's action_config are lists of objects with such keys.
_FRAME_KEYS = [("start_frame", "end_frame"), ("frame_start", "frame_end")]
_TIME_KEYS = [("start_time", "end_time"), ("start_timestamp", "end_timestamp")]
_BARE_KEYS = ("start", "end")  # these are frames in a field that names subtasks, and unknown elsewhere
_SUBTASKS = re.compile(r"sub_?tasks?$")
# LeRobot's subtask annotations are lists side by side, as in dense_subtask_start_frames.
_PARALLEL = re.compile(r"(.*_|)start_(frames|times)")


def move_span_objects(name: str, value: Any, cut: Cut) -> tuple[list[Any], list[Any]] | None:
    """A list of `{start, end, ...}` as the copy has it, and its other values. None if it is no such list."""
    if not (isinstance(value, list) and value and all(isinstance(each, dict) for each in value)):
        return None
    frame_keys = [*_FRAME_KEYS, *([_BARE_KEYS] if _SUBTASKS.search(name) else [])]
    moved: dict[tuple[str, str], list[Span | None]] = {}
    for keys in (*frame_keys, *_TIME_KEYS):
        spans = [(each.get(keys[0]), each.get(keys[1])) for each in value]
        if keys in frame_keys and _are(spans, int):
            moved[keys] = _moved_frames(spans, cut, includes_end=False)
        elif keys in _TIME_KEYS and _are(spans, int, float):
            moved[keys] = _moved_times(spans, cut)
    if not moved:
        return None
    kept = [
        each | {k: end for keys, spans in moved.items() for k, end in zip(keys, spans[at] or (), strict=True)}
        for at, each in enumerate(value)
        if all(spans[at] for spans in moved.values())
    ]
    known = {key for keys in moved for key in keys}
    return kept, [other for each in kept for key, other in each.items() if key not in known]


def move_span_lists(fields: Mapping[str, Any], cut: Cut) -> dict[str, list[Any]]:
    """The lists among `fields` that hold spans' starts, ends and labels, as the copy has them."""
    by_prefix: dict[str, dict[str, list[Span | None]]] = {}
    for match in filter(None, map(_PARALLEL.fullmatch, fields)):
        prefix, unit = match.groups()
        starts, ends = fields[match[0]], fields.get(f"{prefix}end_{unit}")
        if isinstance(starts, list) and isinstance(ends, list) and len(starts) == len(ends):
            spans = list(zip(starts, ends, strict=True))
            if _are(spans, int, float):
                moved = _moved_frames(spans, cut, True) if unit == "frames" else _moved_times(spans, cut)
                by_prefix.setdefault(prefix, {})[unit] = moved
    result: dict[str, list[Any]] = {}
    for prefix, units in by_prefix.items():
        if len(counts := {len(spans) for spans in units.values()}) > 1:
            continue
        [count] = counts
        kept = [at for at in range(count) if all(spans[at] for spans in units.values())]
        for name, value in fields.items():
            is_label = name.startswith(prefix) if prefix else name == "names"
            if is_label and isinstance(value, list) and len(value) == count and _are([value], str):
                result[name] = [value[at] for at in kept]
        for unit, moved in units.items():
            for side, word in enumerate(("start", "end")):
                result[f"{prefix}{word}_{unit}"] = [span[side] for at in kept if (span := moved[at])]
    return result


def _are(groups: Sequence[Sequence[Any]], *types: type) -> bool:
    return all(type(each) in types for group in groups for each in group)


def _moved_frames(spans: Sequence[Span], cut: Cut, includes_end: bool) -> list[Span | None]:
    """None for a span that has no kept frame. `includes_end` is the convention where the spans show none."""
    if not cut.is_trimmed:
        return list(spans)
    steps = {after[0] - before[1] for before, after in pairwise(spans)}
    includes_end = includes_end or (steps == {1} and spans[-1][1] == cut.length - 1)
    moved = [
        (max(start - cut.first, 0), min(end - cut.first, cut.frames - includes_end)) for start, end in spans
    ]
    return [(start, end) if start < end + includes_end else None for start, end in moved]


def _moved_times(spans: Sequence[Span], cut: Cut) -> list[Span | None]:
    """None for a span that has no kept frame."""
    fps = cut.dataset.fps
    positions = [(cut.position(start), cut.position(end)) for start, end in spans]
    return [
        (max(start, 0) / fps, min(end, cut.frames) / fps) if end >= 0 and start <= cut.frames - 1 else None
        for start, end in positions
    ]
