"""Compares an episode's pictures with the source's, and finds swapped cameras, colours, flips and sizes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.source import Source
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.verification.camera_pair import CameraPair, differs, squared_error, vote
from robolens.verification.causes import Cause, Mismatch
from robolens.verification.conversion import Conversion, short_name
from robolens.verification.rows import RowComparison
from robolens.verification.video_shift import find_freeze, find_shift
from robolens.video.pictures import NoPictures

_MAX_MEAN_DIFFERENCE = 10  # levels of 255
_MAX_ANALYSED = 9  # of the samples: the others are only measured by their mean difference
_FAST_PROBES = 2
_FIRST_TRIED = 2  # frames on which a possible cause is tested before the others
_PATCH_LEVELS, _PATCH_SHARE = 48, 0.004

Change = Callable[[np.ndarray], np.ndarray]
_CHANGES: dict[Cause, Change] = {
    Cause("red_blue_swapped"): lambda picture: picture[..., ::-1],
    Cause("picture_flipped", "upside down"): lambda picture: picture[::-1],
    Cause("picture_flipped", "left to right"): lambda picture: picture[:, ::-1],
    Cause("picture_flipped", "both ways, a half turn"): lambda picture: picture[::-1, ::-1],
}
_ROTATIONS: dict[Cause, Change] = {
    Cause("picture_rotated", "a quarter turn to the left"): partial(np.rot90, k=1),
    Cause("picture_rotated", "a quarter turn to the right"): partial(np.rot90, k=-1),
}


@dataclass(frozen=True)
class PictureComparison:
    """The result for one episode.

    Attributes:
        counts: The number of pictures that were compared, by the converted dataset's key.
        findings: What is wrong with the source's pictures.
    """

    counts: Mapping[str, int] = field(default_factory=dict)
    mismatches: tuple[Mismatch, ...] = ()
    findings: tuple[Finding, ...] = ()


def compare_pictures(
    dataset: Dataset,
    source: Source,
    cameras: Sequence[str],
    conversion: Conversion,
    rows: Mapping[int, RowComparison],
) -> dict[int, PictureComparison]:
    """The result for each episode that has a source episode. `cameras` are all of the source's."""
    if not conversion.cameras:
        return {}
    matched = [each for each in rows.values() if each.position is not None]
    compare = partial(_compare_episode, dataset, source, cameras, conversion)
    results = map_parts(compare, matched, "Comparing pictures")
    return {each.episode: result for each, result in zip(matched, results, strict=True)}


def _compare_episode(
    dataset: Dataset, source: Source, cameras: Sequence[str], conversion: Conversion, rows: RowComparison
) -> PictureComparison:
    assert rows.position is not None
    episode, keys = source.episodes[rows.position], conversion.cameras
    frames = range(min(rows.rows, episode.frames))
    samples = _evenly_spaced(frames, conversion.samples)
    analysed = {*_evenly_spaced(samples, _MAX_ANALYSED), *rows.fastest_frames[:_FAST_PROBES]}
    with ExitStack() as stack:
        # A video may have been made from a camera that is not compared itself, so each gets a pair.
        pairs = {
            camera: CameraPair(
                stack.enter_context(dataset.pictures(rows.episode, keys[camera]))
                if camera in keys
                else NoPictures("It is not compared."),
                stack.enter_context(episode.pictures(camera)),
                len(frames),
                episode.frames,
            )
            for camera in cameras
        }
        for camera in keys:
            for frame in sorted({*samples, *analysed}):
                pairs[camera].load([frame], keep_thumbnails=frame in analysed)
        mismatches = tuple(
            mismatch
            for camera, key in keys.items()
            for mismatch in _compare_camera(rows, key, camera, pairs, pairs[camera].load(analysed))
        )
    findings = (
        f for camera in keys for f in episode.check_pictures(camera, frames, pairs[camera].source_failures)
    )
    counts = {key: len(pairs[camera].comparisons) for camera, key in keys.items()}
    return PictureComparison(counts, mismatches, tuple(findings))


def _evenly_spaced(frames: Sequence[int], count: int) -> list[int]:
    return [frames[at] for at in np.linspace(0, len(frames) - 1, min(count, len(frames))).astype(int)]


