import json
import shutil
import subprocess
import sys
import threading
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens.formats.lerobot.writing import dataset_spec, dataset_writer
from tests.support.datasets import CAMERA, arm_episodes, edit_json, snapshot, write_dataset
from tests.support.exports import Stored, declare, edit_rows, json_lines, with_column

FORMATS = ["v2.1", "v3.0"]
TASKS = {2: "lift", 5: "push", 6: "放下", 9: "lift"}
KEPT = {2: slice(0, 40), 6: slice(4, 21), 9: slice(0, 47)}


def varied_episodes():
    episodes = dict(zip(TASKS, arm_episodes().values(), strict=True))
    for id, columns in episodes.items():
        length = len(columns["action"])
        columns["pose"] = np.random.default_rng(id).normal(size=(length, 2, 3))
        columns["next.done"] = np.arange(length) == length - 1
        columns["clock"] = np.arange(length) + 2**60
    return episodes


@pytest.fixture
def source(tmp_path):
    return write_dataset(tmp_path / "arm")


@pytest.fixture(scope="module", params=[(a, b) for a in FORMATS for b in FORMATS], ids="-to-".join)
def cleaned(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cleaned")
    root = write_dataset(folder / "arm", varied_episodes(), version=request.param[0], tasks=TASKS)
    review = robolens.open_review(root)
    review.mark(5, "drop")
    review.mark(6, "keep", trim=(4, 20))
    result = robolens.export_dataset(root, folder / "out", format=request.param[1])
    return result, Stored(result.path)


def test_the_kept_rows_come_through_with_their_types(cleaned):
    _, stored = cleaned
    for new, (old, frames) in enumerate(KEPT.items()):
        for key, values in varied_episodes()[old].items():
            expected = values[frames]
            if key == "next.done":
                expected[-1] = True
            np.testing.assert_array_equal(stored.column(new, key), expected)
            assert stored.info["features"][key]["dtype"] == values.dtype.name


def test_everything_counts_from_0_again(cleaned):
    result, stored = cleaned
    frames = np.concatenate([np.arange(40), np.arange(17), np.arange(47)])
    assert stored.rows["index"].to_pylist() == list(range(104))
    assert stored.rows["frame_index"].to_pylist() == frames.tolist()
    assert stored.rows["episode_index"].to_pylist() == [0] * 40 + [1] * 17 + [2] * 47
    np.testing.assert_array_equal(stored.rows["timestamp"], (frames / 30).astype("f4"), strict=True)
    assert [stored.info[f"total_{what}"] for what in ("episodes", "frames", "tasks")] == [3, 104, 3]
    assert set(stored.rows.column_names) == set(stored.info["features"])
    assert result.episodes == {2: 0, 6: 1, 9: 2}
    assert [f for f in robolens.check(result.path) if f.severity == "error"] == []


def test_each_episode_keeps_its_task(cleaned):
    _, stored = cleaned
    assert [entry["tasks"] for entry in stored.episodes] == [["lift"], ["放下"], ["lift"]]
    assert [stored.tasks[stored.column(id, "task_index")[0]] for id in range(3)] == ["lift", "放下", "lift"]


def test_statistics_are_those_of_the_kept_frames(cleaned):
    _, stored = cleaned
    poses = [varied_episodes()[id]["pose"][frames] for id, frames in KEPT.items()]
    if stored.v3:  # LeRobot pools all axes but the last
        poses = [each.reshape(-1, 3) for each in poses]
    pooled = np.concatenate(poses)
    for name, true in {"std": pooled.std(0), "q01": np.quantile(pooled, 0.01, 0), "count": [104]}.items():
        np.testing.assert_allclose(stored.stats["pose"][name], true)
    if stored.v3:
        own = {name.rpartition("/")[2]: v for name, v in stored.episodes[1].items() if "stats/pose/" in name}
        np.testing.assert_allclose(own["q90"], np.quantile(poses[1], 0.9, 0))
    else:
        own = json_lines(stored.root / "meta/episodes_stats.jsonl")[1]["stats"]["pose"]
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(own[name], getattr(poses[1], name)(0))
    assert own["count"] == [17]


def test_the_map_of_ids_is_written_as_version_1_has_it(cleaned):
    result, _ = cleaned
    sample = Path(__file__).with_name("samples") / "robolens_export-1.json"
    assert json.loads((result.path / "meta/robolens_export.json").read_text()) == json.loads(
        sample.read_text()
    )
    marks = robolens.open_review(result.path).marks
    assert {id: (mark.verdict, mark.trim) for id, mark in marks.items()} == {1: ("keep", None)}
    assert result.to_frame().loc[6].tolist() == [1, (4, 20)]


@pytest.mark.parametrize("format", FORMATS)
def test_files_and_chunks_roll_over(source, tmp_path, monkeypatch, format):
    monkeypatch.setitem(dataset_spec.FILE_MB, "data", 0)
    for module in (dataset_spec, dataset_writer):
        monkeypatch.setattr(module, "CHUNK_SIZE", 3)
    out = robolens.export_dataset(source, tmp_path / "out", format=format).path
    assert [path.parent.name[-1] for path in sorted(out.glob("data/*/*"))] == list("0001")
    assert [f for f in robolens.check(out) if f.severity != "note"] == []


def test_task_ids_with_gaps_are_closed_up_in_annotations_too(tmp_path):
    episodes = arm_episodes([3, 3])
    for id, columns in episodes.items():
        columns |= {"task_index": np.full(3, [7, 2][id]), "annotation.human.validity": np.array([9, 9, 2])}
    root = write_dataset(tmp_path / "arm", episodes)
    lines = [{"task_index": id, "task": text} for id, text in {9: "valid", 2: "push", 7: "lift"}.items()]
    (root / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, lines)))
    stored = Stored(robolens.export_dataset(root, tmp_path / "out", format="v3.0").path)
    assert [stored.tasks[id] for id in stored.rows["task_index"].to_pylist()] == ["lift"] * 3 + ["push"] * 3
    assert [stored.tasks[id] for id in stored.column(0, "annotation.human.validity")] == [
        "valid",
        "valid",
        "push",
    ]


