"""`frame_index` must count each episode's frames, and `index` those of the whole dataset."""

from collections.abc import Iterable, Iterator

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.check import BuiltInCheck, CheckContext, RowScan
from robolens.findings import Fault, Finding, mended_by_export
from robolens.registry import register

_SKIPS = {
    "frame_index": Fault(
        "frame_numbers",
        "error",
        "frame_index skips or repeats in {}",
        "Rows were lost or doubled there. Trim or drop the episode, or copy it again.",
    ),
    "index": mended_by_export("row_numbers", "warning", "index does not count up by one in {}"),
}
_START = mended_by_export("frame_start", "warning", "frame_index does not start at 0 in {}")


class FrameNumberScan(RowScan[Finding]):
    """The first wrong step of each episode, in `frame_index` or else in `index`."""

    def __init__(self, context: CheckContext) -> None:
        self.keys = context.scalar_keys(*_SKIPS)

    def scan(self, block: Block) -> Iterator[Finding]:
        starts, reported = block.bounds[:-1], set()
        for key in self.keys:
            numbers = block[key].reshape(-1).astype(np.float64)
            is_wrong = np.diff(numbers, prepend=0) != 1
            is_wrong[starts] = False
            for position in np.flatnonzero(np.logical_or.reduceat(is_wrong, starts)):
                if (episode := int(block.episodes[position])) not in reported:
                    reported.add(episode)
                    offset = int(np.argmax(is_wrong[starts[position] : block.bounds[position + 1]]))
                    row, frame = starts[position] + offset, block.first_frames[position] + offset
                    figures = f"{numbers[row - 1]:.15g} is followed by {numbers[row]:.15g}"
                    yield _SKIPS[key].at((episode,), figures, (frame - 1, frame))
            if key == "frame_index":
                for position in np.flatnonzero((numbers[starts] != 0) & (block.first_frames == 0)):
                    figures = f"it starts at {numbers[starts[position]]:.15g}"
                    yield _START.at((int(block.episodes[position]),), figures)


@register
class FrameNumberCheck(BuiltInCheck):
    name, label, order = "frame_numbers", "Frame numbers", 40
    scans = (FrameNumberScan,)
    hidden_by_copy = mended_by_verdict = ("frame_numbers",)
    needs_episodes = True

    def skip_reason(self, context: CheckContext) -> str | None:
        has_numbers = context.scalar_keys(*_SKIPS)
        return super().skip_reason(context) or (None if has_numbers else "the dataset has no frame_index")

    def inspect(self, context: CheckContext) -> Iterable[Finding]:
        return context.scanned(FrameNumberScan)
