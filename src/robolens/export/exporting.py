"""A cleaned or converted copy of a LeRobot dataset: first planned from an inventory, then written."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint, unchanged
from robolens.datasets.selection import Episodes, Selection
from robolens.display import counted, episodes_named, html_table, trim_text
from robolens.errors import CancelledError, DatasetChangedError, RobolensError, unknown
from robolens.export.hidden_faults import (
    UNREADABLE_ROWS,
    accepted_checks,
    find_hidden_faults,
    refusal,
)
from robolens.export.row_scan import RowScan, scan_kept_rows
from robolens.files import is_inside, require_empty, staged_folder, typed_path
from robolens.findings import Finding, Findings, fold
from robolens.formats.lerobot.copying.inventory import Kind
from robolens.formats.lerobot.copying.metadata_fields import (
    copy_episode_fields,
    copy_info,
    copy_modality,
    note_converted_fields,
    read_modality,
)
from robolens.formats.lerobot.copying.renumbering import Renumbering
from robolens.formats.lerobot.copying.side_files import PRIVATE, SideFiles, list_files
from robolens.formats.lerobot.copying.source_items import take_inventory
from robolens.formats.lerobot.copying.stored_rows import SourceRows, StoredTypes, stored_types
from robolens.formats.lerobot.copying.tasks import TaskTable
from robolens.formats.lerobot.export_record import (
    RECORD_FILE,
    RECORD_VERSION,
    AcceptedFault,
    accepted_faults,
    read_record,
)
from robolens.formats.lerobot.metadata import read_field_types
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import FORMATS, Blueprint, nearest_format
from robolens.formats.lerobot.writing.dataset_writer import Written, write_json, write_lerobot
from robolens.formats.lerobot.writing.video_writer import Clip
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.formats.outputs import refuse_dataset_folder
from robolens.verdicts.copying import copy_verdicts
from robolens.verdicts.review import Review
from robolens.verdicts.selection import ReviewSource, as_review, select_kept
from robolens.video.clips import find_excerpts

_ACCEPTED = "This was accepted. The copy records it, and `check` on the copy tells of it."


@dataclass(frozen=True)
class ExportPlan:
    """A copy that has been looked into, and of which nothing is written yet.

    Attributes:
        files: The state of the source's videos and other files when the plan was made.
        selection: The episodes and frames that it will have.
        hidden_faults: The errors that it would hide, and that `allow_partial` has not accepted.
        accepted: Those that `allow_partial` has accepted.
        review: The verdicts to give to the copy, unless they are passed over and cannot be read.
        findings: What the verdicts leave out, and the pictures that no episode claims.
    """

    source: LeRobotDataset
    files: Fingerprint
    out: Path
    format: str
    selection: Selection
    cameras: Sequence[str]
    clips: Mapping[str, Sequence[Clip]]
    types: StoredTypes
    scan: RowScan
    review: Review | None
    hidden_faults: Findings
    accepted: Findings
    findings: Findings


def export_dataset(
    dataset: DatasetSource,
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    episodes: Episodes = None,
    cameras: Iterable[str] | None = None,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
) -> Exported:
    """Write a copy without what the verdicts drop and trim. It appears at `out` only when whole.

    Args:
        out: A new or empty folder outside the source.
        format: `v2.1` or `v3.0`; the source's if not given.
        episodes: Only these.
        cameras: Only these; `[]` for none.
        everything: Pass over the verdicts.
        review: The file of verdicts, if not the dataset's own.
        allow_partial: Go on without the rows that cannot be read.
        accept: Checks whose errors the copy may keep, although `check` cannot see them there.
    """
    accept = accepted_checks(accept)
    plan = plan_export(
        dataset,
        out,
        format=format,
        episodes=episodes,
        cameras=cameras,
        everything=everything,
        review=review,
        allow_partial=allow_partial,
    )
    return write_export(plan, accept)


def plan_export(
    dataset: DatasetSource,
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    episodes: Episodes = None,
    cameras: Iterable[str] | None = None,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
) -> ExportPlan:
    """The first half of `export_dataset`, which writes nothing."""
    source, out = _source(dataset), typed_path(out)
    format, taken = _format(source, format), _cameras(source, cameras)
    if is_inside(out, source.root):
        raise RobolensError(
            f"{out} lies inside {source.root}, which is never changed. Choose a folder outside."
        )
    refuse_dataset_folder(out)
    require_empty(out)
    with unchanged(source):
        files = Fingerprint.take(source.root, source.other_files())
        verdicts, findings = _verdicts(source, review, everything)
        selection, left_out = select_kept(source, episodes, everything=everything, review=verdicts)
        _require_within_limit(source, selection)
        videos = [camera for camera in taken if source.features[camera].dtype == "video"]
        clips = find_excerpts(source, selection, videos)
        types, scan = stored_types(source, selection), scan_kept_rows(source, selection)
        found = find_hidden_faults(source, selection, videos, types, scan, whole=episodes is None)
    faults = [each for each in found if each.severity == "error"]
    findings = Findings([*findings, *left_out, *(each for each in found if each not in faults)])
    accepted = Findings(each for each in faults if allow_partial and each.check in UNREADABLE_ROWS)
    hidden = Findings(each for each in faults if each not in accepted)
    return ExportPlan(
        source, files, out, format, selection, taken, clips, types, scan, verdicts, hidden, accepted, findings
    )


def write_export(plan: ExportPlan, accept: str | Iterable[str] = ()) -> Exported:
    """The second half of `export_dataset`. `accept` must name the check of each hidden fault."""
    source, selection, checks = plan.source, plan.selection, accepted_checks(accept)
    if refused := [each for each in plan.hidden_faults if each.check not in checks]:
        raise refusal(source.name, refused)
    faults = [*plan.accepted, *plan.hidden_faults]
    renumbering = Renumbering(source, selection, plan.scan)

    plan.files.require_unchanged()
    with unchanged(source):
        record = _record(plan, renumbering, faults)
        inventory = take_inventory(source, plan.types, plan.cameras, plan.clips, plan.scan)
        named = plan.review and plan.review.named_file
        if named and is_inside(named, source.root):
            inventory.leave(
                Kind.FILE, [named.resolve().relative_to(source.root.resolve()).as_posix()], PRIVATE
            )
        files = SideFiles(source, renumbering, plan.format == nearest_format(source.format), inventory)
        tasks = TaskTable(source, renumbering, read_modality(source), inventory)
        rows = SourceRows(renumbering, plan.types, plan.cameras, plan.scan.ragged, tasks, files, inventory)
        blueprint = Blueprint(
            plan.format,
            source.fps,
            rows.features,
            tasks.texts,
            info=copy_info(source, renumbering, files, inventory),
            episode_fields=copy_episode_fields(source, renumbering, files, inventory),
            task_fields=tasks.fields,
            field_types=read_field_types(source.root),
            list_columns=rows.list_columns,
        )
        modality = copy_modality(source, plan.cameras, files)

    with staged_folder(plan.out) as folder, unchanged(source):
        written = write_lerobot(folder, blueprint, len(selection.episodes), rows, plan.clips)
        if modality is not None:
            (folder / "meta" / "modality.json").write_bytes(modality.encode())
        note_converted_fields(blueprint, inventory)
        files.write(folder)
        late = (file for file in list_files(source, ()) if not file.startswith(("videos/", "meta/")))
        inventory.add_late(late)
        write_json(folder / RECORD_FILE, record | inventory.to_dict(), indent=2)
        copy = LeRobotDataset(folder, plan.out.name)
        verdicts = copy_verdicts(plan.review, selection, copy) if plan.review else []
        plan.files.require_unchanged()

    findings = [
        *plan.findings,
        *(replace(each, severity="warning", remedy=_ACCEPTED) for each in faults),
        *rows.findings,
        *_video_findings(written, selection),
        *inventory.findings,
        *verdicts,
    ]
    return Exported(
        plan.out, plan.format, renumbering.episodes, selection.trims, written.frames, Findings(findings)
    )


def _source(dataset: DatasetSource) -> LeRobotDataset:
    opened = open_dataset(dataset)
    if not isinstance(opened, LeRobotDataset):
        kind = "a raw recording" if opened.has_episodes else "a training pack"
        raise RobolensError(f"{opened.name} is {kind}, and only LeRobot datasets can be exported. Name one.")
    return opened


def _format(source: Dataset, format: str | None) -> str:
    if format is None:
        return nearest_format(source.format)
    if format.strip().lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    return format.strip().lower()


def _cameras(source: Dataset, cameras: Iterable[str] | None) -> Sequence[str]:
    wanted = source.cameras if cameras is None else [cameras] if isinstance(cameras, str) else list(cameras)
    for camera in wanted:
        if camera not in source.cameras:
            raise unknown("camera", camera, source.cameras, source.name)
        if {"", ".", ".."} & set(camera.replace("\\", "/").split("/")) or set(camera) & set(":\0"):
            raise RobolensError(f"The camera {camera!r} cannot name a folder. Rename it, or leave it out.")
    return [camera for camera in source.cameras if camera in wanted]


def _require_within_limit(source: Dataset, selection: Selection) -> None:
    """An episode is held whole while it is written."""
    width = sum(each.width for each in source.features.values() if each.is_numeric or each.dtype == "array")
    if ids := [id for id in selection.episodes if source.episodes[id].length * width > limits.EPISODE_VALUES]:
        raise RobolensError(
            f"In {source.root}, {episodes_named(ids)} would have to be held in memory, with more values than "
            f"the limit of {limits.EPISODE_VALUES:,}. Check its episode_index column, or mark it drop."
        )


def _record(plan: ExportPlan, renumbering: Renumbering, faults: Iterable[Finding]) -> dict[str, Any]:
    """The export's record, but for what the inventory adds. It takes over the source's own."""
    source = plan.source
    accepted = accepted_faults(source.root)
    for each in faults:
        in_source = tuple(id for id in each.episodes if id in source.episodes)
        accepted.append(AcceptedFault(each.check, in_source, source.name, each.message))
    record = {
        "version": RECORD_VERSION,
        "source": source.name,
        "episodes": renumbering.episodes,
        "trims": plan.selection.trims,
    }
    further = {
        "accepted": [asdict(moved) for each in accepted if (moved := each.moved(renumbering.episodes))],
        "source_record": read_record(source.root),
    }
    return record | {name: value for name, value in further.items() if value}


def _verdicts(source: Dataset, review: ReviewSource, everything: bool) -> tuple[Review | None, Findings]:
    try:
        return as_review(source, review), Findings()
    except RobolensError as error:
        if not everything or isinstance(error, CancelledError | DatasetChangedError):
            raise
        message = "The copy has no verdicts, since the source's cannot be read."
        return None, Findings([Finding("verdicts_left_behind", "warning", message, remedy=str(error))])


def _video_findings(written: Written, selection: Selection) -> Iterator[Finding]:
    """What the writer found, with the source's episode ids."""
    for finding in fold(written.findings):
        yield replace(finding, severity="warning", message=f"In the copy: {finding.message}")
    for camera, footage in written.footage.items():
        for finding in footage.findings:
            ids = tuple(selection.episodes[new] for new in finding.episodes)
            yield replace(finding, episode=None, episodes=ids)
        if ids := tuple(selection.episodes[new] for new in footage.encoded):
            message = (
                f"{camera} was encoded again for {episodes_named(ids)}, "
                "where its keyframes don't allow a copy."
            )
            yield Finding("video_encoded", "note", message, episodes=ids, feature=camera)


if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Exported:
    """A copy that has been written.

    Attributes:
        episodes: The new id of each old one.
        trims: By old id, the first and last frame kept of the episodes that aren't whole.
    """

    path: Path
    format: str
    episodes: Mapping[int, int]
    trims: Mapping[int, tuple[int, int]]
    frames: int
    findings: Findings

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its old id."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=["episode", "new_episode", "trim"]).set_index("episode")

    def __str__(self) -> str:
        size = f"{counted(len(self.episodes), 'episode')}, {counted(self.frames, 'frame')}"
        return f"{self.path} ({self.format}, {size})"

    def __repr__(self) -> str:
        return f"<Exported {self}>"

    def _repr_html_(self) -> str:
        rows = ([old, new, trim_text(trim)] for old, new, trim in self._rows())
        table = html_table(f"Exported {self}", ["episode", "new episode", "trim"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")

    def _rows(self) -> list[tuple[Any, ...]]:
        return [(old, new, self.trims.get(old)) for old, new in self.episodes.items()]
