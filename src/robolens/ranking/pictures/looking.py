"""The picture pass: decode a few moments of each episode, encode them, and compare like episodes."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from threading import Lock

import numpy as np

from robolens import cache
from robolens.datasets.batching import by_size
from robolens.datasets.cameras import is_depth
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.embeddings import PATCHES, PICTURE_SIZE, novelty
from robolens.embeddings.appearance import Appearance
from robolens.embeddings.encoder import ColourEncoder, Encoder, EncoderError, EncoderSource, load_encoder
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Fault, Finding, fold
from robolens.parallel import map_parts, raise_if_cancelled, settings
from robolens.ranking.pictures.survey import (
    MOMENTS,
    NOT_DOWNLOADED,
    NOT_LOOKED_AT,
    CameraSurvey,
    PictureSurvey,
    is_blank,
)
from robolens.ranking.robust import MIN_PEERS
from robolens.video.isolation import DecoderPool
from robolens.video.pixels import resized
from robolens.video.sampling import Sample, frame_at, sample_pictures

_CHUNK_EPISODES = 128  # they are compared with each other, and their vectors take about 30 MB
_PICTURES_AT_ONCE = 15
_MODEL_BYTES = 400 << 20
_MISSING = Fault(
    NOT_LOOKED_AT,
    "note",
    "Pictures of {feature} were not looked at in {}",
    "`robolens check` names the files.",
)
_ON_THE_HUB = replace(_MISSING, check=NOT_DOWNLOADED, remedy="Download its videos to have them looked at.")

_one_at_a_time = Lock()  # a second visitor then finds the first one's results in the cache


@dataclass(frozen=True)
class _Chunk:
    """The episodes that are compared with each other, in one camera. `key` is that of its cache entry."""

    camera: str
    ids: tuple[int, ...]
    has_own_task: bool
    key: str = ""


_Compared = tuple[CameraSurvey, list[Finding]]


@dataclass(frozen=True)
class _Look:
    """One episode's pictures at `PICTURE_SIZE`. A missing one is black, and its frame is -1."""

    frames: np.ndarray
    pictures: np.ndarray
    appearance: Appearance
    findings: list[Finding]


def survey_pictures(
    dataset: Dataset,
    ids: Sequence[int],
    encoder: EncoderSource | Encoder = None,
    *,
    download: bool = True,
    save: bool = True,
) -> PictureSurvey:
    """Look at the episodes `ids`. What the cache has is not looked at again.

    If the model cannot be used, colour cells are, and a finding says so.

    Args:
        download: Whether to fetch the videos of a dataset on the Hub that are not on disk.
        save: Whether to add to the cache.
    """
    survey = partial(_survey, dataset, ids, download=download, save=save)
    with cache.holding(_one_at_a_time), unchanged(dataset):
        try:
            try:
                return survey(_model_within_memory(encoder))
            except EncoderError as error:
                message = f"The encoder was not used: {error}. The pictures were compared by colour alone."
                remedy = "Colour misses some unusual starts, endings and objects. Mend that, and run again."
                result = survey(ColourEncoder())
                failed = Finding("encoder_failed", "warning", message, remedy=remedy)
                return replace(result, findings=(failed, *result.findings))
        except MemoryError:
            message = "The pictures were not looked at: there was too little memory."
            failed = Finding(NOT_LOOKED_AT, "warning", message, remedy="Run again with --workers 1.")
            return PictureSurvey("", ColourEncoder.in_place, ColourEncoder.anywhere, {}, (failed,))


def _model_within_memory(source: EncoderSource | Encoder) -> Encoder:
    encoder = load_encoder(source)
    if not isinstance(encoder, ColourEncoder) and settings().memory < _MODEL_BYTES:
        raise EncoderError(f"it needs a memory budget of {_MODEL_BYTES >> 20} MiB or more")
    return encoder


def cached_survey(dataset: Dataset, ids: Sequence[int], encoder: EncoderSource) -> PictureSurvey | None:
    """What `survey_pictures` would give without downloads, if the cache has all of it."""
    loaded, results = load_encoder(encoder), {}
    for chunk in map(partial(_plan_chunk, dataset, loaded, False), _groups(dataset, ids)):
        if (stored := cache.load_entry(chunk.key)) is None:
            return None
        results[chunk] = stored
    return _join(dataset, loaded, results)


def _survey(
    dataset: Dataset, ids: Sequence[int], encoder: Encoder, download: bool, save: bool
) -> PictureSurvey:
    plan = partial(_plan_chunk, dataset, encoder, download)
    chunks = map_parts(plan, _groups(dataset, ids), "Finding videos", local=True)
    results = {chunk: cache.load_entry(chunk.key) for chunk in chunks}
    todo = [chunk for chunk, stored in results.items() if stored is None]
    with DecoderPool() as decoders:
        work = [(chunk.camera, id) for chunk in todo for id in chunk.ids]
        looks = map_parts(
            partial(_look, dataset, decoders, download), work, "Looking at pictures", local=True
        )
        for chunk in todo:
            results[chunk] = _compare(chunk, islice(looks, len(chunk.ids)), encoder)
            if save:
                cache.save_entry(chunk.key, results[chunk])
        next(looks, None)  # lets the progress reach its end
    return _join(dataset, encoder, results)


def _colour_cameras(dataset: Dataset) -> list[str]:
    return [key for key in dataset.cameras if not is_depth(dataset.features[key].declared)]


def _groups(dataset: Dataset, ids: Sequence[int]) -> list[_Chunk]:
    alike = list(_like_episodes(dataset, ids))
    return [_Chunk(camera, *group) for camera in _colour_cameras(dataset) for group in alike]


