"""The picture pass: decode a few moments of each episode, encode them, and compare like episodes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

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
from robolens.ranking.pictures.survey import MOMENTS, CameraSurvey, PictureSurvey, is_blank
from robolens.ranking.robust import MIN_PEERS
from robolens.video.isolation import DecoderPool
from robolens.video.pixels import resized
from robolens.video.sampling import Sample, frame_at, sample_pictures

NOT_LOOKED_AT = "pictures_not_looked_at"

_CHUNK_EPISODES = 128  # they are compared with each other, and their vectors take about 30 MB
_PICTURES_AT_ONCE = 15
_MODEL_BYTES = 400 << 20
_MISSING = Fault(
    NOT_LOOKED_AT,
    "note",
    "Pictures of {feature} were not looked at in {}",
    "`robolens check` names the files.",
)
_ON_THE_HUB = replace(_MISSING, remedy="Download its videos to have them looked at.")


@dataclass(frozen=True)
class _Chunk:
    """The episodes that are compared with each other, in one camera. `key` is that of its cache entry."""

    camera: str
    ids: list[int]
    has_own_task: bool
    key: str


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
    encoder: EncoderSource = None,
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
    with unchanged(dataset):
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


def _model_within_memory(source: EncoderSource) -> Encoder:
    encoder = load_encoder(source)
    if not isinstance(encoder, ColourEncoder) and settings().memory < _MODEL_BYTES:
        raise EncoderError(f"it needs a memory budget of {_MODEL_BYTES >> 20} MiB or more")
    return encoder


def _survey(
    dataset: Dataset, ids: Sequence[int], encoder: Encoder, download: bool, save: bool
) -> PictureSurvey:
    cameras = [key for key in dataset.cameras if not is_depth(dataset.features[key].declared)]
    findings = [
        Finding(NOT_LOOKED_AT, "note", f"{key} was not looked at: it is a depth map.", feature=key)
        for key in dataset.cameras
        if key not in cameras
    ]

    def plan(camera: str, members: list[int], has_own_task: bool) -> _Chunk:
        files = [dataset.picture_key(id, camera, download=download) for id in members]
        key = cache.entry_key(dataset, ("pictures", encoder.key, camera, members, has_own_task, files))
        return _Chunk(camera, members, has_own_task, key)

    todo, results = [], []
    groups = [(camera, *group) for camera in cameras for group in _like_episodes(dataset, ids)]
    for chunk in map_parts(lambda group: plan(*group), groups, "Finding videos", local=True):
        if stored := cache.load_entry(chunk.key):
            results.append((chunk.camera, *stored))
        else:
            todo.append(chunk)
    with DecoderPool() as decoders:
        work = [(chunk.camera, id) for chunk in todo for id in chunk.ids]
        look = partial(_look, dataset, decoders, download)
        with closing(map_parts(look, work, "Looking at pictures", local=True)) as looks:  # type: ignore[type-var]
            for chunk in todo:
                result = _compare(chunk, islice(looks, len(chunk.ids)), encoder)
                results.append((chunk.camera, *result))
                if save:
                    cache.save_entry(chunk.key, result)
            next(looks, None)  # lets the progress reach its end
    findings += fold(finding for *_, found in results for finding in found)
    surveys = {
        key: CameraSurvey.join([each for camera, each, _ in results if camera == key]) for key in cameras
    }
    surveys = {key: each for key, each in surveys.items() if each.seen.any()}
    return PictureSurvey(encoder.name, encoder.in_place, encoder.anywhere, surveys, tuple(findings))


def _like_episodes(dataset: Dataset, ids: Sequence[int]) -> Iterator[tuple[list[int], bool]]:
    """Groups of episodes to compare, and whether each has one task. Rare tasks go together."""
    by_task: dict[object, list[int]] = {}
    for id in sorted(ids):
        by_task.setdefault(dataset.episodes[id].tasks, []).append(id)
    common = [each for each in by_task.values() if len(each) >= MIN_PEERS]
    rare = sorted(id for each in by_task.values() if len(each) < MIN_PEERS for id in each)
    for members in filter(None, [*common, rare]):
        for piece in np.array_split(members, -(-len(members) // _CHUNK_EPISODES)):
            yield piece.tolist(), members is not rare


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


def _compare(chunk: _Chunk, looks: Iterable[_Look], encoder: Encoder) -> tuple[CameraSurvey, list[Finding]]:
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
