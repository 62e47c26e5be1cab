import pytest

from tests.support.datasets import CAMERA, arm_episodes, edit_json, snapshot, write_dataset
from tests.support.exports import Stored

SIDE = "observation.images.side"


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "arm", arm_episodes([6] * 4), cameras=[CAMERA, SIDE])


def video(root, episode):
    return root / f"videos/chunk-000/{CAMERA}/episode_{episode:06d}.mp4"


def test_it_prints_the_new_ids_and_what_it_left_out(cli, root, tmp_path):
    cli("mark", root, "1", "drop")
    (tmp_path / "out").mkdir()
    result = cli("export", root, tmp_path / "out", "--format", "V3.0", "--json")
    assert (result.json["episodes"], result.json["format"]) == ({"0": 0, "2": 1, "3": 2}, "v3.0")
    assert "episode 1 (marked drop)" in result.stderr
    assert "v2.1, 4 episodes, 24 frames" in cli("export", root, tmp_path / "all", "--all").stdout


@pytest.mark.parametrize(
    ("out", "options", "words"),
    [
        ("taken", [], "already has content"),
        ("taken/file", [], "already has content"),
        ("arm", [], "lies inside"),
        ("arm/meta/../new/copy", [], "lies inside"),
        ("out", ["--format", "v2.0"], "Choose from: v2.1, v3.0"),
        ("out", ["--camera", "wrist"], SIDE),
        ("out", ["--episodes", "9"], "no episode 9"),
    ],
)
def test_refusals_change_nothing(cli, root, tmp_path, out, options, words):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/file").write_text("mine")
    before = snapshot(tmp_path), set(tmp_path.rglob("*"))
    assert words in cli("export", root, tmp_path / out, *options, exit_code=2).stderr
    assert (snapshot(tmp_path), set(tmp_path.rglob("*"))) == before


def test_it_names_the_kept_episodes_without_video_and_each_way_out_works(cli, root, tmp_path):
    video(root, 0).unlink()
    video(root, 2).write_bytes(b"")
    video(root, 3).unlink()
    cli("mark", root, "3", "drop")
    message = cli("export", root, tmp_path / "out", exit_code=2).stderr
    for words in (
        "is missing for episode 0.",
        "is empty for episode 2.",
        "DATASET 0,2 drop",
        f"--camera {SIDE}",
    ):
        assert words in message
    assert list(tmp_path.iterdir()) == [root]

    cli("export", root, tmp_path / "blind", "--no-videos")
    cli("export", root, tmp_path / "side", "--camera", SIDE)
    cli("mark", root, "0,2", "drop")
    cli("export", root, tmp_path / "out")
    for name, cameras in {"blind": [], "side": [SIDE], "out": [CAMERA, SIDE]}.items():
        assert [key for key in Stored(tmp_path / name).info["features"] if "images" in key] == cameras
        cli("check", tmp_path / name)


def test_a_video_too_short_for_its_rows_serves_only_a_trim_within_it(cli, root, tmp_path):
    short = write_dataset(tmp_path / "short", arm_episodes([4]), cameras=[CAMERA])
    video(short, 0).replace(video(root, 0))
    assert "no picture" in cli("export", root, tmp_path / "out", exit_code=2).stderr
    cli("mark", root, "0", "keep", "--trim", "0:3")
    assert cli("export", root, tmp_path / "out", "--json").json["frames"] == 22


def test_a_video_that_does_not_decode_is_named(cli, root, tmp_path):
    content = video(root, 1).read_bytes()
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    video(root, 1).write_bytes(content[: end - 100] + b"\xff" * 100 + content[end:])
    assert start < end - 100
    message = cli("export", root, tmp_path / "out", exit_code=2).stderr
    assert "episode_000001.mp4" in message
    assert not (tmp_path / "out").exists()


def test_lost_rows_need_consent(cli, root, tmp_path):
    (root / "data/chunk-000/episode_000001.parquet").write_bytes(b"PAR1")
    assert "--allow-partial" in cli("export", root, tmp_path / "out", exit_code=2).stderr
    cli("export", root, tmp_path / "some", "--episodes", "2-3")
    result = cli("export", root, tmp_path / "out", "--allow-partial", "--json")
    assert list(result.json["episodes"]) == ["0", "2", "3"]
    assert "episode_000001.parquet" in result.stderr


def test_a_cameras_name_never_leads_outside_the_copy(cli, root, tmp_path):
    edit_json(root / "meta/info.json", lambda info: info["features"].update({"../../x": {"dtype": "video"}}))
    assert "cannot name a folder" in cli("export", root, tmp_path / "out", exit_code=2).stderr


def test_a_tilde_before_no_users_name_is_part_of_the_path(cli, root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("mark", root, "1", "drop", "--review", "~drafts.jsonl")
    assert cli("marks", root, "--review", "~drafts.jsonl", "--json").json["kept"] == [0, 2, 3]
    result = cli("export", root, "~copy", "--review", "~drafts.jsonl", "--no-videos", "--json")
    assert result.json["episodes"] == {"0": 0, "2": 1, "3": 2}
