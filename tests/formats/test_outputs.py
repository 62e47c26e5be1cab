import os

import pytest

from tests.support.datasets import snapshot, write_dataset


@pytest.mark.parametrize("command", [("mse", "--output"), ("check", "--html")])
@pytest.mark.parametrize(
    "file",
    ["meta/info.json", "meta/stats.json", "meta/review.jsonl", "data/chunk-000/episode_000001.parquet"],
)
def test_no_report_is_written_over_a_file_of_any_dataset(tmp_path, cli, command, file):
    root, other = write_dataset(tmp_path / "arm"), write_dataset(tmp_path / "other")
    (tmp_path / "link").symlink_to(other / file)
    before = snapshot(tmp_path)
    for path in (root / file, other / file, tmp_path / "link"):
        told = cli(command[0], root, command[1], path, exit_code=2).stderr
        assert "belongs to the dataset" in told or "lies inside the dataset" in told
    assert snapshot(tmp_path) == before


def test_a_report_that_replaces_a_file_says_where_the_old_one_is(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("ROBOLENS_DATA", str(tmp_path / "data"))
    (tmp_path / "top.txt").write_text("my list")
    result = cli("mse", write_dataset(tmp_path / "arm"), "--output", tmp_path / "top.txt")
    [backup] = (tmp_path / "data").rglob("top.txt.*")
    assert backup.read_text() == "my list"
    assert str(backup) in result.stderr


def test_a_report_goes_through_a_link_and_never_replaces_a_pipe(tmp_path, cli):
    root = write_dataset(tmp_path / "arm")
    (tmp_path / "top.txt").write_text("old")
    (tmp_path / "link").symlink_to(tmp_path / "top.txt")
    cli("mse", root, "--output", tmp_path / "link")
    assert (tmp_path / "top.txt").read_text().startswith("# High MSE")
    os.mkfifo(tmp_path / "pipe")
    cli("mse", root, "--output", tmp_path / "pipe", exit_code=2)
    assert (tmp_path / "pipe").is_fifo()
