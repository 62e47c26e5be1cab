import json
import pickle

import h5py
import numpy as np
import pytest

import robolens
from tests.support.datasets import arm_episodes
from tests.support.recorded import ACTION, STATE, Trap, encoded, errors, write_aloha, write_robomimic

EPISODES = arm_episodes([20, 22, 24, 26])


def test_demos_keep_their_numbers_and_masks_are_splits(cli, tmp_path):
    episodes = dict(zip([2, 9, 10, 31], EPISODES.values(), strict=True))
    environment = {"env_name": "Lift", "env_kwargs": {"control_freq": 25, "robots": ["Panda"]}}
    path = write_robomimic(
        tmp_path / "a.hdf5", episodes, False, environment, {"train": [2, 31, 10], "valid": [9]}
    )
    dataset = robolens.open_dataset(path)
    assert (dataset.fps, dataset.robot_type, dataset.splits) == (
        25,
        "Panda",
        {"train": [2, 10, 31], "valid": [9]},
    )
    assert robolens.summarize(path, episodes="valid")[ACTION].count == 22
    assert "Choose from: train, valid" in cli("stats", path, "--episodes", "test", exit_code=2).stderr
    assert "has the split valid" in cli("export", path, tmp_path / "all").output
    assert json.loads((tmp_path / "all/meta/info.json").read_text())["splits"] == {
        "train": "0:1,2:4",
        "valid": "1:2",
    }
    assert "has the split" not in cli("export", path, tmp_path / "train", "--episodes", "train").output


def test_isaac_labs_step_gives_the_frame_rate_and_its_failures_are_told(tmp_path):
    environment = {"env_name": "Stack", "sim_args": {"dt": 1 / 120, "decimation": 4}}
    path = write_robomimic(
        tmp_path / "a.hdf5", EPISODES, False, environment, success=[True, False, True, False]
    )
    [failed] = [each for each in robolens.check(path) if each.severity != "note"]
    assert (failed.check, failed.episodes) == ("recorded_failure", (1, 3))
    exported = robolens.export_dataset(path, tmp_path / "copy")
    copy = robolens.open_dataset(tmp_path / "copy")
    assert "recorded_failure" in [each.check for each in exported.findings]
    assert (copy.fps, [bool(copy.read(id)["success"].all()) for id in range(4)]) == (30, [True, False] * 2)


def test_a_libero_suite_is_one_dataset_with_its_instructions_and_its_usual_state(tmp_path):
    for at, task in enumerate(["open the drawer", "close the drawer"]):
        path = tmp_path / f"task{at}_demo.hdf5"
        write_robomimic(path, {}, problem_info=json.dumps({"language_instruction": f'"{task}"'}))
        with h5py.File(path, "a") as file:
            for id in range(2):
                widths = {
                    "actions": 7,
                    "states": 70 + at,
                    "obs/ee_states": 6,
                    "obs/ee_pos": 3,
                    "obs/ee_ori": 3,
                }
                for name, width in (widths | {"obs/gripper_states": 2, "obs/joint_states": 7}).items():
                    file[f"data/demo_{id}/{name}"] = np.full((9, width), width)
    dataset = robolens.open_dataset(tmp_path)
    assert [each.tasks for each in dataset.episodes.values()] == [("open the drawer",)] * 2 + [
        ("close the drawer",)
    ] * 2
    assert dataset.read(3)[STATE][0].tolist() == [6] * 6 + [2] * 2
    assert "states" not in dataset.features and "uneven_array" in [each.check for each in dataset.findings]


