"""Errors of the kept frames that a copy would keep, but that `check` could no longer see in it.

The copy gets fresh numbers, an even clock, one picture a row and tables that agree with its rows. That mends
wrong pointers and totals. It does not bring back what was lost, and removes the signs of the loss.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from robolens.checks.grouping import Case, Fault, grouped
from robolens.checks.metadata.episodes import check_episodes
from robolens.checks.rows.numbering import check_numbering
from robolens.checks.rows.tasks import check_tasks
from robolens.checks.rows.timestamps import TOLERANCE_SECONDS, check_timestamps, off_the_grid
from robolens.checks.video.counts import check_counts
from robolens.checks.video.shots import Shot, VideoFile
from robolens.checks.video.windows import check_unclaimed
from robolens.datasets.block import Part
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.pictures.matching import window_positions
from robolens.datasets.pictures.probe import VideoProbe, probe_video
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError, unknown
from robolens.files import as_int
from robolens.findings import Finding
from robolens.parallel import map_parts

UNREADABLE_ROWS = (
    "missing_file",
    "damaged_file",
    "missing_episode",
    "repeated_episode",
    "rows_without_episode",
    "episode_too_long",
)
"""The checks that `--allow-partial` accepts."""
ACCEPTABLE = (
    *("timestamp_gap", "timestamp_reversal", "frame_numbers", "non_finite"),
    *("video_length", "window_overlap", "window_past_end", "damaged_video"),
    *("episode_length", "unlisted_episode", "unknown_task", "declared_feature"),
    *UNREADABLE_ROWS,
)

_REWRITTEN = ("timestamp", "frame_index", "task_index")
_MOST_CAUSES = 6
# Warnings that `check` cannot give of the copy either, each with what the copy does.
_LOST_WARNINGS = {
    "unclaimed_pictures": "They are left behind. `check --deep` on the source shows if episodes are shifted.",
    "timestamp_drift": 'The copy counts time at "fps". If that is wrong, correct it in the source.',
}
_NO_NUMBER = Fault(
    "non_finite", "error", "{feature} is NaN or infinite in {}", "Trim or drop those episodes."
)
_SHARED_PICTURES = Fault(
    "window_overlap",
    "error",
    "The episode table gives {} pictures of {feature} that another episode has too",
    "Correct from_timestamp there, or drop those episodes.",
)


@dataclass
class RowScan:
    """What the kept frames' bookkeeping columns show.

    Attributes:
        irregular: The episodes whose timestamps are other than frame / fps.
        largest_shift: The most, in seconds, by which a timestamp is other than that.
        tasks: The task ids in each episode's rows.
        ragged: The undeclared columns whose rows differ in size.
    """

    cases: list[Case] = field(default_factory=list)
    irregular: set[int] = field(default_factory=set)
    largest_shift: float = 0.0
    tasks: dict[int, tuple[int, ...]] = field(default_factory=dict)
    ragged: set[str] = field(default_factory=set)

    @property
    def loses_timestamps(self) -> bool:
        """Whether the even clock differs from the source's by more than rounding."""
        return self.largest_shift > TOLERANCE_SECONDS


def scan_kept_rows(dataset: LeRobotDataset, selection: Selection) -> RowScan:
    """One pass over the columns that the copy rewrites."""
    keys = [key for key in _REWRITTEN if key in dataset.numeric_keys and dataset.features[key].width == 1]
    undeclared = [key for key in dataset.numeric_keys if key not in (*dataset.info["features"], *keys)]
    work = partial(_scan_part, keys, undeclared, dataset.fps, selection.trims)
    whole = RowScan()
    for scan in map_parts(work, dataset.parts(selection.episodes), "Checking rows"):
        whole.cases += scan.cases
        whole.irregular |= scan.irregular
        whole.largest_shift = max(whole.largest_shift, scan.largest_shift)
        whole.tasks |= scan.tasks
        whole.ragged |= scan.ragged
    return whole


def find_hidden_faults(
    dataset: LeRobotDataset, selection: Selection, cameras: Sequence[str], scan: RowScan, whole: bool
) -> list[Finding]:
    """The errors that a copy of `selection` would hide, and the warnings that it would hide too.

    Args:
        cameras: The video cameras to be copied, whose files are known to open.
        whole: Whether no episodes were named, so that the user expects those that are lost too.
    """
    kept = set(selection.episodes)
    cases = [
        *scan.cases,
        *(case for case in _episode_table(dataset) if case.episodes[0] in kept),
        *_unknown_tasks(dataset, scan),
        *(case for camera in cameras for case in _videos(dataset, selection, camera)),
    ]
    errors = [case for case in cases if case.fault.severity == "error"]
    warnings = [
        replace(case, fault=replace(case.fault, remedy=_LOST_WARNINGS[case.fault.check]))
        for case in cases
        if case.fault.check in _LOST_WARNINGS
    ]
    return [*_met_in_opening(dataset, kept, whole), *grouped([*errors, *warnings])]


def accepted_checks(accept: str | Iterable[str]) -> set[str]:
    """The names in `accept`, once each is known to be a check that can be accepted."""
    names = {
        name.strip().lower().replace("-", "_") for name in ([accept] if isinstance(accept, str) else accept)
    }
    if wrong := sorted(names.difference(ACCEPTABLE)):
        raise unknown("check to accept", wrong[0], ACCEPTABLE)
    return names


