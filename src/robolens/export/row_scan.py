"""One pass over the columns that a copy rewrites, for what they show of the kept frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from robolens.checks.rows.scan import task_ids
from robolens.checks.rows.timestamps import TOLERANCE_SECONDS, check_timestamps, off_the_grid
from robolens.datasets.block import Part
from robolens.datasets.selection import Selection
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.checks.numbering import check_numbering
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts

_REWRITTEN = ("timestamp", "frame_index", "task_index")
_NO_NUMBER = Fault(
    "non_finite", "error", "{feature} is absent, NaN or infinite in {}", "Trim or drop those episodes."
)


@dataclass
class RowScan:
    """What the kept frames' bookkeeping columns show.

    Attributes:
        irregular: The episodes whose timestamps are other than frame / fps.
        largest_shift: The most, in seconds, by which a timestamp is other than that.
        offset: The episodes whose `frame_index` does not start at 0.
        tasks: The task ids in each episode's rows.
        ragged: The undeclared columns whose rows differ in size.
    """

    cases: list[Finding] = field(default_factory=list)
    irregular: set[int] = field(default_factory=set)
    offset: set[int] = field(default_factory=set)
    largest_shift: float = 0.0
    tasks: dict[int, tuple[int, ...]] = field(default_factory=dict)
    ragged: set[str] = field(default_factory=set)

    @property
    def loses_timestamps(self) -> bool:
        """Whether the even clock differs from the source's by more than rounding."""
        return self.largest_shift > TOLERANCE_SECONDS


def scan_kept_rows(dataset: LeRobotDataset, selection: Selection) -> RowScan:
    """What the kept frames of `selection` show."""
    keys = [key for key in _REWRITTEN if key in dataset.numeric_keys and dataset.features[key].width == 1]
    undeclared: list[str] = []
    work = partial(_scan_part, keys, undeclared, dataset.fps, selection.trims)
    whole = RowScan()
    for scan in map_parts(work, dataset.parts(selection.episodes), "Checking rows"):
        whole.cases += scan.cases
        whole.irregular |= scan.irregular
        whole.largest_shift = max(whole.largest_shift, scan.largest_shift)
        whole.offset |= scan.offset
        whole.tasks |= scan.tasks
        whole.ragged |= scan.ragged
    return whole


def _scan_part(
    keys: Sequence[str],
    undeclared: Sequence[str],
    fps: float,
    trims: Mapping[int, tuple[int, int]],
    part: Part,
) -> RowScan:
    scan = RowScan()
    for whole in part.blocks([*keys, *undeclared]):
        ragged = {each.feature for each in whole.findings if each.check == "ragged_rows"}
        scan.ragged.update(key for key in undeclared if key in ragged)
        if not whole.rows:
            continue
        if "frame_index" in keys:
            scan.offset.update(
                whole.episodes[whole["frame_index"].reshape(-1)[whole.bounds[:-1]] != 0].tolist()
            )
        block = whole.trimmed(trims)
        frames = np.arange(block.rows) - np.repeat(block.bounds[:-1], block.lengths)
        with np.errstate(all="ignore"):  # damaged columns hold anything
            cases = list(check_numbering(block, keys, frames))
            if "timestamp" in keys:
                in_source = frames + np.repeat(block.first_frames, block.lengths)
                irregular = off_the_grid(block, in_source, fps)
                cases += check_timestamps(block, irregular, fps)
                times = block["timestamp"].reshape(-1)
                cases += [
                    _NO_NUMBER.of("timestamp").at((id,))
                    for id, rows in block.spans()
                    if id in irregular and not np.isfinite(times[rows]).all()
                ]
                if irregular:
                    shifts = np.abs(times - in_source / fps)
                    scan.irregular |= irregular
                    scan.largest_shift = float(
                        shifts.max(initial=scan.largest_shift, where=np.isfinite(shifts))
                    )
        scan.cases += [_in_source_frames(case, trims) for case in cases]
        if "task_index" in keys:
            scan.tasks |= task_ids(block)
    return scan


def _in_source_frames(case: Finding, trims: Mapping[int, tuple[int, int]]) -> Finding:
    first = trims.get(case.episodes[0], (0, 0))[0]
    if not (first and case.frames):
        return case
    start, end = case.frames[0] + first, case.frames[1] + first
    return replace(case, figures=f"between frames {start} and {end}", frames=(start, end))
