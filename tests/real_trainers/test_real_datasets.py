"""Each trainer reads exports of a few episodes of the real datasets in ROBOLENS_TEST_DATA."""

import numpy as np
import pytest

import robolens
from robolens.datasets.keys import find_keys
from robolens.embodiments.gr00t.export import modality_text
from tests.real_trainers.environments import TrainerError
from tests.support.awkward import VERSIONS

EVERY = 20
# The episodes that have video, and whether the dataset has any.
DATASETS = {
    "g1_bottle": ([1, 2], True),
    "gr1_pick_place": ([0, 3], True),
    "dual_arm_open": ([0, 4], True),
    "piper_grape": ([0, 30], False),
    "cr5_banana": ([0, 5], True),
    "so101_wrist": ([0, 2], False),
}


@pytest.mark.parametrize("trainer", VERSIONS)
@pytest.mark.parametrize("name", DATASETS)
def test_a_trainer_reads_a_trimmed_export(name, trainer, test_data, request, tmp_path):
    worker = request.getfixturevalue(trainer)
    source = robolens.open_dataset(test_data / "real" / name)
    (ids, has_video), (state, action) = DATASETS[name], find_keys(source)
    cameras = [key for key in source.cameras if has_video and not key.endswith("egoview")]
    review = robolens.open_review(source, tmp_path / "review.jsonl")
    review.mark(ids[1], "keep", trim=(7, 70))
    options = {"format": VERSIONS[trainer], "episodes": ids, "cameras": cameras, "review": review}
    accept = ["timestamp_gap"] if name == "cr5_banana" else []
    copy = robolens.export_dataset(source, tmp_path / "copy", accept=accept, **options).path
    arguments = {"root": copy, "every": EVERY}
    if trainer == "gr00t":
        text = modality_text(dataset := robolens.open_dataset(copy), robolens.load_embodiment(dataset))
        (copy / "meta/modality.json").write_text(text)
        robolens.norm_gr00t(copy)
    elif trainer == "openpi":
        arguments |= {"cameras": cameras, "state": state, "action": action}
    errors = {each.check for each in robolens.check(copy, trainer=trainer) if each.severity == "error"}
    if (name, trainer) == ("dual_arm_open", "lerobot"):  # its keys are `state` and `actions`
        assert errors == {"policy_features"}
        with pytest.raises(TrainerError, match="no state or no action"):
            worker.call("samples", **arguments)
        return
    assert not errors
    samples = worker.call("samples", **arguments)

    kept = [[(ids[0], frame) for frame in range(source.episodes[ids[0]].length)]]
    kept.append([(ids[1], frame) for frame in range(7, 71)])
    frames = kept[0][::EVERY] + kept[1][::EVERY] if trainer == "gr00t" else (kept[0] + kept[1])[::EVERY]
    rows = {id: source.read(id) for id in ids}
    for key, read in ((state, samples["state"]), (action, samples["action"][:, 0])):
        expected = np.array([rows[id][key][frame] for id, frame in frames])
        # GR00T gives the dimensions in the order of its groups.
        np.testing.assert_allclose(np.sort(read), np.sort(expected), rtol=1e-6)
    assert samples["task"].tolist() == [source.episodes[id].tasks[0] for id, _ in frames]
    shown = [pictures for key, pictures in samples.items() if key.startswith("pictures/")]
    for camera, pictures in zip(cameras, shown, strict=True):
        for (id, frame), picture in zip(frames, pictures, strict=True):
            assert np.abs(source.pictures(id, camera).picture(frame).astype(int) - picture).mean() < 4, (
                id,
                frame,
            )
