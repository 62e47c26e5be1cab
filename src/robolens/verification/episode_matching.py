"""Finds the source episode of each converted episode, and reports those that are skipped or misplaced.

Without this, one skipped episode would make all later ones differ. A source episode is given by its
position in `Source.episodes`.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from robolens.datasets.batching import by_jobs
from robolens.datasets.dataset import Dataset
from robolens.datasets.source import Source, SourceEpisode
from robolens.display import episodes_text, pluralize
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.verification.conversion import Conversion
from robolens.verification.rows import RowComparison, RowsJob, source_signature

# With this misfit or more, nothing shows that an episode comes from the source episode.
_UNRELATED = 0.25
_FRAMES_PER_JOB = 20_000
_CANDIDATES = 8
_MAX_NAMED = 3


def match_episodes(
    dataset: Dataset, source: Source, conversion: Conversion
) -> tuple[dict[int, RowComparison], list[Finding]]:
    """Each readable episode compared with its source episode, and the findings on files that were read."""
    compare, count = partial(_compare_rows, dataset, source, conversion), len(source.episodes)
    expected = _expected_positions(dataset.episodes, source)
    results, findings = compare({id: at if 0 <= at < count else None for id, at in expected.items()})
    signatures = {each.position: each.source_signature for each in results.values()}
    if unread := {
        at: each for at, each in enumerate(source.episodes) if at not in signatures and each.frames
    }:
        read = map_parts(partial(_read_signature, conversion), unread.values(), "Reading other episodes")
        for position, (signature, read_findings) in zip(unread, read, strict=True):
            signatures[position] = signature
            findings += read_findings
    findings += [finding for each in results.values() for finding in each.findings]
    candidates = {at: each for at, each in signatures.items() if at is not None and each is not None}

    def compare_again(positions: Mapping[int, int | None]) -> dict[int, RowComparison]:
        return compare({id: at for id, at in positions.items() if at != results[id].position})[0]

    # Each search has a transform of the signatures, and the misfit above which an episode takes part.
    searches: list[tuple[Callable[[np.ndarray], np.ndarray], float]] = [
        (np.asarray, 0),
        (_invariant, _UNRELATED),
    ]
    for transform, threshold in searches:
        doubtful = {id: transform(each.signature) for id, each in results.items() if each.misfit > threshold}
        if not doubtful or count < 2:
            break
        used = {each.position for id, each in results.items() if id not in doubtful}
        nearest = _find_nearest(doubtful, {at: transform(each) for at, each in candidates.items()}, used)
        for id, other in compare_again(nearest).items():
            if other.misfit < min(_UNRELATED, results[id].misfit):
                results[id] = other
    return results | compare_again(_fill_gaps(results, expected, source)), findings


def _expected_positions(ids: Collection[int], source: Source) -> dict[int, int]:
    """Episode k comes from the k-th source episode, unless the conversion has kept the source's ids."""
    by_source_id = {each.id: position for position, each in enumerate(source.episodes)}
    return by_source_id if by_source_id.keys() == set(ids) else {id: id for id in ids}


def _compare_rows(
    dataset: Dataset, source: Source, conversion: Conversion, positions: Mapping[int, int | None]
) -> tuple[dict[int, RowComparison], list[Finding]]:
    sources = {id: (at, source.episodes[at]) for id, at in positions.items() if at is not None}
    batches = by_jobs(
        list(positions), sum(dataset.episodes[id].length for id in positions) // _FRAMES_PER_JOB
    )
    jobs = (RowsJob.create(dataset, ids, sources, conversion) for ids in batches)
    done = list(map_parts(RowsJob.run, jobs, "Comparing rows", total=len(batches))) if batches else []
    results = {each.episode: each for batch, _ in done for each in batch}
    return dict(sorted(results.items())), [each for _, findings in done for each in findings]


def _read_signature(conversion: Conversion, episode: SourceEpisode) -> tuple[np.ndarray, tuple[Finding, ...]]:
    values = episode.read()
    return source_signature(values, conversion), values.findings


def _invariant(signature: np.ndarray) -> np.ndarray:
    """The part of a signature that does not depend on the order of the joints or on their unit."""
    return np.sort(signature[:3], axis=1) / (np.linalg.norm(signature[:3]) or 1)


def _find_nearest(
    episodes: Mapping[int, np.ndarray], candidates: Mapping[int, np.ndarray], used: set[int | None]
) -> dict[int, int]:
    """For each episode's signature, the nearest candidate. Of equal ones, the first that is not `used`."""
    from scipy.spatial import KDTree

    shape = max(each.shape for each in episodes.values())
    positions = [at for at, each in candidates.items() if each.shape == shape and each.size]
    if not positions:
        return {}
    tree, nearest = KDTree([candidates[at].ravel() for at in positions]), {}
    for id, signature in episodes.items():
        if signature.shape == shape:
            distances, found = tree.query(signature.ravel(), k=range(1, min(_CANDIDATES, len(positions)) + 1))
            equal = [positions[each] for each in found[distances <= distances[0] * (1 + 1e-9)]]
            nearest[id] = min(equal, key=lambda at: (at in used, at))
            used.add(nearest[id])
    return nearest


