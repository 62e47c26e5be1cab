"""Faults of the source that a copy would keep, but that its fresh numbering would hide from `check`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.selection import Selection
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.parallel import map_parts


def refuse_shared_pictures(dataset: LeRobotDataset, selection: Selection, cameras: Sequence[str]) -> None:
    """Where the rows of two kept episodes reach the same pictures, one of them would get the other's."""
    for camera in cameras if dataset.format == "v3.0" else ():
        spans = []
        for id in selection.episodes:
            if window := dataset.video_window(id, camera):
                first, last = selection.trims.get(id, (0, dataset.episodes[id].length - 1))
                spans.append((window.path, window.start * dataset.fps + first, last - first + 1, id))
        shared = {
            id
            for (path, start, length, one), (next_path, next_start, _, other) in pairwise(sorted(spans))
            if path == next_path and next_start < start + length - 0.5
            for id in (one, other)
        }
        if shared:
            raise RobolensError(
                f"The episode table gives the same pictures of {camera} to {episodes_named(sorted(shared))}, "
                "so a copy would show some the wrong video. Correct from_timestamp there (`robolens check` "
                "has the details), drop those episodes, or give --no-videos."
            )


def uneven_frames(dataset: LeRobotDataset, selection: Selection) -> Iterator[Finding]:
    """A warning for kept frames whose `frame_index` skips or repeats."""
    if "frame_index" in dataset.numeric_keys:
        found = map_parts(_uneven, dataset.parts(selection), "Checking frames", local=True)
        if ids := sorted(id for some in found for id in some):
            message = (
                f"frame_index skips or repeats in the source's {episodes_named(ids)}: rows were lost or "
                "doubled. The copy has the same rows, numbered evenly, so `check` will no longer see it."
            )
            remedy = "Drop or trim those episodes, and export again."
            yield Finding("frame_numbers", "warning", message, episodes=tuple(ids), remedy=remedy)


def _uneven(part: Part) -> list[int]:
    return [
        id
        for block in part.blocks(["frame_index"])
        for id, rows in block.spans()
        if (np.diff(block.flat("frame_index")[rows, 0]) != 1).any()
    ]
