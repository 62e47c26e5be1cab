"""One pass over the bookkeeping columns, of which only a few figures per episode come back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robolens.checks.rows.timestamps import check_timestamps, off_the_grid
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.findings import Finding
from robolens.formats.lerobot.checks.numbering import check_numbering
from robolens.parallel import map_parts
from robolens.stats.nonfinite import locate_non_finite

_KEYS = ("timestamp", "frame_index", "index", "task_index")


@dataclass
class Scan:
    """What the rows say of themselves.

    Attributes:
        irregular: The episodes whose timestamps are other than frame / fps.
        first_indices: The `index` of each episode's first frame.
        tasks: The task ids in each episode's rows; -1 stands for what is no id.
    """

    cases: list[Finding] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    irregular: set[int] = field(default_factory=set)
    first_indices: dict[int, int] = field(default_factory=dict)
    tasks: dict[int, tuple[int, ...]] = field(default_factory=dict)


def scan_rows(dataset: Dataset) -> Scan:
    keys = [key for key in _KEYS if key in dataset.numeric_keys and dataset.features[key].width == 1]
    joints = find_keys(dataset)  # the statistics read these, and report their NaN
    others = [key for key in dataset.numeric_keys if key == "timestamp" or key not in (*joints, *keys)]
    whole = Scan()
    for scan in map_parts(partial(_scan_part, keys, others, dataset.fps), dataset.parts(), "Checking rows"):
        whole.cases += scan.cases
        whole.findings += scan.findings
        whole.irregular |= scan.irregular
        whole.first_indices |= scan.first_indices
        whole.tasks |= scan.tasks
    return whole


def _scan_part(keys: Sequence[str], others: Sequence[str], fps: float, part: Part) -> Scan:
    scan = Scan()
    for block in part.blocks([*keys, *others]):
        scan.findings += block.findings
        if not block.rows:
            continue
        scan.findings += (finding for key in others for finding in locate_non_finite(block, key))
        frames = np.arange(block.rows) - np.repeat(block.bounds[:-1], block.lengths)
        with np.errstate(all="ignore"):  # damaged columns hold anything
            scan.cases += check_numbering(block, keys, frames)
            if "timestamp" in keys:
                irregular = off_the_grid(block, frames, fps)
                scan.irregular |= irregular
                scan.cases += check_timestamps(block, irregular, fps)
            if "index" in keys:
                firsts = _ids(block["index"].reshape(-1)[block.bounds[:-1]])
                scan.first_indices |= zip(block.episodes.tolist(), firsts.tolist(), strict=True)
            if "task_index" in keys:
                scan.tasks |= task_ids(block)
    return scan


def task_ids(block: Block) -> Mapping[int, tuple[int, ...]]:
    """The distinct values of `task_index` in each episode; -1 stands for what is no id."""
    ids = _ids(block["task_index"].reshape(-1))
    lows, highs = (extreme.reduceat(ids, block.bounds[:-1]).tolist() for extreme in (np.minimum, np.maximum))
    return {
        episode: (low,) if low == high else tuple(np.unique(ids[rows]).tolist())
        for (episode, rows), low, high in zip(block.spans(), lows, highs, strict=True)
    }


def _ids(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = np.where((np.abs(values) < 2.0**62) & (values == np.floor(values)), values, -1)
    return values.astype(np.int64)
