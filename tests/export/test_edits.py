import json

import numpy as np
import pytest

import robolens
from robolens import export_dataset
from tests.support.datasets import CAMERA, painted, snapshot, stamp
from tests.support.exports import Stored
from tests.support.sessions import STATE, day_episodes, write_day

GROUPS = {"arm": {"start": 0, "end": 2}, "hand": {"start": 2, "end": 3}}
TAKES = day_episodes(0, 3)


@pytest.fixture(params=["v2.1", "v3.0"])
def root(tmp_path, request):
    tasks = {0: "lift teh cube", 1: "push", 2: "lift the cube"}
    root = write_day(tmp_path / "arm", 0, 3, cameras=True, version=request.param, tasks=tasks)
    modality = {"state": GROUPS, "action": GROUPS, "video": {"top": {"original_key": CAMERA}}}
    (root / "meta/modality.json").write_text(json.dumps(modality))
    return root


def modality(root):
    return json.loads((root / "meta/modality.json").read_text())


def row_tasks(stored):
    return [
        {stored.tasks[at] for at in stored.column(id, "task_index")} for id in range(len(stored.episodes))
    ]


def test_a_renamed_task_joins_the_one_that_has_its_text(root, cli):
    cli("export", root, out := root.with_name("out"), "--rename-task", "lift teh cube", "lift the cube")
    stored = Stored(out)
    assert stored.tasks == ["lift the cube", "push"]
    assert row_tasks(stored) == [{"lift the cube"}, {"push"}, {"lift the cube"}]
    assert [each["tasks"] for each in stored.episodes] == [["lift the cube"], ["push"], ["lift the cube"]]
    assert "edited_copy" in {each.check for each in robolens.verify(root, out).findings}


def test_a_new_task_text_is_applied_once_and_all_leaves_it_a_verdict(root, cli):
    cli("mark", root, "0-1", "keep", "--task", "=stack")
    out = export_dataset(root, root.with_name("out")).path
    assert row_tasks(Stored(out)) == [{"=stack"}, {"=stack"}, {"lift the cube"}]
    assert "push" not in Stored(out).tasks
    assert robolens.open_review(out).marks[0].task == ""
    whole = export_dataset(root, root.with_name("whole"), everything=True).path
    assert (row_tasks(Stored(whole))[1], robolens.open_review(whole).marks[1].task) == ({"push"}, "=stack")


@pytest.mark.parametrize(
    ("name", "state", "action", "groups"),
    [
        ("shoulder", [1, 2], [1, 2], {"arm": [0, 1], "hand": [1, 2]}),
        ("wrist", [0, 1], [0, 1], {"arm": [0, 2]}),
        ("action:elbow", [0, 1, 2], [0, 2], {"arm": [0, 1], "hand": [1, 2]}),
    ],
)
def test_a_dropped_dimension_leaves_the_rows_names_statistics_and_modality(root, name, state, action, groups):
    stored = Stored(export_dataset(root, root.with_name("out"), drop_dimensions=name).path)
    np.testing.assert_array_equal(stored.column(1, STATE), TAKES[1][STATE][:, state])
    np.testing.assert_array_equal(stored.column(1, "action"), TAKES[1]["action"][:, action])
    declared = stored.info["features"]["action"]
    assert (declared["shape"], declared["names"]) == (
        [2],
        [["shoulder", "elbow", "wrist"][at] for at in action],
    )
    rows = np.concatenate([each["action"][:, action] for each in TAKES.values()])
    np.testing.assert_array_equal(stored.stats["action"]["max"], rows.max(axis=0))
    assert {
        key: [each["start"], each["end"]] for key, each in modality(stored.root)["action"].items()
    } == groups
    assert robolens.check(stored.root).ok


def test_renamed_features_keep_their_values_and_their_place_in_the_modality(root):
    renames = {CAMERA: "observation.images.front", STATE: "joints"}
    out = export_dataset(
        root, root.with_name("out"), rename_features=renames, rename_dimensions={"wrist": "grip"}
    ).path
    stored = Stored(out)
    np.testing.assert_array_equal(stored.column(2, "joints"), TAKES[2][STATE])
    assert painted(stored.pictures(2, renames[CAMERA])[7]) == stamp(2, 7)
    assert stored.info["features"]["joints"]["names"][-1] == "grip"
    assert not renames.keys() & {*stored.info["features"], *stored.stats}
    assert modality(out)["video"] == {"top": {"original_key": renames[CAMERA]}}
    assert modality(out)["state"]["arm"]["original_key"] == "joints"
    assert robolens.check(out).ok


def test_two_features_can_exchange_their_keys(root):
    out = export_dataset(root, root.with_name("out"), rename_features={STATE: "action", "action": STATE}).path
    np.testing.assert_array_equal(Stored(out).column(0, "action"), TAKES[0][STATE])


def test_a_dropped_camera_leaves_the_modality(root):
    out = export_dataset(root, root.with_name("out"), drop_features=CAMERA).path
    assert not (list(out.rglob("*.mp4")) or modality(out).get("video"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rename-task", "lift", "x"], "no task 'lift'"),
        (["--rename-task", "push", " "], "is empty"),
        (["--rename-feature", STATE, "action"], "two features 'action'"),
        (["--rename-feature", STATE, "../up"], "no slash"),
        (["--rename-dimension", "elbow", "wrist"], "two dimensions 'wrist'"),
        (["--drop-feature", "timestamp"], "of its own"),
        (["--drop-feature", "acton"], "Did you mean 'action'"),
        ([f"--drop-dimension=action:{at}" for at in range(3)], "--drop-feature action instead"),
        (["--resample", "0"], "frame rate"),
        (["--resample", "1e9"], "frame rate"),
    ],
)
def test_a_wrong_edit_writes_nothing(root, cli, flags, words):
    before = snapshot(root.parent)
    assert words in cli("export", root, root.with_name("out"), *flags, exit_code=2).stderr
    assert snapshot(root.parent) == before


def test_a_new_task_text_leaves_the_validity_of_a_gr00t_dataset_alone(copy_of):
    source = robolens.open_dataset(copy_of("real/gr1_pick_place"))
    robolens.open_review(source).mark(1, task="stack")
    stored = Stored(export_dataset(source, source.root.with_name("out"), episodes="0-2", cameras=[]).path)
    texts = {
        key: {stored.tasks[id] for id in stored.column(1, key).ravel()}
        for key in source.features
        if "annot" in key
    }
    assert texts == {
        "annotation.human.action.task_description": {"stack"},
        "annotation.human.validity": {"valid"},
    }
    assert stored.episodes[1]["tasks"] == ["stack", "valid"]
