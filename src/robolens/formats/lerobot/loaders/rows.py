"""Which files of rows a trainer reads, and in what order. Unlike robolens, no trainer sorts the rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robolens.datasets.arrow import to_ids, to_numpy
from robolens.datasets.batching import by_count
from robolens.datasets.check import CheckContext
from robolens.display import pluralize
from robolens.findings import EXPORT, EXPORT_COPY, Finding
from robolens.formats.lerobot.checks import LeRobotCheck
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts

_FILES_AT_ONCE = 256
_ORDER_KEYS = ("frame_index", "index", "timestamp")


class _RowStretch(NamedTuple):
    """Neighbouring rows of one episode in one file, with the frame numbers of the first and the last."""

    episode: int
    first: float
    last: float
    is_sorted: bool


class StoredOrderCheck(LeRobotCheck):
    """`check_stored_order` for any trainer. It runs only when it is asked for by name."""

    name, label = "stored_order", "Stored order of the rows"

    def is_wanted(self, context: CheckContext) -> bool:
        return False

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        return check_stored_order(dataset, "a trainer")


def check_row_files(dataset: LeRobotDataset, trainer: str, found: Iterable[Path]) -> Iterator[Finding]:
    """`found` has the files that the trainer's own search finds. They must be the files of the episodes."""
    read = {path.relative_to(dataset.root).as_posix() for path in found}
    used = set(_row_files(dataset))
    if missed := sorted(used - read):
        message = f"{trainer} does not look for rows in {missed[0]:.100}."
        remedy = f"It looks in the folders inside data/. {EXPORT}"
        yield Finding("row_files", "error", message, path=missed[0], remedy=remedy)
    if extra := sorted(read - used - set(dataset.layout.data_files).difference(dataset.layout.strays)):
        others = f" and {pluralize(len(extra) - 1, 'other file')}" if extra[1:] else ""
        message = f"{trainer} reads {extra[0]:.100}{others} as more rows of the dataset."
        remedy = "Move everything but the episodes' own files out of data/, hidden files too."
        yield Finding("row_files", "error", message, path=extra[0], remedy=remedy)


def check_stored_order(
    dataset: LeRobotDataset, trainer: str, *, by_episode: bool = False
) -> Iterator[Finding]:
    """Read in the order of the files' names, each episode's rows must lie together and in frame order.

    With `by_episode`, the episodes must also come by rising id.
    """
    batches = by_count(_row_files(dataset), _FILES_AT_ONCE)
    stretches = [
        stretch
        for found in map_parts(partial(_read_stretches, dataset.root), batches, "Checking order")
        for stretch in found
    ]
    unsorted = {stretch.episode for stretch in stretches if not stretch.is_sorted}
    unsorted |= {a.episode for a, b in pairwise(stretches) if a.episode == b.episode and b.first < a.last}
    if unsorted:
        message = f"Some rows are not stored in frame order, and {trainer} takes them as they are stored."
        yield Finding(
            "frame_order",
            "error",
            message,
            episodes=tuple(sorted(unsorted)),
            remedy=EXPORT,
            action=EXPORT_COPY,
        )
    ids = [id for id, _ in groupby(stretch.episode for stretch in stretches)]
    if scattered := sorted(id for id, count in Counter(ids).items() if count > 1):
        message = (
            f"Rows of several episodes are mixed, and {trainer} takes neighbouring rows for one episode."
        )
        yield Finding(
            "scattered_rows", "error", message, episodes=tuple(scattered), remedy=EXPORT, action=EXPORT_COPY
        )
    elif by_episode and ids != sorted(ids):
        message = (
            f"{trainer} joins the files of rows in the order of their names, which is not the episodes'."
        )
        yield Finding("row_order", "error", message, remedy=EXPORT, action=EXPORT_COPY)


def _row_files(dataset: LeRobotDataset) -> list[str]:
    return sorted({piece.file for pieces in dataset.index.pieces.values() for piece in pieces})


def _read_stretches(root: Path, files: Sequence[str]) -> list[_RowStretch]:
    stretches = []
    for file in files:
        try:
            with open_parquet(root / file) as reader:
                columns = leaf_columns(reader)
                key = next((key for key in _ORDER_KEYS if key in columns), "episode_index")
                table = reader.read_all(columns["episode_index"] + columns[key], use_threads=False)
            ids = to_ids(table["episode_index"].combine_chunks())
            frames = to_numpy(table[key].combine_chunks(), (1,))[0][:, 0]
        except READ_ERRORS:
            continue  # the general checks report it
        starts = np.flatnonzero(np.diff(ids, prepend=ids[0] - 1))
        for id, its in zip(ids[starts].tolist(), np.split(frames, starts[1:]), strict=True):
            stretches.append(_RowStretch(id, float(its[0]), float(its[-1]), not (its[1:] < its[:-1]).any()))
    return stretches