@pytest.mark.parametrize(
    ("action", "state"),
    [
        (7, ["eef_pos", "eef_quat", "gripper_qpos"]),
        (9, ["joint_pos", "gripper_qpos"]),
        (14, ["eef_pos", "eef_quat", "gripper_qpos"]),
    ],
)
def test_the_state_is_what_the_action_moves(tmp_path, action, state):
    arms = range(2 if action == 14 else 1)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data/demo_0/actions"] = np.zeros((5, action))
        widths = {
            "eef_pos": 3,
            "eef_quat": 4,
            "gripper_qpos": 2,
            "gripper_qvel": 2,
            "joint_pos": 7,
            "joint_pos_cos": 7,
        }
        for name, width in ((f"robot{arm}_{name}", width) for arm in arms for name, width in widths.items()):
            file[f"data/demo_0/obs/{name}"] = file[f"data/demo_0/next_obs/{name}"] = np.zeros((5, width))
    dataset = robolens.open_dataset(tmp_path / "a.h5")
    assert dataset.roles["state"] == tuple(f"obs/robot{arm}_{name}" for arm in arms for name in state)
    assert "the array next_obs/*" in dataset.unread_content()


def test_the_same_demos_with_other_arrays_are_not_taken_together(tmp_path):
    write_robomimic(tmp_path / "low_dim.hdf5", EPISODES, cameras=False)
    write_robomimic(tmp_path / "image.hdf5", EPISODES)
    with pytest.raises(robolens.RobolensError, match=r"2 datasets.*image\.hdf5, .*low_dim\.hdf5"):
        robolens.open_dataset(tmp_path)


@pytest.mark.parametrize("compress", [False, True])
def test_alohas_red_is_red_unless_the_user_swaps_it(tmp_path, compress):
    root = write_aloha(
        tmp_path, EPISODES, lambda id, count: np.full((count, 16, 16, 3), (250, 0, 0), "u1"), compress
    )
    for use, colour in [(None, [250, 0, 0]), ({"cameras": "cam_high:swap"}, [0, 0, 250])]:
        with robolens.open_dataset(root, use=use).pictures(1, "observation.images.cam_high") as pictures:
            assert pictures.picture(5)[8, 8].tolist() == pytest.approx(colour, abs=3)


def test_pictures_as_strings_of_any_length_depth_and_language_are_read_and_exported(tmp_path):
    root = write_aloha(tmp_path / "a", {0: EPISODES[0]}, None)
    depth = np.arange(20 * 16 * 24, dtype="f4").reshape(20, 16, 24, 1) / 7
    with h5py.File(root / "episode_0.hdf5", "a") as file:
        files = file.create_dataset("observations/images/top", (20,), h5py.vlen_dtype("u1"))
        for frame in range(20):
            files[frame] = np.frombuffer(encoded(np.full((16, 24, 3), 10 * frame, "u1"), "PNG"), "u1")
        file["observations/depth/top"], file["language_raw"] = depth, [b"fold the towel"]
    robolens.export_dataset(robolens.open_dataset(root, fps=50), tmp_path / "copy")
    copy = robolens.open_dataset(tmp_path / "copy")
    assert copy.episodes[0].tasks == ("fold the towel",)
    with (
        copy.pictures(0, "observation.images.top") as top,
        copy.pictures(0, "observation.images.depth_top") as far,
    ):
        assert top.picture(7).mean() == pytest.approx(70, abs=3)
        assert np.array_equal(far.picture(7), depth[7, ..., 0])
    assert robolens.verify(root, tmp_path / "copy").ok


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "is empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
@pytest.mark.parametrize("id", [0, 2])
def test_a_damaged_episode_file_is_a_finding_and_the_rest_opens(cli, tmp_path, damage, cause, id):
    file = write_aloha(tmp_path / "a", EPISODES) / f"episode_{id}.hdf5"
    file.write_bytes(damage(file.read_bytes()))
    dataset = robolens.open_dataset(file.parent)
    assert errors(dataset) == {("damaged_file", (id,))} and cause in dataset.findings[0].message
    assert dataset.episodes.keys() == EPISODES.keys() - {id}
    assert "--allow-partial" in cli("export", file.parent, tmp_path / "copy", "--fps", 50, exit_code=2).stderr
    cli("export", file.parent, tmp_path / "copy", "--fps", 50, "--allow-partial", "--no-videos")


