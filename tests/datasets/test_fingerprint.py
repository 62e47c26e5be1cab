import os
import shutil

import pytest

import robolens
from robolens.datasets.fingerprint import unchanged
from robolens.errors import DatasetChangedError
from tests.support.datasets import CAMERA, arm_episodes, write_dataset
from tests.support.exports import edit_rows

READERS = {
    "read": lambda ds, out: ds.read(1),
    "summarize": lambda ds, out: robolens.summarize(ds),
    "relative": lambda ds, out: robolens.summarize_relative(ds, horizon=2),
    "rank": lambda ds, out: robolens.rank(ds),
    "mse": lambda ds, out: robolens.rank_by_mse(ds),
    "check": lambda ds, out: robolens.check(ds),
    "export": lambda ds, out: robolens.export_dataset(ds, out),
}


def without_first_episode(root, version):
    """What a tool leaves that deletes an episode in place and renumbers the rest."""
    rest = dict(enumerate(list(arm_episodes().values())[1:]))
    shutil.rmtree(root)
    write_dataset(root, rest, version=version)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("name", READERS)
def test_an_open_dataset_refuses_once_its_files_have_changed(tmp_path, version, name):
    root = write_dataset(tmp_path / "arm", version=version)
    dataset = robolens.open_dataset(root)
    assert len(dataset.episodes) == 4
    without_first_episode(root, version)
    with pytest.raises(DatasetChangedError, match="open it again"):
        READERS[name](dataset, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    READERS[name](robolens.open_dataset(root), tmp_path / "out")


@pytest.mark.parametrize("name", [name for name in READERS if name != "read"])
def test_a_change_while_the_work_runs_gives_no_result(tmp_path, name):
    root = write_dataset(tmp_path / "arm")
    dataset = robolens.open_dataset(root)
    assert dataset.episodes
    file = root / "data/chunk-000/episode_000000.parquet"
    added = file.with_name("episode_000004.parquet")
    with (
        robolens.running(progress=lambda *_: added.exists() or shutil.copy(file, added)),
        pytest.raises(DatasetChangedError, match="episode_000004"),
    ):
        READERS[name](dataset, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_restored_modification_time_hides_no_change(tmp_path):
    root = write_dataset(tmp_path / "arm")
    file = root / "data/chunk-000/episode_000002.parquet"
    before = file.stat()
    dataset = robolens.open_dataset(root)
    assert dataset.episodes
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(file.read_bytes())
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert dataset.has_changed()
    assert dataset.has_changed([2])
    assert not dataset.has_changed([0, 1, 3])


def test_verdicts_and_statistics_are_no_change(tmp_path):
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm", version="v3.0"))
    with unchanged(dataset, every_file=True):
        robolens.open_review(dataset).mark(1, "keep")
        (dataset.root / "log.txt").write_text("a shell's redirection")
    robolens.norm_lerobot(dataset)
    assert not dataset.has_changed()
    edit_rows(dataset.root, lambda table: table.slice(1))
    assert dataset.has_changed()


def test_a_video_that_is_replaced_during_a_check_is_noticed(tmp_path):
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm", arm_episodes([5, 9]), cameras=[CAMERA]))
    first, second = sorted(dataset.root.rglob("*.mp4"))
    with pytest.raises(DatasetChangedError, match="videos"), unchanged(dataset, every_file=True):
        shutil.copy(first, second)
