"""Episodes and files dealt into batches, one for each job."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from robolens.parallel import settings

Item = TypeVar("Item")


def by_count(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """`items` so many at a time."""
    return [items[at : at + count] for at in range(0, len(items), count)]


def by_size(
    items: Iterable[Item], size_of: Callable[[Item], int], enough: int, most_items: float = math.inf
) -> Iterator[list[Item]]:
    """`items` in batches that end once their sizes add up to `enough`."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= enough or len(batch) >= most_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def by_jobs(items: Sequence[Item], jobs: int) -> list[Sequence[Item]]:
    """`items` in about `jobs` even batches, or in more where those would leave workers idle."""
    count = min(len(items), max(jobs, 4 * settings().workers))
    return [items[at * len(items) // count : (at + 1) * len(items) // count] for at in range(count)]
