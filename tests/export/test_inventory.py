"""All of a random source is in the copy, on the right frame, or named as left behind.

Every value that refers to a frame or an episode is made to say which one, so the copy is judged by what its
labels say of each frame, with none of the export's arithmetic.
"""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

import robolens
from tests.support.datasets import edit_json, snapshot, stamp, write_dataset
from tests.support.exports import Stored, declare, edit_rows, json_lines, with_column

FPS = 30
FILES = ["card", "calibration", "scores", "masks", "depth", "sound", "labels", "hidden"]
COLUMNS = ["wall_clock", "gripper", "done", "language", "rating", "depth_file", "partial", "blob"]
FIELDS = ["sub_tasks", "subtask_lists", "contact", "grasp_at", "success", "second_task"]


@dataclass
class Source:
    version: str
    lengths: dict
    first_task: int
    extras: set
    splits: dict
    boundaries: dict  # the first frame of each subtask
    dropped: set
    trims: dict
    format: str

    def subtask(self, id, frame):
        return f"step {sum(start <= frame for start in self.boundaries[id])}"

    def spans(self, id):
        starts = self.boundaries[id]
        return list(zip(starts, [*starts[1:], self.lengths[id]], strict=True))


@st.composite
def sources(draw):
    ids = sorted(draw(st.sets(st.integers(0, 5), min_size=2, max_size=4)))
    lengths = {id: draw(st.integers(5, 12)) for id in ids}
    trims = {
        id: tuple(sorted(draw(st.tuples(*[st.integers(0, lengths[id] - 1)] * 2))))
        for id in draw(st.sets(st.sampled_from(ids)))
    }
    first, second = sorted(draw(st.tuples(*[st.integers(0, 6)] * 2)))
    splits = {"train": f"0:{first}", "val": [id for id in ids if first <= id < second], "test": f"{second}:5"}
    return Source(
        draw(st.sampled_from(["v2.1", "v3.0"])),
        lengths,
        draw(st.integers(0, 1)),
        {*FILES, *COLUMNS, *FIELDS} - draw(st.sets(st.sampled_from(FILES + COLUMNS + FIELDS))),
        {name: splits[name] for name in sorted(draw(st.sets(st.sampled_from(list(splits)), min_size=1)))},
        {id: sorted({0, *draw(st.sets(st.integers(1, n - 1), max_size=3))}) for id, n in lengths.items()},
        draw(st.sets(st.sampled_from(ids), max_size=len(ids) - 1)),
        trims,
        draw(st.sampled_from(["v2.1", "v3.0"])),
    )


def write_source(root, source):
    episodes = {
        id: {
            "action": np.stack([stamp(id, np.arange(n))] * 2, axis=1).astype("f4"),
            "task_index": np.full(n, source.first_task),
        }
        for id, n in source.lengths.items()
    }
    write_dataset(root, episodes, version=source.version, per_file=1)
    task = {"task_index": source.first_task, "paraphrases": ["grab it"]}
    if source.version == "v3.0":
        pd.DataFrame([task], index=["pick up the cube"]).to_parquet(root / "meta/tasks.parquet")
    else:
        (root / "meta/tasks.jsonl").write_text(json.dumps(task | {"task": "pick up the cube"}))
    edit_json(root / "meta/info.json", lambda info: info.update(splits=source.splits, lab="north"))
    add_columns(root, source)
    add_fields(root, source)
    add_files(root, source)
    return root


def add_columns(root, source):
    def change(table):
        id, n = table["episode_index"][0].as_py(), len(table)
        lines = [
            {
                "content": source.subtask(id, start),
                "style": "subtask",
                "timestamp": start / FPS,
                "camera": None,
            }
            for start in source.boundaries[id]
        ]
        is_first = id == min(source.lengths)
        columns = {
            "wall_clock": (
                "wall_clock",
                pa.array((1.7e9 + np.arange(n) / FPS).astype("f4" if is_first else "f8")),
            ),
            "gripper": ("gripper", pa.array([[stamp(id, frame) / 2] for frame in range(n)])),
            "done": ("next.done", pa.array(np.arange(n) == n - 1)),
            "language": ("language_persistent", pa.array([lines] * n)),
            "rating": ("annotation.rating", pa.array(np.arange(n) % 3)),
            "depth_file": (
                "depth_file",
                pa.array([f"depth/episode_{id:06d}/{frame:03d}.png" for frame in range(n)]),
            ),
            "partial": ("partial", pa.array(["x"] * n) if is_first else None),
            "blob": ("blob", pa.array([bytes([255, frame]) for frame in range(n)])),
        }
        for name, (key, values) in columns.items():
            table = with_column(table, key, values) if name in source.extras and values else table
        return table

    edit_rows(root, change)
    if "language" in source.extras:
        declare(root, "language_persistent", dtype="language", shape=[1], names=None)


