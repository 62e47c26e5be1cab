"""LeRobot and GR00T read the right rows, tasks and pictures from merged, split and edited copies."""

import json

import numpy as np
import pytest

import robolens
from tests.real_trainers.episodes import (
    EPISODES,
    TASKS,
    TRIMMED,
    assert_scaled_by_mean_and_std,
    column,
    frames_of,
)
from tests.support.awkward import MODALITY, STATE, VERSIONS
from tests.support.datasets import CAMERA, painted, stamp, write_dataset
from tests.support.sessions import JOINTS, NAMES

FRONT = "observation.images.front"


@pytest.fixture
def days(tmp_path):
    """The episodes in two datasets of other versions, codecs and orders, whose verdicts leave `TRIMMED`."""
    first = {id: EPISODES[id] for id in (0, 1, 2)}
    second = {id: {key: each[:, ::-1] for key, each in EPISODES[id].items()} for id in (3, 4)}
    common, names = {"cameras": [CAMERA], "tasks": TASKS}, dict.fromkeys(NAMES, JOINTS[::-1])
    monday = write_dataset(tmp_path / "monday", first, names=NAMES, **common)
    tuesday = write_dataset(
        tmp_path / "tuesday", second, version="v3.0", names=names, codec="libsvtav1", **common
    )
    (monday / "meta/modality.json").write_text(MODALITY)
    robolens.open_review(monday).mark(1, "drop")
    for id, frames in TRIMMED:
        robolens.open_review(monday if id in first else tuesday).mark(id, trim=(frames[0], frames[-1]))
    return [monday, tuesday]


@pytest.fixture(params=["lerobot", "gr00t"])
def trainer(request):
    return request.param


@pytest.fixture
def read(trainer, request):
    """The trainer's samples of a copy, with its one camera under `pictures`."""
    process = request.getfixturevalue(trainer)

    def samples(root):
        if trainer == "gr00t":
            robolens.norm_gr00t(root)
        assert robolens.check(root, trainer=trainer).ok
        found = process.call(
            "samples", root=root, horizon=3, **{"backend": "pyav"} if trainer == "lerobot" else {}
        )
        [pictures] = (found[key] for key in found if key.startswith("pictures/"))
        return dict(found) | {"pictures": list(map(painted, pictures))}

    return samples


def assert_frames(samples, kept, dims=(0, 1, 2), tasks=TASKS):
    np.testing.assert_array_equal(samples["state"], column(kept, STATE)[:, dims])
    np.testing.assert_array_equal(samples["action"][:, 0], column(kept, "action")[:, dims])
    assert samples["task"].tolist() == [tasks[id] for id, _ in frames_of(kept)]
    assert samples["pictures"] == [stamp(*each) for each in frames_of(kept)]


def test_a_merge(trainer, read, days, tmp_path):
    samples = read(robolens.merge_datasets(days, tmp_path / "out", format=VERSIONS[trainer]).path)
    assert_frames(samples, TRIMMED)
    if trainer == "lerobot":
        assert_scaled_by_mean_and_std(samples, TRIMMED)


def test_each_part_of_a_split(trainer, read, days, tmp_path):
    split = robolens.split_dataset(days, tmp_path / "out", "train=0.5,val=0.5", format=VERSIONS[trainer])
    for part in split.parts.values():
        kept = [each for each in TRIMMED if any(each[0] in ids for ids in part.episodes.values())]
        assert_frames(samples := read(part.path), kept)
        if trainer == "lerobot":
            assert_scaled_by_mean_and_std(samples, kept)


def test_an_edited_copy(trainer, read, days, tmp_path):
    robolens.open_review(days[1]).mark(4, task="wipe")
    edits = {"rename_tasks": {"lift the cube": "raise it"}, "rename_features": {CAMERA: FRONT}}
    edits |= {"drop_dimensions": "shoulder", "resample": 15, "format": VERSIONS[trainer]}
    out = robolens.merge_datasets(days, tmp_path / "out", **edits).path
    assert json.loads((out / "meta/modality.json").read_text())["state"]["arm"]["end"] == 1
    tasks = TASKS | {0: "raise it", 3: "raise it", 4: "wipe"}
    assert_frames(read(out), [(id, frames[::2]) for id, frames in TRIMMED], (1, 2), tasks)
