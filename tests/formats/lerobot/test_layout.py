"""Datasets whose files are named by templates of their own."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robolens import RobolensError, check, open_dataset
from tests.support.datasets import CAMERA, arm_episodes, edit_json, painted, stamp, write_dataset

LENGTHS = (6, 7, 8, 9)


def renamed(root, version, data, video=None, per_file=2):
    """A dataset whose files lie where `str.format` puts them, as in LeRobot."""
    cameras = [CAMERA] if video else []
    write_dataset(root, arm_episodes(LENGTHS), version=version, cameras=cameras, per_file=per_file)
    info = json.loads((root / "meta/info.json").read_text())
    places = [{"episode_chunk": 0, "episode_index": id} for id in range(4)]
    if version == "v3.0":
        places = [{"chunk_index": 0, "file_index": file} for file in range(4 // per_file)]
    templates = {"data_path": data} | ({"video_path": video} if video else {})
    for key, template in templates.items():
        for place in places:
            old, new = (root / each.format(**place, video_key=CAMERA) for each in (info[key], template))
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
    edit_json(root / "meta/info.json", lambda info: info.update(templates))
    return root


@pytest.mark.parametrize(
    ("version", "data", "video"),
    [
        (
            "v3.0",
            "data/chunk-{chunk_index:03d}/episode_{file_index:06d}.parquet",
            "{video_key}/{file_index}.mp4",
        ),
        ("v3.0", "data/train/{file_index:0>4}.parquet", "clips/{video_key:s}-{file_index:3d}.mp4"),
        (
            "v2.1",
            "data/chunk-{episode_chunk:03d}/file-{episode_index:03d}.parquet",
            "v/{episode_index!s}.mp4",
        ),
        ("v2.1", "part-{episode_chunk}/{episode_index}.pq", None),
        ("v2.1", "{{take}}{episode_index}.parquet", None),
    ],
)
def test_the_files_are_where_the_templates_put_them(tmp_path, version, data, video):
    root = renamed(tmp_path, version, data, video)
    (root / "meta/episodes.jsonl").touch()  # in v3.0, left from an earlier layout
    dataset = open_dataset(root)
    assert (dataset.format, [each.length for each in dataset.episodes.values()]) == (version, list(LENGTHS))
    findings = [each for each in check(dataset) if video or "the dataset has no cameras" not in each.message]
    assert {each.check for each in findings} <= {"stats_missing"}
    if video:
        assert painted(dataset.pictures(3, CAMERA).picture(5)) == stamp(3, 5)


def test_a_v3_template_needs_no_field(tmp_path):
    root = renamed(tmp_path, "v3.0", "data/train/all.parquet", "videos/{video_key}.mp4", per_file=4)
    assert check(root).ok
    assert painted(open_dataset(root).pictures(2, CAMERA).picture(1)) == stamp(2, 1)


@pytest.mark.parametrize(("version", "field"), [("v3.0", "episode_index"), ("v2.1", "file_index")])
def test_a_field_that_lerobot_does_not_fill_in_is_an_error(tmp_path, version, field):
    root = write_dataset(tmp_path, version=version)
    edit_json(root / "meta/info.json", lambda info: info.update(data_path=f"{info['data_path']}{{{field}}}"))
    assert [each.check for each in check(root) if each.severity == "error"] == ["path_template"]


def test_the_number_in_a_v3_file_s_name_is_no_episode(tmp_path):
    root = renamed(tmp_path, "v3.0", "data/chunk-000/episode_{file_index:06d}.parquet")
    (root / "data/chunk-000/episode_000001.parquet").write_bytes(b"")
    assert [each.episodes for each in open_dataset(root).findings] == [(2, 3)]


def test_task_text_that_is_not_the_index_is_found_under_any_template(tmp_path):
    root = renamed(tmp_path, "v3.0", "data/chunk-000/episode_{file_index:06d}.parquet")
    pq.write_table(
        pa.table({"task_index": np.arange(1), "task": ["pick up the cube"]}), root / "meta/tasks.parquet"
    )
    assert "task_text_column" in {each.check for each in check(root)}


def test_another_storage_format_is_refused_by_name(tmp_path):
    root = write_dataset(tmp_path, version="v3.0")
    edit_json(root / "meta/info.json", lambda info: info.update(storage_format="lerobot"))
    assert len(open_dataset(root).episodes) == 4
    edit_json(root / "meta/info.json", lambda info: info.update(storage_format="lance"))
    with pytest.raises(RobolensError, match="'lance' for \"storage_format\""):
        open_dataset(root)
