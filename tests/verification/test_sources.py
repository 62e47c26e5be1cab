"""Sources other than a raw recording, and copies that robolens has exported."""

import json
import shutil

import numpy as np
import pytest

import robolens
from robolens import ArrayDataset
from robolens.datasets.derived import Subset, concatenate
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError
from tests.support.datasets import edit_json
from tests.support.packs import write_pack
from tests.support.recordings import STATE, Rows, arm_takes, delayed, faithful, write_converted, write_raw

TAKES = arm_takes((24, 20, 22), joints=6, cameras=["head", "wrist"])
# The action is a signal of its own here, and no shift of the state.
ROWS = [Rows(take.joints, np.cos(3 * take.joints), take.pictures, take.task) for take in TAKES]


def in_memory(episodes, keys=("qpos", "action"), fps=30, **more):
    return ArrayDataset(
        [{keys[0]: e.state, keys[1]: e.action, "task": e.task, **e.pictures, **more} for e in episodes], fps
    )


def checks(result):
    return [each.check for each in result.findings]


def test_a_correct_conversion_of_arrays_passes_and_a_late_video_does_not(tmp_path):
    result = robolens.verify(in_memory(ROWS), write_converted(tmp_path / "right", ROWS, "v3.0"))
    assert (result.findings, result.frames) == ((), 24 + 20 + 22)
    assert result.summary.startswith("right matches its source: 3 episodes")
    assert result.pictures >= 3 * 2 * 5
    late = [ROWS[0], ROWS[1].with_pictures("wrist", lambda each: delayed(each, 2)), ROWS[2]]
    [finding] = robolens.verify(in_memory(ROWS), write_converted(tmp_path / "late", late)).findings
    assert (finding.check, finding.episode, finding.feature) == ("video_late", 1, "observation.images.wrist")


@pytest.mark.parametrize(
    ("check", "words", "plant"),
    [
        ("state_action_swapped", "swapped", lambda r: r.but(state=r.action, action=r.state)),
        ("action_is_state", "copy of the state", lambda r: r.but(action=r.state)),
        (
            "action_shifted",
            "action[t + 1] instead of action[t]",
            lambda r: r.but(action=delayed(r.action, -1)),
        ),
        ("state_shifted", "qpos[t - 2] instead of qpos[t]", lambda r: r.but(state=delayed(r.state, 2))),
        ("action_is_delta", "step", lambda r: r.but(action=r.action - r.state)),
        ("degrees_for_radians", "dimensions 0-5", lambda r: r.but(state=np.degrees(r.state))),
        ("width_mismatch", "where action has 6", lambda r: r.but(action=r.action[:, :5])),
        ("red_blue_swapped", "head", lambda r: r.with_pictures("head", lambda p: p[..., ::-1])),
        (
            "cameras_swapped",
            "head shows the pictures of wrist",
            lambda r: r.but(pictures={"head": r.pictures["wrist"], "wrist": r.pictures["head"]}),
        ),
    ],
)
def test_causes_are_named_between_two_datasets_in_memory(check, words, plant):
    [finding] = robolens.verify(in_memory(ROWS), in_memory(map(plant, ROWS), (STATE, "action"))).findings
    assert (finding.check, finding.episodes) == (check, (0, 1, 2))
    assert words in finding.message


def test_skipped_episodes_other_tasks_and_another_frame_rate_are_found():
    converted = in_memory([ROWS[0], ROWS[2].but(task="wave")], fps=50)
    result = robolens.verify(in_memory(ROWS), converted, check_videos=False)
    assert checks(result) == ["episode_skipped", "task_mismatch", "frame_rate"]
    assert "no episode holds source episode 1" in result.findings[0].message
    assert [each.folder for each in result.episodes] == ["0", "1", "2"]


def test_long_tasks_are_quoted_where_they_differ():
    source, converted = (in_memory([ROWS[0].but(task="and then " * 30 + end)]) for end in ("left", "right"))
    [finding] = robolens.verify(source, converted, check_videos=False).findings
    assert "then right', where" in finding.message
    assert "then left'" in finding.message


def test_one_array_of_joint_positions_gives_the_state_and_the_next_frames_action():
    source = ArrayDataset(
        [{"q": take.joints, "effort": take.joints, "task": take.task} for take in TAKES], 30
    )
    converted = in_memory(map(faithful, TAKES))
    [note] = robolens.verify(source, converted, array="q", check_videos=False).findings
    assert (note.check, note.severity, "not effort" in note.message) == ("feature_not_compared", "note", True)
    with pytest.raises(RobolensError, match="--array: q, effort"):
        robolens.verify(source, converted)


