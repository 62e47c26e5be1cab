import json
from dataclasses import replace

import numpy as np
import pytest

from robolens import (
    RobolensError,
    gr00t_stats_valid,
    load_embodiment,
    open_dataset,
    save_embodiment,
    summarize_relative,
)
from robolens.datasets.modality import modality_findings
from robolens.embodiments.editing import configure_action, move_dimensions, rename_group
from robolens.embodiments.gr00t.config import ActionConfig
from robolens.embodiments.gr00t.export import config_text, for_gr00t, modality_text
from robolens.embodiments.gr00t.tags import BUILT_IN
from robolens.embodiments.wallx import keys_text
from tests.support.robots import ARM_MODALITY, CONFIG, STATE, arm, moves, robot, tool_path


def exported(dataset, embodiment, folder):
    """`embodiment` as it loads again from GR00T's two files."""
    texts = modality_text(dataset, embodiment), config_text(dataset, embodiment)
    for path, text in zip((dataset.root / "meta/modality.json", folder / "config.py"), texts, strict=True):
        path.write_text(text, encoding="utf-8")
    return load_embodiment(dataset, folder / "config.py")


def fingerprinted(embodiment):
    config = for_gr00t(embodiment).config
    assert config.relative_keys
    return [config.fingerprint_fields(key) for key in config.relative_keys]


def skipping_a_joint(root):
    def episode(random):
        state, action = moves(random, 5)
        return state, action[:, [0, 1, 3, 4]]

    return robot(root, episode)


def test_an_export_loads_again_with_the_same_groups_and_fingerprints(tmp_path):
    dataset = arm(tmp_path / "arm", modality=None, cameras=["observation.images.top"], episodes=1)
    edited = rename_group(load_embodiment(dataset), "states", "arm", "measured")
    states = (replace(edited.states[0], encoding="sin_cos"), edited.states[1])
    edited = replace(edited, states=states, action_steps=(1, 2, 4), state_steps=(-1, 1))
    again = exported(dataset, edited, tmp_path)
    assert (again.states, again.actions) == (edited.states, edited.actions)
    assert (again.config.video.keys, again.config.language.keys) == (
        ("top",),
        ("annotation.human.task_description",),
    )
    assert fingerprinted(again) == fingerprinted(edited)
    assert fingerprinted(again)[0]["state_key"] == "measured"
    assert not modality_findings(dataset)


def test_norm_writes_the_same_file_from_the_saved_embodiment_and_from_its_export(tmp_path, cli):
    dataset = skipping_a_joint(tmp_path / "arm")
    saved = save_embodiment(load_embodiment(dataset), tmp_path / "saved.json")
    exported(dataset, load_embodiment(dataset, saved), tmp_path)
    cli("norm", "gr00t", dataset.root, "--embodiment", saved)
    first = (file := dataset.root / "meta/relative_stats.json").read_bytes()
    file.unlink()
    config = ("--embodiment-tag", "NEW_EMBODIMENT", "--modality-config-path", tmp_path / "config.py")
    cli("norm", "gr00t", dataset.root, *config)
    assert file.read_bytes() == first
    assert list(json.loads(first)["__fingerprints__"]) == ["joints_1", "joints_2"]


def test_a_group_with_a_gap_is_cut_into_slices_that_keep_its_pairs(tmp_path):
    dataset = skipping_a_joint(tmp_path / "arm")
    inferred = load_embodiment(dataset)
    again = exported(dataset, inferred, tmp_path)
    assert [(action[1], state[1]) for state, action in again.comparable_pairs] == [
        (0, 0),
        (1, 1),
        (2, 3),
        (3, 4),
    ]
    cut = np.hstack([each.q99 for each in summarize_relative(dataset, again).values()])
    np.testing.assert_array_equal(cut, summarize_relative(dataset, inferred)["joints"].q99)
    assert json.loads(keys_text(dataset, inferred)) == {
        "propri": {"follow_joints_1": [0, 2], "follow_joints_2": [3, 5], "follow_state_2": [2, 3]},
        "action": {"master_joints_1": [0, 2], "master_joints_2": [2, 4]},
    }


def test_norm_wallx_takes_the_exported_keys(tmp_path, cli):
    dataset = arm(tmp_path / "arm")
    (keys := tmp_path / "keys.json").write_text(keys_text(dataset, load_embodiment(dataset)))
    cli("norm", "wallx", dataset.root, "--keys", keys, "--output-dir", tmp_path)
    written = json.loads((tmp_path / "all_robots_action_stats.json").read_text())["arm"]
    assert written["master_gripper"]["max"] == pytest.approx(
        [max(dataset.read(e)["action"][:, 3].max() for e in range(4))]
    )


def test_wall_x_cannot_slice_another_feature(tmp_path):
    dataset = robot(tmp_path, lambda random: dict.fromkeys((STATE, "other", "action"), moves(random, 2)[0]))
    with pytest.raises(RobolensError, match="lies in other"):
        keys_text(dataset, load_embodiment(dataset, state_key="other"))


@pytest.mark.parametrize("name", ['a"\nraise SystemExit  # ', "it's\\", "左 腕"])
def test_any_name_stays_a_name_in_the_config(tmp_path, name):
    dataset = arm(tmp_path / "arm")
    edited = rename_group(load_embodiment(dataset), "actions", "arm", name)
    assert exported(dataset, edited, tmp_path).actions == edited.actions


