import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robolens
from robolens import merge_datasets, split_dataset
from tests.support.datasets import CAMERA, arm_episodes, painted, snapshot, stamp, write_dataset
from tests.support.exports import Stored, packets
from tests.support.recordings import arm_takes, write_raw
from tests.support.sessions import JOINTS, NAMES, STATE, day_episodes, shift_elbow, write_day

VERSIONS = st.sampled_from(["v2.1", "v3.0"])
LENGTHS = st.lists(st.integers(2, 14), min_size=1, max_size=5)


def contents(root):
    """Each episode's task, rows and painted pictures."""
    stored = Stored(root)
    return [
        (
            stored.tasks[stored.column(id, "task_index")[0]],
            stored.column(id, STATE).tolist(),
            stored.column(id, "action").tolist(),
            list(map(painted, stored.pictures(id, CAMERA))),
        )
        for id in range(len(stored.episodes))
    ]


@settings(max_examples=10)
@given(
    st.lists(st.integers(2, 14), min_size=4, max_size=8), VERSIONS, VERSIONS, st.integers(0, 99), st.data()
)
def test_merging_the_parts_of_a_split_gives_the_same_episodes(tmp_path, lengths, version, format, seed, data):
    folder, episodes = Path(tempfile.mkdtemp(dir=tmp_path)), arm_episodes(lengths, seed=seed)
    tasks = {id: data.draw(st.sampled_from(["lift", "push", "放"])) for id in episodes}
    fractions = data.draw(st.sampled_from(["a=0.5,b=0.5", "a=0.75,b=0.25", "a=0.5,b=0.25,c=0.25"]))
    root = write_dataset(folder / "arm", episodes, version=version, tasks=tasks, cameras=[CAMERA])
    split = split_dataset(root, folder / "parts", fractions, seed=seed, format=format)
    merged = merge_datasets([part.path for part in split.parts.values()], folder / "again", format=version)
    again = contents(merged.path)
    found = {
        old: again[merged.episodes[part][new]]
        for part, ids in split.episodes.items()
        for old, new in ids.items()
    }
    assert len(again) == len(episodes)
    assert found == {
        id: (
            tasks[id],
            each[STATE].tolist(),
            each["action"].tolist(),
            [stamp(id, at) for at in range(lengths[id])],
        )
        for id, each in episodes.items()
    }


@settings(max_examples=15)
@given(st.lists(st.tuples(LENGTHS, VERSIONS, st.permutations(range(3))), min_size=2, max_size=3), VERSIONS)
def test_a_merge_s_statistics_equal_the_pooled_ones(tmp_path, sources, format):
    folder, roots, rows = Path(tempfile.mkdtemp(dir=tmp_path)), [], []
    for seed, (lengths, version, order) in enumerate(sources):
        episodes = arm_episodes(lengths, seed=seed)
        rows += [each["action"][:, list(sources[0][2])] for each in episodes.values()]
        moved = {id: {key: each[key][:, order] for key in each} for id, each in episodes.items()}
        names = dict.fromkeys(NAMES, tuple(JOINTS[at] for at in order))
        roots.append(write_dataset(folder / str(seed), moved, version=version, names=names))
    stored = Stored(
        merge_datasets(roots, folder / "out", format=format, accept=["calibration", "duplicate"]).path
    )
    pooled, values = robolens.summarize(roots)["action"], np.concatenate(rows).astype(float)
    expected = {name: getattr(np, name)(values, axis=0) for name in ("min", "max", "mean", "std")}
    expected |= {"q01": np.quantile(values, 0.01, axis=0), "q99": np.quantile(values, 0.99, axis=0)}
    for name, each in expected.items():
        np.testing.assert_allclose(stored.stats["action"][name], each, atol=1e-9)
        np.testing.assert_allclose(stored.stats["action"][name], getattr(pooled, name), atol=1e-9)


