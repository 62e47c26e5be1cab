"""`verify`: compares a converted dataset with the dataset that it was made from, in any two formats."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from robolens.checks.frame_numbers import FrameNumberCheck
from robolens.checks.timestamps import TimestampCheck
from robolens.checks.videos import VideoCheck
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.open_options import OpenOptions
from robolens.datasets.source import Source
from robolens.display import id_ranges, join_names, pluralize
from robolens.errors import RobolensError
from robolens.files import typed_path
from robolens.findings import Finding, Findings, fold
from robolens.formats.checking import run_checks
from robolens.formats.opening import DatasetSource, is_dataset, open_dataset
from robolens.verification.causes import FRAMES, TASK, is_explanation, mismatch_findings
from robolens.verification.conversion import (
    DEFAULT_ATOL,
    DEFAULT_SAMPLES,
    Conversion,
    choose_keys,
    pair_cameras,
)
from robolens.verification.episode_matching import check_order, match_episodes
from robolens.verification.pictures import compare_pictures
from robolens.verification.recording import as_converted
from robolens.verification.result import Verification, tabulate_outcomes
from robolens.verification.rows import RowComparison

# The findings of `check` with which a trainer reads right content wrongly: it goes by time and stored order.
_TIMING_FAULTS = {
    *("non_finite", "timestamp_reversal", "timestamp_gap", "timestamp_drift", "timestamp_start"),
    *("frame_numbers", "frame_order", "scattered_rows"),
    *("video_length", "video_timing", "video_edit_list", "window_overlap", "window_past_end"),
}
# A trainer also goes by the counts that the metadata declares.
_COUNT_FAULTS = {"wrong_total", "episode_length"}
_FORMAT_CHECKS = ("stored_order", "totals", "episode_table")


def verify(
    raw: DatasetSource,
    dataset: DatasetSource,
    *,
    atol: float = DEFAULT_ATOL,
    check_videos: bool = True,
    num_video_samples: int = DEFAULT_SAMPLES,
    array: str | None = None,
    action_shift: int | None = None,
    cameras: Mapping[str, str] | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
) -> Verification:
    """Compare episodes, frames, state, action, task, pictures and times, and name the causes of a mismatch.

    Args:
        raw: The source of the conversion: a raw recording or any other dataset, open or as a path.
        dataset: The dataset that was made from it.
        atol: The tolerance, as `numpy.allclose` takes it.
        check_videos: Whether to compare pictures.
        num_video_samples: The number of evenly spaced pictures to compare for each camera and episode.
        array: The source's array of joint positions, from which both the state and the action were made.
            By default "joints" in a raw recording. Other sources have a state and an action of their own.
        action_shift: The action of row t comes from frame t + `action_shift` of the source. By default 1
            for an array of joint positions, and 0 for a source's own action.
        cameras: The dataset's key for each source camera to compare. By default all are compared, by name.
        state_key: The dataset's feature with the state, if not `observation.state`.
        action_key: The dataset's feature with the action, if not `action`.
    """
    raw, dataset = open_source(raw), open_dataset(dataset)
    _require_comparable(raw, dataset)
    keys = choose_keys(dataset, state_key, action_key)
    raw, source_notes = as_converted(raw, dataset, keys) if array is None else (raw, [])
    camera_keys, camera_findings = pair_cameras(raw, dataset, cameras) if check_videos else ({}, [])
    source = raw.as_source(array, action_shift, keys)
    names = source.state_name, source.action_name
    conversion = Conversion(*keys, *names, source.action_shift, atol, num_video_samples, camera_keys)
    with unchanged(raw, dataset, every_file=True):
        source, export_notes = _select_exported(source, raw, dataset)
        rows, read_findings = match_episodes(dataset, source, conversion)
        pictures = compare_pictures(dataset, source, raw.cameras, conversion, rows)
        checked = _run_checks(dataset, camera_keys.values()) if rows else []
    # Where the content is wrong already, wrong times are its side effect.
    wrong = {id for results in (rows, pictures) for id, each in results.items() if each.mismatches}
    timing = list(_timing_errors(checked, rows.keys() - wrong))
    open_errors = [each for each in dataset.findings if each.severity == "error"]
    unreadable = {*dataset.episodes, *(id for each in open_errors for id in each.episodes)} - rows.keys()
    order = list(check_order({id: each.position for id, each in rows.items()}, source, unreadable))
    outcomes = tabulate_outcomes(source, conversion, rows, pictures, order, timing)
    differences = mismatch_findings((m for outcome in outcomes for m in outcome.mismatches), dataset.features)
    damage = [*source.findings, *(f for each in source.episodes for f in each.findings), *read_findings]
    damage += [f for each in pictures.values() for f in each.findings]
    frame_count = sum(each.rows for each in rows.values() if FRAMES in each.checked)
    picture_count = sum(sum(each.counts.values()) for each in pictures.values())
    findings = [
        *order,
        *(each for each in differences if is_explanation(each.check)),
        *fold(damage),
        *open_errors,
        *camera_findings,
        *(each for each in differences if not is_explanation(each.check)),
        *fold(timing),
        *_compare_frame_rates(source, dataset),
        *(() if order or unreadable else fold(_count_errors(checked))),
        *_not_compared(source, rows, frame_count, picture_count if camera_keys else None),
        *export_notes,
        *source_notes,
    ]
    return Verification(raw, dataset, Findings(findings), outcomes, frame_count, picture_count, conversion)


def open_source(raw: DatasetSource, options: OpenOptions | None = None) -> Dataset:
    """The dataset at the path `raw`. Unlike `open_dataset`, this never takes it for a repo id."""
    if isinstance(raw, Dataset):
        return raw
    path, way_out = typed_path(raw), "Give the whole recording or dataset that was converted."
    if not os.fspath(raw).strip() or not os.path.exists(path):  # noqa: PTH110 - a Path raises if denied
        raise RobolensError(f"{os.fspath(raw)!r} is not a folder or a file. {way_out}")
    try:
        return open_dataset(path, **(options.to_dict() if options else {}))
    except RobolensError as error:
        if is_dataset(path):
            raise
        if is_dataset(parent := path.absolute().parent):
            raise RobolensError(
                f"{path} is a single episode or another part of {parent}. {way_out}"
            ) from None
        raise RobolensError(f"{path} is not a raw recording or another source. {error}") from None


def why_not_converted(dataset: Dataset) -> str | None:
    """Why `dataset` cannot be verified as the result of a conversion; None if it can."""
    if dataset.is_recording:
        return f"{dataset.name} is a {dataset.format_label}. Open the dataset that was converted from it."
    if not dataset.has_episodes:
        return f"{dataset.name} is a {dataset.format_label}, and has no episodes. Use `robolens check`."
    return None


def _require_comparable(raw: Dataset, dataset: Dataset) -> None:
    if dataset.is_recording and not raw.is_recording:
        raise RobolensError(
            f"{dataset.name} is a {dataset.format_label}, and {raw.name} is not. "
            "Are the two the wrong way round?"
        )
    if reason := why_not_converted(dataset):
        raise RobolensError(reason)
    if not raw.has_episodes:
        raise RobolensError(f"{raw.name} is a {raw.format_label}, and has no episodes. Give another source.")
    if raw is dataset or (raw.root and dataset.root and raw.root.resolve() == dataset.root.resolve()):
        raise RobolensError(
            f"{raw.name} is the converted dataset itself, not a raw recording or another source. "
            "Give the dataset that it was made from."
        )


def _select_exported(source: Source, raw: Dataset, dataset: Dataset) -> tuple[Source, list[Finding]]:
    """If robolens exported `dataset` from `raw`: only the frames that it copied, and a note on the rest."""
    name, selection, is_edited, *_ = dataset.exported_from() or (None, None, False)
    ids = {each.id for each in source.episodes}
    if selection is None or name != raw.name or not ids.issuperset(selection.episodes):
        return source, []
    parts = [
        f"{what} the source's {'episode' if len(some) == 1 else 'episodes'} {id_ranges(some, 6)}"
        for what, some in [("leaves out", ids.difference(selection.episodes)), ("trims", selection.trims)]
        if some
    ]
    message = f"The copy {' and '.join(parts)}, as its export record says, so only the rest was compared."
    notes = [Finding("partial_copy", "note", message)] if parts else []
    if is_edited:
        message = "The copy was edited, as its export record says, so some differences are intended."
        notes.append(Finding("edited_copy", "warning", message, remedy="Verify a copy without edits."))
    return source.select(selection), notes


def _run_checks(dataset: Dataset, cameras: Iterable[str]) -> list[Finding]:
    """What `check` finds in the times, the row order, the declared counts and the videos of `cameras`."""
    keys = [*(key for key in BOOKKEEPING if key in dataset.features), *cameras]
    return run_checks(
        Subset(dataset, keys=keys), [TimestampCheck, FrameNumberCheck, VideoCheck], _FORMAT_CHECKS
    )


def _timing_errors(findings: Sequence[Finding], episodes: Collection[int]) -> Iterator[Finding]:
    for each in findings:
        # A finding that names its dataset has that dataset's ids, which are not those of `episodes`.
        ids = tuple(id for id in each.episodes if each.dataset or id in episodes)
        if ids and each.check in _TIMING_FAULTS:
            yield replace(each, severity="error", episodes=ids)


def _count_errors(findings: Sequence[Finding]) -> Iterator[Finding]:
    errors = (each for each in findings if each.check in _COUNT_FAULTS and each.severity == "error")
    return (replace(each, check="declared_count") for each in errors)


def _compare_frame_rates(source: Source, dataset: Dataset) -> Iterator[Finding]:
    if source.fps is not None and abs(source.fps - dataset.fps) > 1e-3 * source.fps:
        message = f"The dataset has {dataset.fps:g} frames per second, where the source has {source.fps:g}."
        yield Finding("frame_rate", "error", message, remedy="Convert again with the source's frame rate.")


def _not_compared(
    source: Source, rows: Mapping[int, RowComparison], frames: int, pictures: int | None
) -> Iterator[Finding]:
    for count, what in [(frames, "frame"), (pictures, "picture")]:
        if count == 0:
            yield Finding("nothing_checked", "error", f"No {what} could be compared.")
    if ids := [id for id, each in rows.items() if each.position is not None and TASK not in each.checked]:
        message = (
            f"The task was not compared in {pluralize(len(ids), 'episode')}: the source has no task text."
        )
        yield Finding("task_not_compared", "warning", message, episodes=tuple(ids))
    if source.other_keys:
        message = f"Only the state and the action were compared, not {join_names(source.other_keys, 4)}."
        yield Finding("feature_not_compared", "note", message)
