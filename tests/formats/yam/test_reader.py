import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import robolens
from robolens.errors import MissingPictureError
from tests.support.datasets import paint, painted, snapshot
from tests.support.mutations import json_values, spoilt
from tests.support.recordings import PREFIX, STATE, Take, arm_takes, write_raw

TAKES = arm_takes((8, 6, 7))
NPZ = "0002/lowdim/head/0000000003.npz"


@pytest.fixture
def raw(tmp_path):
    return write_raw(tmp_path / "録画 raw", TAKES)


def test_an_episode_has_a_row_for_each_frame_but_its_last(raw):
    before = snapshot(raw)
    dataset = robolens.open_dataset(raw, fps=10)
    assert (dataset.format, dataset.fps) == ("raw", 10)
    assert [(e.id, e.length, e.tasks) for e in dataset.episodes.values()] == [
        (0, 7, ("fold towel 0",)),
        (1, 5, ("fold towel 1",)),
        (2, 6, ("fold towel 0",)),
    ]
    rows = dataset.read(1)
    np.testing.assert_array_equal(rows[STATE], TAKES[1].joints[:-1])
    np.testing.assert_array_equal(rows["action"], TAKES[1].joints[1:])
    np.testing.assert_allclose(rows["timestamp"][:, 0], np.arange(5) / 10)
    assert rows["index"][:, 0].tolist() == [7, 8, 9, 10, 11]
    assert dataset.tasks[rows["task_index"][0, 0]] == "fold towel 1"
    assert not dataset.findings
    assert snapshot(raw) == before


def test_info_stats_rank_and_check_take_a_recording(raw, cli):
    assert cli("info", raw, "--json").json["fps"] == 30
    actions = np.concatenate([take.joints[1:] for take in TAKES])
    np.testing.assert_allclose(
        cli("stats", raw, "--json").json["action"]["q99"], np.quantile(actions, 0.99, axis=0)
    )
    assert len(cli("rank", raw, "--json").json["episodes"]) == 3
    assert cli("check", raw, "--json").json["ok"]


def test_folders_count_in_text_order_and_others_are_passed_over(tmp_path):
    raw = write_raw(tmp_path / "raw", TAKES, names=["9", "10", "calibration"])
    for stray in (".DS_Store", "11", "9/lowdim/head/._0000000002.npz"):
        (raw / stray).write_bytes(b"\0\5")
    dataset = robolens.open_dataset(raw)
    assert [episode.length for episode in dataset.episodes.values()] == [5, 7]
    assert not dataset.findings


def test_each_frame_shows_its_own_picture_or_says_why_not(tmp_path):
    pictures = np.stack([paint(number) for number in range(5)])
    raw = write_raw(tmp_path / "raw", [Take(np.ones((5, 2)), {"top": pictures})])
    folder = raw / "0001/rgb/top"
    (folder / "0000000001.jpg").unlink()
    (folder / "0000000002.jpg").write_bytes(b"\xff\xd8 cut")
    (folder / "0000000003.jpg").unlink()
    Image.fromarray(pictures[3]).save(folder / "003.PNG")
    dataset = robolens.open_dataset(raw)
    assert dataset.features[PREFIX + "top"].shape == (96, 128, 3)
    with dataset.pictures(0, PREFIX + "top") as source:
        assert [painted(source.picture(frame)) for frame in (0, 3)] == [0, 3]
        for frame, why in [(1, "missing"), (2, "damaged")]:
            with pytest.raises(MissingPictureError, match=why):
                source.picture(frame)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:99]), "cut short"),
        (lambda path: np.savez(path, joints=np.ones(13)), "13 values in 'joints' where others have 14"),
        (lambda path: np.savez(path, joints=np.array([{}] * 14)), "object array"),
    ],
)
def test_a_bad_npz_costs_its_own_frame_alone(raw, cli, spoil, why):
    spoil(raw / NPZ)
    expected = TAKES[1].joints[:-1].copy()
    expected[3] = np.nan
    np.testing.assert_array_equal(robolens.open_dataset(raw).read(1)[STATE], expected)
    findings = cli("stats", raw, "--json", exit_code=1).json["__findings__"]
    [finding] = [each for each in findings if each.get("path") == str(raw / NPZ)]
    assert why in finding["message"]
    assert (finding["episode"], finding["frames"]) == (1, [3, 3])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("frames", "prompt"), [("6", "たたむ"), (6.0, ["たたむ", "fold"])])
def test_metadata_may_be_saved_as_people_save_it(raw, encoding, frames, prompt):
    text = json.dumps({"num_frames": frames, "language": {"prompt": prompt}}, indent=1, ensure_ascii=False)
    (raw / "0002/metadata.json").write_text(text, encoding, newline="\r\n")
    dataset = robolens.open_dataset(raw)
    assert (dataset.episodes[1].length, dataset.episodes[1].tasks, dataset.findings) == (5, ("たたむ",), ())


@pytest.mark.parametrize("text", [None, "{", "[]", '{"num_frames": "many"}', '{"num_frames": 1000000000}'])
def test_without_sound_metadata_the_frames_are_counted_from_the_files(raw, text):
    path = raw / "0002/metadata.json"
    path.unlink() if text is None else path.write_text(text)
    dataset = robolens.open_dataset(raw)
    assert dataset.episodes[1].length == 5
    assert [(each.severity, each.path) for each in dataset.findings] == [("error", str(path))]


def test_a_stray_frame_number_allocates_nothing(raw):
    (raw / "0002/metadata.json").write_text('{"num_frames": 1000000000}')
    (raw / NPZ).rename(raw / "0002/lowdim/head/0999999999.npz")
    assert robolens.open_dataset(raw).episodes[1].length == 5


def test_a_frame_rate_must_be_positive(raw, cli):
    assert "above 0" in cli("info", raw, "--fps", 0, exit_code=2).stderr


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return write_raw(tmp_path_factory.mktemp("mutated") / "raw", TAKES[:2])


@given(
    spoilt(b'{"num_frames": 6, "language": {"prompt": ["fold"]}}')
    | st.fixed_dictionaries(
        {"num_frames": json_values, "language": json_values | st.fixed_dictionaries({"prompt": json_values})}
    ).map(lambda value: json.dumps(value).encode())
)
def test_spoilt_metadata_is_the_truth_or_a_finding(scratch, data):
    (scratch / "0002/metadata.json").write_bytes(data)
    dataset = robolens.open_dataset(scratch)
    blocks = [block for part in dataset.parts() for block in part.blocks([STATE])]
    np.testing.assert_array_equal(blocks[0][STATE], TAKES[0].joints[:-1])
    if not dataset.findings and not blocks[1].findings:
        np.testing.assert_array_equal(blocks[1][STATE], TAKES[1].joints[:-1])


def test_what_the_dataset_does_not_show_is_listed(raw):
    assert robolens.open_dataset(raw).unread_content() == ["the array 'gripper_force' of the npz files"]
    others = ["README.md", "0001/depth", "0002/lowdim/wrist", "0003/lowdim/head/notes.txt"]
    for name in others:
        (raw / name).touch()
    language = {"prompt": ["fold", "fold it"], "locale": "en"}
    (raw / "0001/metadata.json").write_text(json.dumps({"num_frames": 8, "language": language, "site": 2}))
    assert robolens.open_dataset(raw).unread_content() == [
        *others,
        "the array 'gripper_force' of the npz files",
        "the metadata.json field language.locale",
        "the metadata.json field site",
        "the prompts after an episode's first",
    ]
