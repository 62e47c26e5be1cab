"""Parts whose blocks stay small although a view makes many values of each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.norms.plan import Entry, Source
from robolens.norms.windows import Windows
from robolens.parallel import settings

_BYTES_PER_VALUE = 64  # a value, its index and the copies made of it, with room to spare


@dataclass(frozen=True)
class _SmallBlocks:
    part: Part
    frames: int

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        for block in self.part.blocks(keys):
            cuts = np.flatnonzero(np.diff(block.bounds[:-1] // self.frames)) + 1
            for first, stop in zip([0, *cuts], [*cuts, len(block.episodes)], strict=True):
                bounds = block.bounds[first : stop + 1]
                yield Block(
                    block.episodes[first:stop],
                    bounds - bounds[0],
                    block.first_frames[first:stop],
                    {key: column[bounds[0] : bounds[-1]] for key, column in block.columns.items()},
                    () if first else block.findings,
                )


def parts_for(sources: Sequence[Source], entries: Sequence[Entry]) -> list[tuple[int, Part]]:
    """Each part of `sources` with its source's position, in blocks that suit the widest of `entries`."""
    widest = max(
        len(entry.dims) * len(entry.view.steps if isinstance(entry.view, Windows) else entry.steps or [0])
        for entry in entries
    )
    frames = max(settings().memory // settings().workers // (_BYTES_PER_VALUE * widest), 1)
    return [
        (position, _SmallBlocks(part, frames))
        for position, source in enumerate(sources)
        for part in source.dataset.parts(source.counted)
    ]