def _fill_gaps(
    results: Mapping[int, RowComparison], expected: Mapping[int, int], source: Source
) -> dict[int, int | None]:
    """For each episode that matches nothing, the unused source episode after that of the previous one."""
    certain = {
        id: r.position for id, r in results.items() if r.position is not None and r.misfit < _UNRELATED
    }
    if all(position == expected[id] for id, position in certain.items()):
        return {}
    order = _conversion_order(certain, source)
    ranks, used = {position: rank for rank, position in enumerate(order)}, set(certain.values())
    filled: dict[int, int | None] = {}
    ahead = 0
    for id in results:
        if id in certain:
            ahead = ranks[certain[id]] - expected[id]
            continue
        tried = (order[rank] for rank in (expected[id] + ahead, expected[id]) if 0 <= rank < len(order))
        filled[id] = position = next((each for each in tried if each not in used), None)
        if position is not None:
            used.add(position)
    return filled


def _conversion_order(positions: Mapping[int, int], source: Source) -> list[int]:
    """The source's own order, or that of the names as numbers or as text, as `positions` follows best."""

    def steps_back(order: list[int]) -> int:
        ranks = {position: rank for rank, position in enumerate(order)}
        return int((np.diff([ranks[each] for each in positions.values()]) < 0).sum())

    own = list(range(len(source.episodes)))
    numbers = [list(map(int, re.findall("[0-9]+", each.name))) for each in source.episodes]
    by_text = sorted(own, key=lambda at: source.episodes[at].name)
    is_named = any(each.name != str(each.id) for each in source.episodes)
    return min([own, sorted(own, key=numbers.__getitem__), *[by_text] * is_named], key=steps_back)


def check_order(
    positions: Mapping[int, int | None], source: Source, unreadable: Collection[int]
) -> Iterator[Finding]:
    """One finding for each way in which the source episodes were not converted once each, in order.

    Args:
        positions: The source episode of each converted one, or None.
        unreadable: The episodes that the dataset has, but that could not be read.
    """
    noun, names = source.episode_noun, [each.name for each in source.episodes]
    matched = {id: position for id, position in positions.items() if position is not None}
    copies: dict[int, list[int]] = {}
    for id, position in matched.items():
        copies.setdefault(position, []).append(id)
    # Of several copies of a source episode, the one nearest to its right place is the original.
    originals = dict(sorted((min(ids, key=lambda id: abs(id - at)), at) for at, ids in copies.items()))
    order = _conversion_order(originals, source)
    totals = (
        f"the source has {pluralize(len(names), 'episode')}, the dataset {len(positions) + len(unreadable):,}"
    )

    def error(check: str, message: str, episodes: Sequence[int], remedy: str, **fields: Any) -> Finding:
        return Finding(check, "error", message, episodes=tuple(episodes), remedy=remedy, **fields)

    if duplicates := [id for id in matched if id not in originals]:
        original_of = {position: id for id, position in originals.items()}
        repeats = [f"episode {id} repeats episode {original_of[matched[id]]}" for id in duplicates]
        message = f"A {noun} was converted twice ({totals}): {_list(repeats)}."
        yield error("episode_duplicated", message, duplicates, f"Convert each {noun} once.")

    unused = [rank for rank, position in enumerate(order) if position not in copies]
    if len(unused) > len(unreadable) and (skipped := [rank for rank in unused if rank not in unreadable]):
        first, missing = skipped[0], _list([names[order[rank]] for rank in skipped])
        message = f"A {noun} was skipped ({totals}): no episode holds {noun} {missing}."
        details = [f"Episode {first} holds {names[originals[first]]} instead."] if first in originals else []
        remedy = f"Convert every {noun}. If some are left out on purpose, move them out of the source."
        yield error(
            "episode_skipped",
            message,
            [first],
            remedy,
            path=source.episodes[order[first]].path,
            details=details,
        )

    if extra := [id for id in positions if id not in matched]:
        message = f"No {noun} holds {episodes_text(extra)} ({totals})."
        remedy = "Check that this is the whole source, and that no earlier dataset was appended to."
        yield error("episode_extra", message, extra, remedy)

    # Where episodes are missing or added, only the order among the others can be judged.
    is_renumbered = all(id == position for id, position in _expected_positions(positions, source).items())
    if duplicates or unused or extra or not is_renumbered:
        expected = dict(zip(originals, (at for at in order if at in copies), strict=True))
    else:
        expected = dict(enumerate(order))
    if misplaced := [id for id, position in originals.items() if expected.get(id) != position]:
        held = [f"episode {id} holds {noun} {names[originals[id]]}" for id in misplaced]
        remedy = f"Sort the {noun}s before converting, and number the episodes from 0."
        yield error(
            "episodes_out_of_order", f"The episodes are out of order: {_list(held)}.", misplaced, remedy
        )
    elif order != sorted(order) and sorted(names) == [names[at] for at in order]:
        message = f"The episodes follow the {noun}s in text order (10 before 9), not in numeric order."
        yield Finding("text_order", "note", message)
    elif order != sorted(order):
        message = f"The episodes follow the {noun}s in numeric order (9 before 10), not in text order."
        yield Finding("numeric_folder_order", "note", message)


def _list(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_NAMED:,} more" if len(items) > _MAX_NAMED else ""
    return ", ".join(items[:_MAX_NAMED]) + more
