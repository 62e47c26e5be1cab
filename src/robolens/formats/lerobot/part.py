"""Reading a part of a LeRobot dataset as whole episodes, however the files split or order the rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import pyarrow as pa

from robolens import limits
from robolens.datasets.arrow import number_dtype, to_numpy
from robolens.datasets.block import REPEATED_FRAMES, Block
from robolens.display import episodes_text
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.parquet import READ_ERRORS, unreadable_file
from robolens.formats.lerobot.partition import RowRange
from robolens.parallel import read_ahead

_BLOCK_VALUES = 1 << 22
_FEW_ROWS = 4096
_REWRITE = "Write the file again like the others, or drop those episodes."
_RAGGED = Fault("ragged_rows", "error", "Values of {feature} in {} count as NaN", _REWRITE)
_NO_COLUMN = Fault("missing_column", "error", "{feature} counts as NaN in {}", _REWRITE)
_Columns = list[np.ndarray]  # the episode ids, the frame order, then one array for each key


@dataclass(frozen=True)
class ParquetPart:
    """Some episodes of a LeRobot dataset.

    Attributes:
        episodes: `[episodes]` rising ids, with their `lengths`.
        order: The column that puts an episode's rows in frame order, if there is one.
    """

    root: Path
    row_ranges: tuple[RowRange, ...]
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
        buffer = _RowBuffer(min(due + step, self.rows))
        for rows in self._read(keys, step, findings):
            buffer.append(rows)
            if buffer.count >= due:
                block, rest = self._take_complete(buffer.rows(), keys, findings)
                due = max(size, self._rows_to_wait_for(rest[0]))
                buffer = _RowBuffer(min(due + step, self.rows))
                buffer.append(rest)
                if block.rows or block.findings:
                    yield block
                del block, rest  # frees them before the next rows are read
        if buffer.count:
            block = self._take_complete(buffer.rows(), keys, findings)[0]
            del buffer  # so that the reader can release the columns
            yield block
        elif findings:
            yield Block(findings=tuple(findings))

    def _rows_to_wait_for(self, waiting: np.ndarray) -> int:
        """How many rows to collect before the next search for complete episodes. `waiting` has their ids."""
        length = int(self.lengths[np.searchsorted(self.episodes, waiting[0])]) if len(waiting) else 0
        # Shuffled rows would otherwise be searched again at every batch.
        return length if length > len(waiting) else 2 * len(waiting)

    def _read(self, keys: list[str], size: int, findings: list[Finding]) -> Iterator[_Columns]:
        wanted = [*keys, self.order] if self.order else keys
        for row_range in self.row_ranges:
            rows_read = 0
            try:
                for ids, batch in row_range.batches(self.root, wanted, size):
                    columns = {key: self._read_column(batch, key, ids, row_range, findings) for key in keys}
                    yield [ids, self._read_order(batch, columns), *columns.values()]
                    rows_read += len(ids)
            except READ_ERRORS as error:
                lost = row_range.incomplete_episodes(rows_read)
                findings.append(unreadable_file(self.root, row_range.file, lost, error))

    def _read_column(
        self, batch: pa.RecordBatch, key: str, ids: np.ndarray, row_range: RowRange, findings: list[Finding]
    ) -> np.ndarray:
        shape = self.shapes[key]
        try:
            values, ragged = to_numpy(batch.column(key), shape)
            if ragged is None:
                return values
            fault, ids = _RAGGED, ids[ragged]
            problem = f"{row_range.file} has rows that don't have {prod(shape)} values"
        except (KeyError, TypeError):
            values = np.full((len(batch), *shape), np.nan, np.float32)
            fault, problem = _NO_COLUMN, f"{row_range.file} has no numbers for it"
        if episodes := np.intersect1d(ids, list(row_range.episodes)).tolist():
            findings.append(fault.of(key).at(episodes, problem, path=row_range.file))
        return values

    def _read_order(self, batch: pa.RecordBatch, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        if self.order and self.order in columns:
            return columns[self.order].reshape(-1)
        try:
            return to_numpy(batch.column(self.order or ""), (1,))[0][:, 0]
        except (KeyError, TypeError):
            return np.zeros(len(batch), np.int64)

    def _take_complete(
        self, rows: _Columns, keys: list[str], findings: list[Finding]
    ) -> tuple[Block, _Columns]:
        """A block of the episodes whose rows have all been read, and the rows of the other episodes."""
        ids, order, *columns = rows
        position = np.searchsorted(self.episodes, ids).clip(max=len(self.episodes) - 1)
        wanted = self.episodes[position] == ids
        complete = np.bincount(position[wanted], minlength=len(self.episodes)) == self.lengths
        taken = _in_frame_order(np.flatnonzero(wanted & complete[position]), ids, order)
        waiting = np.flatnonzero(wanted & ~complete[position])
        episodes, bounds = self.episodes[complete], np.concatenate([[0], np.cumsum(self.lengths[complete])])
        if self.order == "frame_index":
            findings += _repeated_frames(order[taken], episodes, bounds)
        arrays = {key: column[taken] for key, column in zip(keys, columns, strict=True)}
        block = Block(episodes, bounds, np.zeros_like(episodes), arrays, tuple(findings))
        findings.clear()
        return block, [each[waiting] for each in rows]


class _RowBuffer:
    """Rows copied into one array for each column as they are read, so that Arrow can reuse its memory."""

    def __init__(self, capacity: int) -> None:
        self.count = 0
        self._capacity = capacity
        self._columns: _Columns = []

    def append(self, rows: _Columns) -> None:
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

    def rows(self) -> _Columns:
        return [column[: self.count] for column in self._columns]


def _repeated_frames(frames: np.ndarray, episodes: np.ndarray, bounds: np.ndarray) -> list[Finding]:
    """A warning for the episodes that have a frame twice. A constant frame_index does not count."""
    repeats = np.setdiff1d(np.flatnonzero(frames[1:] == frames[:-1]) + 1, bounds, assume_unique=True)
    counts = np.bincount(np.searchsorted(bounds, repeats) - 1, minlength=len(episodes))
    if not (ids := episodes[(counts > 0) & (counts < np.diff(bounds) - 1)].tolist()):
        return []
    message = f"Rows of {episodes_text(ids)} repeat a frame_index, and each counts as a frame."
    remedy = "If they are doubled, copy the dataset again or drop those episodes."
    return [Finding(REPEATED_FRAMES, "warning", message, episodes=tuple(ids), remedy=remedy)]


def _in_frame_order(rows: np.ndarray, ids: np.ndarray, order: np.ndarray) -> np.ndarray | slice:
    """`rows` by episode and frame; as a slice if they are stored in that order, which saves a copy."""
    ids, order = ids[rows], order[rows]
    if order.dtype.kind == "f" and np.isnan(order).any():
        order = np.where(np.isin(ids, ids[np.isnan(order)]), 0, order)  # those episodes stay as stored
    if not ((ids[1:] > ids[:-1]) | ((ids[1:] == ids[:-1]) & (order[1:] >= order[:-1]))).all():
        return rows[np.lexsort((order, ids))]
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] < len(rows) else rows


def episode_tables(
    part: ParquetPart, keys: Sequence[str] | None, rows: int
) -> Iterator[tuple[int, pa.Table]]:
    """The part's episodes as Arrow tables, by rising id and in frame order, read `rows` rows at a time."""
    rows_to_come = dict(zip(part.episodes.tolist(), part.lengths.tolist(), strict=True))
    due = part.episodes.tolist()[::-1]
    buffer: dict[int, list[pa.RecordBatch]] = defaultdict(list)
    wanted = [*keys, part.order] if keys is not None and part.order else keys
    for row_range in part.row_ranges:
        try:
            batches = row_range.batches(part.root, wanted, rows)
            for ids, batch in read_ahead(batches) if row_range.stop - row_range.first > rows else batches:
                for id in rows_to_come.keys() & set(ids.tolist()):
                    buffer[id].append(_take_rows(batch, np.flatnonzero(ids == id)))
                    rows_to_come[id] -= len(buffer[id][-1])
                while due and not rows_to_come[due[-1]]:
                    yield due[-1], _sorted_table(buffer.pop(due.pop()), keys, part.order)
        except READ_ERRORS as error:
            unread = [id for id in row_range.episodes if id in due]
            lost = unreadable_file(part.root, row_range.file, unread, error)
            raise RobolensError(f"{lost.text} {lost.remedy}") from error
    if due:
        raise RobolensError(f"The files of {part.root} changed while they were read. Open it again.")


def _sorted_table(batches: list[pa.RecordBatch], keys: Sequence[str] | None, order: str | None) -> pa.Table:
    table = pa.concat_tables([pa.Table.from_batches([b]) for b in batches], promote_options="permissive")
    if order in table.column_names and number_dtype(table[order].type):
        frames = np.concatenate([to_numpy(chunk, (1,))[0][:, 0] for chunk in table[order].chunks])
        if (frames[1:] < frames[:-1]).any() and not np.isnan(frames).any():
            table = table.take(np.argsort(frames, kind="stable"))
    return table if keys is None else table.select([key for key in keys if key in table.column_names])


def _take_rows(batch: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    if len(rows) == len(batch) > _FEW_ROWS:  # a copy: decoding leaves it in buffers of up to twice its size
        return pa.concat_batches([batch], pa.system_memory_pool())
    return batch.slice(rows[0], len(rows)) if rows[-1] - rows[0] < len(rows) else batch.take(rows)
