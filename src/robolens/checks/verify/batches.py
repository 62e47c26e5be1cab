"""Episodes dealt into jobs."""

from collections.abc import Sequence
from typing import TypeVar

from robolens.parallel import settings

Item = TypeVar("Item")


def batched(items: Sequence[Item], jobs: int) -> list[Sequence[Item]]:
    """`items` in about `jobs` even runs, or in more where those would leave workers idle."""
    count = min(len(items), max(jobs, 4 * settings().workers))
    return [items[at * len(items) // count : (at + 1) * len(items) // count] for at in range(count)]
