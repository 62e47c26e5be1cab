import pytest

from tests.support.damage import edit_info
from tests.support.datasets import snapshot, write_dataset
from tests.support.packs import pack_samples, write_pack


@pytest.fixture
def good(tmp_path):
    return write_dataset(tmp_path / "good")


@pytest.fixture
def bad(tmp_path):
    edit_info(root := write_dataset(tmp_path / "bad", version="v3.0"), total_frames=5)
    return root


def test_an_error_exits_1_and_says_what_to_do(cli, good, bad):
    assert "No errors" in cli("check", good).stdout
    lines = cli("check", bad, exit_code=1).stdout.splitlines()
    assert lines[0].startswith("bad: v3.0, 4 episodes")
    assert lines[1].startswith("error") and "total_frames 5" in lines[1]
    assert 'Set "total_frames" to 174' in lines[2]
    assert lines[-1].startswith("1 error")


def test_several_datasets_and_a_pack_make_one_document(cli, good, bad, tmp_path):
    write_pack(tmp_path / "pack")
    document = cli("check", good, tmp_path / "pack", bad, "--json", exit_code=1).json
    assert [(each["name"], each["ok"]) for each in document["datasets"]] == [
        ("good", True),
        ("pack", True),
        ("bad", False),
    ]
    assert (document["findings"][0]["dataset"], document["findings"][0]["check"]) == ("bad", "wrong_total")
    assert "[OK ]" in cli("check", good, tmp_path / "pack", "--html", tmp_path / "both.html").stdout
    assert (tmp_path / "both.html").read_text(encoding="utf-8").count("<h1>") == 2


def test_the_trainer_decides_the_exit_status(cli, good):
    cli("check", good)
    assert "episodes_stats.jsonl" in cli("check", good, "--trainer", "openpi", exit_code=1).stdout
    cli("export", good, copy := good.with_name("copy"))
    cli("check", copy, "--trainer", "openpi")
    assert "--format v3.0" in cli("check", good, "--trainer", "lerobot", exit_code=1).stdout


def test_what_cannot_run_exits_2_and_writes_nothing(cli, good, tmp_path):
    before = snapshot(tmp_path)
    assert "not a dataset" in cli("check", good, good / "data/chunk-000", exit_code=2).stderr
    assert "no embodiment" in cli("check", good, "--embodiment", "nonsense", exit_code=2).stderr
    assert "is a folder" in cli("check", good, "--html", tmp_path, exit_code=2).stderr
    assert "inside the dataset" in cli("check", good, "--html", good / "meta/info.json", exit_code=2).stderr
    assert snapshot(tmp_path) == before


def test_deep_opens_every_sample_of_a_pack_unless_told_how_many(cli, tmp_path):
    write_pack(
        pack := tmp_path / "pack", pack_samples(episodes=4, length=76, side=8), per_shard=76, image_size=8
    )
    arguments = ("check", pack, "--batches", 0, "--deep")
    assert "(304 opened)" in cli(*arguments).stdout
    assert "(20 opened)" in cli(*arguments, "--samples", 20).stdout