def test_the_demos_before_a_cut_are_read(cli, tmp_path):
    path = write_robomimic(tmp_path / "a.hdf5", EPISODES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    dataset = robolens.open_dataset(path)
    assert list(dataset.episodes) == [0, 1] and ("damaged_file", (2, 3)) in errors(dataset)
    assert np.array_equal(dataset.read(1)[STATE], EPISODES[1][STATE])
    cli("export", path, tmp_path / "copy", "--fps", 20, "--allow-partial")


def test_arrays_of_different_lengths_are_never_lined_up_by_guess(tmp_path):
    episodes = EPISODES | {
        1: EPISODES[1] | {STATE: EPISODES[1][STATE][1:]},
        2: EPISODES[2] | {ACTION: EPISODES[2][ACTION][:-1]},
    }
    dataset = robolens.open_dataset(write_robomimic(tmp_path / "a.hdf5", episodes, cameras=False))
    assert errors(dataset) == {("array_length", (1,))} and 1 not in dataset.episodes
    assert [each.episodes for each in dataset.findings if each.check == "last_state"] == [(2,)]
    assert np.array_equal(dataset.read(2)[STATE], EPISODES[2][STATE][:-1])


def test_nothing_in_another_file_is_read(tmp_path):
    with h5py.File(tmp_path / "other.hdf5", "w") as other:
        other["group/secret"] = np.full((20, 3), 77.0)
    (tmp_path / "plain.bin").write_bytes(np.full((20, 3), 77.0).tobytes())
    path = write_robomimic(tmp_path / "a.hdf5", {0: EPISODES[0], 1: EPISODES[0]}, cameras=False)
    with h5py.File(path, "a") as file:
        file["outside"] = h5py.ExternalLink("other.hdf5", "/group")
        file["data/demo_2"] = h5py.ExternalLink("a.hdf5", "/data/demo_0")
        for id in range(2):
            obs = file[f"data/demo_{id}/obs"]
            obs["linked"], obs["by_way_of"] = (
                h5py.ExternalLink("other.hdf5", "/group"),
                h5py.SoftLink("/outside/secret"),
            )
            obs.create_dataset("raw", (20, 3), "f8", external=[(tmp_path / "plain.bin", 0, 480)])
            layout = h5py.VirtualLayout((20, 3), "f8")
            layout[:] = h5py.VirtualSource(tmp_path / "other.hdf5", "group/secret", (20, 3))
            obs.create_virtual_dataset("virtual", layout)
            obs["again"], obs["circle"] = h5py.SoftLink("joint_pos"), h5py.SoftLink("circle")
    dataset = robolens.open_dataset(path)
    assert list(dataset.features) == [STATE, ACTION, "observation.again", "observation.joint_vel"]
    assert np.array_equal(dataset.read(1)["observation.again"], EPISODES[0][STATE])
    [links] = [each for each in dataset.findings if each.check == "external_link"]
    assert all(name in links.message for name in ("linked", "by_way_of", "raw", "virtual"))
    assert errors(dataset) == {("damaged_episode", (2,))}


def test_nothing_is_unpickled(tmp_path):
    path = write_robomimic(
        tmp_path / "a.hdf5", EPISODES, False, problem_info=np.void(pickle.dumps(Trap(tmp_path / "ran")))
    )
    with h5py.File(path, "a") as file:
        file["data/demo_0/info"] = np.array([np.void(pickle.dumps(Trap(tmp_path / "ran")))] * 20)
    exported = robolens.export_dataset(robolens.open_dataset(path, fps=20), tmp_path / "copy")
    assert (
        "the array info" in " ".join(each.text for each in exported.findings)
        and not (tmp_path / "ran").exists()
    )


def test_sizes_past_the_limits_allocate_nothing(tmp_path):
    path = write_robomimic(tmp_path / "a.hdf5", EPISODES, cameras=False)
    with h5py.File(path, "a") as file:
        for name in ("actions", "obs/joint_pos", "obs/joint_vel"):
            file.create_dataset(f"data/demo_4/{name}", (10**12, 3), "f4", chunks=(8, 3))
        for id, demo in enumerate(file["data"].values()):
            rows = len(demo["actions"])
            demo.create_dataset("obs/cloud", (rows, 10**6), "f4", chunks=(1, 8))
            demo.create_dataset(
                "obs/wall", (rows, 10**5, 10**5, 3), "u1", chunks=(1, 8, 8, 3)
            ) if id < 4 else None
    dataset = robolens.open_dataset(path)
    assert errors(dataset) == {("episode_too_long", (4,))} and "observation.cloud" not in dataset.features
    with (
        dataset.pictures(0, "observation.images.wall") as pictures,
        pytest.raises(robolens.RobolensError, match="limit"),
    ):
        pictures.picture(0)


def test_an_unknown_layout_is_answered_with_what_the_file_holds(tmp_path):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["layers/dense/kernel"] = np.zeros((4, 2), "f4")
    with pytest.raises(
        robolens.RobolensError, match=r"weights\.h5 has neither.*layers/dense/kernel \[4, 2\] float32"
    ):
        robolens.open_dataset(tmp_path / "weights.h5")


def test_a_plug_in_for_a_layout_of_ones_own_is_asked_first(tmp_path):
    @robolens.register
    class Lab(robolens.Format):
        name = "lab"

        def detect(self, path):
            return path.suffix == ".hdf5"

        def open(self, path):
            return robolens.ArrayDataset(EPISODES.values(), fps=5)

    assert robolens.open_dataset(write_robomimic(tmp_path / "a.hdf5", EPISODES, False)).format == "lab"


@pytest.mark.parametrize(
    ("widths", "state", "action", "warning"),
    [
        (
            "observation/head_camera/intrinsic_cv=9 joint_action/left_arm=6 joint_action/vector=14",
            "",
            "joint_action/vector",
            "no_state",
        ),
        (
            "obs/left/qpos=6 obs/left/gripper=1 obs/right/qpos=6 obs/right/gripper=1 "
            "action/left/qpos=6 action/left/gripper=1 action/right/qpos=6 action/right/gripper=1",
            "obs/left/qpos obs/left/gripper obs/right/qpos obs/right/gripper",
            "action/left/qpos action/left/gripper action/right/qpos action/right/gripper",
            None,
        ),
        (
            "obs/state=7 action/cartesian_velocity=6 action/joint_position=7 action/gripper_position=1 "
            "action/gripper_velocity=1 action/robot_state/joint_positions=7",
            "obs/state",
            "action/joint_position action/gripper_position",
            "guessed_action",
        ),
        ("obs/robot_joint=6 obs/robot_eef_pose=6 action=6", "obs/robot_eef_pose", "action", "guessed_state"),
        ("obs/sensors=3 action=3", "obs/sensors", "action", "guessed_state"),
        ("observations/qpos=14 action=14 base_action=2", "observations/qpos", "action", "other_action"),
        ("traj_0/obs/agent/qpos=9 traj_0/actions=8", "obs/agent/qpos", "actions", None),
    ],
)
def test_other_layouts_get_a_sound_choice_and_an_export_tells_of_a_doubt(
    tmp_path, widths, state, action, warning
):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, width in (each.split("=") for each in widths.split()):
            file[name] = np.ones((5, int(width)))
    dataset = robolens.open_dataset(tmp_path / "a.h5", fps=10)
    assert (dataset.roles["state"], dataset.roles["action"]) == (tuple(state.split()), tuple(action.split()))
    findings = robolens.export_dataset(dataset, tmp_path / "copy").findings
    assert {each.check for each in findings if each.severity == "warning"} - {"task_missing"} == {warning} - {
        None
    }


def test_an_instruction_for_each_frame_is_kept(tmp_path):
    with h5py.File(write_aloha(tmp_path / "a", {0: EPISODES[0]}, None) / "episode_0.hdf5", "a") as file:
        file["language_instruction"] = [b"pick"] * 12 + [b"place"] * 8
    robolens.export_dataset(robolens.open_dataset(tmp_path / "a", fps=50), tmp_path / "copy")
    copy = robolens.open_dataset(tmp_path / "copy")
    assert [copy.tasks[id] for id in copy.read(0)["task_index"][:, 0]] == ["pick"] * 12 + ["place"] * 8
