"""The picture pass against decoding and encoding alone, and its growth with the number of episodes.

With the extra `vision`, it also measures the pretrained encoder.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import robolens
from benchmarks.harness import ROBOLENS, measure, report
from benchmarks.plain_decoding import decode_plainly
from benchmarks.player_data import CAMERAS, CODECS, FRAMES, dataset, small_dataset
from robolens.embeddings import PICTURE_SIZE
from robolens.embeddings.encoder import COLOUR, DEFAULT_MODEL, Encoder, has_vision, load_encoder
from robolens.ranking.pictures.looking import survey_pictures
from robolens.ranking.pictures.scoring import with_pictures
from robolens.ranking.pictures.survey import MOMENTS
from robolens.video.sampling import frame_at

TARGET = 1.5
SIZES = (1_000, 10_000)


def seconds(work: Callable[[], object]) -> float:
    """With an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ROBOLENS_CACHE"] = cache
        started = time.perf_counter()
        work()
        return time.perf_counter() - started


def compare(root: Path, codec: str, encoder: Encoder, episodes: int, runs: int) -> None:
    opened, ids = robolens.open_dataset(root), list(range(episodes))
    ranking, frames = robolens.rank(opened, episodes=ids), [frame_at(each, FRAMES) for each in MOMENTS]
    wanted = [(opened.video_window(id, camera).path, frames) for camera in CAMERAS for id in ids]
    encoder.encode(np.zeros((1, *PICTURE_SIZE[::-1], 3), np.uint8))  # loads the model

    def plain() -> None:
        pictures = np.concatenate(decode_plainly(wanted, PICTURE_SIZE))
        for start in range(0, len(pictures), 15):
            encoder.encode(pictures[start : start + 15])

    def ours() -> None:
        with_pictures(ranking, opened, survey_pictures(opened, ids, encoder))

    own, other = map(
        statistics.median, zip(*((seconds(ours), seconds(plain)) for _ in range(runs)), strict=True)
    )
    detail = f"{own:.1f} s against {other:.1f} s for {len(wanted) * len(frames):,} pictures"
    report(
        f"Picture pass, {codec}, {encoder.name}: time over the plain work",
        own / other,
        at_most=TARGET,
        detail=detail,
    )


def growth() -> None:
    small, large = (measure([*ROBOLENS, "rank", small_dataset(n), "--encoder", COLOUR]) for n in SIZES)
    most = 1.2 * SIZES[1] / SIZES[0]
    work = f"rank --pictures, {SIZES[1]:,} episodes over {SIZES[0]:,}"
    report(f"{work}: time", large.seconds / small.seconds, at_most=most, detail=f"{large.seconds:.0f} s")
    report(
        f"{work}: memory",
        large.peak_bytes / small.peak_bytes,
        at_most=most,
        detail=f"{large.peak_bytes / 1e6:.0f} MB",
    )


def main() -> None:
    parts = sys.argv[1:] or ["colour", "model", "growth"]
    roots = {codec: dataset(codec) for codec in CODECS}  # before the cache, which holds them, is moved
    if "growth" in parts:
        growth()
    for codec, root in roots.items() if "colour" in parts else ():
        compare(root, codec, load_encoder(COLOUR), 100 if codec == "AV1" else 20, runs=3)
    if "model" in parts and has_vision():
        compare(roots["AV1"], "AV1", load_encoder(DEFAULT_MODEL), 32, runs=1)


if __name__ == "__main__":
    main()
