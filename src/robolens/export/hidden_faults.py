"""Errors of the kept frames that a copy would keep, but that `check` could no longer see in it.

The copy gets fresh numbers, an even clock, one picture a row and tables that agree with its rows. That mends
wrong pointers and totals. It does not bring back what was lost, and removes the signs of the loss.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from robolens.checks.video.counts import check_counts
from robolens.checks.video.shots import Shot, VideoFile
from robolens.checks.video.windows import check_unclaimed
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.selection import Selection
from robolens.export.row_scan import RowScan
from robolens.files import as_int
from robolens.findings import Fault, Finding, fold
from robolens.formats.lerobot.checks.episodes import check_episodes
from robolens.formats.lerobot.checks.tasks import check_tasks
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.video.probe import VideoProbe, probe_video
from robolens.video.timing import window_positions

UNREADABLE_ROWS = (
    "missing_file",
    "damaged_file",
    "missing_episode",
    "repeated_episode",
    "rows_without_episode",
    "episode_too_long",
    "damaged_episode",
)
"""The checks that `--allow-partial` accepts."""
ACCEPTABLE = (
    *("timestamp_gap", "timestamp_reversal", "frame_numbers", "non_finite"),
    *("video_length", "window_overlap", "window_past_end", "damaged_video"),
    *("episode_length", "unlisted_episode", "unknown_task", "damaged_metadata"),
    *("declared_feature", "missing_column", "file_pointer"),
    *UNREADABLE_ROWS,
)

_MOST_CAUSES = 6
# Warnings that `check` cannot give of the copy either, each with what the copy does.
_LOST_WARNINGS = {
    "unclaimed_pictures": "They are left behind. `check --deep` on the source shows if episodes are shifted.",
    "timestamp_drift": 'The copy counts time at "fps". If that is wrong, correct it in the source.',
}
_MISNAMED = Fault(
    "file_pointer",
    "error",
    "The rows of {} are in a file that is named after another episode, so their video may be another's",
    "Correct the ids or the names.",
)
_SHORT_FILE = Fault(
    "window_past_end",
    "error",
    "The video of {feature} for {} is in a shared file that lacks pictures, so it may be shifted",
    "Copy the video again, or drop them all. `robolens check --deep` shows where it is shifted.",
)
_SHARED_PICTURES = Fault(
    "window_overlap",
    "error",
    "The episode table gives {} pictures of {feature} that another episode has too",
    "Correct from_timestamp there, or drop those episodes.",
)


def checks_for(dataset):
    return []


def find_hidden_faults(source, whole):
    from robolens.export.row_scan import scan_kept_rows
    from robolens.formats.lerobot.copying.stored_rows import stored_types

    dataset, selection = source.dataset, source.selection
    scan = scan_kept_rows(dataset, selection)
    if not isinstance(dataset, LeRobotDataset):
        errors = [each for each in scan.cases if each.severity == "error"]
        return [*_met_in_opening(dataset, set(selection.episodes), whole), *fold(errors)]
    cameras = [key for key in source.checks.keys if dataset.features[key].dtype == "video"]
    return _find(dataset, selection, cameras, stored_types(dataset, selection), scan, whole)


def _find(
    dataset: LeRobotDataset,
    selection: Selection,
    cameras: Sequence[str],
    columns: Collection[str],
    scan: RowScan,
    whole: bool,
) -> list[Finding]:
    """The errors that a copy of `selection` would hide, and the warnings that it would hide too.

    Args:
        cameras: The video cameras to be copied, whose files are known to open.
        columns: The columns that the kept episodes have.
        whole: Whether no episodes were named, so that the user expects those that are lost too.
    """
    kept = set(selection.episodes)
    cases = [
        *scan.cases,
        *(case for case in _episode_table(dataset, kept, scan)),
        *(_misnamed_files(dataset, kept) if cameras else ()),
        *_unknown_tasks(dataset, scan),
        *(case for camera in cameras for case in _videos(dataset, selection, camera)),
    ]
    errors = [case for case in cases if case.severity == "error"]
    warnings = [
        replace(case, remedy=_LOST_WARNINGS[case.check]) for case in cases if case.check in _LOST_WARNINGS
    ]
    return [
        *_met_in_opening(dataset, kept, whole),
        *_only_declared(dataset, columns, whole),
        *fold([*errors, *warnings]),
    ]


def _met_in_opening(dataset: LeRobotDataset, kept: set[int], whole: bool) -> Iterator[Finding]:
    for each in dataset.findings:
        absent = not each.episodes or any(id not in dataset.episodes for id in each.episodes)
        if each.severity == "error" and ((whole and absent) or not kept.isdisjoint(each.episodes)):
            yield replace(each, remedy="Restore what is lost.")
        elif each.check == "damaged_metadata" or (
            each.check == "declared_feature" and each.feature not in (*dataset.numeric_keys, *BOOKKEEPING)
        ):
            yield replace(each, severity="error", remedy="Mend the file.")


def _only_declared(dataset: LeRobotDataset, columns: Collection[str], whole: bool) -> Iterator[Finding]:
    """What `info.json` claims beyond the files, and the copy will not."""
    for key, feature in dataset.features.items():
        if feature.dtype in ("string", "language") and key not in columns:
            message = f"meta/info.json declares {key}, but the rows have no such column."
            yield Finding("missing_column", "error", message, feature=key, remedy="Restore it or its entry.")
    claimed, known = (
        as_int(dataset.info.get("total_episodes")) or 0,
        len({*dataset.listed, *dataset.episodes}),
    )
    if whole and claimed > known:
        message = f"meta/info.json declares {claimed:,} episodes, but the rows and the table have {known:,}."
        remedy = (
            "The copy declares what it has. If the source was downloaded or copied, see that it is whole."
        )
        yield Finding("wrong_total", "warning", message, remedy=remedy)


def _episode_table(dataset: LeRobotDataset, kept: set[int], scan: RowScan) -> Iterator[Finding]:
    """Unlisted episodes may have been taken out on purpose. A wrong length alone is mended by the copy."""
    listed = sum(each.length or 0 for each in dataset.listed.values())
    total_agrees = as_int(dataset.info.get("total_frames")) == listed
    following = dict(pairwise(dataset.episodes))
    for case in (case for case in check_episodes(dataset) if case.episodes[0] in kept):
        [id] = case.episodes
        if case.check == "unlisted_episode":
            yield case
        elif (dataset.listed[id].length or 0) > dataset.episodes[id].length and (
            total_agrees or id in scan.offset or _index_skips(dataset, id, following.get(id))
        ):
            remedy = "The other counts bear the table out, so rows were lost. Restore or drop them."
            yield replace(case, remedy=remedy)


def _index_skips(dataset: LeRobotDataset, episode: int, following: int | None) -> bool:
    """Whether `index` leaves as much room for `episode` as the episode table lists."""
    if following is None or "index" not in dataset.numeric_keys:
        return False
    first, after = (dataset.read(id, ["index"])["index"].flat[0] for id in (episode, following))
    return bool(after - first == dataset.listed[episode].length)


def _misnamed_files(dataset: LeRobotDataset, kept: set[int]) -> Iterator[Finding]:
    """In v2, rows and videos are paired by their files' names, which a wrong id in the rows undoes."""
    for id in sorted(kept):
        file = dataset.index.pieces[id][0].file
        if dataset.format != "v3.0" and dataset.layout.episode_in_name(file) not in (id, None):
            yield _MISNAMED.at((id,), f"they are in {file}", path=file)


