"""Where each episode's rows really are: from the footers, or else from the column of ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from robolens import limits
from robolens.datasets.arrow import to_ids
from robolens.display import counted, episodes_named
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.layout import Layout
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet
from robolens.parallel import map_parts

_FILES_AT_ONCE = 256
_ROWS_AT_ONCE = 1 << 18


class Piece(NamedTuple):
    """`rows` rows of an episode, within rows `first` up to `stop` of a row group that has `group_rows`."""

    file: str
    group: int
    first: int
    stop: int
    rows: int
    group_rows: int
    task: int


@dataclass(frozen=True)
class RowIndex:
    """The pieces of every episode, by rising id.

    Attributes:
        damaged: The files that could not be read, each with its error.
        repeats: For some files, the episodes whose rows there are passed over, being elsewhere too.
    """

    pieces: Mapping[int, Sequence[Piece]]
    damaged: Mapping[str, Exception]
    repeats: Mapping[str, Sequence[int]]
    findings: Sequence[Finding]

    def length(self, episode: int) -> int:
        return sum(piece.rows for piece in self.pieces[episode])


def build_index(root: Path, layout: Layout) -> RowIndex:
    """Look into every file of rows."""
    files = layout.data_files
    step = min(len(files) // 8 + 1, _FILES_AT_ONCE)
    batches = [files[start : start + step] for start in range(0, len(files), step)]
    pieces: dict[int, list[Piece]] = {}
    damaged = {}
    for scanned in map_parts(partial(_scan_files, root, layout), batches, "Finding episodes", local=True):
        for file, found in scanned.items():
            if isinstance(found, Exception):
                damaged[file] = found
                continue
            for episode, piece in found:
                pieces.setdefault(episode, []).append(piece)
    findings = [_without_id(piece) for id in [id for id in pieces if id < 0] for piece in pieces.pop(id)]
    endless = [id for id, its in pieces.items() if sum(piece.rows for piece in its) > limits.EPISODE_FRAMES]
    findings += [_too_long(id, pieces.pop(id)) for id in endless]
    repeats = _remove_repeats(root, layout, pieces)
    findings += [_repeated(file, ids, file in layout.strays) for file, ids in repeats.items()]
    return RowIndex(dict(sorted(pieces.items())), damaged, repeats, findings)


def _scan_files(
    root: Path, layout: Layout, files: Sequence[str]
) -> dict[str, list[tuple[int, Piece]] | Exception]:
    scanned: dict[str, list[tuple[int, Piece]] | Exception] = {}
    for file in files:
        try:
            with open_parquet(f"{root}/{file}") as reader:
                scanned[file] = list(_scan(reader, layout, file))
        except READ_ERRORS as error:
            scanned[file] = error.with_traceback(None)
    return scanned


def _scan(reader: pq.ParquetReader, layout: Layout, file: str) -> Iterator[tuple[int, Piece]]:
    columns = leaf_columns(reader)
    metadata = reader.metadata
    for group in range(metadata.num_row_groups):
        footer = metadata.row_group(group)
        if (rows := footer.num_rows) <= 0:
            continue
        if "episode_index" in columns:
            episode = _constant(footer, columns["episode_index"][0])
        elif (episode := layout.episode_in_name(file)) is None:
            raise ValueError("it has no episode_index column")
        task = _constant(footer, columns["task_index"][0]) if "task_index" in columns else -1
        if episode is not None:
            yield episode, Piece(file, group, 0, rows, rows, rows, -1 if task is None else task)
            continue
        wanted = columns["episode_index"] + (columns["task_index"] if task is None else [])
        start = 0
        for batch in reader.iter_batches(_ROWS_AT_ONCE, [group], wanted, use_threads=False):
            tasks = to_ids(batch["task_index"]) if task is None else np.broadcast_to(task, len(batch))
            for episode, first, stop, count in _extents(to_ids(batch["episode_index"])):
                yield episode, Piece(file, group, start + first, start + stop, count, rows, int(tasks[first]))
            start += len(batch)


def _constant(footer: pq.RowGroupMetaData, leaf: int) -> int | None:
    """The one whole number in a column, where the footer vouches for it."""
    column = footer.column(leaf)
    known = column.statistics if column.physical_type in ("INT32", "INT64") else None
    if known is not None and known.has_min_max and known.null_count == 0 and known.min_raw == known.max_raw:
        return known.min_raw
    return None


def _extents(ids: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Each id, its first row, the row after its last, and its count."""
    edges = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
    runs = np.argsort(ids[edges[:-1]], kind="stable")
    starts, stops = edges[:-1][runs], edges[1:][runs]
    distinct, at = np.unique(ids[starts], return_index=True)
    extents = [distinct, starts[at], np.maximum.reduceat(stops, at), np.add.reduceat(stops - starts, at)]
    return zip(*(each.tolist() for each in extents), strict=True)


