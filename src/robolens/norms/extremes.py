"""Which episodes hold each dimension's highest and lowest values.

They are noted while the statistics' own pass goes by, so that naming them reads no file again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from threading import Lock
from typing import Any

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.datasets.selection import Selection
from robolens.norms.plan import Probe, Source
from robolens.parallel import map_parts

KEPT = 24


@dataclass(frozen=True)
class Extremes:
    """The `KEPT` most extreme episodes, worst first. Each array is `[2, steps * dims, episodes]`.

    Along the first axis come the high side and then the low side, whose values are negated.
    A frame is the window's first, and is -1 unless the episode was the worst of its block.
    """

    values: np.ndarray
    sources: np.ndarray
    episodes: np.ndarray
    frames: np.ndarray


Found = dict[Probe, Extremes]


class Tracker:
    """Wraps parts so that reading them also finds the extremes of `probes`. Each comes with its source."""

    def __init__(self, placed: Sequence[tuple[int, Part]], probes: Sequence[Probe]) -> None:
        self.probes = tuple(dict.fromkeys(probes))
        self.keys = frozenset(key for probe in probes for key in probe.view.keys)
        self._placed = placed
        self.waiting = set(range(len(self._placed)))
        self._found: Found = {}
        self._lock = Lock()

    def parts(self) -> list[Part]:
        return [_TrackedPart(part, source, at, self) for at, (source, part) in enumerate(self._placed)]

    def add(self, position: int, found: Found) -> None:
        with self._lock:
            if position in self.waiting:
                self.waiting.remove(position)
                self._found = _merged(self._found, found)

    def extremes(self, probe: Probe) -> Extremes | None:
        """None where it has no rows. Parts that were read on a cluster are read again for this."""
        if positions := sorted(self.waiting):
            work, parts = partial(_of_part, self.probes), [self._placed[at] for at in positions]
            for at, found in zip(positions, map_parts(work, parts, "Tracing outliers"), strict=True):
                self.add(at, found)
        return self._found.get(probe)


@dataclass(frozen=True)
class _TrackedPart:
    part: Part
    source: int
    position: int
    tracker: Tracker

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        if self.position not in self.tracker.waiting or not self.tracker.keys.issubset(keys):
            yield from self.part.blocks(keys)
            return
        found: Found = {}
        for block in self.part.blocks(keys):
            yield block
            found = _merged(found, _of_block(self.tracker.probes, self.source, block))
        self.tracker.add(self.position, found)

    def __reduce__(self) -> tuple[Any, ...]:
        return itemgetter(0), ((self.part,),)  # a tracker cannot be reached from another process


def peak_frame(source: Source, episode: int, probe: Probe, column: int, high: bool) -> int:
    """The first frame of the window in which one episode has its extreme in the probe's `column`."""
    trims = {id: trim for id, trim in source.selection.trims.items() if id == episode}
    for part in source.dataset.parts(Selection((episode,), trims)):
        if found := _of_part([probe], (0, part)).get(probe):
            return int(found.frames[0 if high else 1, column, 0])
    return 0


def _of_part(probes: Sequence[Probe], placed: tuple[int, Part]) -> Found:
    source, part = placed
    found: Found = {}
    for block in part.blocks(sorted({key for probe in probes for key in probe.view.keys})):
        found = _merged(found, _of_block(probes, source, block))
    return found


def _of_block(probes: Sequence[Probe], source: int, block: Block) -> Found:
    found: Found = {}
    for probe in probes:
        counts = block.lengths - probe.reach
        present = counts > 0
        if not present.any():
            continue
        starts = np.cumsum(counts[present]) - counts[present]
        rows = np.moveaxis(probe.view(block), 0, -1)
        columns = np.ascontiguousarray(rows, np.result_type(rows, np.float32)).reshape(-1, rows.shape[-1])
        sides = [np.maximum.reduceat(columns, starts, axis=1), -np.minimum.reduceat(columns, starts, axis=1)]
        values = np.nan_to_num(np.stack(sides), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        peaks = np.stack([columns.argmax(axis=1), columns.argmin(axis=1)])[..., None]
        owners = np.searchsorted(starts, peaks, side="right") - 1
        frames = np.full(values.shape, -1)
        np.put_along_axis(frames, owners, peaks - starts[owners] + block.first_frames[present][owners], -1)
        episodes = np.broadcast_to(block.episodes[present], values.shape)
        found[probe] = Extremes(values, np.broadcast_to(source, values.shape), episodes, frames)
    return found


def _merged(first: Mapping[Probe, Extremes], second: Mapping[Probe, Extremes]) -> Found:
    merged = dict(first)
    for probe, extremes in second.items():
        both = [each for each in (first.get(probe), extremes) if each]
        values, sources, episodes, frames = (
            np.concatenate(arrays, axis=-1) for arrays in zip(*(vars(e).values() for e in both), strict=True)
        )
        order = np.lexsort((episodes, sources, -values))[..., :KEPT]
        merged[probe] = Extremes(
            *(np.take_along_axis(a, order, -1) for a in (values, sources, episodes, frames))
        )
    return merged
