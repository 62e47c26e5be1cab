"""Episodes as Arrow tables, for columns that aren't numbers and for copying rows as they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import number_dtype, to_numpy
from robolens.errors import RobolensError
from robolens.formats.lerobot.damage import unreadable
from robolens.formats.lerobot.parquet import READ_ERRORS
from robolens.formats.lerobot.part import ParquetPart


def episode_tables(
    part: ParquetPart, keys: Sequence[str] | None, rows: int
) -> Iterator[tuple[int, pa.Table]]:
    """Each of the part's episodes by rising id, in frame order, reading `rows` rows at a time."""
    lacking = dict(zip(part.episodes.tolist(), part.lengths.tolist(), strict=True))
    due = part.episodes.tolist()[::-1]
    held: dict[int, list[pa.RecordBatch]] = defaultdict(list)
    wanted = [*keys, part.order] if keys is not None and part.order else keys
    for stretch in part.stretches:
        try:
            for ids, batch in stretch.batches(part.root, wanted, rows):
                for id in lacking.keys() & set(ids.tolist()):
                    held[id].append(_rows(batch, np.flatnonzero(ids == id)))
                    lacking[id] -= len(held[id][-1])
                while due and not lacking[due[-1]]:
                    yield due[-1], _joined(held.pop(due.pop()), keys, part.order)
        except READ_ERRORS as error:
            lost = unreadable(part.root, stretch.file, [id for id in stretch.episodes if id in due], error)
            raise RobolensError(f"{lost.message} {lost.remedy}") from error
    if due:
        raise RobolensError(f"The files of {part.root} changed while they were read. Open it again.")


def _joined(batches: list[pa.RecordBatch], keys: Sequence[str] | None, order: str | None) -> pa.Table:
    table = pa.concat_tables([pa.Table.from_batches([b]) for b in batches], promote_options="permissive")
    if order in table.column_names and number_dtype(table[order].type):
        frames = np.concatenate([to_numpy(chunk, (1,))[0][:, 0] for chunk in table[order].chunks])
        if (frames[1:] < frames[:-1]).any() and not np.isnan(frames).any():
            table = table.take(np.argsort(frames, kind="stable"))
    return table if keys is None else table.select([key for key in keys if key in table.column_names])


def _rows(batch: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    return batch.slice(rows[0], len(rows)) if rows[-1] - rows[0] < len(rows) else batch.take(rows)
