"""One pass over the parts, adding the values of views to tallies."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.stats.memory_budget import MemoryBudget
from robolens.stats.nonfinite import locate_non_finite
from robolens.stats.tally import Tally
from robolens.stats.transforms import Transform, apply_in_pieces

_TILE_VALUES = 1 << 17  # transposing this many at a time stays within the processor's cache


@dataclass
class Ledger:
    """The tallies of one view, each with the flat dimension that it is about."""

    view: Transform
    tallies: list[tuple[int, Tally]] = field(default_factory=list)
    shape: tuple[int, ...] | None = None
    rows: int = 0

    def emptied(self) -> "Ledger":
        return Ledger(self.view, [(dim, tally.emptied()) for dim, tally in self.tallies])

    def add(self, block: Block) -> bool:
        """Take in the view of a block. Returns whether any of its values didn't count."""
        skipped = sum(tally.count for _, tally in self.tallies)
        for values in apply_in_pieces(self.view, block):
            self.shape = values.shape[1:]
            self.rows += len(values)
            skipped += values.size
            by_dimension = _by_dimension(values)
            for dim, tally in self.tallies:
                tally.add(by_dimension[dim])
        return skipped > sum(tally.count for _, tally in self.tallies)

    def merge(self, other: "Ledger") -> None:
        if other.shape is None:
            return
        self.shape = other.shape
        self.rows += other.rows
        if not self.tallies:
            self.tallies = other.tallies
            return
        for (_, mine), (_, theirs) in zip(self.tallies, other.tallies, strict=True):
            mine.merge(theirs)


@dataclass(frozen=True)
class Opening:
    """How a first pass over `rows` frames sets up its tallies, once a block shows what the views give."""

    quantiles: tuple[float, ...]
    sorts: bool
    rows: int
    allowance: MemoryBudget

    def open(self, ledgers: Sequence[Ledger], block: Block) -> None:
        length = int(block.lengths[0])
        columns = {key: column[:length] for key, column in block.columns.items()}
        episode = Block(block.episodes[:1], block.bounds[:2], block.first_frames[:1], columns)
        samples = [_by_dimension(next(apply_in_pieces(ledger.view, episode))) for ledger in ledgers]
        row_bytes = len(self.quantiles) * sum(len(sample) * sample.itemsize for sample in samples)
        for ledger, sample in zip(ledgers, samples, strict=True):
            rows = self.rows * max(math.ceil(sample.shape[1] / length), 1)  # some give several rows a frame
            tally = Tally(
                [self.allowance.bracket(each, rows, row_bytes) for each in self.quantiles], sorts=self.sorts
            )
            ledger.tallies = [(dim, tally.emptied()) for dim in range(len(sample))]


def sweep(
    parts: Sequence[Part], ledgers: Sequence[Ledger], label: str, opening: Opening | None = None
) -> list[Finding]:
    """Fill `ledgers` from all `parts`. A first pass has an `opening`; later ones bring their tallies.

    Each part starts from the brackets reached so far, so later ones keep and send back little. The
    order is a fixed shuffle: early parts then speak for the whole, and sums come out the same each time.
    """
    shuffled = random.Random(0).sample(parts, len(parts))
    jobs = ((part, [ledger.emptied() for ledger in ledgers]) for part in shuffled)
    findings = []
    for filled, found in map_parts(partial(_sweep_part, opening), jobs, label, total=len(parts)):
        for ledger, other in zip(ledgers, filled, strict=True):
            ledger.merge(other)
        findings += found
    return findings


def _sweep_part(
    opening: Opening | None, job: tuple[Part, list[Ledger]]
) -> tuple[list[Ledger], list[Finding]]:
    part, ledgers = job
    findings: list[Finding] = []
    with np.errstate(all="ignore"):  # values that aren't finite are counted and reported
        for block in part.blocks([key for ledger in ledgers for key in ledger.view.keys]):
            findings += block.findings
            if not block.rows:
                continue
            if opening and not any(ledger.tallies for ledger in ledgers):
                opening.open(ledgers, block)
            suspects = {key for ledger in ledgers if ledger.add(block) for key in ledger.view.keys}
            if opening:
                findings += [each for key in sorted(suspects) for each in locate_non_finite(block, key)]
    return ledgers, findings


def _by_dimension(values: np.ndarray) -> np.ndarray:
    """`[rows, ...]` as contiguous floats `[dims, rows]`. float32 stays so, since it sorts twice as fast."""
    dtype = np.result_type(values.dtype, np.float32)
    rows, dims = len(values), math.prod(values.shape[1:])
    if dims == 1 or values.strides[0] == values.itemsize:
        return np.moveaxis(values, 0, -1).reshape(dims, rows).astype(dtype, copy=False)
    flat = values.reshape(rows, dims)
    transposed = np.empty((dims, rows), dtype)
    tile = max(_TILE_VALUES // max(dims, 1), 64)
    for start in range(0, rows, tile):
        transposed[:, start : start + tile] = flat[start : start + tile].T
    return transposed
