"""Which episodes, and which of their frames, a piece of work is about."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import index
from typing import Any

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.display import id_ranges
from robolens.errors import RobolensError, UnknownNameError


@dataclass(frozen=True)
class Selection:
    """Episode ids in rising order. `trims` has the first and last frame kept, for those not whole."""

    episodes: tuple[int, ...]
    trims: Mapping[int, tuple[int, int]] = field(default_factory=dict)


Episodes = Selection | Iterable[int] | str | int | None
"""How a caller names episodes: ids, text as in "0-9,12", "all" or "train", a selection, or None for all."""


@dataclass(frozen=True)
class TrimmedPart:
    """A part with some of its episodes cut to a range of frames."""

    part: Part
    trims: Mapping[int, tuple[int, int]]

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        return (block.trimmed(self.trims) for block in self.part.blocks(keys))


def named_ids(episodes: Iterable[int] | str | int, known: Collection[int], where: str) -> tuple[int, ...]:
    """The ids that `episodes` names among `known`. A range may span gaps, but must end on known ids."""
    if isinstance(episodes, str) and episodes.strip().lower() == "all":
        named, within = set(known), set[int]()
    elif isinstance(episodes, str):
        ranges = [_parse_range(text) for text in re.sub(r"\s*-\s*", "-", episodes).replace(",", " ").split()]
        named = {end for ends in ranges for end in ends}
        spans = [range(first, last + 1) for first, last in ranges if first < last]
        within = {id for id in known if any(id in span for span in spans)} if spans else set()
    else:
        named, within = set(map(_id, episodes if isinstance(episodes, Iterable) else [episodes])), set()
    if absent := [id for id in named if id not in known]:
        raise UnknownNameError(
            f"There is no episode {id_ranges(absent)} in {where}. Its episodes are {id_ranges(known)}."
        )
    if not named:
        raise RobolensError(f"No episode is selected. Those of {where} are {id_ranges(known)}.")
    return tuple(sorted(named | within))


def _id(value: Any) -> int:
    if isinstance(value, bool | np.bool_):  # Python would take a mask for episodes 0 and 1
        raise RobolensError("Episodes go by id, not by a mask. Give the ids, as in `frame.index[mask]`.")
    try:
        return index(value)
    except TypeError:
        raise RobolensError(f"Episodes go by whole numbers, not by {value!r}.") from None


def _parse_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise RobolensError(f"{text!r} names no episodes. Write ids and rising ranges, as in 0-9,12.")
    return int(match[1]), int(match[2] or match[1])
