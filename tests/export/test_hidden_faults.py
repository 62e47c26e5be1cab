import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import robolens
from tests.support.datasets import CAMERA, arm_episodes, edit_json, paint, write_dataset, write_video


def test_episodes_that_share_pictures_are_refused_even_alone(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes((20, 20, 20)), version="v3.0", cameras=[CAMERA])
    listing = next(root.glob("meta/episodes/*/*.parquet"))
    starts = np.array([0, 25, 40]) / 30
    window = {f"videos/{CAMERA}/from_timestamp": starts, f"videos/{CAMERA}/to_timestamp": starts + 20 / 30}
    pd.read_parquet(listing).assign(**window).to_parquet(listing)
    with pytest.raises(
        robolens.RobolensError, match="overlap for episodes 1-2, so one episode shows pictures"
    ):
        robolens.export_dataset(root, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(robolens.RobolensError, match="overlap for episode 1, so one episode shows pictures"):
        robolens.export_dataset(root, tmp_path / "out", episodes=[0, 1])
    assert robolens.export_dataset(root, tmp_path / "out", episodes=[0]).episodes == {0: 0}


def test_a_mistyped_review_file_does_not_bring_dropped_episodes_back(cli, tmp_path):
    root = write_dataset(tmp_path / "arm")
    result = cli("export", root, tmp_path / "out", "--review", tmp_path / "typo.jsonl", exit_code=2)
    assert "There is no file" in result.stderr
    assert not (tmp_path / "out").exists()


def with_actions_as_text(root, episodes):
    for id in episodes:
        rows = pd.read_parquet(file := root / f"data/chunk-000/episode_{id:06d}.parquet")
        rows.assign(action=rows["action"].map(str)).to_parquet(file)
    return root


def with_column_of_episode_1(key, values):
    def write(root):
        episodes = arm_episodes((20, 20, 20))
        episodes[1][key] = values
        return write_dataset(root, episodes)

    return write


def with_rows_cut_off(root):
    write_dataset(root, arm_episodes((20, 20, 20)))
    pq.write_table(pq.read_table(file := root / "data/chunk-000/episode_000001.parquet").slice(0, 12), file)
    return root


def with_rows_cut_off_and_no_total(root):
    edit_json(with_rows_cut_off(root) / "meta/info.json", lambda info: info.pop("total_frames"))
    return root


def with_an_unlisted_episode(root):
    listing = write_dataset(root, arm_episodes((20, 20, 20))) / "meta/episodes.jsonl"
    listing.write_text("\n".join(listing.read_text().splitlines()[::2]))
    return root


def with_early_pictures(root):
    write_dataset(root, arm_episodes((20, 20, 20)), cameras=[CAMERA])
    write_video(root / f"videos/chunk-000/{CAMERA}/episode_000001.mp4", [paint(n) for n in range(26)])
    return root


FRAMES = np.arange(20)
FAULTS = {
    "timestamp_gap": with_column_of_episode_1("timestamp", ((FRAMES + 9 * (FRAMES >= 10)) / 30).astype("f4")),
    "timestamp_reversal": with_column_of_episode_1("timestamp", (FRAMES % 15 / 30).astype("f4")),
    "non_finite": with_column_of_episode_1(
        "timestamp", np.where(FRAMES == 4, np.nan, FRAMES / 30).astype("f4")
    ),
    "frame_numbers": with_column_of_episode_1("frame_index", FRAMES // 2),
    "unknown_task": with_column_of_episode_1("task_index", np.full(20, 9)),
    "episode_length": with_rows_cut_off,
    "unlisted_episode": with_an_unlisted_episode,
    "video_length": with_early_pictures,
}


def accepted_notes(root):
    findings = robolens.check(root)
    return [
        (each.severity, each.message.split()[2], each.episodes)
        for each in findings
        if each.check == "accepted_fault"
    ]


@pytest.mark.parametrize("check", FAULTS)
def test_an_error_that_the_copy_would_hide_is_refused_until_accepted_and_then_reported(cli, tmp_path, check):
    root = FAULTS[check](tmp_path / "arm")
    assert ("error", (1,)) in [
        (each.severity, each.episodes) for each in robolens.check(root) if each.check == check
    ]
    assert f"--accept {check}" in cli("export", root, tmp_path / "out", exit_code=2).stderr
    other = "video_length" if check != "video_length" else "timestamp_gap"
    cli("export", root, tmp_path / "out", "--accept", other, exit_code=2)
    assert list(tmp_path.iterdir()) == [root]

    cli("export", root, tmp_path / "others", "--episodes", "0,2")
    assert accepted_notes(tmp_path / "others") == []
    cli("export", root, tmp_path / "out", "--accept", check, "--episodes", "1-2")
    assert robolens.check(tmp_path / "out").ok
    assert accepted_notes(tmp_path / "out") == [("note", check, (0,))]


def test_an_accepted_fault_follows_its_episode_into_further_copies(tmp_path):
    first = robolens.export_dataset(
        FAULTS["timestamp_gap"](tmp_path / "arm"), tmp_path / "a", accept="timestamp_gap"
    )
    with_it = robolens.export_dataset(first.path, tmp_path / "b", episodes="1-2", format="v3.0").path
    assert accepted_notes(with_it) == [("note", "timestamp_gap", (0,))]
    assert accepted_notes(robolens.export_dataset(with_it, tmp_path / "c", episodes=1).path) == []


def test_a_trim_that_removes_the_fault_needs_no_flag(tmp_path):
    root = FAULTS["timestamp_gap"](tmp_path / "arm")
    robolens.open_review(root).mark(1, trim=(4, 19))
    with pytest.raises(robolens.RobolensError, match="between frames 9 and 10"):
        robolens.export_dataset(root, tmp_path / "out")
    robolens.open_review(root).mark(1, trim=(10, 19))
    assert robolens.export_dataset(root, tmp_path / "out").frames == 50


def test_a_clock_that_runs_at_another_rate_is_reported(tmp_path):
    root = with_column_of_episode_1("timestamp", (FRAMES / 25).astype("f4"))(tmp_path / "arm")
    findings = robolens.export_dataset(root, tmp_path / "out").findings
    assert [each.episodes for each in findings if each.check == "timestamp_drift"] == [(1,)]


def test_lost_rows_are_known_by_the_gap_in_index_too(tmp_path):
    with pytest.raises(robolens.RobolensError, match="--accept episode_length"):
        robolens.export_dataset(with_rows_cut_off_and_no_total(tmp_path / "arm"), tmp_path / "out")


def test_pictures_lost_from_a_shared_file_concern_every_episode_in_it(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes((10, 10, 10)), version="v3.0", cameras=[CAMERA])
    write_video(next(root.rglob("*.mp4")), [paint(n) for n in range(30) if n not in (3, 4)])
    with pytest.raises(robolens.RobolensError, match=r"(?s)episodes 0-1 .*--accept window_past_end"):
        robolens.export_dataset(root, tmp_path / "out", episodes="0-1")


def test_rows_in_another_episode_s_file_are_not_paired_with_a_video_unasked(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes((5, 5)), cameras=[CAMERA])
    first, second = sorted(root.glob("data/*/*"))
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0]), first.write_bytes(contents[1])
    with pytest.raises(robolens.RobolensError, match="--accept file_pointer"):
        robolens.export_dataset(root, tmp_path / "out")
    assert robolens.export_dataset(root, tmp_path / "out", cameras=[]).frames == 10