def refusal(name: str, faults: Sequence[Finding]) -> RobolensError:
    """The error for faults that nobody has accepted."""
    first_of_each = {each.check: each for each in reversed(faults)}
    shown = [each for each in faults if each is first_of_each[each.check] or len(faults) <= _MOST_CAUSES]
    lines = [f"{each.message} {each.remedy or ''}".strip() for each in shown]
    lines += [f"({len(faults) - len(shown)} more of the same kinds.)"] * (len(shown) < len(faults))
    flags = dict.fromkeys(
        "--allow-partial" if each.check in UNREADABLE_ROWS else f"--accept {each.check}" for each in faults
    )
    return RobolensError(
        f"A copy of {name} would have these errors, but `check` could no longer see them:\n"
        + "".join(f"- {line}\n" for line in lines)
        + f"To copy it all the same, give {' '.join(flags)}. The copy records that."
    )


def _scan_part(
    keys: Sequence[str],
    undeclared: Sequence[str],
    fps: float,
    trims: Mapping[int, tuple[int, int]],
    part: Part,
) -> RowScan:
    scan = RowScan()
    for whole in part.blocks([*keys, *undeclared]):
        ragged = {each.feature for each in whole.findings if each.check == "ragged_rows"}
        scan.ragged.update(key for key in undeclared if key in ragged)
        if not whole.rows:
            continue
        block = whole.trimmed(trims)
        frames = np.arange(block.rows) - np.repeat(block.bounds[:-1], block.lengths)
        with np.errstate(all="ignore"):  # damaged columns hold anything
            cases = list(check_numbering(block, keys, frames))
            if "timestamp" in keys:
                in_source = frames + np.repeat(block.first_frames, block.lengths)
                irregular = off_the_grid(block, in_source, fps)
                cases += check_timestamps(block, irregular, fps)
                times = block["timestamp"].reshape(-1)
                cases += [
                    Case(_NO_NUMBER.of("timestamp"), (id,))
                    for id, rows in block.spans()
                    if id in irregular and not np.isfinite(times[rows]).all()
                ]
                if irregular:
                    shifts = np.abs(times - in_source / fps)
                    scan.irregular |= irregular
                    scan.largest_shift = float(
                        shifts.max(initial=scan.largest_shift, where=np.isfinite(shifts))
                    )
        scan.cases += [_in_source_frames(case, trims) for case in cases]
        if "task_index" in keys:
            ids = np.nan_to_num(block["task_index"].reshape(-1), nan=-1, posinf=-1, neginf=-1).astype(
                np.int64
            )
            scan.tasks |= {id: tuple(np.unique(ids[rows]).tolist()) for id, rows in block.spans()}
    return scan


def _in_source_frames(case: Case, trims: Mapping[int, tuple[int, int]]) -> Case:
    first = trims.get(case.episodes[0], (0, 0))[0]
    if not (first and case.frames):
        return case
    start, end = case.frames[0] + first, case.frames[1] + first
    return replace(case, detail=f"between frames {start} and {end}", frames=(start, end))


def _met_in_opening(dataset: LeRobotDataset, kept: set[int], whole: bool) -> Iterator[Finding]:
    for each in dataset.findings:
        absent = not each.episodes or any(id not in dataset.episodes for id in each.episodes)
        if each.severity == "error" and ((whole and absent) or not kept.isdisjoint(each.episodes)):
            yield replace(each, remedy="Restore what is lost.")
        elif each.check == "declared_feature" and each.feature not in (
            *dataset.numeric_keys,
            *_REWRITTEN,
            "index",
            "episode_index",
        ):
            yield replace(each, severity="error")  # its numbers are missing, and the copy won't claim them


def _episode_table(dataset: LeRobotDataset) -> Iterator[Case]:
    """Unlisted episodes may have been taken out on purpose. A wrong length alone is mended by the copy."""
    listed = sum(each.length or 0 for each in dataset.listed.values())
    rows_are_lost = as_int(dataset.info.get("total_frames")) == listed
    for case in check_episodes(dataset):
        if case.fault.check == "unlisted_episode":
            yield case
        elif case.fault.check == "episode_length" and rows_are_lost:
            [id] = case.episodes
            if (dataset.listed[id].length or 0) > dataset.episodes[id].length:
                remedy = "The total of frames agrees with the table, so rows were lost. Restore or drop them."
                yield replace(case, fault=replace(case.fault, remedy=remedy))


def _unknown_tasks(dataset: LeRobotDataset, scan: RowScan) -> Iterator[Case]:
    if dataset.tasks:
        return check_tasks(dataset, scan.tasks)
    fault = Fault("unknown_task", "error", "There is no text for the task of {}", "Restore the task table.")
    return (Case(fault, (id,)) for id in scan.tasks if len(dataset.episodes[id].tasks) != 1)


def _videos(dataset: LeRobotDataset, selection: Selection, camera: str) -> Iterator[Case]:
    if shared := sorted(dataset.contested(camera).intersection(selection.episodes)):
        yield Case(_SHARED_PICTURES.of(camera), tuple(shared))
    kept = set(selection.episodes)
    for file in _video_files(dataset, selection, camera):
        probe = probe_video(file.path)
        for case in (*check_counts(file, probe, dataset.fps, {}), *check_unclaimed(file, probe, dataset.fps)):
            ids = tuple(id for id in case.episodes if id in kept)
            if ids and not _is_trimmed_away(case, file, probe, selection, dataset.fps):
                yield replace(case, episodes=ids)


def _is_trimmed_away(
    case: Case, file: VideoFile, probe: VideoProbe, selection: Selection, fps: float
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
