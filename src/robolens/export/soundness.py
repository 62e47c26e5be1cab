"""Faults of the source that a copy would keep, but that its fresh numbering would hide from `check`."""

from collections.abc import Iterator, Sequence

from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.selection import Selection
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding


def refuse_shared_pictures(dataset: LeRobotDataset, selection: Selection, cameras: Sequence[str]) -> None:
    """Of two episodes that reach the same pictures, there is no telling which has the other's."""
    for camera in cameras:
        if shared := sorted(dataset.contested(camera).intersection(selection.episodes)):
            raise RobolensError(
                f"The episode table gives {episodes_named(shared)} pictures of {camera} that another episode "
                "has too, so a copy could show the wrong video. Correct from_timestamp there (`robolens "
                "check` has the details), drop all that are named here, or give --no-videos."
            )


def uneven_frames(ids: Sequence[int]) -> Iterator[Finding]:
    """A warning for these episodes, whose `frame_index` skips or repeats among the kept frames."""
    if ids:
        message = (
            f"frame_index skips or repeats in the source's {episodes_named(ids)}: rows were lost or "
            "doubled. The copy has the same rows, numbered evenly, so `check` will no longer see it."
        )
        remedy = "Drop or trim those episodes, and export again."
        yield Finding("frame_numbers", "warning", message, episodes=tuple(ids), remedy=remedy)
