"""The index of where each episode's rows are. It comes from the footers, or else from `episode_index`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from robolens import limits
from robolens.datasets.arrow import to_ids
from robolens.datasets.batching import by_count
from robolens.display import episodes_text, pluralize
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.layout import Layout
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet
from robolens.parallel import map_parts

_FILES_PER_JOB = 256
_BATCH_ROWS = 1 << 18


class EpisodePiece(NamedTuple):
    """The rows of one episode in one row group.

    Attributes:
        first, stop: The range of rows in the group that holds them. Other episodes' rows may lie between.
        rows: How many they are. The whole group has `group_rows`.
        task: The `task_index` of the first, or -1.
    """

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
        repeats: For some files, the episodes that are not read from there, because another file has them too.
    """

    pieces: Mapping[int, Sequence[EpisodePiece]]
    damaged: Mapping[str, Exception]
    repeats: Mapping[str, Sequence[int]]
    findings: Sequence[Finding]

    def length(self, episode: int) -> int:
        return sum(piece.rows for piece in self.pieces[episode])


def build_index(root: Path, layout: Layout) -> RowIndex:
    """Read the footer of every data file, and its ids where the footer is not enough."""
    files = layout.data_files
    batches = by_count(files, min(len(files) // 8 + 1, _FILES_PER_JOB))
    pieces: dict[int, list[EpisodePiece]] = {}
    damaged = {}
    for scanned in map_parts(partial(_scan_files, root, layout), batches, "Finding episodes", local=True):
        for file, found in scanned.items():
            if isinstance(found, Exception):
                damaged[file] = found
                continue
            for episode, piece in found:
                pieces.setdefault(episode, []).append(piece)
    findings = [_rows_without_id(piece) for id in [id for id in pieces if id < 0] for piece in pieces.pop(id)]
    too_long = [id for id, its in pieces.items() if sum(piece.rows for piece in its) > limits.EPISODE_FRAMES]
    findings += [_episode_too_long(id, pieces.pop(id)) for id in too_long]
    repeats = _remove_repeats(root, layout, pieces)
    findings += [_repeated_episodes(file, ids, file in layout.strays) for file, ids in repeats.items()]
    return RowIndex(dict(sorted(pieces.items())), damaged, repeats, findings)


def _scan_files(
    root: Path, layout: Layout, files: Sequence[str]
) -> dict[str, list[tuple[int, EpisodePiece]] | Exception]:
    scanned: dict[str, list[tuple[int, EpisodePiece]] | Exception] = {}
    for file in files:
        try:
            with open_parquet(f"{root}/{file}") as reader:
                scanned[file] = list(_scan_file(reader, layout, file))
        except READ_ERRORS as error:
            scanned[file] = error.with_traceback(None)
    return scanned


def _scan_file(reader: pq.ParquetReader, layout: Layout, file: str) -> Iterator[tuple[int, EpisodePiece]]:
    columns = leaf_columns(reader)
    metadata = reader.metadata
    for group in range(metadata.num_row_groups):
        footer = metadata.row_group(group)
        if (rows := footer.num_rows) <= 0:
            continue
        if "episode_index" in columns:
            episode = _constant_value(footer, columns["episode_index"][0])
        elif (episode := layout.episode_in_name(file)) is None:
            raise ValueError("it has no episode_index column")
        task = _constant_value(footer, columns["task_index"][0]) if "task_index" in columns else -1
        if episode is not None:
            yield episode, EpisodePiece(file, group, 0, rows, rows, rows, -1 if task is None else task)
            continue
        wanted = columns["episode_index"] + (columns["task_index"] if task is None else [])
        start = 0
        for batch in reader.iter_batches(_BATCH_ROWS, [group], wanted, use_threads=False):
            tasks = to_ids(batch["task_index"]) if task is None else np.broadcast_to(task, len(batch))
            for episode, first, stop, count in _id_extents(to_ids(batch["episode_index"])):
                piece = EpisodePiece(file, group, start + first, start + stop, count, rows, int(tasks[first]))
                yield episode, piece
            start += len(batch)


def _constant_value(footer: pq.RowGroupMetaData, leaf: int) -> int | None:
    """A column's value, if the footer shows that all rows have the same integer."""
    column = footer.column(leaf)
    statistics = column.statistics if column.physical_type in ("INT32", "INT64") else None
    if statistics is None or not statistics.has_min_max or statistics.null_count != 0:
        return None
    return statistics.min_raw if statistics.min_raw == statistics.max_raw else None


def _id_extents(ids: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Each id, its first row, the row after its last, and its count."""
    edges = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
    runs = np.argsort(ids[edges[:-1]], kind="stable")
    starts, stops = edges[:-1][runs], edges[1:][runs]
    distinct, at = np.unique(ids[starts], return_index=True)
    extents = [distinct, starts[at], np.maximum.reduceat(stops, at), np.add.reduceat(stops - starts, at)]
    return zip(*(each.tolist() for each in extents), strict=True)


def _remove_repeats(
    root: Path, layout: Layout, pieces: dict[int, list[EpisodePiece]]
) -> dict[str, list[int]]:
    """Keep one copy of each episode that is stored twice, as opposed to one that is split over files."""
    split = {id: its for id, its in pieces.items() if its[0].file != its[-1].file}
    by_file: dict[str, dict[int, set[int]]] = {}
    for id, its in split.items():
        for piece in its:
            by_file.setdefault(piece.file, {}).setdefault(id, set()).add(piece.group)
    first_frames = {
        (file, id): first_frame
        for file, groups in by_file.items()
        for id, first_frame in _first_frames(root / file, groups)
    }
    repeats: dict[str, list[int]] = {}
    for id, its in split.items():
        files = dict.fromkeys(piece.file for piece in its)
        used: set[int] = set()
        for file in sorted(files, key=lambda file: layout.episode_in_name(file) != id):
            if (first_frame := first_frames.get((file, id))) in used:
                repeats.setdefault(file, []).append(id)
                pieces[id] = [piece for piece in pieces[id] if piece.file != file]
            elif first_frame is not None:
                used.add(first_frame)
    return repeats


def _first_frames(path: Path, groups: Mapping[int, set[int]]) -> list[tuple[int, int]]:
    """The lowest frame number that each of some episodes has in a file. Two copies have the same."""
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


def _rows_without_id(piece: EpisodePiece) -> Finding:
    message = (
        f"{piece.file} has {pluralize(piece.rows, 'row')} with no valid episode_index, which cannot be read."
    )
    return Finding("rows_without_episode", "error", message, path=piece.file, remedy="Fill in their ids.")


def _episode_too_long(episode: int, pieces: Sequence[EpisodePiece]) -> Finding:
    file, rows = pieces[0].file, sum(piece.rows for piece in pieces)
    message = f"Episode {episode} in {file} has {rows:,} rows, past the limit of {limits.EPISODE_FRAMES:,}."
    remedy = "The episode is left out. Check its episode_index column, or split it."
    return Finding("episode_too_long", "error", message, episode, path=file, remedy=remedy)


def _repeated_episodes(file: str, episodes: Sequence[int], stray: bool) -> Finding:
    message = (
        f"{file} has frames of {episodes_text(episodes)} that another file has too, so they are left out."
    )
    remedy = "Remove the file if it is a copy. If they are other episodes, give them ids of their own."
    severity: Severity = "warning" if stray else "error"
    return Finding("repeated_episode", severity, message, episodes=tuple(episodes), path=file, remedy=remedy)