def test_two_texts_for_one_task_must_be_accepted(tmp_path):
    tasks = write_dataset(tmp_path / "arm") / "meta/tasks.jsonl"
    tasks.write_text('{"task_index": 0, "task": "wipe"}\n' + tasks.read_text())
    with pytest.raises(robolens.RobolensError, match="--accept damaged_metadata"):
        robolens.export_dataset(tmp_path / "arm", tmp_path / "out")


def test_a_wrong_length_beside_whole_rows_is_corrected(tmp_path):
    listing = write_dataset(tmp_path / "arm", arm_episodes((20, 21))) / "meta/episodes.jsonl"
    listing.write_text(listing.read_text().replace("21", "25"))
    assert not robolens.check(tmp_path / "arm").ok
    assert robolens.check(robolens.export_dataset(tmp_path / "arm", tmp_path / "out").path).ok


def test_lost_rows_are_recorded_where_they_are_allowed(cli, tmp_path):
    root = write_dataset(tmp_path / "arm")
    (root / "data/chunk-000/episode_000001.parquet").unlink()
    assert "--allow-partial" in cli("export", root, tmp_path / "out", exit_code=2).stderr
    cli("export", root, tmp_path / "out", "--allow-partial")
    assert accepted_notes(tmp_path / "out") == [("note", "missing_file", ())]


