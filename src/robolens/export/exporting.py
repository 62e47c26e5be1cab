"""A cleaned or converted copy of a LeRobot dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.opening import DatasetSource, open_dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.display import episodes_named
from robolens.errors import RobolensError, unknown
from robolens.export.blueprint import FORMATS, Blueprint, nearest_format
from robolens.export.carried import carried_fields, carried_info, carried_modality, carry_files
from robolens.export.columns import SourceRows
from robolens.export.excerpts import find_excerpts
from robolens.export.result import MAP_FILE, MAP_VERSION, Exported
from robolens.export.soundness import refuse_shared_pictures, uneven_frames
from robolens.export.writer import Written, write_json, write_lerobot
from robolens.files import is_inside, staged_folder, typed_path
from robolens.findings import Finding, Findings
from robolens.verdicts.selection import ReviewSource, kept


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
    """
    source = _source(dataset)
    out = typed_path(out)
    format = _format(source, format)
    if is_inside(out, source.root):
        raise RobolensError(
            f"{out} lies inside {source.root}, which is never changed. Choose a folder outside."
        )
    selection, verdicts = kept(source, episodes, everything=everything, review=review)
    losses = _losses(source, selection, episodes is None, allow_partial)
    taken = _cameras(source, cameras)
    modality = carried_modality(source, taken)
    new_ids = {old: new for new, old in enumerate(selection.episodes)}

    with staged_folder(out) as folder:
        videos = [camera for camera in taken if source.features[camera].dtype == "video"]
        clips = find_excerpts(source, selection, videos)
        refuse_shared_pictures(source, selection, videos)
        rows = SourceRows(source, selection, taken)
        entries = rows.features | {key: {**source.features[key].declared, "dtype": "video"} for key in videos}
        features = {key: entries[key] for key in [*source.features, *entries] if key in entries}
        info, extras = carried_info(source, selection.episodes), carried_fields(source, selection.episodes)
        blueprint = Blueprint(format, source.fps, source.robot_type, features, rows.tasks.texts, info, extras)
        written = write_lerobot(folder, blueprint, len(new_ids), rows, clips)
        if modality is not None:
            (folder / "meta" / "modality.json").write_bytes(modality.encode())
        record = {
            "version": MAP_VERSION,
            "source": source.name,
            "episodes": new_ids,
            "trims": selection.trims,
        }
        write_json(folder / MAP_FILE, record, indent=2)
        left_behind = carry_files(source.root, folder)

    findings = [
        *verdicts,
        *losses,
        *(each for each in source.findings if each.check == "declared_feature" and _is_lost(source, each)),
        *uneven_frames(rows.uneven),
        *rows.findings,
        *rows.tasks.findings,
        *_told(written, selection),
        *left_behind,
    ]
    return Exported(out, format, new_ids, selection.trims, written.frames, Findings(findings))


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


def _losses(source: Dataset, selection: Selection, whole: bool, allowed: bool) -> list[Finding]:
    """The unreadable rows that the copy will lack without anyone having left them out."""
    wanted = set(selection.episodes)

    def matters(finding: Finding) -> bool:
        absent = not finding.episodes or any(id not in source.episodes for id in finding.episodes)
        return (whole and absent) or not wanted.isdisjoint(finding.episodes)

    losses = [finding for finding in source.findings if finding.severity == "error" and matters(finding)]
    if losses and not allowed:
        causes = " ".join(finding.message for finding in losses[:3])
        raise RobolensError(f"{causes} Restore what is lost, or give --allow-partial to export the rest.")
    return [
        replace(finding, severity="warning", remedy="The copy goes without those rows.") for finding in losses
    ]


def _is_lost(source: Dataset, finding: Finding) -> bool:
    """Whether a feature that was declared as numbers has none in the copy, which is declared as it is."""
    return finding.feature not in source.numeric_keys


def _told(written: Written, selection: Selection) -> Iterator[Finding]:
    for finding in written.findings:
        yield replace(finding, severity="warning", message=f"In the copy: {finding.message}")
    for camera, encoded in written.encoded.items():
        if ids := tuple(selection.episodes[new] for new in encoded):
            message = (
                f"{camera} was encoded again for {episodes_named(ids)}, "
                "where its keyframes don't allow a copy."
            )
            yield Finding("video_encoded", "note", message, episodes=ids, feature=camera)