def test_columns_as_other_tools_write_them_are_kept(source, tmp_path):
    def change(table):
        count = len(table)
        table = with_column(table, "action", table["action"].cast(pa.large_list(pa.float64())))
        table = with_column(table, "remark", pa.array(["é"] * count).dictionary_encode())
        table = with_column(table, "tags", pa.array([["a", "b"]] * count))
        table = with_column(table, "grade", pa.array([None, *range(1, count)]))
        return table.drop_columns("frame_index").replace_schema_metadata({"huggingface": '{"_type": "List"}'})

    edit_rows(source, change)
    declare(source, "grade", dtype="int64", shape=[1])
    result = robolens.export_dataset(source, tmp_path / "out", format="v3.0")
    assert [each.feature for each in result.findings if each.check == "undeclared_column"] == ["tags"]
    stored = Stored(result.path)
    second = stored.rows.slice(1, 1).to_pylist()[0]
    assert [second[key] for key in ("remark", "tags", "grade", "frame_index")] == ["é", ["a", "b"], 1, 1]
    assert stored.rows["grade"].null_count == 4
    assert (stored.info["features"]["action"]["dtype"], stored.rows.schema.metadata) == ("float64", None)


def test_values_that_are_not_finite_stay_in_the_rows_and_out_of_the_statistics(tmp_path):
    episodes = arm_episodes([5])
    episodes[0]["action"][2, 0], episodes[0]["action"][:, 1] = np.inf, np.nan
    result = robolens.export_dataset(write_dataset(tmp_path / "arm", episodes), tmp_path / "out")
    np.testing.assert_array_equal(Stored(result.path).column(0, "action"), episodes[0]["action"])
    own = json_lines(result.path / "meta/episodes_stats.jsonl")[0]["stats"]["action"]
    assert own["mean"][:2] == pytest.approx([episodes[0]["action"][[0, 1, 3, 4], 0].mean(), 0])
    assert "NaN" not in (result.path / "meta/stats.json").read_text()
    assert any(finding.feature == "action" for finding in result.findings)


def test_other_metadata_is_copied_or_named(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3] * 4), cameras=[CAMERA])
    modality = {"state": {"arm": {"start": 0, "end": 3}}, "video": {"top": {}}}
    (root / "meta/modality.json").write_text(json.dumps(modality), encoding="utf-16")
    (root / "meta/relative_stats.json").write_text("{}")
    (root / "LICENSE").write_text("MIT")
    edit_json(
        root / "meta/info.json", lambda info: info.update(lab="A", splits={"train": "0:3", "test": "3:4"})
    )
    listed = [
        entry | {"success": id % 2 == 0} for id, entry in enumerate(json_lines(root / "meta/episodes.jsonl"))
    ]
    (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, listed)))

    result = robolens.export_dataset(root, tmp_path / "out", format="v3.0", episodes="0,2-3")
    stored = Stored(result.path)
    assert json.loads((result.path / "meta/modality.json").read_text()) == modality
    assert (stored.info["lab"], stored.info["splits"]) == ("A", {"train": "0:2", "test": "2:3"})
    assert [entry["success"] for entry in stored.episodes] == [True, True, False]
    assert (result.path / "LICENSE").read_text() == "MIT"
    assert result.findings[-1].message.endswith(": meta/relative_stats.json.")
    blind = robolens.export_dataset(root, tmp_path / "blind", cameras=[]).path
    assert json.loads((blind / "meta/modality.json").read_text()) == modality | {"video": {}}


