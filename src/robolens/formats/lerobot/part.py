"""Loading a part's rows as blocks of whole episodes, however the files split or order them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import pyarrow as pa

from robolens import limits
from robolens.datasets.arrow import to_numpy
from robolens.datasets.block import Block
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.damage import unreadable
from robolens.formats.lerobot.parquet import READ_ERRORS
from robolens.formats.lerobot.plan import Stretch

REPEATED_FRAMES = "repeated_frames"
_BLOCK_VALUES = 1 << 22
Rows = list[np.ndarray]  # the episode ids, the frame order, then one array for each key


@dataclass(frozen=True)
class ParquetPart:
    """Some episodes of a LeRobot dataset.

    Attributes:
        episodes: `[episodes]` rising ids, with their `lengths`.
        order: The column that puts an episode's rows in frame order, if there is one.
    """

    root: Path
    stretches: tuple[Stretch, ...]
    episodes: np.ndarray
    lengths: np.ndarray
    shapes: Mapping[str, tuple[int, ...]]
    order: str | None
    block_rows: int

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        keys = list(dict.fromkeys(keys))
        width = sum(prod(self.shapes[key]) for key in keys)
        if int(self.lengths.max()) * width > limits.EPISODE_VALUES:
            raise RobolensError(
                f"Episode {self.episodes[self.lengths.argmax()]} of {self.root} has more values than the "
                f"limit of {limits.EPISODE_VALUES:,}. Take fewer features, or leave that episode out."
            )
        size = max(min(self.block_rows, _BLOCK_VALUES // max(width, 1)), 16)
        findings: list[Finding] = []
        step, due = max(size // 8, 16), size
        held = _RowBuffer(min(due + step, self.rows))
        for rows in self._read(keys, step, findings):
            held.append(rows)
            if held.count >= due:
                block, rest = self._take_whole(held.rows(), keys, findings)
                due = max(size, self._rows_to_wait_for(rest[0]))
                held = _RowBuffer(min(due + step, self.rows))
                held.append(rest)
                if block.rows or block.findings:
                    yield block
                del block, rest  # or they are held while the next rows are read
        if held.count:
            yield self._take_whole(held.rows(), keys, findings)[0]
        elif findings:
            yield Block(findings=tuple(findings))

    def _rows_to_wait_for(self, waiting: np.ndarray) -> int:
        """How many rows to hold before looking for whole episodes again, given the ids of those held."""
        length = int(self.lengths[np.searchsorted(self.episodes, waiting[0])]) if len(waiting) else 0
        # Shuffled rows would otherwise be looked through again at every batch.
        return length if length > len(waiting) else 2 * len(waiting)

    def _read(self, keys: list[str], size: int, findings: list[Finding]) -> Iterator[Rows]:
        wanted = [*keys, self.order] if self.order else keys
        for stretch in self.stretches:
            rows_read = 0
            try:
                for ids, batch in stretch.batches(self.root, wanted, size):
                    columns = {key: self._column(batch, key, ids, stretch, findings) for key in keys}
                    yield [ids, self._order(batch, columns), *columns.values()]
                    rows_read += len(ids)
            except READ_ERRORS as error:
                findings.append(unreadable(self.root, stretch.file, stretch.episodes_after(rows_read), error))

    def _column(
        self, batch: pa.RecordBatch, key: str, ids: np.ndarray, stretch: Stretch, findings: list[Finding]
    ) -> np.ndarray:
        shape = self.shapes[key]
        try:
            values, ragged = to_numpy(batch.column(key), shape)
            if ragged is None:
                return values
            check, fault, ids = "ragged_rows", f"rows that don't have {prod(shape)} values", ids[ragged]
        except (KeyError, TypeError):
            values = np.full((len(batch), *shape), np.nan, np.float32)
            check, fault = "missing_column", "no numbers"
        if episodes := tuple(np.intersect1d(ids, stretch.episodes).tolist()):
            message = (
                f"{stretch.file} has {fault} for {key} in {episodes_named(episodes)}. They count as NaN."
            )
            remedy = "Write the file again like the others, or drop those episodes."
            findings.append(
                Finding(check, "error", message, None, None, key, None, episodes, stretch.file, remedy)
            )
        return values

    def _order(self, batch: pa.RecordBatch, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        if self.order and self.order in columns:
            return columns[self.order].reshape(-1)
        try:
            return to_numpy(batch.column(self.order or ""), (1,))[0][:, 0]
        except (KeyError, TypeError):
            return np.zeros(len(batch), np.int64)

    def _take_whole(self, joined: Rows, keys: list[str], findings: list[Finding]) -> tuple[Block, Rows]:
        """The episodes whose rows have all come, and the rows of those still waited for."""
        ids, order, *columns = joined
        position = np.searchsorted(self.episodes, ids).clip(max=len(self.episodes) - 1)
        wanted = self.episodes[position] == ids
        whole = np.bincount(position[wanted], minlength=len(self.episodes)) == self.lengths
        taken = _in_frame_order(np.flatnonzero(wanted & whole[position]), ids, order)
        waiting = np.flatnonzero(wanted & ~whole[position])
        bounds = np.concatenate([[0], np.cumsum(self.lengths[whole])])
        if self.order == "frame_index":
            findings += _repeated_frames(order[taken], self.episodes[whole], bounds)
        arrays = {key: column[taken] for key, column in zip(keys, columns, strict=True)}
        block = Block(self.episodes[whole], bounds, np.zeros(whole.sum(), np.int64), arrays, tuple(findings))
        findings.clear()
        return block, [each[waiting] for each in joined]


class _RowBuffer:
    """Rows copied into one array a column as they come, so that Arrow can reuse each batch's memory."""

    def __init__(self, capacity: int) -> None:
        self.count = 0
        self._capacity = capacity
        self._columns: Rows = []

    def append(self, rows: Rows) -> None:
        start, stop = self.count, self.count + len(rows[0])
        if start == stop:
            return
        if stop > self._capacity:
            self._capacity = max(stop, 2 * self._capacity)
        self._columns = self._columns or [new[:0] for new in rows]
        for at, (column, new) in enumerate(zip(self._columns, rows, strict=True)):
            dtype = np.promote_types(column.dtype, new.dtype)  # files may store a column in different types
            if len(column) < stop or dtype != column.dtype:
                self._columns[at] = np.empty((self._capacity, *new.shape[1:]), dtype)
                self._columns[at][:start] = column[:start]
            self._columns[at][start:stop] = new
        self.count = stop

    def rows(self) -> Rows:
        return [column[: self.count] for column in self._columns]


