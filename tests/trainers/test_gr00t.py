import json
import shutil

import numpy as np
import pytest

from robolens import RobolensError, gr00t_stats_valid, load_embodiment, norm_gr00t, norm_lerobot, open_dataset
from robolens.embodiments.gr00t.export import config_text, modality_text
from robolens.embodiments.saved import save_embodiment
from tests.support.damage import edit_feature, v2_rows
from tests.support.datasets import CAMERA, edit_json, snapshot, write_dataset
from tests.support.norms import (
    assert_as_expected,
    assert_describes,
    episodes_of,
    fingerprint,
    load,
    messages,
    rows_of,
    write_arm,
)
from tests.support.robots import CONFIG, STATE

STATS, RELATIVE, PRINTS = "meta/stats.json", "meta/relative_stats.json", "__fingerprints__"


def norm(root, **options):
    return norm_gr00t(root, "NEW_EMBODIMENT", config=root / "config.py", **options)


def windows(episodes, steps=8):
    return [
        each["action"][start : start + steps, :3] - each[STATE][start, :3]
        for each in episodes.values()
        for start in range(len(each[STATE]) - steps + 1)
    ]


def configure(root, old, new):
    assert old in CONFIG
    (root / "config.py").write_text(CONFIG.replace(old, new))


@pytest.mark.parametrize(
    ("name", "tag", "config"),
    [
        ("real/g1_bottle", "NEW_EMBODIMENT", "g1_config.py"),
        ("real/gr1_pick_place", "robocasa_gr1_tabletop", None),
        ("synthetic/poses", "new_embodiment", "poses_config.py"),
    ],
)
def test_the_files_of_gr00ts_own_script_are_reproduced_and_pass(cli, copy_of, test_data, name, tag, config):
    root = copy_of(name)
    expected = test_data / "expected" / root.name
    (root / STATS).unlink(missing_ok=True)
    if (expected / "modality.json").exists():
        shutil.copyfile(expected / "modality.json", root / "meta/modality.json")
    command = ["norm", "gr00t", "--dataset-path", root, "--embodiment-tag", tag]
    command += ["--modality-config-path", expected / config] if config else []

    assert cli(*command, "--json").json["written"] == [str(root / STATS), str(root / RELATIVE)]
    for file in ("stats.json", "relative_stats.json"):
        assert_as_expected(load(root / "meta" / file), load(expected / file))
        shutil.copyfile(expected / file, root / "meta" / file)
    assert "stats_differ" not in cli(*command, "--check", "--json").stdout


def test_both_files_hold_the_statistics_and_fingerprints(arm):
    norm(arm)
    stats, relative = load(arm / STATS), load(arm / RELATIVE)

    assert list(stats) == [STATE, "action", "timestamp", PRINTS]
    assert_describes(stats["action"], rows_of(episodes_of(), "action"))
    assert stats[PRINTS]["action"] == fingerprint(feature="action", dtype="float32", shape=[4])
    assert list(relative) == [PRINTS, "arm"]
    assert_describes(relative["arm"], windows(episodes_of()))
    assert relative[PRINTS]["arm"] == fingerprint(
        embodiment_tag="new_embodiment",
        action_key="arm",
        action_delta_indices=list(range(8)),
        state_delta_indices=[0],
        rep="RELATIVE",
        type="NON_EEF",
        format="DEFAULT",
        state_key=None,
    )
    assert (arm / STATS).read_text() == json.dumps(stats, indent=4)
    assert not (arm / "meta/robolens_norm.json").exists()


def test_a_second_run_changes_no_byte_but_one_after_rows_have_changed_does(arm):
    norm(arm)
    before, stamp = snapshot(arm), (arm / STATS).stat().st_mtime_ns
    assert norm(arm).written == ()
    assert snapshot(arm) == before
    assert (arm / STATS).stat().st_mtime_ns == stamp

    write_arm(arm, episodes_of(seed=1))
    assert gr00t_stats_valid(arm), "a fingerprint does not cover the rows"
    assert not norm(arm, check=True).findings.ok
    assert len(norm(arm).written) == 2
    assert_describes(load(arm / RELATIVE)["arm"], windows(episodes_of(seed=1)))


def test_a_sum_taken_in_another_order_changes_no_byte(arm):
    norm(arm)
    edit_json(
        arm / STATS,
        lambda stats: stats["action"].update(std=np.nextafter(stats["action"]["std"], 9).tolist()),
    )
    assert norm(arm).written == ()