def test_rows_of_another_width_stop_it_and_leave_nothing(source, tmp_path):
    def change(table):
        narrow = pa.array([[0.0]] * len(table), table["action"].type)
        return with_column(table, "action", narrow) if table["episode_index"][0].as_py() == 2 else table

    edit_rows(source, change)
    with pytest.raises(robolens.RobolensError, match="action cannot be copied for episode 2"):
        robolens.export_dataset(source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]
    robolens.open_review(source).mark(2, "drop")
    assert list(robolens.export_dataset(source, tmp_path / "out").episodes) == [0, 1, 3]


def test_it_reports_progress_and_can_be_cancelled(source, tmp_path):
    cancel = threading.Event()

    def progress(label, done, total):
        if (label, done, total) == ("Writing rows", 2, 4):
            cancel.set()

    with (
        robolens.running(progress=progress, cancel=cancel),
        pytest.raises(robolens.RobolensError, match="Cancel"),
    ):
        robolens.export_dataset(source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_a_killed_export_leaves_no_dataset_and_the_next_clears_up(source, tmp_path):
    before = snapshot(source)
    program = (
        "import os, sys, robolens\n"
        "with robolens.running(progress=lambda label, *_: label == 'Writing rows' and os._exit(9)):\n"
        "    robolens.export_dataset(*sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", program, source, tmp_path / "out"]).returncode == 9
    assert not (tmp_path / "out").exists()
    robolens.export_dataset(source, tmp_path / "out")
    assert (sorted(path.name for path in tmp_path.iterdir()), snapshot(source)) == (["arm", "out"], before)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("g1_bottle", {"episodes": "1-2"}),
        ("gr1_pick_place", {"episodes": "0,3", "cameras": ["observation.images.ego_view"]}),
        ("dual_arm_open", {"episodes": "0,4"}),
        ("piper_grape", {"cameras": []}),
    ],
)
def test_real_datasets_convert(test_data, tmp_path, name, options):
    source = robolens.open_dataset(test_data / "real" / name)
    format = "v2.1" if source.format == "v3.0" else "v3.0"
    result = robolens.export_dataset(source, tmp_path / "out", format=format, **options)
    copy = robolens.open_dataset(result.path)
    assert [f for f in robolens.check(copy) if f.severity == "error"] == []
    old, new = max(result.episodes.items())
    for key in set(source.numeric_keys) - {"timestamp", "index", "episode_index"}:
        np.testing.assert_array_equal(copy.read(new)[key], source.read(old)[key], strict=True)
    last = source.episodes[old].length - 1
    for camera in copy.cameras:
        with source.pictures(old, camera) as given, copy.pictures(new, camera) as copied:
            np.testing.assert_array_equal(copied.picture(last), given.picture(last))


@pytest.fixture(scope="module")
def mutable(tmp_path_factory):
    root = write_dataset(tmp_path_factory.mktemp("mutable") / "arm", arm_episodes([3, 3]), cameras=[CAMERA])
    (root / "meta/modality.json").write_text(json.dumps({"video": {"top": {}}}))
    return root


PLACES = [
    ("info.json", "splits"),
    ("info.json", "features", "timestamp"),
    *(
        ("info.json", "features", key, name)
        for key in ("action", CAMERA)
        for name in ("dtype", "shape", "names", "info")
    ),
    ("modality.json", "video"),
    ("modality.json", "video", "top"),
    ("episodes.jsonl", "extra"),
]
ODD = [
    None,
    0,
    -1,
    2.5,
    "",
    "image",
    "string",
    "language",
    "int8",
    "float128",
    [],
    [0],
    [3, 1],
    {},
    {"a": "0:1", "b": []},
]


@given(st.sampled_from(PLACES), st.sampled_from(ODD), st.sampled_from(FORMATS))
def test_odd_metadata_gives_a_sound_copy_or_one_of_our_errors(mutable, tmp_path_factory, place, odd, format):
    root = shutil.copytree(mutable, tmp_path_factory.mktemp("odd") / "arm")
    path = root / "meta" / place[0]
    document = json_lines(path)[0] if path.suffix == ".jsonl" else json.loads(path.read_text())
    reduce(getitem, place[1:-1], document)[place[-1]] = odd
    path.write_text(json.dumps(document))
    try:
        out = robolens.export_dataset(root, root.with_name("out"), format=format).path
    except robolens.RobolensError:
        assert list(root.parent.iterdir()) == [root]
    else:
        stored = Stored(out)
        np.testing.assert_array_equal(
            stored.column(1, "action").reshape(3, 3), arm_episodes([3, 3])[1]["action"]
        )
        assert robolens.open_dataset(out).findings == ()