@pytest.mark.parametrize("format", ["v2.1", "v3.0"])
def test_verdicts_are_applied_tasks_joined_origins_recorded_and_video_copied(tmp_path, cli, format):
    monday = write_day(tmp_path / "monday", 0, 3, cameras=True, tasks={0: "lift", 1: "push", 2: "lift"})
    tuesday = write_day(
        tmp_path / "tuesday", 1, 3, cameras=True, version="v3.0", tasks={0: "wipe", 1: "lift"}
    )
    cli("mark", monday, "1", "drop")
    cli("mark", tuesday, "1", "keep", "--trim", "4:20")
    cli("mark", tuesday, "2", "--task", "wipe")
    before, out = [snapshot(monday), snapshot(tuesday)], tmp_path / "week"
    found = cli("merge", monday, tuesday, out, "--format", format, "--json").json
    assert found["episodes"] == {"monday": {"0": 0, "2": 1}, "tuesday": {"0": 2, "1": 3, "2": 4}}
    merged = contents(out)
    assert [each[0] for each in merged] == ["lift", "lift", "wipe", "lift", "wipe"]
    assert merged[3][2:] == (
        day_episodes(1, 3)[1]["action"][4:21].tolist(),
        [stamp(1, at) for at in range(4, 21)],
    )
    record = json.loads((out / "meta/robolens_export.json").read_text())
    assert {each["source"]: each["episodes"] for each in record["sources"]} == found["episodes"]
    original, copied = (
        packets(next(monday.rglob("episode_000000.mp4"))),
        packets(Stored(out).video(0, CAMERA)[0]),
    )
    assert copied[: len(original)] == original
    assert [snapshot(monday), snapshot(tuesday)] == before
    assert robolens.check(out, deep=False).ok


def test_a_raw_recording_merges_with_a_dataset(tmp_path):
    takes = arm_takes((20, 16, 24, 18))
    first = robolens.export_dataset(write_raw(tmp_path / "first", takes[:2]), tmp_path / "converted").path
    merged = merge_datasets([first, write_raw(tmp_path / "second", takes[2:])], tmp_path / "out")
    np.testing.assert_array_equal(Stored(merged.path).column(3, "action"), takes[3].joints[1:])


@pytest.mark.parametrize(
    ("check", "other"),
    [("calibration", {"seed": 1, "change": shift_elbow}), ("duplicate", {"seed": 0, "count": 2})],
)
def test_another_calibration_and_a_duplicate_need_accepting_and_are_recorded(tmp_path, cli, check, other):
    sources, out = (
        [write_day(tmp_path / "monday", 0), write_day(tmp_path / "tuesday", **other)],
        tmp_path / "out",
    )
    assert f"--accept {check}" in cli("merge", *sources, out, exit_code=2).stderr
    assert sorted(tmp_path.iterdir()) == sources
    cli("merge", *sources, out, "--accept", check)
    [note] = [each for each in robolens.check(out) if each.check == "accepted_fault"]
    assert (check in note.message, note.episodes[0]) == (True, 10)


def test_a_duplicate_that_is_dropped_on_one_side_needs_nothing(tmp_path):
    sources = [write_day(tmp_path / "monday", 0), write_day(tmp_path / "tuesday", 0, 11)]
    robolens.open_review(sources[0]).mark("0-4", "drop")
    robolens.open_review(sources[1]).mark("5-9", "drop")
    assert len(Stored(merge_datasets(sources, tmp_path / "out").path).episodes) == 11


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a", "b", "b/inner"], "lies inside"),
        (["a", "out"], "two or more"),
        (["a", "b", "a"], "lies inside"),
        (["a", "wide", "out"], "has 4 dimensions"),
        (["a", "slow", "out"], "--resample 15"),
        (["a", "absent", "out"], "does not exist"),
        (["a", "b", "out", "--drop-dimension", "elbo"], "Did you mean 'elbow'"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, monkeypatch, cli, arguments, words):
    monkeypatch.chdir(tmp_path)
    (
        write_day(tmp_path / "a", 0, 3),
        write_day(tmp_path / "b", 1, 3),
        write_day(tmp_path / "slow", 1, 3, fps=15),
    )
    write_dataset(tmp_path / "wide", arm_episodes(joints=4))
    before = snapshot(tmp_path)
    assert words in cli("merge", *arguments, exit_code=2).stderr
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "call", ["merge_datasets(sources, out)", "split_dataset(sources, out, 'a=0.5,b=0.5')"]
)
def test_a_kill_leaves_no_part_of_a_result(tmp_path, call):
    sources = [write_day(tmp_path / name, seed, 4, cameras=True) for seed, name in enumerate("ab")]
    before = list(map(snapshot, sources))
    program = (
        "import os, pathlib, sys, robolens\n"
        "*sources, out = sys.argv[1:]\n"
        "def stop(*_):\n"
        "    if len(list(pathlib.Path(out).parent.glob('.*/**/*.mp4'))) > 4: os._exit(9)\n"
        f"with robolens.running(progress=stop, workers=1): robolens.{call}"
    )
    assert subprocess.run([sys.executable, "-c", program, *sources, tmp_path / "out"]).returncode == 9
    assert not (tmp_path / "out").exists()
    assert list(map(snapshot, sources)) == before