def test_a_mistyped_check_accepts_nothing(cli, tmp_path):
    result = cli(
        "export", write_dataset(tmp_path / "arm"), tmp_path / "out", "--accept", "timestamp_gaps", exit_code=2
    )
    assert "Did you mean 'timestamp_gap'?" in result.stderr


def test_a_real_clock_with_gaps_needs_one_flag(cli, test_data, tmp_path):
    arguments = ("export", test_data / "real/cr5_banana", tmp_path / "out", "--no-videos")
    assert "71 episodes" in cli(*arguments, exit_code=2).stderr
    cli(*arguments, "--accept", "timestamp_gap")
    [(_, _, episodes)] = accepted_notes(tmp_path / "out")
    assert len(episodes) == 71


def test_tasks_without_any_text_must_be_accepted(tmp_path):
    root = write_dataset(tmp_path / "arm")
    for name in ("tasks", "episodes"):
        (root / f"meta/{name}.jsonl").unlink()
    with pytest.raises(robolens.RobolensError, match="--accept unknown_task"):
        robolens.export_dataset(root, tmp_path / "out")
    out = robolens.export_dataset(root, tmp_path / "out", accept=["unknown_task"]).path
    assert robolens.open_dataset(out).tasks == {0: "unknown task 0"}


def test_a_declared_text_column_that_no_row_has_must_be_accepted(tmp_path):
    root = write_dataset(tmp_path / "arm")
    edit_json(root / "meta/info.json", lambda info: info["features"].update(remark={"dtype": "string"}))
    with pytest.raises(robolens.RobolensError, match="--accept missing_column"):
        robolens.export_dataset(root, tmp_path / "out")


def test_a_total_of_episodes_that_are_nowhere_is_reported_unless_episodes_are_named(tmp_path):
    root = write_dataset(tmp_path / "arm")
    edit_json(root / "meta/info.json", lambda info: info.update(total_episodes=9))
    assert [each.check for each in robolens.export_dataset(root, tmp_path / "all").findings] == [
        "wrong_total"
    ]
    assert robolens.export_dataset(root, tmp_path / "some", episodes="0-3").findings == ()


def test_actions_that_were_stored_as_text_do_not_pass_in_silence(tmp_path):
    root = with_actions_as_text(write_dataset(tmp_path / "arm"), range(4))
    with pytest.raises(robolens.RobolensError, match="--accept declared_feature"):
        robolens.export_dataset(root, tmp_path / "out")
    with pytest.raises(robolens.RobolensError, match="declares action as floats"):
        robolens.norm_gr00t(root)


@pytest.mark.parametrize("faulty", [0, 2])
def test_the_episode_that_has_text_for_numbers_is_the_one_blamed(tmp_path, faulty):
    root = with_actions_as_text(write_dataset(tmp_path / "arm"), [faulty])
    with pytest.raises(robolens.RobolensError, match=f"cannot be copied for episode {faulty} "):
        robolens.export_dataset(root, tmp_path / "out")
