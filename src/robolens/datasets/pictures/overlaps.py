"""Episodes that reach the same pictures of one video file."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Span(NamedTuple):
    """The seconds of a file that an episode takes."""

    start: float
    end: float
    episode: int


def overlaps(spans: Iterable[Span], fps: float) -> Iterator[tuple[tuple[int, int], float]]:
    """Pairs of episodes that share more than half a frame, with the frames shared."""
    furthest: Span | None = None
    for span in sorted(spans, key=lambda each: each.start):
        if furthest and (shared := (min(furthest.end, span.end) - span.start) * fps) > 0.5:
            yield (furthest.episode, span.episode), shared
        if furthest is None or span.end > furthest.end:
            furthest = span