def test_positions_and_deltas_as_actions_need_accepting(tmp_path):
    deltas = {id: each | {"action": each["action"] - each[STATE]} for id, each in day_episodes(1).items()}
    sources = [write_day(tmp_path / "absolute", 0), write_dataset(tmp_path / "deltas", deltas, names=NAMES)]
    with pytest.raises(
        robolens.RobolensError, match=r"(?s)The action is a delta in shoulder.*--accept control$"
    ):
        merge_datasets(sources, tmp_path / "out")


def test_parts_of_two_splits_that_only_share_a_name_are_still_compared(tmp_path):
    parts = [
        split_dataset(
            write_day(tmp_path / day / "arm", seed, 20, change), tmp_path / day / "parts", "a=0.5,b=0.5"
        )
        for seed, (day, change) in enumerate([("monday", None), ("tuesday", shift_elbow)])
    ]
    with pytest.raises(robolens.RobolensError, match="--accept calibration"):
        merge_datasets([parts[0].parts["a"].path, parts[1].parts["b"].path], tmp_path / "out")


def test_a_duplicate_whose_verdict_would_drop_both_is_left_out_by_a_copy(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    takes = arm_takes((20, 16, 24, 18))
    first, second = write_raw(tmp_path / "first", takes[:3]), write_raw(tmp_path / "second", takes[2:])
    advice = cli("merge", first, second, "out", exit_code=2).stderr
    cli(*shlex.split(advice.split("`robolens ")[1].partition("`")[0]))
    assert len(Stored(merge_datasets([first, "COPY"], "out").path).episodes) == 4
    cli("mark", second, "0", "drop")
    assert "dropped_twice" in {each.check for each in merge_datasets([first, second], "fewer").findings}


def test_ids_into_two_different_tables_are_refused(tmp_path):
    for seed, name in enumerate("ab"):
        episodes = {
            id: e | {"subtask_index": np.zeros(len(e[STATE]), "i8")}
            for id, e in day_episodes(seed, 2).items()
        }
        root = write_dataset(tmp_path / name, episodes, version="v3.0")
        pd.DataFrame({"subtask_index": [0]}, [f"step {name}"]).to_parquet(root / "meta/subtasks.parquet")
    with pytest.raises(robolens.RobolensError, match="--drop-feature subtask_index"):
        merge_datasets([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    assert merge_datasets(
        [tmp_path / "a", tmp_path / "b"], tmp_path / "out", drop_features="subtask_index"
    ).frames


def test_no_edit_is_advised_that_leaves_nothing_to_train_on(tmp_path):
    other = write_dataset(
        tmp_path / "other", arm_episodes(joints=4), names=dict.fromkeys(NAMES, tuple("abcd"))
    )
    with pytest.raises(robolens.RobolensError, match="same robot") as refusal:
        merge_datasets([write_day(tmp_path / "arm", 0, 3), other], tmp_path / "out")
    assert "--drop" not in str(refusal.value)
    assert robolens.compare(tmp_path / "arm", other).edits.arguments() == []
