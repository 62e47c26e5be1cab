"""Which take each episode was made from. Finding it keeps a skipped take from failing all later ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from robolens.datasets.batching import by_jobs
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.formats.yam.take import Take
from robolens.parallel import map_parts
from robolens.verification.conversion import Conversion
from robolens.verification.rows import TASK_INDEX, Compared, RowsJob, take_sketch
from robolens.verification.sketch import nearest, unordered

# At this misfit or more, an episode isn't known to come from its take at all.
UNRELATED = 0.25
_FRAMES_PER_JOB = 20_000
# How sketches are seen, and the misfit past which an episode is looked for that way.
_SEARCHES: list[tuple[Callable[[np.ndarray], np.ndarray], float]] = [(np.asarray, 0), (unordered, UNRELATED)]


def pair_episodes(
    dataset: Dataset, takes: Sequence[Take], conversion: Conversion
) -> tuple[dict[int, Compared], list[Finding]]:
    """Each readable episode against its take, and what is wrong with the files that were read."""
    compare = partial(_compare, dataset, conversion)
    results, findings = compare({id: takes[id] if 0 <= id < len(takes) else None for id in dataset.episodes})
    sketches = {each.take.id: each.raw_sketch for each in results.values() if each.take}
    unread = [take for take in takes if take.id not in sketches and take.frames]
    read = map_parts(partial(_sketch_take, conversion), unread, "Reading other takes") if unread else ()
    for take, (sketch, troubles) in zip(unread, read, strict=True):
        sketches[take.id] = sketch
        findings += troubles
    findings += [finding for each in results.values() for finding in each.findings]
    raw = {id: sketch for id, sketch in sketches.items() if sketch is not None}

    for form, good_enough in _SEARCHES:
        doubtful = {id: form(each.sketch) for id, each in results.items() if each.misfit > good_enough}
        if not doubtful or len(takes) < 2:
            break
        taken = {each.take.id for id, each in results.items() if each.take and id not in doubtful}
        found = nearest(doubtful, {id: form(sketch) for id, sketch in raw.items()}, taken)
        for id, other in compare(_changes(found, results, takes))[0].items():
            if other.misfit < min(UNRELATED, results[id].misfit):
                results[id] = other
    return results | compare(_changes(_fill_gaps(results, takes), results, takes))[0], findings


def numeric_order(takes: Sequence[Take]) -> list[int]:
    """The takes' ids when their folders are sorted as numbers."""
    return [take.id for take in sorted(takes, key=lambda take: int(take.folder.name))]


def _fill_gaps(results: Mapping[int, Compared], takes: Sequence[Take]) -> dict[int, int | None]:
    """For each episode that fits no take: the free one that follows the previous episode's, if any."""
    sure = {id: each.take.id for id, each in results.items() if each.take and each.misfit < UNRELATED}
    if all(id == take for id, take in sure.items()):
        return {}
    order = expected_order(sure, takes)
    places, used = {take: place for place, take in enumerate(order)}, set(sure.values())
    filled: dict[int, int | None] = {}
    ahead = 0
    for id in results:
        if id in sure:
            ahead = places[sure[id]] - id
            continue
        free = [order[at] for at in (id + ahead, id) if 0 <= at < len(order) and order[at] not in used]
        filled[id] = free[0] if free else None
        used.update(free[:1])
    return filled


def expected_order(pairs: Mapping[int, int], takes: Sequence[Take]) -> list[int]:
    """The takes' ids in text order, or in numeric order if `pairs` (episode: take) is nearer to that."""

    def steps_back(order: list[int]) -> int:
        places = {take: place for place, take in enumerate(order)}
        listed = [places[take] for take in pairs.values()]
        return int((np.diff(listed) < 0).sum())

    return min([[take.id for take in takes], numeric_order(takes)], key=steps_back)


def _changes(
    found: Mapping[int, int | None], results: Mapping[int, Compared], takes: Sequence[Take]
) -> dict[int, Take | None]:
    wanted = {id: None if take is None else takes[take] for id, take in found.items()}
    return {id: take for id, take in wanted.items() if take != results[id].take}


def _compare(
    dataset: Dataset, conversion: Conversion, pairs: Mapping[int, Take | None]
) -> tuple[dict[int, Compared], list[Finding]]:
    tasks = dataset.tasks if TASK_INDEX in dataset.numeric_keys else None
    frames = sum(dataset.episodes[id].length for id in pairs)

    def job(ids: Collection[int]) -> RowsJob:
        takes = {id: take for id in ids if (take := pairs[id])}
        return RowsJob(dataset.parts(ids), takes, conversion, tasks)

    batches = by_jobs(list(pairs), frames // _FRAMES_PER_JOB)
    results: dict[int, Compared] = {}
    findings: list[Finding] = []
    if batches:
        for compared, troubles in map_parts(
            RowsJob.run, map(job, batches), "Comparing rows", total=len(batches)
        ):
            results.update((each.episode, each) for each in compared)
            findings += troubles
    return dict(sorted(results.items())), findings


def _sketch_take(conversion: Conversion, take: Take) -> tuple[np.ndarray, tuple[Finding, ...]]:
    joints = take.joints(conversion.array)
    return take_sketch(joints, conversion), joints.findings