def add_fields(root, source):
    def fields(id):
        spans = source.spans(id)
        every = {
            "sub_tasks": {
                "sub_tasks": [{"start": a, "end": b, "text": source.subtask(id, a)} for a, b in spans]
            },
            "subtask_lists": {
                "dense_subtask_names": [source.subtask(id, a) for a, _ in spans],
                "dense_subtask_start_frames": [a for a, _ in spans],
                "dense_subtask_end_frames": [b - 1 for _, b in spans],
                "dense_subtask_start_times": [a / FPS for a, _ in spans],
                "dense_subtask_end_times": [(b - 1) / FPS for _, b in spans],
            },
            "contact": {"contact": [stamp(id, frame) for frame in range(source.lengths[id])]},
            "grasp_at": {"grasp_at": 3},
            "success": {"success": id % 2 == 0},
            "second_task": {"tasks": ["pick up the cube", f"nimm den Würfel {id}"]},
        }
        return {
            name: value for extra in FIELDS if extra in source.extras for name, value in every[extra].items()
        }

    if source.version == "v3.0":
        rows = pq.read_table(path := root / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
        pq.write_table(pa.Table.from_pylist([row | fields(row["episode_index"]) for row in rows]), path)
    else:
        rows = json_lines(path := root / "meta/episodes.jsonl")
        path.write_text("".join(json.dumps(row | fields(row["episode_index"])) + "\n" for row in rows))


def add_files(root, source):
    def put(extra, name, text):
        if extra in source.extras:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)

    put("card", "README.md", "---\nlicense: mit\n---\n")
    put("calibration", "meta/calibration/wrist.json", '{"fx": 600}')
    put("scores", "scores.csv", "id,score\n0,1\n")
    put("hidden", ".git/HEAD", "main")
    for id, n in source.lengths.items():
        put("sound", f"audio/chunk-000/mic/episode_{id:06d}.m4a", f"sound of {id}")
        put("labels", f"labels/ep_{id}.json", json.dumps({"episode_index": id, "of": id}))
        for frame in range(n):
            put("depth", f"depth/episode_{id:06d}/{frame:03d}.png", str(stamp(id, frame)))
        put("masks", name := f"masks/chunk-000/episode_{id:06d}.npz", "")
        if "masks" in source.extras:
            np.savez(root / name, stamp(id, np.arange(n)))
    templates = {
        "masks": {"mask_path": "masks/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.npz"},
        "sound": {
            "audio_path": "audio/chunk-{episode_chunk:03d}/{audio_key}/episode_{episode_index:06d}.m4a"
        },
    }
    for extra in templates.keys() & source.extras:
        edit_json(root / "meta/info.json", lambda info, extra=extra: info.update(templates[extra]))
    if "sound" in source.extras:
        declare(root, "mic", dtype="audio", shape=[1], names=None)


def splits_of(splits, id):
    return {
        name
        for name, split in splits.items()
        if id in (split if isinstance(split, list) else range(*map(int, split.split(":"))))
    }


def is_named(name, result, check="left_behind"):
    """Whether a finding names the item, or a pattern that takes it in."""
    words = [word.rstrip(".,") for f in result.findings if f.check == check for word in f.text.split()]
    return any(fnmatch(name, word) for word in words)


def assert_columns(source, stored, result, new, old, frames, given):
    rows = stored.table(new)
    assert stored.column(new, "action")[:, 0].tolist() == [stamp(old, frame) for frame in frames]
    for key in {"wall_clock", "annotation.rating", "blob", "gripper", "partial"} & set(given.column_names):
        if key in rows.column_names:
            expected = given[key].to_pylist()[frames.start : frames.stop]
            expected = [each[0] for each in expected] if key == "gripper" and stored.v3 else expected
            assert rows[key].to_pylist() == expected
        else:
            assert key == "partial"
            assert is_named(key, result)
    if "done" in source.extras:
        assert rows["next.done"].to_pylist() == [frame == frames[-1] for frame in frames]
    if "language" in source.extras:
        for frame, row in zip(frames, rows.to_pylist(), strict=True):
            lines = row["language_persistent"]
            spoken = [each for each in lines if np.float32(each["timestamp"]) <= row["timestamp"]]
            assert spoken[-1]["content"] == source.subtask(old, frame)
            assert [each["content"] for each in lines] == sorted({source.subtask(old, f) for f in frames})
    if {"depth_file", "depth"} <= source.extras:
        shown = [(stored.root / file).read_text() for file in rows["depth_file"].to_pylist()]
        assert shown == [str(stamp(old, frame)) for frame in frames]


