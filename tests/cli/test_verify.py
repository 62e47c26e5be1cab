import shutil

import pytest

import robolens
from tests.support.datasets import snapshot
from tests.support.packs import pack_samples, write_pack
from tests.support.recordings import arm_takes, delayed, faithful, write_converted, write_raw


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `raw`, its `good` conversion, and a `bad` one: actions not shifted, and a late video."""
    folder = tmp_path_factory.mktemp("verify")
    takes = arm_takes((24, 20), cameras=["head"])
    write_raw(folder / "raw", takes)
    first, second = map(faithful, takes)
    write_converted(folder / "good", [first, second], "v3.0")
    late = second.with_pictures("head", lambda each: delayed(each, 2)).but(task="\x1b[31m<b>red</b>")
    write_converted(folder / "bad", [first.but(action=first.state), late])
    return folder


def test_a_faithful_conversion_exits_0_and_nothing_is_written(folder, cli):
    before = snapshot(folder)
    result = cli("verify", folder / "good", "--raw-dir", folder / "raw")
    assert result.stdout.startswith("good matches its recording: 2 episodes, 42 frames and ")
    assert snapshot(folder) == before


def test_a_failure_exits_1_with_its_cause_first_and_a_table(folder, cli):
    lines = cli("verify", folder / "bad", "--raw-dir", folder / "raw", exit_code=1).stdout.splitlines()
    assert "first at frame 0, in 23 of 23 frames" in lines[0]
    assert "The action is not shifted" in lines[0]
    assert lines[-5].split() == ["episode", "folder", "source", "frames", "state", "action", "task", "head"]
    assert " ".join(lines[-4].split()) == "0 0001 ok ok ok not shifted ok ok"
    assert lines[-1].startswith("bad does not match its recording: 0 of 2 episodes pass")
    assert "\\x1b[31m" in "".join(lines)


def test_json_has_the_findings_and_each_episode(folder, cli):
    document = cli("verify", folder / "bad", "--raw-dir", folder / "raw", "--json", exit_code=1).json
    assert [each["check"] for each in document["findings"]] == [
        "action_not_shifted",
        "video_late",
        "task_mismatch",
    ]
    [mismatch] = document["episodes"][0]["mismatches"]
    assert (mismatch["feature"], mismatch["frames"], mismatch["bad_frames"]) == ("action", [0, 22], 23)
    assert document["episodes"][1]["checks"]["observation.images.head"] == "video late"


@pytest.mark.parametrize("prefix", ["--", "--args."])
def test_the_flags_of_the_script_work_with_a_repo_id(folder, cli, tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    shutil.copytree(folder / "bad", tmp_path / "lab" / "towels")

    def checks(*flags):
        given = [f"raw-dir={folder / 'raw'}", "repo-id=lab/towels", *flags]
        document = cli("verify", *(prefix + flag for flag in given), "--json", exit_code=1).json
        return [each["check"] for each in document["findings"]], document["compared"]["pictures"]

    assert checks("no-check-videos", "atol=10") == (["task_mismatch"], 0)
    assert checks("check-videos", "num_video_samples=99")[1] == 42


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("--raw-dir raw", "Name the converted dataset"),
        ("good --repo-id a/b --raw-dir raw", "Name the converted dataset once"),
        ("good --raw-dir lab/absent", "is not a folder"),
        ("good --raw-dir raw/0001", "is a single episode"),
        ("good --raw-dir good/videos/observation.images.head", "is not a raw recording"),
        ("raw --raw-dir good", "the wrong way round"),
        ("raw --raw-dir raw", "Open the dataset that was converted from it"),
        ("good --raw-dir raw --atol nan", "tolerance"),
        ("good --raw-dir raw --num-video-samples 0", "--no-check-videos"),
        ("good --raw-dir raw --action-shift -1", "from 0"),
        ("good --raw-dir raw --camera head=top", "Choose from: observation.images.head"),
        ("good --raw-dir raw --camera head --camera head", "named twice"),
        ("good --raw-dir raw --state-key qpos", "no numeric feature 'qpos'"),
    ],
)
def test_what_cannot_run_exits_2_and_says_why(folder, cli, monkeypatch, arguments, why):
    monkeypatch.chdir(folder)
    assert why in cli("verify", *arguments.split(), exit_code=2).stderr


def test_a_notebook_shows_the_result_with_text_as_text(folder):
    result = robolens.verify(robolens.open_dataset(folder / "raw"), folder / "bad")
    assert "0 of 2 episodes pass" in repr(result)
    assert "&lt;b&gt;red" in result._repr_html_()
    assert result.to_frame()["action"].tolist() == ["not shifted", "ok"]


def test_worker_processes_find_what_threads_do(folder, cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    samples = pack_samples()
    samples[20]["meta.npz"]["task_index"] = 7
    commands = [
        ("verify", folder / "bad", "--raw-dir", folder / "raw"),
        ("check", write_pack(tmp_path / "pack", samples)),
    ]
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for command in commands:
            before = cluster.scheduler.n_tasks
            remote = cli(*command, "--json", "--scheduler", cluster.scheduler_address, exit_code=1)
            assert remote.json == cli(*command, "--json", exit_code=1).json
            assert cluster.scheduler.n_tasks > before
