"""LeRobot's language columns, whose lines carry their own times."""

import numpy as np
import pyarrow as pa

from robolens.formats.lerobot.copying.renumbering import Cut

_SELECTORS = ("style", "role", "camera")  # a line is in force until the next that shares these


def move_lines(column: pa.ChunkedArray, cut: Cut) -> pa.ChunkedArray:
    """The kept frames' lists of lines, with each line at its frame's time in the copy.

    Lines after the last kept frame go. Of those before the first, the ones in force there stay, at time 0.
    """
    return pa.chunked_array([_moved(chunk, cut) for chunk in column.chunks], column.type)


def _moved(lists: pa.Array, cut: Cut) -> pa.Array:
    if not isinstance(lists, pa.ListArray | pa.LargeListArray):
        return lists
    lines = lists.flatten()
    if not (isinstance(lines, pa.StructArray) and len(lines) and "timestamp" in lines.type.names):
        return lists
    fields = dict(zip(lines.type.names, lines.flatten(), strict=True))
    kind = fields["timestamp"].type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return lists
    distinct, inverse = np.unique(fields["timestamp"].to_numpy(zero_copy_only=False), return_inverse=True)
    positions = np.array([cut.position(float(each)) for each in distinct], float)[inverse]
    rows = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())

    selectors = (map(str, fields[name].to_pylist()) for name in _SELECTORS if name in fields)
    channels = list(zip(rows.tolist(), *selectors, strict=True))
    early = np.flatnonzero(positions <= 0).tolist()
    latest = {channels[at]: positions[at] for at in sorted(early, key=positions.__getitem__)}
    is_kept = ~(positions > cut.frames - 1) if cut.last < cut.length - 1 else np.full(len(lines), True)
    if cut.first:
        is_kept[early] = [positions[at] == latest[channels[at]] for at in early]

    # The copy's timestamps are float32. A line a rounding error later than its frame would miss it.
    seconds = (np.maximum(positions, 0) / cut.dataset.fps).astype(np.float32)
    fields["timestamp"] = pa.array(seconds, from_pandas=True).cast(kind)
    moved = pa.StructArray.from_arrays(list(fields.values()), fields=list(lines.type), mask=lines.is_null())
    offsets = np.concatenate([[0], np.cumsum(np.bincount(rows[is_kept], minlength=len(lists)))])
    return type(lists).from_arrays(offsets, moved.filter(is_kept), lists.type, mask=lists.is_null())