def assert_fields(source, entry, result, old, frames):
    labels = [source.subtask(old, frame) for frame in frames]
    if "sub_tasks" in source.extras:
        assert [
            each["text"] for each in entry["sub_tasks"] for _ in range(each["start"], each["end"])
        ] == labels
        assert entry["sub_tasks"][0]["start"] == 0
    if "subtask_lists" in source.extras:
        for unit, rate in (("frames", 1), ("times", FPS)):
            ends = (entry[f"dense_subtask_{end}_{unit}"] for end in ("start", "end"))
            spans = list(zip(entry["dense_subtask_names"], *ends, strict=True))
            found = [
                [n for n, a, b in spans if a * rate - 1e-6 <= at <= b * rate + 1e-6]
                for at in range(len(frames))
            ]
            assert found == [[label] for label in labels]
    if "contact" in source.extras:
        assert entry["contact"] == [stamp(old, frame) for frame in frames]
    if "grasp_at" in source.extras:
        assert entry["grasp_at"] == 3
        assert len(frames) == source.lengths[old] or is_named("grasp_at", result, "copied_unchanged")
    if "success" in source.extras:
        assert entry["success"] == (old % 2 == 0)
    assert entry["tasks"] == [
        "pick up the cube",
        *[f"nimm den Würfel {old}"] * ("second_task" in source.extras),
    ]


def assert_episode_files(source, stored, result, new, old, frames):
    root, stamps = stored.root, [stamp(old, frame) for frame in frames]
    place = {"episode_chunk": 0, "episode_index": new, "audio_key": "mic"}
    if "masks" in source.extras:
        assert np.load(root / stored.info["mask_path"].format(**place))["arr_0"].tolist() == stamps
    if "depth" in source.extras:
        files = sorted((root / f"depth/episode_{new:06d}").iterdir())
        assert [(int(file.stem), int(file.read_text())) for file in files] == list(enumerate(stamps))
    is_whole = len(frames) == source.lengths[old]
    if "labels" in source.extras and is_whole:
        assert json.loads((root / f"labels/ep_{new}.json").read_text()) == {"episode_index": new, "of": old}
    elif "labels" in source.extras:
        assert is_named(f"labels/ep_{old}.json", result)
        assert not (root / f"labels/ep_{new}.json").exists()
    if "audio_path" in stored.info:
        assert is_whole
        assert (root / stored.info["audio_path"].format(**place)).read_text() == f"sound of {old}"
        assert "mic" in stored.info["features"]
    elif "sound" in source.extras:
        names = ("mic", "audio_path", f"audio/chunk-000/mic/episode_{old:06d}.m4a")
        assert all(is_named(name, result) for name in names)
        assert "mic" not in stored.info["features"]
        assert not (root / "audio").exists()


@given(sources())
def test_all_of_the_source_is_in_the_copy_on_the_right_frame_or_is_named(tmp_path_factory, source):
    root = write_source(tmp_path_factory.mktemp("random") / "arm", source)
    review = robolens.open_review(root)
    for id, trim in source.trims.items():
        review.mark(id, trim=trim)
    for id in source.dropped:
        review.mark(id, "drop")
    before = snapshot(root)
    result = robolens.export_dataset(root, root.with_name("out"), format=source.format)
    assert snapshot(root) == before

    tables = [pq.read_table(path) for path in root.glob("data/*/*.parquet")]
    given_rows = {table["episode_index"][0].as_py(): table for table in tables}
    stored, kept = Stored(result.path), [id for id in source.lengths if id not in source.dropped]
    assert len(stored.episodes) == len(kept)
    for new, old in enumerate(kept):
        first, last = source.trims.get(old, (0, source.lengths[old] - 1))
        frames = range(first, last + 1)
        assert_columns(source, stored, result, new, old, frames, given_rows[old])
        assert_fields(source, stored.episodes[new], result, old, frames)
        assert_episode_files(source, stored, result, new, old, frames)
        assert splits_of(stored.info["splits"], new) == splits_of(source.splits, old)

    copied = snapshot(result.path)
    for file, content in before.items():
        if not re.search(r"^data|episode|ep_|meta/(info|tasks|review)", name := file.as_posix()):
            assert copied.get(file) == content or is_named(name.replace("/HEAD", ""), result)
            assert copied.get(file) == content or name not in ("README.md", "meta/calibration/wrist.json")
    ids = [int(each[1]) for file in copied if (each := re.search(r"(?:episode|ep)_(\d+)", file.as_posix()))]
    assert all(id < len(kept) for id in ids)
    assert stored.info["lab"] == "north"
    if stored.v3:
        assert pq.read_table(result.path / "meta/tasks.parquet")["paraphrases"].to_pylist() == [["grab it"]]
    else:
        assert json_lines(result.path / "meta/tasks.jsonl")[0]["paraphrases"] == ["grab it"]
