"""Reading a written dataset as LeRobot does, by position and by time, with none of robolens's own code."""

import io
import json
from functools import cache

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.support.datasets import SIZE, edit_json, paint, stamp

STILLS, DEPTH_STILLS, DEPTH_VIDEO = (f"observation.images.{name}" for name in ("still", "range", "depth"))
DEPTH_INFO = {
    "is_depth_map": True,
    "depth_unit": "mm",
    "video.depth_min": 0.1,
    "video.depth_max": 4.0,
    "video.shift": 3.5,
    "video.use_log": True,
}


class Stored:
    """A v2.1 or v3.0 dataset, taken at its metadata's word."""

    def __init__(self, root):
        self.root = root
        self.info = json.loads((root / "meta/info.json").read_text())
        self.stats = json.loads((root / "meta/stats.json").read_text())
        self.v3 = self.info["codebase_version"] == "v3.0"
        self.rows = pa.concat_tables(map(pq.read_table, sorted(root.glob("data/*/*.parquet"))))
        if self.v3:
            self.episodes = pq.read_table(root / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
            self.tasks = list(pd.read_parquet(root / "meta/tasks.parquet").index)
        else:
            self.episodes = json_lines(root / "meta/episodes.jsonl")
            self.tasks = [line["task"] for line in json_lines(root / "meta/tasks.jsonl")]
        self._decoded = cache(decoded)

    def table(self, episode):
        start = sum(entry["length"] for entry in self.episodes[:episode])
        return self.rows.slice(start, self.episodes[episode]["length"])

    def column(self, episode, key):
        return np.array(self.table(episode)[key].to_pylist())

    def video(self, episode, camera):
        """The episode's file, and the time at which it starts there."""
        entry = self.episodes[episode]
        place = {"episode_chunk": episode // self.info["chunks_size"], "episode_index": episode}
        place |= {name: entry.get(f"videos/{camera}/{name}") for name in ("chunk_index", "file_index")}
        path = self.root / self.info["video_path"].format(video_key=camera, **place)
        return path, entry.get(f"videos/{camera}/from_timestamp", 0)

    def pictures(self, episode, camera):
        """The picture at each row's time, which must lie within LeRobot's tolerance."""
        path, start = self.video(episode, camera)
        times, pictures = self._decoded(path)
        gaps = np.abs(times - (start + self.column(episode, "timestamp"))[:, None])
        assert gaps.min(axis=1).max() < 1e-4
        return [pictures[at] for at in gaps.argmin(axis=1)]


def decoded(path):
    """Every picture of a file from first to last, and their times."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    as_stored = frames[0].format.name.startswith("gray")
    pictures = [frame.to_ndarray(format=None if as_stored else "rgb24") for frame in frames]
    return np.array([frame.time for frame in frames]), pictures


def packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def edit_rows(root, change):
    """Rewrite every file of rows as `change(table)`."""
    for path in root.glob("data/*/*.parquet"):
        pq.write_table(change(pq.read_table(path)), path)


def with_column(table, key, values):
    return table.drop_columns([key] if key in table.column_names else []).append_column(key, values)


def declare(root, key, **entry):
    edit_json(root / "meta/info.json", lambda info: info["features"].update({key: entry}))


def depth_of(episode, frame):
    """A 12-bit picture that differs for every frame, and that lossy coding would not keep."""
    return np.random.default_rng([episode, frame]).integers(0, 4096, SIZE, np.uint16)


def add_stills(root):
    """Give a dataset a colour and a depth camera whose pictures are PNG files in its rows."""

    def png(picture):
        Image.fromarray(picture).save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return {"bytes": buffer.getvalue(), "path": None}

    def change(table):
        frames = list(zip(table["episode_index"].to_pylist(), table["frame_index"].to_pylist(), strict=True))
        kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
        table = with_column(table, STILLS, pa.array([png(paint(stamp(*each))) for each in frames], kind))
        return with_column(table, DEPTH_STILLS, pa.array([png(depth_of(*each)) for each in frames], kind))

    edit_rows(root, change)
    names = ["height", "width", "channels"]
    declare(root, STILLS, dtype="image", shape=[*SIZE, 3], names=names)
    depth = {"is_depth_map": True, "depth_unit": "mm"}
    declare(root, DEPTH_STILLS, dtype="image", shape=[*SIZE, 1], names=names, info=depth)


def add_depth_video(root, lengths):
    """Give a v2.1 dataset a depth camera as LeRobot stores one: lossless 12-bit HEVC."""
    for episode, length in enumerate(lengths):
        path = root / f"videos/chunk-000/{DEPTH_VIDEO}/episode_{episode:06d}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            options = {"preset": "ultrafast", "x265-params": "lossless=1:log-level=none:keyint=2"}
            stream = container.add_stream("libx265", 30, options)
            encoder = stream.codec_context
            encoder.height, encoder.width, encoder.pix_fmt = *SIZE, "gray12le"
            for frame in range(length):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(depth_of(episode, frame), "gray12le")))
            container.mux(stream.encode())
    names = ["height", "width", "channels"]
    declare(root, DEPTH_VIDEO, dtype="video", shape=[*SIZE, 1], names=names, info=DEPTH_INFO)
