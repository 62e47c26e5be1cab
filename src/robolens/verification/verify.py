"""Compare a converted dataset with the raw recording that it was made from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from robolens.datasets.batching import by_jobs
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.display import counted, episodes_named
from robolens.errors import RobolensError
from robolens.files import as_int, typed_path
from robolens.findings import Finding, Findings, fold
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.formats.yam import layout
from robolens.formats.yam.reader import RawDataset
from robolens.parallel import map_parts, settings
from robolens.verification.causes import KINDS
from robolens.verification.clock import check_clock
from robolens.verification.conversion import Conversion, pair_cameras, row_keys
from robolens.verification.mismatch import FRAMES, TASK, to_findings
from robolens.verification.order import order_findings
from robolens.verification.outcomes import outcomes
from robolens.verification.pairing import pair_episodes
from robolens.verification.pictures import Seen, compare_pictures
from robolens.verification.result import Verification
from robolens.verification.rows import Compared

_MOST_REMOTE_JOBS = 256  # each carries the dataset's index to a worker


def verify(
    raw: DatasetSource,
    dataset: DatasetSource,
    *,
    atol: float = 1e-5,
    check_videos: bool = True,
    num_video_samples: int = 5,
    array: str = layout.ARRAY,
    action_shift: int = 1,
    cameras: Mapping[str, str] | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
) -> Verification:
    """Compare episodes, frames, state, action, task, pictures and times, and name the likely causes.

    Args:
        raw: The recording's folder, which holds a numbered folder for each episode.
        dataset: The LeRobot dataset that was made from it.
        atol: The tolerance, as `numpy.allclose` takes it.
        check_videos: Whether to compare pictures.
        num_video_samples: The evenly spaced pictures to compare for each camera and episode.
        array: The array in each npz file that holds the joints.
        action_shift: The action of row t is the joints of frame t + `action_shift`.
        cameras: The dataset's key for each raw camera to compare. By default all are, by name.
        state_key: The feature with the state, if not `observation.state`.
        action_key: The feature with the action, if not `action`.
    """
    recording, converted = open_recording(raw), open_dataset(dataset)
    if not isinstance(converted, LeRobotDataset):
        kind = "a raw recording" if converted.format == "raw" else "a training pack"
        raise RobolensError(f"{converted.root} is {kind}. Give the LeRobot dataset that was converted.")
    pairs, camera_findings = pair_cameras(recording, converted, cameras) if check_videos else ({}, [])
    conversion = Conversion(
        array=array, action_shift=action_shift, atol=atol, samples=num_video_samples, cameras=pairs
    )
    if converted.episodes:
        state, action = row_keys(converted, state_key, action_key)
        conversion = replace(conversion, state_key=state, action_key=action)

    takes = recording.takes
    with unchanged(recording, converted, every_file=True):
        rows, read_findings = pair_episodes(converted, takes, conversion)
        pictures = _pictures(converted, conversion, [each for each in rows.values() if each.take])
        # Where the content is wrong already, wrong times are its side effect.
        wrong = {id for part in (rows, pictures) for id, each in part.items() if each.mismatches}
        mistimed = check_clock(converted, pairs.values(), rows.keys() - wrong) if rows else []
    lost = [each for each in converted.findings if each.severity == "error"]
    unreadable = {*converted.episodes, *(id for each in lost for id in each.episodes)} - rows.keys()
    order = order_findings({id: each.take for id, each in rows.items()}, takes, unreadable)
    table = outcomes(rows, pictures, takes, order, conversion, mistimed)
    differences = to_findings((each for outcome in table for each in outcome.mismatches), converted.features)
    damage = [*(f for take in takes for f in take.findings), *read_findings]
    damage += [finding for each in pictures.values() for finding in each.findings]
    frames = sum(each.rows for each in rows.values() if FRAMES in each.checked)
    seen = sum(sum(each.compared.values()) for each in pictures.values())
    findings = [
        *order,
        *(each for each in differences if KINDS[each.check].likely),
        *fold(damage),
        *lost,
        *camera_findings,
        *(each for each in differences if not KINDS[each.check].likely),
        *fold(mistimed),
        *(() if order or unreadable else _totals(converted)),
        *_unchecked(rows, frames, seen if pairs else None),
    ]
    return Verification(converted.name, recording.root, Findings(findings), table, frames, seen, conversion)


def open_recording(raw: DatasetSource) -> RawDataset:
    """The raw recording at `raw`, or an error that says what one looks like."""
    if not isinstance(raw, Dataset):
        folder = typed_path(raw)
        wanted = "Give the folder that holds the numbered episode folders, as in RAW/0001/lowdim."
        if not os.fspath(raw).strip() or not os.path.isdir(folder):  # noqa: PTH112
            raise RobolensError(f"{os.fspath(raw)!r} is not a folder. {wanted}")
        if layout.is_take(folder):
            raise RobolensError(f"{folder} is a single episode. {wanted}")
        if layout.recognises(folder):
            return RawDataset(folder)
        try:
            raw = open_dataset(folder)
        except RobolensError:
            raise RobolensError(f"{folder} is not a raw recording. {wanted}") from None
    if not isinstance(raw, RawDataset):
        raise RobolensError(
            f"{raw.root} is a {raw.format} dataset, not a raw recording. Are the two the wrong way round?"
        )
    return raw


def _pictures(dataset: Dataset, conversion: Conversion, episodes: Sequence[Compared]) -> dict[int, Seen]:
    if not conversion.cameras:
        return {}
    jobs = by_jobs(episodes, len(episodes) if settings().client is None else _MOST_REMOTE_JOBS)
    results = map_parts(partial(compare_pictures, dataset, conversion), jobs, "Comparing pictures")
    return {each.episode: each for batch in results for each in batch}


def _totals(dataset: LeRobotDataset) -> Iterator[Finding]:
    """A trainer goes by the counts that the metadata claims, so they are part of the conversion."""
    remedy = "Convert again, or write a sound copy with `robolens export`."
    for name, actual in [("total_episodes", len(dataset.episodes)), ("total_frames", dataset.frames)]:
        if (claimed := as_int(dataset.info.get(name))) not in (None, actual):
            message = f"meta/info.json gives {name} as {claimed:,}, where the rows make {actual:,}."
            yield Finding("declared_count", "error", message, path="meta/info.json", remedy=remedy)
    lengths = {id: each.length for id, each in dataset.episodes.items()}
    if wrong := [id for id, e in dataset.listed.items() if e.length not in (None, lengths.get(id, 0))]:
        message = f"The episode table gives another length than the rows have for {episodes_named(wrong)}."
        yield Finding("declared_count", "error", message, episodes=tuple(wrong), remedy=remedy)


def _unchecked(rows: Mapping[int, Compared], frames: int, pictures: int | None) -> Iterator[Finding]:
    for count, what in [(frames, "frame"), (pictures, "picture")]:
        if count == 0:
            yield Finding("nothing_checked", "error", f"No {what} could be compared.")
    if untold := [id for id, each in rows.items() if each.take and TASK not in each.checked]:
        message = (
            f"The task was not compared in {counted(len(untold), 'episode')}: the recording has no prompt."
        )
        yield Finding("task_not_compared", "warning", message, episodes=tuple(untold))
