"""Small LeRobot datasets, written without any of robolens's own code."""

import json

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.priority import give_up_real_time

CAMERA = "observation.images.top"
SIZE = (96, 128)
BITS = 16


def arm_episodes(lengths=(40, 55, 32, 47), joints=3, seed=0):
    """{id: {feature: [frames, joints]}} of a smooth arm whose state follows its action by a frame."""
    random = np.random.default_rng(seed)
    episodes = {}
    for episode, length in enumerate(lengths):
        phase = np.linspace(0, 1, length + 1)[:, None] * np.arange(2, 2 + joints) + np.arange(joints)
        path = np.sin(phase + random.normal(0, 0.1, joints)) * random.normal(1, 0.05, joints)
        state = path[:-1] + random.normal(0, 0.002, (length, joints))
        episodes[episode] = {"observation.state": state.astype("f4"), "action": path[1:].astype("f4")}
    return episodes


def stamp(episode, frame):
    """The number that is painted into that frame's picture."""
    return episode * 1024 + frame


def paint(number, size=SIZE):
    """A picture of 4 x 4 black or white tiles: the bits of `number`, lowest first, row by row."""
    bits = ((number >> np.arange(BITS)) & 1).reshape(4, 4).astype(np.uint8) * 255
    return np.repeat(np.kron(bits, np.ones((size[0] // 4, size[1] // 4), np.uint8))[..., None], 3, axis=2)


def painted(picture):
    """The number that `paint` put into `picture`, at any size."""
    height, width = picture.shape[:2]
    centres = np.arange(4) * 2 + 1
    tiles = picture[np.ix_(centres * height // 8, centres * width // 8)][..., 0]
    return int(((tiles.ravel() > 127) << np.arange(BITS)).sum())


def write_video(path, pictures, fps=30, codec="libx264", keyframes=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=fps)
        encoder = stream.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt, encoder.gop_size = "yuv420p", keyframes
        encoder.options = {
            "libx264": {"preset": "veryfast", "sc_threshold": "0"},
            "libsvtav1": {"preset": "12"},
        }.get(codec, {})
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    give_up_real_time()


def write_dataset(
    root, episodes=None, *, version="v2.1", fps=30, names=None, cameras=(), tasks=None, per_file=3, **video
):
    """Write {id: {feature: [frames, ...]}} and return `root`.

    `names` is {feature: names}, `tasks` is {id: text}, `per_file` counts the episodes of a v3.0 file,
    and `video` goes to `write_video`. Every picture shows `stamp(episode, frame)`.
    """
    episodes = arm_episodes() if episodes is None else episodes
    texts = {id: (tasks or {}).get(id, "pick up the cube") for id in episodes}
    task_ids = {text: position for position, text in enumerate(dict.fromkeys(texts.values()))}
    v3 = version == "v3.0"
    files, listed, total = {}, [], 0
    for position, (id, given) in enumerate(episodes.items()):
        length = len(next(iter(given.values())))
        frames = np.arange(length)
        columns = {
            "timestamp": (frames / fps).astype("f4"),
            "frame_index": frames,
            "episode_index": np.full(length, id),
            "index": frames + total,
            "task_index": np.full(length, task_ids[texts[id]]),
        }
        columns = given | {key: column for key, column in columns.items() if key not in given}
        file = position // per_file if v3 else id
        tables, stamps = files.setdefault(file, ([], []))
        entry = {"episode_index": id, "tasks": [texts[id]], "length": length}
        if v3:
            entry |= {"dataset_from_index": total, "dataset_to_index": total + length}
            for place, index in [
                ("data", file),
                ("meta/episodes", 0),
                *((f"videos/{c}", file) for c in cameras),
            ]:
                entry |= {f"{place}/chunk_index": 0, f"{place}/file_index": index}
            for camera in cameras:
                entry[f"videos/{camera}/from_timestamp"] = len(stamps) / fps
                entry[f"videos/{camera}/to_timestamp"] = (len(stamps) + length) / fps
        tables.append(pa.table({key: _to_arrow(column) for key, column in columns.items()}))
        stamps += [stamp(id, frame) for frame in frames]
        listed.append(entry)
        total += length

    stem = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    chunk, name = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
    data_path = f"data/{stem}.parquet" if v3 else f"data/{chunk}/{name}.parquet"
    video_path = f"videos/{{video_key}}/{stem}.mp4" if v3 else f"videos/{chunk}/{{video_key}}/{name}.mp4"
    for file, (tables, stamps) in files.items():
        place = {"chunk_index": 0, "file_index": file, "episode_chunk": file // 1000, "episode_index": file}
        pq.write_table(pa.concat_tables(tables), _with_folder(root / data_path.format(**place)))
        for camera in cameras:
            path = root / video_path.format(video_key=camera, **place)
            write_video(path, [paint(number) for number in stamps], fps, **video)

    features = {
        key: {"dtype": c.dtype.name, "shape": list(c.shape[1:]) or [1], "names": (names or {}).get(key)}
        for key, c in columns.items()
    }
    picture = {"dtype": "video", "shape": [*SIZE, 3], "names": ["height", "width", "channels"]}
    info = {
        "codebase_version": version,
        "robot_type": "test_arm",
        "fps": fps,
        "total_episodes": len(episodes),
        "total_frames": total,
        "total_tasks": len(task_ids),
        "chunks_size": 1000,
        "data_path": data_path,
        "video_path": video_path,
        "features": features | dict.fromkeys(cameras, picture),
    }
    _with_folder(root / "meta/info.json").write_text(json.dumps(info, indent=4))
    if v3:
        table = pa.Table.from_pylist(listed)
        pq.write_table(table, _with_folder(root / "meta/episodes/chunk-000/file-000.parquet"))
        frame = pd.DataFrame({"task_index": list(task_ids.values())}, index=list(task_ids))
        frame.to_parquet(root / "meta/tasks.parquet")
    else:
        _write_lines(root / "meta/episodes.jsonl", listed)
        _write_lines(root / "meta/tasks.jsonl", [{"task_index": i, "task": t} for t, i in task_ids.items()])
    return root


def edit_json(path, change):
    """Rewrite a JSON file after `change` has altered its value in place."""
    value = json.loads(path.read_text(encoding="utf-8"))
    change(value)
    path.write_text(json.dumps(value, indent=4), encoding="utf-8")


def snapshot(root):
    """Every file's bytes, to show that nothing changed."""
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def _to_arrow(values):
    array = pa.array(values.reshape(-1))
    for size in reversed(values.shape[1:]):
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype="i4"), array)
    return array


def _with_folder(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
