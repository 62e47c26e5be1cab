"""Each command is a process of its own, since `huggingface_hub` reads HF_ENDPOINT when it is imported."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import robolens
from tests.support.datasets import CAMERA, arm_episodes, stamp, write_dataset
from tests.support.hub import serving_hub

REPO = "lab/arm"


@pytest.fixture(scope="module")
def revisions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    return {
        "main": write_dataset(folder / "main", arm_episodes((10,))),
        "v2.1": write_dataset(folder / "old", arm_episodes((10, 11))),
        "v3.0": write_dataset(folder / "new", version="v3.0", cameras=[CAMERA]),
        "v9.0": write_dataset(folder / "future", arm_episodes((10, 11, 12))),
    }


@pytest.fixture
def hub(revisions):
    with serving_hub() as hub:
        hub.repos[REPO] = dict(revisions)
        yield hub


@pytest.fixture
def python(hub, tmp_path):
    def run(*arguments, exit_code=0, **variables):
        home = {"HF_HOME": str(tmp_path), "HF_LEROBOT_HOME": "", "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"}
        env = os.environ | home | {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"} | variables
        done = subprocess.run(
            [sys.executable, *arguments], env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == exit_code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def info(python):
    def run(*arguments, exit_code=0, **variables):
        done = python("-m", "robolens", "info", "--json", *arguments, exit_code=exit_code, **variables)
        return done.stderr if exit_code else len(json.loads(done.stdout)["episodes"])

    return run


def test_the_highest_known_tag_comes_once_and_without_video(hub, info):
    assert info(REPO) == 4
    assert [file.split("/")[0] for file in hub.downloads] == ["meta"] * 3 + ["data"] * 2
    assert info(REPO, HF_HUB_OFFLINE="1") == info(REPO) == 4
    assert len(hub.downloads) == 5
    assert info(REPO, "--force-download") == 4
    assert len(hub.downloads) == 10


def test_a_version_may_be_a_branch(hub, info):
    hub.branches.add("v3.0")
    assert info(REPO) == 4


def test_a_revision_that_was_named_once_does_not_become_the_default(hub, info):
    del hub.repos[REPO]["v3.0"]
    assert info(REPO, "--revision", "main") == 1
    assert info(REPO) == 2
    hub.private.add(REPO)  # so asking the Hub again would fail
    assert info(REPO) == 2


def test_a_video_comes_when_it_is_watched(hub, python):
    watch = (
        "import robolens; from tests.support.datasets import painted;"
        f"print(painted(robolens.open_dataset({REPO!r}).pictures(3, {CAMERA!r}).picture(5)))"
    )
    assert int(python("-c", watch).stdout) == stamp(3, 5)
    assert [file for file in hub.downloads if "videos" in file] == [f"videos/{CAMERA}/chunk-000/file-001.mp4"]


def test_a_named_revision_follows_its_branch_and_works_offline(hub, info, revisions):
    assert info(REPO, "--revision", "main") == 1
    hub.repos[REPO]["main"] = revisions["v2.1"]
    assert info(REPO, "--revision", "main", HF_HUB_OFFLINE="1") == 1
    assert info(REPO, "--revision", "main") == 2
    assert "no revision 'v7'" in info(REPO, "--revision", "v7", exit_code=2)


@pytest.mark.parametrize(("kind", "message"), [("private", "not found"), ("gated", "is gated")])
def test_a_closed_repo_says_so_and_opens_with_a_token(hub, info, kind, message):
    getattr(hub, kind).add(REPO)
    assert message in info(REPO, exit_code=2)
    assert info(REPO, HF_TOKEN=hub.token) == 4


def test_absence_offline_mode_and_the_rate_limit_each_have_their_message(hub, info):
    assert "not found" in info("lab/other", exit_code=2)
    assert "offline mode" in info(REPO, exit_code=2, HF_HUB_OFFLINE="1")
    hub.limited = True
    assert "rate limit" in info(REPO, exit_code=2)


def test_an_interrupted_download_is_never_read_as_whole(hub, info):
    hub.cut = "data/chunk-000/file-001.parquet"
    assert "interrupted" in info(REPO, exit_code=2)
    assert "interrupted" in info(REPO, exit_code=2, HF_HUB_OFFLINE="1")
    hub.cut = None
    assert info(REPO) == 4


def test_what_another_program_left_half_done_is_completed(hub, info, tmp_path):
    assert info(REPO) == 4
    repo = tmp_path / "lerobot/hub/datasets--lab--arm"
    shutil.rmtree(repo / ".robolens")
    next(repo.glob("snapshots/*/data/*/file-001.parquet")).unlink()
    assert info(REPO, HF_HUB_OFFLINE="1") == 3
    assert info(REPO) == 4


def test_a_repo_id_is_looked_up_at_root_then_at_home_then_in_the_cache(tmp_path, monkeypatch, revisions):
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    repo = tmp_path / "hub/datasets--lab--arm"
    shutil.copytree(revisions["v3.0"], repo / "snapshots" / ("a" * 40))
    assert (robolens.open_dataset(REPO).name, len(robolens.open_dataset(REPO).episodes)) == (REPO, 4)
    shutil.copytree(revisions["v2.1"], tmp_path / REPO)
    assert len(robolens.open_dataset(REPO).episodes) == 2
    assert len(robolens.open_dataset(REPO, root=revisions["main"]).episodes) == 1


def test_an_export_fetches_the_card_and_only_the_videos_that_it_needs(hub, python, tmp_path):
    repo = write_dataset(tmp_path / "repo", arm_episodes((4, 5)), cameras=[CAMERA])
    (repo / "README.md").write_text("license: mit")
    hub.repos[REPO] = {"main": repo}
    python("-m", "robolens", "export", REPO, tmp_path / "out", "--episodes", "1")
    assert (tmp_path / "out/README.md").read_text() == "license: mit"
    assert [file[-5:] for file in hub.downloads if file.endswith(".mp4")] == ["1.mp4"]
