"""Metadata as people really have it."""

import io
import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import robolens
from robolens.errors import MissingPictureError
from tests.support.datasets import CAMERA, arm_episodes, edit_json, paint, painted, stamp, write_dataset

TASKS = {0: "つかむ 🤖", 1: "put it down", 2: "つかむ 🤖", 3: "<b>wave</b>"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("arm"), tasks=TASKS, cameras=[CAMERA])


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "my données 数据")


def assert_sound(root):
    dataset = robolens.open_dataset(root)
    assert not dataset.findings
    assert {id: each.tasks for id, each in dataset.episodes.items()} == {id: (t,) for id, t in TASKS.items()}
    assert (dataset.fps, dataset.features["action"].shape) == (30, (3,))
    with dataset.pictures(2, CAMERA) as pictures:
        assert painted(pictures.picture(17)) == stamp(2, 17)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_line_ends_and_blank_lines_change_nothing(root, encoding):
    for file in (root / "meta").iterdir():
        lines = file.read_text().splitlines()
        if file.suffix == ".jsonl":
            lines = [json.dumps(json.loads(line), ensure_ascii=False) for line in reversed(lines)]
        file.write_bytes("\r\n\r\n".join(lines).encode(encoding))
    assert_sound(root)


def test_numbers_as_text_and_backslashes_change_nothing(root):
    def change(info):
        info.update(fps="30", chunks_size=1000.0, codebase_version="V2.1")
        info.update({key: info[key].replace("/", "\\") for key in ("data_path", "video_path")})
        info["features"]["action"]["shape"] = ["3.0"]

    edit_json(root / "meta/info.json", change)
    listing = root / "meta/episodes.jsonl"
    listing.write_text(listing.read_text().replace('"episode_index": 2', '"episode_index": "2"'))
    assert_sound(root)


@pytest.mark.parametrize("place", ["meta", "meta/info.json", ".."])
def test_a_path_near_the_dataset_finds_it(root, place):
    assert robolens.open_dataset(root / place).root == root


def test_a_folder_of_several_datasets_lists_them(root):
    shutil.copytree(root, root.with_name("second"))
    with pytest.raises(robolens.RobolensError, match=r"holds 2 datasets.*second"):
        robolens.open_dataset(root.parent)


def test_a_snapshot_of_links_opens_under_its_repo_id(original, tmp_path):
    snapshot = tmp_path / "datasets--lab--arm/snapshots/abc"
    try:
        shutil.copytree(
            original, snapshot, copy_function=lambda source, link: type(snapshot)(link).symlink_to(source)
        )
    except OSError:
        pytest.skip("this user may not make links")
    assert_sound(snapshot)
    assert robolens.open_dataset(snapshot).name == "lab/arm"


@pytest.mark.parametrize(
    "template",
    [
        "../outside/{episode_index}.mp4",
        "{outside}/{episode_index}.mp4",
        "{episode_index.__class__}",
        "{episode_index:999999999d}",
    ],
)
def test_a_template_never_reaches_outside(root, template):
    outside = root.with_name("outside")
    outside.mkdir()
    shutil.copy(next(root.rglob("episode_000000.mp4")), outside / "2.mp4")
    edit_json(
        root / "meta/info.json",
        lambda info: info.update(video_path=template.replace("{outside}", str(outside))),
    )
    assert_sound(root)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ([["a", "b", "c"]], ("a", "b", "c")),
        ({"arm": ["a", "b"], "hand": ["c"]}, ("a", "b", "c")),
        ({"c": 2, "a": 0, "b": 1}, ("a", "b", "c")),
        (["a", "a", "c"], ("a[0]", "a[1]", "c[2]")),
        (["a"], ("action[0]", "action[1]", "action[2]")),
        (None, ("action[0]", "action[1]", "action[2]")),
    ],
)
def test_every_dimension_gets_a_label_of_its_own(root, names, labels):
    edit_json(root / "meta/info.json", lambda info: info["features"]["action"].update(names=names))
    assert robolens.open_dataset(root).features["action"].labels == labels


def test_a_broken_line_costs_only_itself(root):
    with (root / "meta/tasks.jsonl").open("a") as file:
        file.write('{"task_index": 3, "ta')
    dataset = robolens.open_dataset(root)
    assert len(dataset.tasks) == 3
    assert [f.message for f in dataset.findings] == [
        "meta/tasks.jsonl, line 4, is not valid JSON and is skipped."
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"fps":\n}', "line 2"),
        ("[]", '"features"'),
        ('{"features": {}}', '"fps"'),
        ("[" * 9999, "nests deeper"),
    ],
    ids=["empty", "no value", "list", "no fps", "deep"],
)
def test_a_bad_info_file_is_named_with_the_cause(root, text, cause):
    (root / "meta/info.json").write_text(text)
    with pytest.raises(robolens.RobolensError, match=rf"info\.json.*{cause}"):
        robolens.open_dataset(root)


def test_overlapping_windows_never_show_a_neighbours_picture(tmp_path):
    root = write_dataset(tmp_path, arm_episodes((20, 20)), version="v3.0", cameras=[CAMERA])
    longer = write_dataset(tmp_path / "longer", arm_episodes((25, 20)), version="v3.0")
    shutil.copytree(longer / "data", root / "data", dirs_exist_ok=True)
    listing = next(root.glob("meta/episodes/*/*.parquet"))
    pd.read_parquet(listing).assign(**{f"videos/{CAMERA}/to_timestamp": [25 / 30, 40 / 30]}).to_parquet(
        listing
    )
    with robolens.open_dataset(root).pictures(0, CAMERA) as pictures:
        assert painted(pictures.picture(19)) == stamp(0, 19)
        with pytest.raises(MissingPictureError):
            pictures.picture(20)


def test_pictures_stored_in_parquet_follow_their_rows(tmp_path):
    def encoded(episode, frame):
        Image.fromarray(paint(stamp(episode, frame))).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue(), "path": None}

    root = write_dataset(tmp_path, version="v3.0", per_file=9)
    table = pq.read_table(file := next(root.glob("data/*/*.parquet")))
    stills = map(encoded, table["episode_index"].to_pylist(), table["frame_index"].to_pylist())
    pq.write_table(table.append_column("wrist", pa.array(stills))[::-1], file)
    edit_json(
        root / "meta/info.json",
        lambda info: info["features"].update(wrist={"dtype": "image", "shape": [96, 128, 3]}),
    )
    pictures = robolens.open_dataset(root).pictures(1, "wrist")
    assert [painted(pictures.picture(frame)) for frame in (54, 0, 9)] == [
        stamp(1, frame) for frame in (54, 0, 9)
    ]


def test_a_language_column_that_is_always_empty_stays_language(tmp_path):
    root = write_dataset(tmp_path, version="v3.0")
    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.append_column("language_events", pa.array([[]] * len(table))), path)
    entry = {"dtype": "language", "shape": [1]}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(language_events=entry))
    dataset = robolens.open_dataset(root)
    assert (dataset.features["language_events"].dtype, dataset.findings) == ("language", ())


def test_many_missing_files_are_one_finding(tmp_path):
    root = write_dataset(tmp_path, arm_episodes([5] * 14))
    for file in sorted(root.glob("data/*/*.parquet"))[2:]:
        file.unlink()
    [finding] = robolens.open_dataset(root).findings
    assert (finding.check, finding.episodes) == ("missing_file", tuple(range(2, 14)))
    assert "12 data files are missing" in finding.message