@pytest.mark.parametrize(
    "change",
    [
        lambda root: edit_feature(root, "action", dtype="float64"),
        lambda root: edit_feature(root, "timestamp", shape=[1, 1]),
        lambda root: configure(root, "range(8)", "range(6)"),
        lambda root: configure(root, "ActionFormat.DEFAULT", "ActionFormat.XYZ_ROTVEC"),
        lambda root: configure(root, "ActionFormat.DEFAULT", 'ActionFormat.DEFAULT, state_key="arm"'),
        lambda root: edit_json(root / STATS, lambda stats: stats["action"].pop("q99")),
        lambda root: edit_json(root / STATS, lambda stats: stats.pop(PRINTS)),
        lambda root: edit_json(root / RELATIVE, lambda stats: stats.pop("arm")),
        lambda root: (root / STATS).write_text(""),
        lambda root: (root / STATS).write_text("[1]"),
        lambda root: (root / RELATIVE).write_bytes((root / RELATIVE).read_bytes()[:200]),
    ],
    ids=[
        "dtype",
        "shape",
        "horizon",
        "format",
        "state key",
        "field",
        "prints",
        "entry",
        "empty",
        "list",
        "cut",
    ],
)
def test_what_gr00t_would_compute_again_is_invalid_until_the_next_run(arm, change):
    norm(arm)
    assert gr00t_stats_valid(arm, config=arm / "config.py")
    change(arm)
    before = snapshot(arm)

    assert not gr00t_stats_valid(arm, config=arm / "config.py")
    assert not norm(arm, check=True).findings.ok
    assert snapshot(arm) == before
    assert len(norm(arm).written) == 1
    assert gr00t_stats_valid(arm, config=arm / "config.py")
    assert norm(arm, check=True).findings.ok


def test_validity_goes_by_the_features_asked_about(arm):
    assert not gr00t_stats_valid(arm)
    norm(arm)
    edit_feature(arm, "action", dtype="float64")
    assert gr00t_stats_valid(arm, [STATE, "timestamp"])
    assert not gr00t_stats_valid(arm, [STATE, "action"])
    assert not gr00t_stats_valid(arm, ["absent"])


def test_other_writers_keys_stay_and_those_of_removed_features_go(arm):
    norm(arm)
    edit_json(
        arm / STATS, lambda s: (s.update(gone={"mean": [1]}, by="me", n=[1]), s[PRINTS].update(gone="x"))
    )
    edit_json(arm / STATS, lambda stats: stats["action"].update(median=[1, 2, 3, 4], note="text", n=7))
    edit_json(arm / RELATIVE, lambda s: (s.update(leg={"mean": [[1]]}), s[PRINTS].update(leg="sha256:1")))
    norm(arm)
    stats, relative = load(arm / STATS), load(arm / RELATIVE)

    assert "gone" not in stats.keys() | stats[PRINTS].keys()
    assert (stats["by"], stats["n"]) == ("me", [1])
    assert (stats["action"]["median"], stats["action"]["n"]) == ([1, 2, 3, 4], [7])
    assert "note" not in stats["action"]
    assert (relative["leg"], relative[PRINTS]["leg"]) == ({"mean": [[1]]}, "sha256:1")


def test_lerobots_file_keeps_its_cameras_and_integers_and_has_its_other_fields_renewed(tmp_path):
    root = write_arm(tmp_path / "arm", cameras=[CAMERA])
    norm_lerobot(root)
    before = load(root / STATS)
    episodes = {id: columns for id, columns in episodes_of().items() if id < 3}
    (root / v2_rows(3)).unlink()
    write_arm(root, episodes, cameras=[CAMERA])

    assert "norm lerobot" in messages(norm(root).findings, "trainer_use")
    stats = load(root / STATS)
    assert (stats[CAMERA], stats["index"]) == (before[CAMERA], before["index"])
    assert list(stats["action"]) == list(before["action"])
    assert_describes(stats["action"], rows_of(episodes, "action"))

    edit_json(root / STATS, lambda stats: (stats.pop(CAMERA), stats.pop("index")))  # as GR00T does
    assert norm(root, check=True).findings.ok


def test_float64_is_cast_to_float32_first(tmp_path):
    values = 1 + np.arange(40.0).reshape(20, 2) * 1e-10
    root = write_dataset(tmp_path / "fine", {0: {STATE: values, "action": values}})
    norm_gr00t(root)
    assert load(root / STATS)[STATE]["max"] == [1.0, 1.0]


def test_a_tag_without_action_configs_gets_no_relative_file(arm):
    (arm / "meta/modality.json").unlink()
    assert norm_gr00t(arm, "libero_sim").written == (arm / STATS,)


def test_a_config_with_nothing_relative_gets_an_empty_relative_file(arm):
    configure(arm, "ActionRepresentation.RELATIVE", "ActionRepresentation.ABSOLUTE")
    norm(arm)
    assert load(arm / RELATIVE) == {PRINTS: {}}


def test_relative_statistics_can_be_limited_to_the_first_episodes(arm):
    norm(arm, max_episodes=1)
    assert_describes(load(arm / RELATIVE)["arm"], windows({0: episodes_of()[0]}))
    assert_describes(load(arm / STATS)[STATE], rows_of(episodes_of(), STATE))
    assert not messages(norm(arm, check=True).findings, "stats_differ")
    assert not norm(arm, check=True, max_episodes=4).findings.ok


def test_a_check_recognises_the_relative_file_without_its_config(arm):
    norm(arm)
    edit_json(arm / RELATIVE, lambda stats: stats["arm"]["max"][5].__setitem__(1, 9.0))
    found = messages(norm_gr00t(arm, check=True).findings, severity="error")
    assert "elbow of arm in relative_stats.json" in found
    assert "max at step 5 is stored as 9," in found


