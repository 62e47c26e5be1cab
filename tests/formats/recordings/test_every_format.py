"""What holds for HDF5, Zarr, RLDS and ROS bags alike."""

import json
import subprocess
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster

import robolens
from tests.support import bags, recorded
from tests.support.datasets import arm_episodes, painted, snapshot, stamp, write_dataset
from tests.support.recorded import ACTION, STATE

SPIKED = 4
EPISODES = arm_episodes([24 + id % 3 for id in range(11)])
EPISODES[SPIKED][ACTION][12, 1] += 2
WRITERS = {
    "robomimic": lambda root: recorded.write_robomimic(root / "lift.hdf5", EPISODES),
    "aloha": lambda root: recorded.write_aloha(root / "aloha", EPISODES, compress=True),
    "zarr": lambda root: recorded.write_replay(root / "replay.zarr", EPISODES),
    "zip": lambda root: recorded.zipped(
        recorded.write_replay(root / "z", EPISODES, version=3), root / "r.zarr.zip"
    ),
    "rlds": lambda root: recorded.write_rlds(
        root / "arm" / "1.0.0", {"train": [recorded.rlds_episode(*each) for each in EPISODES.items()]}
    ),
} | {kind: lambda root, kind=kind: bags.write_bags(root / "bags", EPISODES, kind) for kind in bags.KINDS}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return {name: write(tmp_path_factory.mktemp(name)) for name, write in WRITERS.items()}


@pytest.fixture(params=WRITERS)
def path(request, paths):
    return paths[request.param]


def test_it_has_the_numbers_and_pictures_that_were_written(path):
    dataset = robolens.open_dataset(path)
    assert list(dataset.episodes) == list(EPISODES) and dataset.findings.ok
    [camera] = dataset.cameras
    assert camera.startswith("observation.images.")
    for id, rows in EPISODES.items():
        read = dataset.read(id)
        assert all(np.array_equal(read[key], rows[key]) for key in (STATE, ACTION))
        with dataset.pictures(id, camera) as pictures:
            frames = [23, 0, 1, 2, 17, 9]
            assert [painted(pictures.picture(t)) for t in frames] == [stamp(id, t) for t in frames]


def test_it_is_summarised_ranked_and_checked_and_stays_as_it_is(path):
    before = snapshot(path.parent)
    actions = np.concatenate([each[ACTION] for each in EPISODES.values()], dtype=float)
    assert robolens.summarize(path)[ACTION].mean == pytest.approx(actions.mean(axis=0))
    assert robolens.rank(path).flagged[0] == SPIKED
    assert [each for each in robolens.check(path) if each.severity != "note"] == []
    robolens.open_review(path).mark([SPIKED], "drop")
    assert snapshot(path.parent) == before


def test_its_copy_has_the_kept_frames_suits_lerobot_and_is_verified(cli, path, tmp_path):
    cli("mark", path, SPIKED, "drop")
    cli("mark", path, "0", "keep", "--trim", "3:20")
    cli("export", path, out := tmp_path / "copy", "--fps", 10, "--episodes", "0,3-5")
    copy = robolens.open_dataset(out)
    assert (copy.fps, [each.length for each in copy.episodes.values()]) == (10, [18, 24, 26])
    assert np.array_equal(copy.read(0)[ACTION], EPISODES[0][ACTION][3:21])
    with copy.pictures(0, copy.cameras[0]) as pictures:
        assert painted(pictures.picture(1)) == stamp(0, 4)
    cli("check", out, "--trainer", "lerobot")
    assert cli("verify", path, out, "--json").json["compared"]["frames"] == 18 + 24 + 26


def test_another_conversion_is_verified_and_one_that_is_a_frame_off_is_not(path, tmp_path):
    late = {id: rows | {ACTION: np.roll(rows[ACTION], -1, axis=0)} for id, rows in EPISODES.items()}
    results = []
    for name, episodes in [("right", EPISODES), ("late", late)]:
        write_dataset(tmp_path / name, episodes, fps=10)
        findings = robolens.verify(path, tmp_path / name, check_videos=False).findings
        results.append([each for each in findings if each.severity == "error" and "task" not in each.check])
    assert results[0] == [] and "action" in results[1][0].message and "frame" in results[1][0].message


def test_a_conversion_in_the_order_of_the_names_as_text_is_right(paths, tmp_path):
    order = sorted(EPISODES, key=str)
    write_dataset(tmp_path / "copy", dict(enumerate(EPISODES[id] for id in order)))
    result = robolens.verify(paths["robomimic"], tmp_path / "copy", check_videos=False)
    assert result.ok and "text_order" in [each.check for each in result.findings]


@pytest.mark.parametrize(("name", "assumed"), [("robomimic", 20), ("aloha", 50), ("zarr", 10), ("rlds", 10)])
def test_an_assumed_frame_rate_is_told_and_never_exported(cli, paths, tmp_path, name, assumed):
    assert f"{assumed} fps is assumed" in cli("stats", paths[name]).stderr
    for command in (["export"], ["export", "--resample", 5], ["split", "--fractions", "a=0.5,b=0.5"]):
        assert "--fps" in cli(*command, paths[name], tmp_path / "copy", exit_code=2).stderr
    assert list(tmp_path.iterdir()) == []
    assert "assumed" not in cli("info", paths[name], "--fps", 15).output


