"""The files and row ranges that the metadata names for each episode, against where its rows are."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from robolens.datasets.block import Block
from robolens.datasets.check import CheckContext, RowScan
from robolens.files import as_int
from robolens.findings import EXPORT, EXPORT_COPY, Fault, Finding, mended_by_export
from robolens.formats.lerobot.checks import LeRobotCheck, lerobot_dataset
from robolens.formats.lerobot.checks.tasks import whole_numbers
from robolens.formats.lerobot.reader import LeRobotDataset

_FILE = Fault(
    "file_pointer",
    "error",
    "The metadata points to the wrong file for the rows of {}",
    f'Correct "data_path" in meta/info.json, or the episode table\'s file numbers. {EXPORT}',
    action=EXPORT_COPY,
)
_RANGE = mended_by_export(
    "row_range", "error", "The episode table points to the wrong rows for {}", explained_by=("frame_numbers",)
)
_SPLIT = mended_by_export(
    "scattered_rows", "warning", "The rows of {} do not lie together, as trainers expect"
)
_SHARED_INDEX = mended_by_export("row_numbers", "warning", "index repeats another episode's numbers in {}")
_MISNAMED = Fault(
    "file_pointer",
    "error",
    "The rows of {} are in a file that is named after another episode, so their video may be another's",
    "Correct the ids or the names.",
)


class FirstIndexScan(RowScan[tuple[int, int]]):
    """Each episode whose first frame is selected, with that frame's `index`."""

    def __init__(self, context: CheckContext) -> None:
        self.keys = context.scalar_keys("index")

    def scan(self, block: Block) -> Iterable[tuple[int, int]]:
        from_start = block.first_frames == 0
        indices = whole_numbers(block["index"].reshape(-1)[block.bounds[:-1][from_start]])
        return zip(block.episodes[from_start].tolist(), indices.tolist(), strict=True)


class RowPointerCheck(LeRobotCheck):
    name, label = "row_pointers", "Files and ranges of rows"
    scans = (FirstIndexScan,)
    hidden_by_copy = ("file_pointer",)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        first_indices = dict(context.scanned(FirstIndexScan))
        yield from _check_files(dataset)
        yield from _check_ranges(dataset, first_indices)
        for before, after in pairwise(sorted(first_indices, key=first_indices.__getitem__)):
            # An episode with doubled rows seems to reach into the next, so its listed length counts too.
            entry, rows = dataset.listed.get(before), dataset.episodes[before].length
            if first_indices[after] < first_indices[before] + min(rows, (entry and entry.length) or rows):
                yield _SHARED_INDEX.at(
                    (after,), f"it starts at {first_indices[after]}, within episode {before}"
                )

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """In v2, file names pair the rows with their videos. A wrong id in the rows undoes that."""
        dataset = lerobot_dataset(context)
        if dataset.format != "v3.0" and any(
            each.dtype == "video" for each in context.subset.features.values()
        ):
            for id in context.selection.episodes:
                file = dataset.index.pieces[id][0].file
                if dataset.layout.episode_in_name(file) not in (id, None):
                    yield _MISNAMED.at((id,), f"they are in {file}", path=file)


def _check_files(dataset: LeRobotDataset) -> Iterator[Finding]:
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


def _check_ranges(dataset: LeRobotDataset, first_indices: Mapping[int, int]) -> Iterator[Finding]:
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