def test_what_else_the_modality_file_holds_is_carried_over(tmp_path):
    gripper = {"start": 3, "end": 4, "dtype": "float32"}
    own = ARM_MODALITY | {
        "state": ARM_MODALITY["state"] | {"gripper": gripper},
        "annotation": {"x": {}},
        "by": "me",
    }
    dataset = arm(tmp_path, modality=own)
    assert json.loads(modality_text(dataset, load_embodiment(dataset))) == own | {"video": {}}


def test_a_group_s_other_fields_follow_it_to_another_slice_or_name(tmp_path):
    state = {"arm": {"start": 0, "end": 3, "unit": "rad"}, "gripper": {"start": 3, "end": 4, "unit": "m"}}
    dataset = arm(tmp_path, modality=ARM_MODALITY | {"state": state})
    edited = rename_group(load_embodiment(dataset), "states", "gripper", "jaw")
    edited = move_dimensions(edited, "states", STATE, [2])
    written = json.loads(modality_text(dataset, edited))["state"]
    assert written["arm"] == {"start": 0, "end": 2, "unit": "rad"}
    assert written["jaw"] == state["gripper"]


def test_a_modality_file_without_groups_keeps_its_entries_and_gives_the_task_s_text(tmp_path):
    own = {"video": {"top": {"original_key": "top"}}, "annotation": {"validity": {}, "human.task": {}}}
    dataset = arm(tmp_path, modality=own)
    inferred = load_embodiment(dataset, "inferred")
    assert json.loads(modality_text(dataset, inferred)) == ARM_MODALITY | own
    assert "'annotation.human.task'" in config_text(dataset, inferred)


def fitted(root, config):
    """A dataset with a modality file for `config`, and one more state group that it doesn't use."""
    keys = {"state": (*config.state.keys, "spare"), "action": config.action.keys}
    modality = {
        side: {key: {"start": 0, "end": 9 if key == "eef_9d" else 1} for key in names}
        for side, names in keys.items()
    }
    dataset = robot(root, lambda random: tool_path(random, "xyz_rot6d"), episodes=1)
    (root / "meta/modality.json").write_text(json.dumps(modality))
    return dataset


@pytest.mark.parametrize("tag", BUILT_IN)
def test_a_built_in_config_is_exported_whole(tmp_path, tag):
    dataset = fitted(tmp_path / "arm", BUILT_IN[tag])
    assert exported(dataset, load_embodiment(dataset, tag), tmp_path).config == BUILT_IN[tag]
    written = json.loads((dataset.root / "meta/modality.json").read_text())
    assert "spare" in written["state"]
    assert BUILT_IN[tag].language.keys[0] in ["task", *(f"annotation.{k}" for k in written["annotation"])]


def test_a_tag_with_another_horizon_gives_one_fingerprint_in_every_file(tmp_path, cli):
    tag = "robocasa_gr1_tabletop"
    dataset = fitted(tmp_path / "arm", BUILT_IN[tag])
    longer = load_embodiment(dataset, tag, horizon=12)
    cli("norm", "gr00t", dataset.root, "--embodiment", save_embodiment(longer, tmp_path / "saved.json"))
    config = exported(dataset, longer, tmp_path).config
    assert (config.tag, config.action.steps) == (tag, tuple(range(12)))
    assert gr00t_stats_valid(dataset.root, config=tmp_path / "config.py")
    assert not gr00t_stats_valid(dataset.root, tag=tag)


RICH = CONFIG.replace('"rep": "ABSOLUTE"', '"rep": "DELTA"') + (
    'config["state"].sin_cos_embedding_keys = ["arm"]\n'
    'config["video"] = ModalityConfig([-4, 0], ["top"])\n'
    'config["language"] = ModalityConfig([0], ["sub_task"])\n'
    'config["mask \\"1"] = ModalityConfig([0], ["table"])\n'
)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("edited", [False, True])
def test_a_config_loses_nothing_on_its_way_through_an_edit_and_a_saved_file(tmp_path, edited, saved):
    dataset = arm(tmp_path / "arm")
    (tmp_path / "own.py").write_text(RICH)
    embodiment = load_embodiment(dataset, tmp_path / "own.py")
    expected = embodiment.config
    assert expected.modalities['mask "1'].keys == ("table",)
    if edited:
        embodiment = configure_action(embodiment, "arm", relative=False)
        configs = (ActionConfig("ABSOLUTE"), ActionConfig("DELTA"))
        expected = replace(expected, action=replace(expected.action, action_configs=configs))
    if saved:
        embodiment = load_embodiment(dataset, save_embodiment(embodiment, tmp_path / "saved.json"))
    assert exported(dataset, embodiment, tmp_path).config == expected


def test_a_pose_that_gr00t_cannot_compose_is_refused_unless_absolute(tmp_path):
    names = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    dataset = robot(tmp_path, lambda random: tool_path(random, "xyz_quat_xyzw"), names)
    with pytest.raises(RobolensError, match="Make the group absolute"):
        config_text(dataset, load_embodiment(dataset))
    assert "NON_EEF" in config_text(
        dataset, configure_action(load_embodiment(dataset), "eef", relative=False)
    )


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("synthetic/poses", "expected/poses/poses_config.py"),
        ("real/gr1_pick_place", "ROBOCASA_GR1_TABLETOP"),
        ("real/dual_arm_open", None),
        ("real/piper_grape", None),
    ],
)
def test_the_test_datasets_export_to_the_same_fingerprints(test_data, copy_of, tmp_path, name, source):
    dataset = open_dataset(copy_of(name))
    embodiment = load_embodiment(dataset, test_data / source if "/" in (source or "") else source)
    assert fingerprinted(exported(dataset, embodiment, tmp_path)) == fingerprinted(embodiment)
