"""Cameras whose pictures are not in a video file, such as image files and arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from robolens.checks.camera_description import PictureProperties, check_description
from robolens.checks.deep.episode import DAMAGED_PICTURE
from robolens.checks.reading import reading_findings
from robolens.checks.video_timing import WRONG_COUNT, describe_count
from robolens.checks.videos import MISSING_VIDEO, CameraCheck
from robolens.datasets.batching import by_jobs
from robolens.datasets.check import CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.datasets.video_files import locate_videos
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Fault, Finding
from robolens.parallel import map_parts
from robolens.registry import register

_TOO_FEW = Fault(
    "missing_picture",
    "error",
    "Pictures of {feature} are missing in {}",
    "Copy the pictures again, or trim or drop the episode.",
)
_NO_VIDEO = replace(MISSING_VIDEO, explained_by=("unlisted_episode",))
_EPISODES_AT_ONCE = 16


@register
class ImageCheck(CameraCheck):
    """Opens the first and the last picture of each episode. `--deep` opens all of them."""

    name, label, order = "images", "Images", 51
    hidden_by_copy = ("video_length", "missing_picture")
    mended_by_verdict = ("missing_picture", "damaged_picture")

    def inspect(self, context: CheckContext) -> list[Finding]:
        return context.shared(inspect_images)

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """Only arrays can have more or fewer pictures than rows. No picture is decoded."""
        for episode, camera in context.shared(cameras_without_video):
            with context.dataset.pictures(episode, camera) as pictures:
                yield from _check_count(context.dataset, episode, camera, pictures.stored_count())


def cameras_without_video(context: CheckContext) -> list[tuple[int, str]]:
    """Each selected episode with each of its cameras that has no window in a video file."""
    in_videos = {(id, file.camera) for file in context.shared(locate_videos) for id in file.episodes}
    pairs = ((id, camera) for camera in context.subset.cameras for id in context.selection.episodes)
    return sorted(pair for pair in pairs if pair not in in_videos)


def inspect_images(context: CheckContext) -> list[Finding]:
    """The faults of `cameras_without_video`."""
    dataset, ids = context.dataset, context.selection.episodes
    pairs = [
        (id, camera)
        for id, camera in context.shared(cameras_without_video)
        if not (dataset.has_images_in_rows and dataset.features[camera].dtype != "video")
        or id in (ids[0], ids[-1])
    ]
    work = partial(_check_batch, dataset, context.selection, context.deep)
    batches = by_jobs(pairs, len(pairs) // _EPISODES_AT_ONCE)
    findings = [each for batch in map_parts(work, batches, "Reading pictures", local=True) for each in batch]
    # Without its table of episodes, a dataset cannot say where its videos are.
    metadata_is_lost = any(
        each.check in ("missing_file", "damaged_file") and each.severity == "error" and not each.episodes
        for each in (context.shared(reading_findings) if findings else ())
    )
    return [each for each in findings if not (metadata_is_lost and each.check == _NO_VIDEO.check)]


def _check_batch(
    dataset: Dataset, selection: Selection, deep: bool, pairs: Sequence[tuple[int, str]]
) -> list[Finding]:
    return [each for pair in pairs for each in _check_ends(dataset, selection, deep, *pair)]


def _check_ends(
    dataset: Dataset, selection: Selection, deep: bool, episode: int, camera: str
) -> Iterator[Finding]:
    first, last = selection.trims.get(episode, (0, dataset.episodes[episode].length - 1))
    feature, frame = dataset.features[camera], first
    try:
        with dataset.pictures(episode, camera) as pictures:
            yield from _check_count(dataset, episode, camera, pictures.stored_count())
            picture = pictures.picture(first)
            properties = PictureProperties(picture.shape[1], picture.shape[0], is_depth=picture.ndim == 2)
            yield from check_description(feature, properties, dataset.fps, (episode,))
            pictures.picture(frame := last, fit=(1, 1))
    except Exception as error:  # a plug-in's dataset may raise anything
        reason = describe_missing(error)
        if feature.dtype == "video" and frame == first:
            yield _NO_VIDEO.of(camera).at((episode,), reason)
        elif not deep:  # the deep check gives every frame that is affected
            yield DAMAGED_PICTURE.of(camera).at((episode,), f"frame {frame} ({reason})", (frame, frame))


def describe_missing(error: Exception) -> str:
    """Why a picture could not be read, without a full stop. An error that ends the run is raised again."""
    if isinstance(error, CancelledError | DatasetChangedError):
        raise error
    text = str(error) if isinstance(error, RobolensError) else f"{type(error).__name__}: {error}"
    return text.rstrip(".")


def _check_count(dataset: Dataset, episode: int, camera: str, count: int | None) -> Iterator[Finding]:
    rows = dataset.episodes[episode].length
    if count is not None and count != rows:
        fault, frames = (_TOO_FEW, (count, rows - 1)) if count < rows else (WRONG_COUNT, None)
        yield fault.of(camera).at((episode,), describe_count(count, rows), frames, size=abs(count - rows))
