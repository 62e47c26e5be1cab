import json

import robolens
from tests.support.datasets import CAMERA, arm_episodes, write_dataset


def messages(result):
    return " ".join(each.message for each in result.findings)


def test_a_copy_in_which_nothing_moves_has_every_other_file(tmp_path):
    root = write_dataset(tmp_path / "arm")
    for name in ("scores.csv", "meta/episodes.csv", "scratch/plan.bin"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(f"episode 3 in {name}")
        (root / name).chmod(0o400)
    result = robolens.export_dataset(root, tmp_path / "out", format="v3.0")
    assert result.findings == ()
    for name in ("scores.csv", "meta/episodes.csv", "scratch/plan.bin"):
        assert (result.path / name).read_text() == f"episode 3 in {name}"
        assert (result.path / name).stat().st_mode & 0o077 == 0


def test_nothing_private_or_unclaimed_reaches_the_copy(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3, 3]), cameras=[CAMERA])
    (tmp_path / "key").write_text("secret")
    (root / "README.md").symlink_to(tmp_path / "key")
    (root / ".env").write_text("secret")
    (root / "team_review.jsonl").write_text("secret")
    (root / f"videos/chunk-000/{CAMERA}/episode_000009.mp4").write_text("secret")
    result = robolens.export_dataset(root, tmp_path / "out")
    assert not [path for path in result.path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    record = json.loads((result.path / "meta/robolens_export.json").read_text())
    names = [each["name"] for each in record["left_behind"]]
    assert names == [
        ".env",
        "README.md",
        "team_review.jsonl",
        f"videos/chunk-000/{CAMERA}/episode_000009.mp4",
    ]
    assert all(name in messages(result) for name in names)


def test_entries_that_others_added_to_the_statistics_are_named(tmp_path):
    root = write_dataset(tmp_path / "arm")
    (root / "meta/stats.json").write_text(json.dumps({"action": {"mean": [0], "mask": [1]}, "delta": {}}))
    told = messages(robolens.export_dataset(root, tmp_path / "out"))
    assert told.endswith("the statistic action/mask, the statistic delta.")