def _plan_chunk(dataset: Dataset, encoder: Encoder, download: bool, chunk: _Chunk) -> _Chunk:
    files = [dataset.picture_key(id, chunk.camera, download=download) for id in chunk.ids]
    return replace(chunk, key=cache.entry_key(dataset, ("pictures", encoder.key, chunk, files)))


def _join(dataset: Dataset, encoder: Encoder, results: Mapping[_Chunk, _Compared]) -> PictureSurvey:
    cameras = _colour_cameras(dataset)
    findings = [
        Finding(NOT_LOOKED_AT, "note", f"{key} was not looked at: it is a depth map.", feature=key)
        for key in dataset.cameras
        if key not in cameras
    ]
    findings += fold(finding for _, found in results.values() for finding in found)
    pieces = {key: [each for chunk, (each, _) in results.items() if chunk.camera == key] for key in cameras}
    surveys = {
        key: CameraSurvey.join(own) for key, own in pieces.items() if any(each.seen.any() for each in own)
    }
    key = hashlib.sha256(ascii([chunk.key for chunk in results]).encode()).hexdigest()
    return PictureSurvey(encoder.name, encoder.in_place, encoder.anywhere, surveys, tuple(findings), key)


def _like_episodes(dataset: Dataset, ids: Sequence[int]) -> Iterator[tuple[tuple[int, ...], bool]]:
    """Groups of episodes to compare, and whether each has one task. Rare tasks go together."""
    by_task: dict[object, list[int]] = {}
    for id in sorted(ids):
        by_task.setdefault(dataset.episodes[id].tasks, []).append(id)
    common = [each for each in by_task.values() if len(each) >= MIN_PEERS]
    rare = sorted(id for each in by_task.values() if len(each) < MIN_PEERS for id in each)
    for members in filter(None, [*common, rare]):
        for piece in np.array_split(members, -(-len(members) // _CHUNK_EPISODES)):
            yield tuple(piece.tolist()), members is not rare


def _look(dataset: Dataset, decoders: DecoderPool, download: bool, item: tuple[str, int]) -> _Look:
    camera, id = item
    length, fault = dataset.episodes[id].length, _MISSING
    samples: Sequence[Sample]
    if download or dataset.has_pictures_on_disk(id, camera):
        wanted = [frame_at(moment, length) for moment in MOMENTS]
        try:
            samples = sample_pictures(dataset.pictures(id, camera), length, wanted, PICTURE_SIZE, decoders)
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError as error:
            samples = [str(error)]
    else:
        samples, fault = ["The video is still on the Hub."], _ON_THE_HUB
    frames, causes = np.full(len(MOMENTS), -1, np.int32), []
    pictures = np.zeros((len(MOMENTS), *PICTURE_SIZE[::-1], 3), np.uint8)
    for at, sample in enumerate(samples):
        if isinstance(sample, str) or sample[1].ndim == 2:
            causes.append(sample if isinstance(sample, str) else "It is a depth map.")
        else:
            frames[at], pictures[at] = sample[0], resized(sample[1], PICTURE_SIZE)
    findings = [fault.of(camera).at([id], cause.partition(". ")[0].rstrip(".")) for cause in causes[:1]]
    return _Look(frames, pictures, Appearance.of(pictures), findings)


def _compare(chunk: _Chunk, looks: Iterable[_Look], encoder: Encoder) -> _Compared:
    frames, appearances, vectors, findings = [], [], [], []
    for batch in by_size(looks, lambda look: len(look.frames), _PICTURES_AT_ONCE):
        raise_if_cancelled()
        pictures, seen = np.array([each.pictures for each in batch]), np.array([e.frames >= 0 for e in batch])
        vectors.append(np.zeros((*seen.shape, PATCHES, encoder.features), np.float16))
        if seen.any():
            vectors[-1][seen] = encoder.encode(pictures[seen])
        frames += [each.frames for each in batch]
        appearances += [each.appearance for each in batch]
        findings += [finding for each in batch for finding in each.findings]
    look = Appearance(*map(np.array, zip(*appearances, strict=True)))
    patches, count = np.concatenate(vectors), len(frames)
    usable = (np.array(frames) >= 0) & ~is_blank(look.colour, look.contrast)

    ends, foreign = (np.full((count, n, len(novelty.RANKS)), np.nan, np.float32) for n in (2, len(MOMENTS)))
    end_regions, foreign_regions = (np.zeros((*each.shape, 4), np.uint8) for each in (ends, foreign))
    for end in (0, -1):
        if (rows := usable[:, end]).sum() >= MIN_PEERS:
            ends[rows, end], end_regions[rows, end] = novelty.in_place(patches[rows, end])
    if (rows := usable.any(axis=1)).sum() >= MIN_PEERS:
        foreign[rows], foreign_regions[rows] = novelty.anywhere(patches[rows], usable[rows])
        foreign[~usable] = np.nan
    survey = CameraSurvey(
        np.array(chunk.ids),
        np.array(frames),
        np.full(count, chunk.ids[0]),
        np.full(count, chunk.has_own_task),
        *(encoder.distances(ends), end_regions, encoder.distances(foreign), foreign_regions),
        np.concatenate([novelty.likeness_vectors(each.astype(np.float32)) for each in vectors]),
        *(look.colour, look.contrast, look.sharpness, look.white),
        *(look.palette[:, 0].copy(), look.layout[:, 0].copy()),
    )
    return survey, findings
