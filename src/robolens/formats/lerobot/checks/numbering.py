"""`frame_index` counts each episode's frames, and `index` the whole dataset's."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Episode
from robolens.findings import EXPORT, Fault, Finding

_STEPS = {
    "frame_index": Fault(
        "frame_numbers",
        "error",
        "frame_index skips or repeats in {}",
        "Rows were lost or doubled there. Trim or drop the episode, or copy it again.",
    ),
    "index": Fault("row_numbers", "warning", "index does not count up by one in {}", EXPORT),
}
_START = Fault("frame_start", "warning", "frame_index does not start at 0 in {}", EXPORT)
_SHARED = Fault("row_numbers", "warning", "index repeats another episode's numbers in {}", EXPORT)


def check_numbering(block: Block, keys: Sequence[str], frames: np.ndarray) -> Iterator[Finding]:
    """`frames` is `[rows]`, each row's place in its episode."""
    starts, reported = block.bounds[:-1], set()
    for key, fault in _STEPS.items():
        if key not in keys:
            continue
        numbers = block[key].reshape(-1).astype(np.float64)
        broken = (np.diff(numbers, prepend=0) != 1) & (frames > 0)
        for position in np.flatnonzero(np.logical_or.reduceat(broken, starts)):
            row = starts[position] + np.argmax(broken[starts[position] : block.bounds[position + 1]])
            if (episode := int(block.episodes[position])) not in reported:
                reported.add(episode)
                detail = f"{numbers[row - 1]:.15g} is followed by {numbers[row]:.15g}"
                yield fault.at((episode,), detail, (int(frames[row]) - 1, int(frames[row])))
        if key == "frame_index":
            for position in np.flatnonzero(numbers[starts] != 0):
                detail = f"it starts at {numbers[starts[position]]:.15g}"
                yield _START.at((int(block.episodes[position]),), detail)


def check_shared_indices(
    first_indices: Mapping[int, int], episodes: Mapping[int, Episode]
) -> Iterator[Finding]:
    for before, after in pairwise(sorted(first_indices, key=first_indices.__getitem__)):
        if first_indices[after] < first_indices[before] + episodes[before].length:
            yield _SHARED.at((after,), f"it starts at {first_indices[after]}, within episode {before}")
