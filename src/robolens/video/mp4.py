"""The picture times of a plain MP4 file, straight from its index.

FFmpeg needs a process of its own and reads the whole file to say the same. This vouches only for whole
H.264 and AV1 files as encoders write them, and leaves everything else to FFmpeg. With FFmpeg alone,
`robolens check` on 400 short files takes 1.9 times as long (benchmarks/plumbing_video.py).
"""

import os
import stat
import struct
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from robolens import limits
from robolens.video.probe import VideoProbe, file_version, probe_video

_MOST_INDEX_BYTES = 64 << 20
_MOST_PICTURES = 1 << 22
_MOST_BOXES = 64
_SAMPLE_ENTRY_BYTES = 78
_EIGHT_BIT_PROFILES = (66, 77, 88, 100)
_AV1_MONOCHROME = 0x10
_UNROTATED = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)

Boxes = dict[bytes, memoryview]


def probe_mp4_index(path: Path) -> VideoProbe | None:
    """The file's codec, size, times and keyframes; None unless it is plain and whole."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return None
        with path.open("rb") as file:
            return _probe(file)
    except (OSError, ValueError, LookupError, struct.error):
        return None


def probe_for_decoding(path: Path) -> VideoProbe:
    """From the index where that is enough. Reading all packets takes twice as long as decoding a picture."""
    return _remembered(path.absolute(), file_version(path)) or probe_video(path)


@lru_cache(maxsize=64)
def _remembered(path: Path, version: tuple[int, ...]) -> VideoProbe | None:
    return probe_mp4_index(path)


def _probe(file: BinaryIO) -> VideoProbe:
    index, data_end = _read_index(file)
    movie = dict(_boxes(index))
    tracks = [dict(_boxes(box)) for kind, box in _boxes(index) if kind == b"trak"]
    [(track, media)] = [(t, m) for t in tracks if (m := dict(_boxes(t[b"mdia"])))[b"hdlr"][8:12] == b"vide"]
    table = dict(_boxes(dict(_boxes(media[b"minf"]))[b"stbl"]))
    codec, width, height = _description(table)
    scale, (pts, key_pts) = _time_scale(media[b"mdhd"]), _display_times(table)
    _require(b"mvex" not in movie and 0 < width * height <= limits.PICTURE_PIXELS)
    _require(track[b"tkhd"][-44:-8] == _UNROTATED and movie[b"mvhd"][-64:-28] == _UNROTATED)
    _require(b"edts" in track or pts[0] == 0)
    if b"edts" in track:  # an edit may only take back the delay that B-frames bring
        edits = dict(_boxes(track[b"edts"]))[b"elst"]
        version, count, duration, start, rate = struct.unpack_from(">IIIiI", edits)
        _require((version, count, start, rate) == (0, 1, pts[0], 1 << 16))
        _require(duration * scale > int(pts[-1] - start) * _time_scale(movie[b"mvhd"]))

    fixed, count = struct.unpack_from(">II", table[b"stsz"], 4)
    sizes = np.frombuffer(table[b"stsz"], ">u4", count, 12)
    _require(not fixed and count == len(pts) and sizes.all() and sizes.sum() <= data_end)
    starts = _entries(table[b"co64"], ">u8", 1) if b"co64" in table else _entries(table[b"stco"], ">u4", 1)
    _require(starts.max() < data_end)
    for start in {int(starts[0, 0]), int(starts[-1, 0])}:
        file.seek(start)
        head = int.from_bytes(file.read(4))  # a download that set aside its room has zeros here
        _require(0 < head < (sizes.max() if codec == "h264" else 1 << 31))
    keyframes = np.unique(pts.searchsorted(key_pts))
    return VideoProbe(
        codec, width, height, "yuv", None, Fraction(1, scale), pts - pts[0], 0, keyframes, 0, False
    )


def _read_index(file: BinaryIO) -> tuple[memoryview, int]:
    """The `moov` box, and where the pictures end. The boxes must fill the file exactly."""
    end, places, at = file.seek(0, os.SEEK_END), {}, 0
    for _ in range(_MOST_BOXES):
        file.seek(at)
        size, kind = struct.unpack(">I4s", file.read(8))
        size = int.from_bytes(file.read(8)) if size == 1 else size
        _require(file.tell() <= at + size <= end and (kind not in places or kind == b"free"))
        places[kind] = (file.tell(), at := at + size)
        if at == end:
            break
    first, stop = places[b"moov"]
    _require(at == end and next(iter(places)) == b"ftyp" and stop - first <= _MOST_INDEX_BYTES)
    file.seek(first)
    return memoryview(file.read(stop - first)), places[b"mdat"][1]


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    for _ in range(_MOST_BOXES):
        if not data:
            return
        size, kind = struct.unpack_from(">I4s", data)
        _require(8 <= size <= len(data))
        yield kind, data[8:size]
        data = data[size:]
    _require(False)


def _description(table: Boxes) -> tuple[str, int, int]:
    [(kind, entry)] = _boxes(table[b"stsd"][8:])
    width, height = struct.unpack_from(">HH", entry, 24)
    details = dict(_boxes(entry[_SAMPLE_ENTRY_BYTES:]))
    if kind == b"avc1":
        _require(details[b"avcC"][1] in _EIGHT_BIT_PROFILES)
        return "h264", width, height
    _require(kind == b"av01" and not details[b"av1C"][2] & _AV1_MONOCHROME)
    return "av1", width, height


def _display_times(table: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Of all pictures, rising, and of the keyframes."""
    steps = _expanded(table[b"stts"])
    times = np.cumsum(steps) - steps
    keys = _entries(table[b"stss"], ">u4", 1)[:, 0] - 1 if b"stss" in table else slice(None)
    if b"ctts" in table:
        delays = _expanded(table[b"ctts"])
        _require(len(delays) == len(times))
        times += delays
        latest_keyframe = np.zeros_like(times)
        latest_keyframe[keys] = times[keys]
        _require((times >= np.maximum.accumulate(latest_keyframe)).all())  # no open groups
    rising = np.sort(times)
    _require(len(times) > 0 and (rising[1:] > rising[:-1]).all())
    return rising, times[keys]


def _expanded(box: memoryview) -> np.ndarray:
    counts, values = _entries(box, ">i4", 2).astype(np.int64).T
    _require(counts.min(initial=0) >= 0 and counts.sum() <= _MOST_PICTURES)
    return np.repeat(values, counts)


def _entries(box: memoryview, dtype: str, columns: int) -> np.ndarray:
    [count] = struct.unpack_from(">I", box, 4)
    return np.frombuffer(box, dtype, count * columns, 8).reshape(count, columns)


def _time_scale(header: memoryview) -> int:
    [scale] = struct.unpack_from(">i", header, 20 if header[0] else 12)
    _require(scale > 0)
    return scale


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("not a plain MP4 file")
