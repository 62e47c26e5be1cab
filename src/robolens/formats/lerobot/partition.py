"""Dividing episodes into parts, so that each row group is decoded about once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import to_ids
from robolens.formats.lerobot.index import EpisodePiece, RowIndex
from robolens.formats.lerobot.parquet import leaf_columns, open_parquet

_MIN_ROWS, _MAX_ROWS = 1 << 13, 1 << 18
_MAX_SCATTERED_ROWS = 1 << 20


@dataclass(frozen=True, slots=True)
class RowRange:
    """Rows `first` up to `stop` of some row groups of one file, counted across those groups.

    Attributes:
        group_rows: All rows of those groups. Large groups are streamed, even if few rows are wanted.
        episodes: The episodes to read, each with the row after its last. Rows of others may lie between.
        mixed: Whether it holds rows of several episodes. If not, the column of ids need not be read.
        repeats: The episodes to skip here, because they are read from another file.
    """

    file: str
    groups: tuple[int, ...]
    group_rows: int
    first: int
    stop: int
    episodes: Mapping[int, int]
    mixed: bool
    repeats: tuple[int, ...]

    def batches(
        self, root: Path, keys: Sequence[str] | None, rows: int
    ) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
        """Up to `rows` rows at a time: their episode ids, and the columns among `keys` (None for all)."""
        with open_parquet(f"{root}/{self.file}", stream=self.group_rows > rows) as reader:
            columns = leaf_columns(reader)
            names = columns if keys is None else {*keys, "episode_index"} if self.mixed else {*keys}
            wanted = sorted(at for name in names for at in columns.get(name, ())) or [0]
            start = 0
            for decoded in reader.iter_batches(min(rows, self.stop), self.groups, wanted, use_threads=False):
                first, stop = max(self.first - start, 0), min(self.stop - start, len(decoded))
                if first < stop:
                    batch = decoded if stop - first == len(decoded) else decoded.slice(first, stop - first)
                    yield self._ids(batch), batch
                if (start := start + len(decoded)) >= self.stop:
                    return
            raise ValueError("it has fewer rows than its footer said")

    def incomplete_episodes(self, rows: int) -> list[int]:
        """The episodes that are not complete once `rows` rows have been read."""
        return [id for id, end in self.episodes.items() if end > self.first + rows]

    def _ids(self, batch: pa.RecordBatch) -> np.ndarray:
        if not self.mixed:
            return np.full(len(batch), next(iter(self.episodes)))
        ids = to_ids(batch["episode_index"])
        return np.where(np.isin(ids, self.repeats), -1, ids) if self.repeats else ids


def partition_episodes(index: RowIndex, episodes: Sequence[int]) -> Iterator[list[int]]:
    """`episodes` in consecutive runs, one for each part.

    A row group can only be decoded from its start, so runs end where the next episode starts in a
    new one. Shuffled rows stay in memory until their episodes are complete, which also limits a run.
    """
    target = min(max(sum(map(index.length, episodes)) // 8, _MIN_ROWS), _MAX_ROWS)
    run: list[int] = []
    rows = scattered = 0
    row_group = None
    for episode in episodes:
        pieces = index.pieces[episode]
        if run and ((rows >= target and pieces[0][:2] != row_group) or scattered >= _MAX_SCATTERED_ROWS):
            yield run
            run, rows, scattered = [], 0, 0
        run.append(episode)
        row_group = pieces[0][:2]
        for piece in pieces:
            rows += piece.rows
            scattered += piece.rows if piece.rows < piece.stop - piece.first else 0
    yield run


def row_ranges(index: RowIndex, episodes: Sequence[int]) -> tuple[RowRange, ...]:
    """What to read of each file to get all rows of `episodes`."""
    by_file: dict[str, list[tuple[int, EpisodePiece]]] = {}
    for episode in episodes:
        for piece in index.pieces[episode]:
            by_file.setdefault(piece.file, []).append((episode, piece))
    return tuple(_row_range(file, found, index.repeats.get(file, ())) for file, found in by_file.items())


def _row_range(file: str, found: list[tuple[int, EpisodePiece]], repeats: Sequence[int]) -> RowRange:
    sizes = {piece.group: piece.group_rows for _, piece in found}
    groups = tuple(sorted(sizes))
    starts = dict(zip(groups, accumulate((sizes[group] for group in groups), initial=0), strict=False))
    first = min(starts[piece.group] + piece.first for _, piece in found)
    ends = {episode: starts[piece.group] + piece.stop for episode, piece in found}  # its last piece wins
    stop = max(ends.values())
    mixed = len(ends) > 1 or stop - first > sum(piece.rows for _, piece in found)
    return RowRange(file, groups, sum(sizes.values()), first, stop, ends, mixed, tuple(repeats))