def _repeated_frames(frames: np.ndarray, episodes: np.ndarray, bounds: np.ndarray) -> list[Finding]:
    """A warning for the episodes that have a frame twice. One number throughout is no numbering at all."""
    again = np.setdiff1d(np.flatnonzero(frames[1:] == frames[:-1]) + 1, bounds, assume_unique=True)
    counts = np.bincount(np.searchsorted(bounds, again) - 1, minlength=len(episodes))
    if not (ids := episodes[(counts > 0) & (counts < np.diff(bounds) - 1)].tolist()):
        return []
    message = f"Rows of {episodes_named(ids)} repeat a frame_index. Each of them counts as a frame."
    remedy = "If they are doubled, copy the dataset again or drop those episodes."
    return [Finding(REPEATED_FRAMES, "warning", message, episodes=tuple(ids), remedy=remedy)]


def _in_frame_order(rows: np.ndarray, ids: np.ndarray, order: np.ndarray) -> np.ndarray | slice:
    """`rows` by episode and frame; as a slice where that is how they lie, which saves a copy."""
    ids, order = ids[rows], order[rows]
    if order.dtype.kind == "f" and np.isnan(order).any():
        order = np.where(np.isin(ids, ids[np.isnan(order)]), 0, order)  # those episodes stay as stored
    if not ((ids[1:] > ids[:-1]) | ((ids[1:] == ids[:-1]) & (order[1:] >= order[:-1]))).all():
        return rows[np.lexsort((order, ids))]
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] < len(rows) else rows