def test_a_cluster_gives_what_threads_give(paths):
    def results():
        return [
            (
                robolens.summarize(path)[STATE].mean.tolist(),
                [each.score for each in robolens.rank(path, pictures=True)],
                [each.message for each in robolens.check(path)],
            )
            for path in map(paths.get, ("aloha", "zip", "rlds", "sqlite"))
        ]

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
        robolens.running(scheduler=client),
    ):
        on_cluster = results()
    assert on_cluster == results()


@pytest.mark.parametrize("name", ["robomimic", "aloha", "zarr", "rlds", "sqlite"])
def test_a_result_is_refused_once_the_files_have_changed(tmp_path, name):
    dataset = robolens.open_dataset(path := WRITERS[name](tmp_path))
    files = (each for each in path.rglob("*") if each.is_file() and "img" not in each.parts)
    largest = (
        path if path.is_file() else max(files, key=lambda each: (each.name[0] != ".", each.stat().st_size))
    )
    largest.write_bytes(largest.read_bytes())
    with pytest.raises(robolens.DatasetChangedError):
        robolens.summarize(dataset)


def test_a_missing_extra_is_named_and_no_heavy_library_is_loaded(paths):
    code = """if True:
        import json, sys, robolens
        sys.modules.update(h5py=None, zarr=None, rosbags=None)
        robolens.summarize(sys.argv[1])
        assert not {"torch", "tensorflow"} & set(sys.modules)
        for path in sys.argv[2:]:
            try:
                robolens.open_dataset(path)
            except robolens.RobolensError as error:
                print(str(error).rpartition("run: ")[2])
    """
    given = map(paths.get, ("rlds", "aloha", "zip", "mcap"))
    done = subprocess.run([sys.executable, "-c", code, *given], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f'pip install ".[{each}]"' for each in ("hdf5", "zarr", "ros")]


def test_no_output_replaces_a_recording_but_one_may_lie_beside_it(cli, tmp_path):
    path = recorded.write_robomimic(tmp_path / "lift.hdf5", EPISODES)
    assert "belongs to the dataset" in cli("mse", path, "--output", path, exit_code=2).stderr
    robolens.gallery(path).save(tmp_path / "gallery.png")
    assert (tmp_path / "gallery.png").stat().st_size


def test_chosen_arrays_are_exported_and_verify_finds_them_in_the_record(cli, paths, tmp_path):
    use = ["--use", "state=joint_vel[1:3],obs/joint_pos", "--use", "cameras="]
    cli("mark", paths["robomimic"], "10", "drop")
    cli("export", paths["robomimic"], out := tmp_path / "copy", "--fps", 20, *use)
    copy, state = robolens.open_dataset(out), EPISODES[2][STATE]
    assert np.array_equal(copy.read(2)[STATE], np.hstack([np.gradient(state, axis=0)[:, 1:], state]))
    assert copy.features[STATE].names[1:3] == ("joint_vel_2", "joint_pos_0") and copy.cameras == []
    assert len(copy.episodes) == 10
    assert "agentview_image" in json.dumps(
        json.loads((out / "meta/robolens_export.json").read_text())["left_behind"]
    )
    cli("verify", paths["robomimic"], out)
    cli("verify", paths["robomimic"], out, "--use", "state=joint_pos", exit_code=1)


def test_verify_finds_the_arrays_of_another_conversion_but_takes_no_action_for_the_state(paths, tmp_path):
    def verified(name, state):
        write_dataset(tmp_path / name, {id: rows | {STATE: state(rows)} for id, rows in EPISODES.items()})
        return robolens.verify(paths["robomimic"], tmp_path / name, check_videos=False)

    result = verified("both", lambda rows: np.hstack([rows[STATE], np.gradient(rows[STATE], axis=0)]))
    assert result.ok and "obs/joint_pos, obs/joint_vel" in result.findings[-1].message
    result = verified("some", lambda rows: rows[STATE][:, :2])
    assert not result.ok and "--use 'state=obs/joint_pos[0:2]'" in result.findings[-1].remedy
    assert not verified("velocity", lambda rows: np.gradient(rows[STATE], axis=0)).ok
    assert not verified("action", lambda rows: rows[ACTION]).ok
    assert not verified("swapped", lambda rows: rows[STATE][:, [1, 0, 2]]).ok
    write_dataset(
        tmp_path / "short", {id: rows | {ACTION: rows[ACTION][:, :2]} for id, rows in EPISODES.items()}
    )
    assert not robolens.verify(paths["robomimic"], tmp_path / "short", check_videos=False).ok


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("state=joint_poss", "Did you mean 'obs/joint_pos'"),
        ("state=joint_pos[2:9]", "not within the 3 dimensions"),
        ("cameras=joint_pos", "Choose from: obs/agentview_image"),
        ("joint_pos", "names no role"),
        ("stat=joint_pos", "Did you mean 'state'"),
        ("state=", "names nothing"),
    ],
)
def test_a_wrong_choice_is_refused_with_what_there_is(cli, paths, use, said):
    assert said in " ".join(cli("info", paths["robomimic"], "--use", use, exit_code=2).stderr.split())


def test_a_dataset_with_keys_of_its_own_takes_no_choice(cli, tmp_path):
    write_dataset(tmp_path / "own", EPISODES)
    assert "keys of its own" in cli("info", tmp_path / "own", "--use", "state=action", exit_code=2).stderr