def _unknown_tasks(dataset: LeRobotDataset, scan: RowScan) -> Iterator[Finding]:
    if dataset.tasks:
        return check_tasks(dataset, scan.tasks)
    fault = Fault("unknown_task", "error", "There is no text for the task of {}", "Restore the task table.")
    return (fault.at((id,)) for id in scan.tasks if len(dataset.episodes[id].tasks) != 1)


def _videos(dataset: LeRobotDataset, selection: Selection, camera: str) -> Iterator[Finding]:
    if shared := sorted(dataset.episodes_sharing_video(camera).intersection(selection.episodes)):
        yield _SHARED_PICTURES.of(camera).at(tuple(shared))
    kept = set(selection.episodes)
    for file in _video_files(dataset, selection, camera):
        probe = probe_video(file.path)
        for case in (*check_counts(file, probe, dataset.fps, {}), *check_unclaimed(file, probe, dataset.fps)):
            ids = tuple(id for id in case.episodes if id in kept)
            if case.check == "window_past_end" and len(file.shots) > 1:
                # It shows in the last window, wherever in the file the pictures were lost.
                yield _SHORT_FILE.of(camera).at(tuple(kept.intersection(file.episodes)), path=file.name)
            elif ids and not _is_trimmed_away(case, file, probe, selection, dataset.fps):
                yield replace(case, episodes=ids)


def _is_trimmed_away(
    case: Finding, file: VideoFile, probe: VideoProbe, selection: Selection, fps: float
) -> bool:
    """Whether an episode's video ends early, but after the last frame that its trim keeps."""
    shots = [
        shot for shot in file.shots if (shot.episode,) == case.episodes and shot.episode in selection.trims
    ]
    return any(
        selection.trims[shot.episode][1] < len(window_positions(probe, shot.window, fps)) < (shot.rows or 0)
        for shot in shots
    )


def _video_files(dataset: LeRobotDataset, selection: Selection, camera: str) -> Iterable[VideoFile]:
    """The files of the kept episodes, each with all episodes that share it. No other file is fetched."""
    declared = {
        id: tuple(dataset.layout.video_files(id, listed.fields, camera))
        for id, listed in dataset.listed.items()
        if id in dataset.episodes
    }
    wanted = {declared.get(id) for id in selection.episodes}
    files: dict[str, VideoFile] = {}
    for id in sorted({*selection.episodes, *(id for id, names in declared.items() if names in wanted)}):
        if window := dataset.video_window(id, camera):
            name = window.path.relative_to(dataset.root).as_posix()
            file = files.setdefault(name, VideoFile(camera, name, window.path))
            file.shots.append(Shot(id, window, dataset.episodes[id].length))
    return files.values()
