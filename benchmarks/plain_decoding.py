"""The baseline for pictures: seek and decode with PyAV alone, on as many threads as robolens takes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np

from robolens.parallel import settings


def decode_plainly(wanted: Sequence[tuple[Path, Sequence[int]]], size: tuple[int, int]) -> list[np.ndarray]:
    """For each file, its frames as RGB `[frames, height, width, 3]`."""

    def decode(path: Path, frames: Sequence[int]) -> np.ndarray:
        pictures = []
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            for number in frames:
                time = round(number / stream.average_rate / stream.time_base)
                container.seek(time, stream=stream)
                frame = next(each for each in container.decode(stream) if each.pts >= time)
                pictures.append(frame.to_ndarray(width=size[0], height=size[1], format="rgb24"))
        return np.array(pictures)

    with ThreadPoolExecutor(settings().workers) as pool:
        return list(pool.map(decode, *zip(*wanted, strict=True)))
