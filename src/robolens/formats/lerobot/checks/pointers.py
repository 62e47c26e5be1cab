"""The files and row ranges that the metadata names for each episode, against where its rows are."""

from collections.abc import Iterator, Mapping

from robolens.files import as_int
from robolens.findings import EXPORT, Fault, Finding
from robolens.formats.lerobot.reader import LeRobotDataset

_FILE = Fault(
    "file_pointer",
    "error",
    "The metadata points to the wrong file for the rows of {}",
    f'Correct "data_path" in meta/info.json, or the episode table\'s file numbers. {EXPORT}',
)
_RANGE = Fault("row_range", "error", "The episode table points to the wrong rows for {}", EXPORT)
_SPLIT = Fault(
    "scattered_rows",
    "warning",
    "The rows of {} do not lie together, as trainers expect",
    EXPORT,
)


def check_files(dataset: LeRobotDataset) -> Iterator[Finding]:
    for id, pieces in dataset.index.pieces.items():
        files = list(dict.fromkeys(piece.file for piece in pieces))
        if id in dataset.listed:
            declared = dataset.layout.data_file(id, dataset.listed[id].fields)
            if declared not in files:
                yield _FILE.at((id,), f"{declared or 'none'} declared, found in {files[0]}", path=files[0])
        if len(files) > 1:
            yield _SPLIT.at((id,), f"they are split over {' and '.join(files[:2])}", path=files[0])
        elif any(piece.rows < piece.stop - piece.first for piece in pieces):
            yield _SPLIT.at((id,), "rows of other episodes lie between them", path=files[0])


def check_ranges(dataset: LeRobotDataset, first_indices: Mapping[int, int]) -> Iterator[Finding]:
    """A range may count stored rows or, as in a subset of a larger dataset, follow the `index` column."""
    if dataset.format != "v3.0":
        return
    pieces, position = dataset.index.pieces, 0
    for id in sorted(pieces, key=lambda id: pieces[id][0][:3]):
        length = dataset.episodes[id].length
        starts = [first_indices.get(id, position), position]
        position += length
        if id not in dataset.listed or (id not in first_indices and not dataset.findings.ok):
            continue
        fields = dataset.listed[id].fields
        first, stop = (as_int(fields.get(f"dataset_{end}_index")) for end in ("from", "to"))
        if first is None or stop is None:
            yield _RANGE.at((id,), "it gives no dataset_from_index or dataset_to_index")
        elif first not in starts or stop - first != length:
            yield _RANGE.at((id,), f"{first}:{stop} declared, {starts[0]}:{starts[0] + length} found")
