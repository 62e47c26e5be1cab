"""Cameras whose pictures are image files: those that are missing, and a sample of the rest."""

from collections.abc import Iterator
from functools import partial

from robolens.checks.deep.viewing import UNREADABLE_PICTURE
from robolens.checks.video.description import Stream, check_description
from robolens.datasets.dataset import Dataset
from robolens.display import counted, frames_named
from robolens.errors import MissingPictureError
from robolens.findings import Fault, Finding
from robolens.formats.yam.reader import RawDataset
from robolens.parallel import map_parts

_MISSING = Fault(
    "missing_picture",
    "error",
    "Pictures of {feature} are missing in {}",
    "Copy the recording again, or leave the episode out of the conversion.",
)


def check_stills(dataset: Dataset, decode: bool) -> Iterator[Finding]:
    """With `decode`, the first picture must be readable; `--deep` goes through all of them instead."""
    cameras = [key for key in dataset.cameras if dataset.features[key].dtype == "image"]
    ids = list(dataset.episodes) if cameras else []
    if not isinstance(dataset, RawDataset):
        ids = list(dict.fromkeys(ids[:1] + ids[-1:]))  # one picture costs a whole episode's here
    shots = [(id, camera) for id in ids for camera in cameras]
    for cases in map_parts(partial(_check_shot, dataset, decode), shots, "Reading pictures", local=True):
        yield from cases


def _check_shot(dataset: Dataset, decode: bool, shot: tuple[int, str]) -> list[Finding]:
    episode, camera = shot
    if isinstance(dataset, RawDataset):
        stored = dataset.folders[episode].picture_files(camera)
        if absent := [frame for frame in range(dataset.episodes[episode].length) if frame not in stored]:
            frames = (absent[0], absent[-1])
            detail = f"{counted(len(absent), 'file')}, at {frames_named(*frames)}"
            return [_MISSING.of(camera).at((episode,), detail, frames, size=len(absent))]
    try:
        with dataset.pictures(episode, camera) as pictures:
            first = pictures.picture(0)
    except MissingPictureError as error:
        detail = f"frame 0. {str(error).rstrip('.')}"
        return [UNREADABLE_PICTURE.of(camera).at((episode,), detail, (0, 0))] if decode else []
    stream = Stream(first.shape[1], first.shape[0], is_depth=first.ndim == 2)
    return list(check_description(dataset.features[camera], stream, dataset.fps, (episode,)))