def _compare_camera(
    rows: RowComparison, key: str, camera: str, pairs: Mapping[str, CameraPair], loaded: Sequence[int]
) -> Iterator[Mismatch]:
    """The mismatches of the converted feature `key`, which should show the source's `camera`."""
    pair = pairs[camera]

    def mismatch(cause: Cause, frames: Sequence[int]) -> Mismatch:
        means = [mean for frame in frames if (mean := pair.comparisons[frame].mean_difference) is not None]
        measured = Mismatch(rows.episode, key, cause, largest=max(means, default=None))
        return measured.with_frames(sorted(frames), len(pair.comparisons))

    resized = [t for t, each in pair.comparisons.items() if each.mean_difference is None]
    different = [
        t for t, each in pair.comparisons.items() if (each.mean_difference or 0) > _MAX_MEAN_DIFFERENCE
    ]
    found = _find_change(camera, pairs, loaded)
    if not found and not resized:
        found = find_freeze(pair, loaded) or find_shift(pair, loaded, rows.fastest_frames)
    if found:
        cause, frames = found
        yield mismatch(cause, list({*frames, *different, *resized}))
    elif resized:
        yield mismatch(_size_cause(pair, resized[0], loaded), resized)
    elif different:
        yield mismatch(
            Cause("picture_differs", f"a correct one differs by at most {_MAX_MEAN_DIFFERENCE}"), different
        )
    elif len(patched := [frame for frame in loaded if _differs_in_part(pair, frame)]) > 1:
        yield mismatch(Cause("picture_differs_in_part"), patched)
    if missing := sorted(pair.converted_failures):
        evidence = f"frame {missing[0]}: {pair.converted_failures[missing[0]].rstrip('.')}"
        yield Mismatch(rows.episode, key, Cause("missing_picture", evidence), (missing[0], missing[-1]))


def _size_cause(pair: CameraPair, frame: int, loaded: Sequence[int]) -> Cause:
    shapes = pair.comparisons[frame].source_shape, pair.comparisons[frame].converted_shape
    before, after = (f"{shape[1]}×{shape[0]}{' depth' * (len(shape) < 3)}" for shape in shapes)
    sources = {frame: each for frame in loaded if (each := pair.source_thumbnail(frame)) is not None}
    means = [np.abs(pair.thumbnails[frame] - each).mean() for frame, each in sources.items()]
    is_only_resized = means and np.median(means) <= 1.5 * _MAX_MEAN_DIFFERENCE
    return Cause("picture_resized" if is_only_resized else "picture_size", f"from {before} to {after}")


def _differs_in_part(pair: CameraPair, frame: int) -> bool:
    source = pair.source_thumbnail(frame)
    return (
        source is not None and np.mean(np.abs(pair.thumbnails[frame] - source) > _PATCH_LEVELS) > _PATCH_SHARE
    )


def _find_change(
    camera: str, pairs: Mapping[str, CameraPair], loaded: Sequence[int]
) -> tuple[Cause, list[int]] | None:
    """The swap, flip or rotation that best explains the `loaded` frames, and the frames that show it."""
    pair = pairs[camera]
    actual = pair.thumbnails
    expected = {frame: each for frame in loaded if (each := pair.source_thumbnail(frame)) is not None}
    wrong = [frame for frame in expected if differs(actual[frame], expected[frame])]
    if not wrong or 2 * len(wrong) < len(expected):
        return None
    wrong.sort(key=lambda frame: -squared_error(actual[frame], expected[frame]))
    fits = []
    for cause, predict in _candidate_changes(camera, pairs):
        for frames in (wrong[:_FIRST_TRIED], list(expected)):
            predicted = {frame: each for frame in frames if (each := predict(frame)) is not None}
            votes = {frame: vote(actual[frame], expected[frame], predicted[frame]) for frame in predicted}
            support = [frame for frame in votes if votes[frame] > 0]
            if -1 in votes.values() or 2 * len(support) < len(frames):
                break
        else:
            error, unexplained = (
                np.mean([squared_error(actual[frame], side[frame]) for frame in predicted])
                for side in (predicted, expected)
            )
            # The change must explain the whole picture. In a grey scene, swapped colours show only in parts.
            if 2 * error < unexplained or cause.check == "red_blue_swapped":
                fits.append((error, cause, support))
    return min(fits, key=lambda fit: fit[0])[1:] if fits else None


def _candidate_changes(
    camera: str, pairs: Mapping[str, CameraPair]
) -> Iterator[tuple[Cause, Callable[[int], np.ndarray | None]]]:
    """Each possible cause, with a function that gives the thumbnail that a frame would then have."""
    pair = pairs[camera]
    assert pair.size

    def predict(change: Change, size: tuple[int, int], frame: int) -> np.ndarray | None:
        source = pair.source_thumbnail(frame, size)
        return None if source is None else np.ascontiguousarray(change(source))

    for other in sorted(pairs.keys() - {camera}):
        evidence = f"{short_name(camera)} shows the pictures of {short_name(other)}"
        yield Cause("cameras_swapped", evidence), partial(pairs[other].source_thumbnail, size=pair.size)
    for cause, change in _CHANGES.items():
        yield cause, partial(predict, change, pair.size)
    if any(each.converted_shape[:2] == each.source_shape[1::-1] for each in pair.comparisons.values()):
        for cause, change in _ROTATIONS.items():
            yield cause, partial(predict, change, pair.size[::-1])