def test_a_run_with_no_tag_renews_the_stored_relative_entries(arm):
    norm(arm)
    norm_gr00t(write_arm(arm, episodes_of(seed=1)))
    assert_describes(load(arm / RELATIVE)["arm"], windows(episodes_of(seed=1)))


def test_a_tag_that_is_not_the_embodiments_own_is_refused(test_data, tmp_path):
    root = test_data / "real/gr1_pick_place"
    embodiment = load_embodiment(root, "robocasa_gr1_tabletop")
    with pytest.raises(RobolensError, match="has the tag robocasa_gr1_tabletop"):
        norm_gr00t(root, "NEW_EMBODIMENT", embodiment=embodiment, output_dir=tmp_path)


def test_an_embodiment_whose_slices_gr00t_would_not_use_is_refused(arm):
    embodiment = load_embodiment(arm)
    slice_arm(arm, "state", start=1, end=4)
    with pytest.raises(RobolensError, match="--accept modality_differs"):
        norm_gr00t(arm, embodiment=embodiment)


def test_a_saved_embodiment_and_its_exported_config_give_the_same_files(arm, tmp_path):
    (arm / "meta/modality.json").unlink()
    dataset = open_dataset(arm)
    embodiment = load_embodiment(dataset, horizon=5)
    saved = save_embodiment(embodiment, tmp_path / "arm.json")
    assert "modality.json" in messages(norm_gr00t(arm, embodiment=saved).findings, "trainer_use")
    assert_describes(load(arm / RELATIVE)["arm"], windows(episodes_of(), 5))

    (arm / "meta/modality.json").write_text(modality_text(dataset, embodiment))
    (arm / "config.py").write_text(config_text(dataset, embodiment))
    assert norm(arm).written == ()
    assert not messages(norm_gr00t(arm, embodiment=saved).findings, "trainer_use")


def test_what_gr00t_cannot_read_is_said(tmp_path):
    counts = np.arange(40).reshape(20, 2)
    root = write_dataset(tmp_path / "v3", {0: {STATE: counts, "action": counts / 2}}, version="v3.0")
    said = messages(norm_gr00t(root).findings, "trainer_format")
    assert "only v2" in said
    assert f"doesn't declare {STATE}" in said


def test_output_dir_leaves_the_dataset_alone_and_starts_from_its_file(arm, tmp_path):
    (arm / STATS).write_text('{"by": "me"}')
    before = snapshot(arm)
    norm(arm, output_dir=tmp_path / "new" / "out")
    assert snapshot(arm) == before
    assert load(tmp_path / "new/out/stats.json")["by"] == "me"
    assert norm(arm, output_dir=tmp_path / "new/out", check=True).findings.ok


def slice_arm(root, side, **entry):
    edit_json(root / "meta/modality.json", lambda modality: modality[side]["arm"].update(entry))


def zero_rotation(root):
    poses = np.zeros((20, 9), "f4")
    write_dataset(root, dict.fromkeys(range(4), {STATE: poses, "action": poses}))  # noqa: RUF024
    slice_arm(root, "state", end=9)
    slice_arm(root, "action", end=9)
    configure(root, "NON_EEF, ActionFormat.DEFAULT", "EEF, ActionFormat.XYZ_ROT6D")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda root: slice_arm(root, "action", end=9), "'arm'"),
        (lambda root: slice_arm(root, "state", end=2), "'arm'"),
        (lambda root: configure(root, '["arm", "gripper"]', '["arm", "claw"]'), "'claw'"),
        (lambda root: configure(root, "NON_EEF, ActionFormat.DEFAULT", "EEF, ActionFormat.XYZ_ROT6D"), "9"),
        (zero_rotation, "zero rotation"),
        (lambda root: configure(root, "range(8)", "range(1, 8)"), "step"),
        (lambda root: configure(root, "range(8)", "range(500)"), "long enough"),
        (lambda root: configure(root, "config = {", "config = 1 / 0 or {"), "config.py failed at line 6"),
        (lambda root: (root / "config.py").unlink(), "LIBERO_PANDA"),
        (lambda root: (root / "meta/modality.json").unlink(), "modality.json"),
    ],
    ids=["slice", "widths", "key", "pose", "zero", "steps", "short", "raises", "no config", "no modality"],
)
def test_bad_input_is_explained_and_leaves_the_old_files(arm, spoil, said):
    (arm / STATS).write_text('{"old": 1}')
    (arm / RELATIVE).write_text('{"old": 2}')
    spoil(arm)
    before = snapshot(arm)
    with pytest.raises(RobolensError) as refusal:
        norm(arm)
    assert said in str(refusal.value)
    assert snapshot(arm) == before


@pytest.mark.parametrize("tag", ["nonsense", "NEW_EMBODIMENT"])
def test_an_unknown_or_unconfigured_tag_lists_the_tags(cli, arm, tag):
    assert "UNITREE_G1" in cli("norm", "gr00t", arm, "--embodiment-tag", tag, exit_code=2).stderr
    assert not (arm / STATS).exists()