def _remove_repeats(root: Path, layout: Layout, pieces: dict[int, list[Piece]]) -> dict[str, list[int]]:
    """Tell an episode split over files from one that stands twice, and keep one copy of the latter."""
    split = {id: its for id, its in pieces.items() if its[0].file != its[-1].file}
    by_file: dict[str, dict[int, set[int]]] = {}
    for id, its in split.items():
        for piece in its:
            by_file.setdefault(piece.file, {}).setdefault(id, set()).add(piece.group)
    marks = {(file, id): mark for file, groups in by_file.items() for id, mark in _marks(root / file, groups)}
    repeats: dict[str, list[int]] = {}
    for id, its in split.items():
        files = sorted(
            dict.fromkeys(piece.file for piece in its), key=lambda f: layout.episode_in_name(f) != id
        )
        taken: set[int] = set()
        for file in files:
            if (mark := marks.get((file, id))) in taken:
                repeats.setdefault(file, []).append(id)
                pieces[id] = [piece for piece in pieces[id] if piece.file != file]
            elif mark is not None:
                taken.add(mark)
    return repeats


def _marks(path: Path, groups: Mapping[int, set[int]]) -> list[tuple[int, int]]:
    """The lowest frame number that each of some episodes has in a file. Two copies share it."""
    try:
        with open_parquet(path) as reader:
            columns = leaf_columns(reader)
            order = next(key for key in ("frame_index", "index") if key in columns)
            wanted = sorted(set().union(*groups.values()))
            table = reader.read_row_groups(wanted, columns["episode_index"] + columns[order], False)
        ids, frames = (to_ids(table[key].combine_chunks()) for key in ("episode_index", order))
        return [(id, int(frames[ids == id].min())) for id in groups]
    except (*READ_ERRORS, StopIteration):
        return []


def _without_id(piece: Piece) -> Finding:
    message = f"{piece.file} has {counted(piece.rows, 'row')} with no valid episode_index, left out."
    return Finding("rows_without_episode", "error", message, path=piece.file, remedy="Fill in their ids.")


def _too_long(episode: int, pieces: Sequence[Piece]) -> Finding:
    file, rows = pieces[0].file, sum(piece.rows for piece in pieces)
    message = f"Episode {episode} in {file} has {rows:,} rows, past the limit of {limits.EPISODE_FRAMES:,}."
    remedy = "Check its episode_index column, or split it. It is left out."
    return Finding("episode_too_long", "error", message, episode, path=file, remedy=remedy)


def _repeated(file: str, episodes: Sequence[int], stray: bool) -> Finding:
    message = (
        f"{file} has frames of {episodes_named(episodes)} that another file has too. These are left out."
    )
    remedy = "Remove the file if it is a copy. If they are other episodes, give them ids of their own."
    severity: Severity = "warning" if stray else "error"
    return Finding("repeated_episode", severity, message, episodes=tuple(episodes), path=file, remedy=remedy)