def test_a_damaged_source_episode_keeps_its_place_and_a_missing_picture_is_named():
    episodes = [
        {"qpos": e.state, "action": e.action, "task": e.task, "head": e.pictures["head"]} for e in ROWS
    ]
    episodes[1] = lambda: 1 / 0
    episodes[2]["head"] = episodes[2]["head"][:-1]
    result = robolens.verify(ArrayDataset(episodes, 30), in_memory(ROWS), cameras={"head": "head"})
    errors = [(each.check, each.episode) for each in result.findings if each.severity == "error"]
    assert errors == [("damaged_episode", 1), ("missing_source_picture", 2)]
    assert [each.outcomes["source"] for each in result.episodes] == ["ok", "damaged", "damaged"]


def test_subsets_and_concatenations_are_compared_on_either_side():
    source, trimmed = in_memory(ROWS), Selection((0, 2), {2: (3, 15)})
    cut = Rows(
        ROWS[2].state[3:16],
        ROWS[2].action[3:16],
        {k: p[3:16] for k, p in ROWS[2].pictures.items()},
        ROWS[2].task,
    )
    assert robolens.verify(Subset(source, trimmed), in_memory([ROWS[0], cut])).findings == ()
    assert robolens.verify(Subset(source, trimmed), Subset(in_memory(ROWS), trimmed)).findings == ()
    halves = concatenate([in_memory(ROWS[:1]), in_memory(ROWS[1:])])
    assert robolens.verify(halves, source).findings == robolens.verify(source, halves).findings == ()


def test_a_plug_ins_file_is_verified_from_the_command_line(tmp_path, cli):
    @robolens.register
    class OneEpisode(robolens.Format):
        name = "one_episode"

        def detect(self, path):
            return path.suffix == ".npz"

        def open(self, path):
            return ArrayDataset([dict(np.load(path)) | {"task": ROWS[0].task}], 30, root=path)

    np.savez(source := tmp_path / "arm.npz", qpos=ROWS[0].state, action=ROWS[0].action)
    converted = write_converted(tmp_path / "out", [ROWS[0].but(action=-ROWS[0].action, pictures={})])
    [finding] = cli("verify", source, converted, "--json", exit_code=1).json["findings"]
    assert finding["check"] == "sign_flipped"


def test_a_pack_is_refused_on_either_side(tmp_path):
    pack = write_pack(tmp_path / "pack")
    for sides in [(pack, in_memory(ROWS)), (in_memory(ROWS), pack)]:
        with pytest.raises(RobolensError, match="training pack, and has no episodes"):
            robolens.verify(*sides)


def test_an_exported_copy_is_compared_with_the_frames_that_its_record_names(tmp_path):
    raw = write_raw(tmp_path / "raw", TAKES)
    shutil.rmtree(raw / "0002/lowdim")
    for trimmed_away in ("lowdim/head/0000000001.npz", "rgb/head/0000000002.jpg"):
        (raw / "0003" / trimmed_away).unlink()
    last = faithful(TAKES[2])
    cut = Rows(last.state[3:16], last.action[3:16], {k: p[3:16] for k, p in last.pictures.items()}, last.task)
    out = write_converted(tmp_path / "out", [faithful(TAKES[0]), cut])
    record = out / "meta/robolens_export.json"
    record.write_text(
        json.dumps({"version": 1, "source": "raw", "episodes": {0: 0, 2: 1}, "trims": {2: [3, 15]}})
    )
    result = robolens.verify(raw, out)
    assert (checks(result), result.ok, result.frames) == (["partial_copy"], True, 23 + 13)
    assert "leaves out the source's episode 1 and trims the source's episode 2" in result.findings[0].message

    edit_json(record, lambda fields: fields.update(trims={2: [4, 16]}))
    assert checks(robolens.verify(raw, out, check_videos=False))[0] == "state_shifted"
    edit_json(record, lambda fields: fields.update(trims={2: [3, 15]}, source="another"))
    assert "episode_skipped" in checks(robolens.verify(raw, out, check_videos=False))


def test_the_export_of_a_recording_passes_with_drops_and_trims(tmp_path, cli):
    raw = write_raw(tmp_path / "raw", TAKES)
    cli("export", raw, tmp_path / "whole")
    assert cli("verify", raw, tmp_path / "whole", "--json").json["findings"] == []
    cli("mark", raw, 0, "drop")
    cli("mark", raw, 2, "keep", "--trim", "3:15")
    cli("export", raw, tmp_path / "cut")
    document = cli("verify", raw, tmp_path / "cut", "--json").json
    assert [each["check"] for each in document["findings"]] == ["partial_copy"]
    assert ([each["folder"] for each in document["episodes"]], document["compared"]["frames"]) == (
        ["0002", "0003"],
        19 + 13,
    )
