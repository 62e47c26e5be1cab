import numpy as np
import pytest

import robolens
from robolens.formats.webdataset.batches import PackOptions, batch_schema, make_batches, schema_faults
from tests.support.datasets import painted
from tests.support.packs import pack_samples, write_pack


def test_a_batch_of_two_embodiments_is_what_the_trainer_takes(tmp_path):
    arm, hand = pack_samples(length=2, side=256), pack_samples(length=2, side=256, state=9, action=7, seed=1)
    hand[0]["cam1.jpg"] = b""
    roots = [write_pack(tmp_path / n, each, image_size=None) for n, each in [("arm", arm), ("hand", hand)]]
    batch = next(make_batches([robolens.open_dataset(root) for root in roots], PackOptions(batch_size=4)))
    assert {key: (values.dtype.name, values.shape[1:]) for key, values in batch.items()} == {
        "observation.images.cam0": ("float32", (3, 256, 256)),
        "observation.images.cam1": ("float32", (3, 256, 256)),
        "camera_mask": ("bool", (2,)),
        "observation.state": ("float32", (256,)),
        "action": ("float32", (4, 64)),
        "action_dim_mask": ("bool", (64,)),
        "action_is_pad": ("bool", (4,)),
        "embodiment_id": ("int64", ()),
        "task_index": ("int64", ()),
        "task": ("object", ()),
    }
    assert batch["embodiment_id"].tolist() == [0, 1, 0, 1]
    assert batch["task"].tolist() == ["fold the towel"] * 2 + ["stack the cups"] * 2
    assert batch["camera_mask"][:, 1].tolist() == [True, False, True, True]
    assert not batch["observation.images.cam1"][1].any()
    assert batch["observation.images.cam0"].max() == 1
    assert painted(batch["observation.images.cam0"][2].transpose(1, 2, 0) * 255) == 6
    assert batch["action_dim_mask"].sum(axis=1).tolist() == [3, 7, 3, 7]
    assert batch["observation.state"][1].tolist() == [*hand[0]["meta.npz"]["state"], *[0] * 247]
    np.testing.assert_array_equal(batch["action"][2, :, :3], arm[6]["meta.npz"]["action_chunk"])
    assert not batch["action"][2, :, 3:].any()
    assert not list(schema_faults(batch, batch_schema(4, (256, 256), PackOptions())))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"state": np.ones(5)}, "observation.state is float64 [256], not float32 [256]"),
        ({"state": np.full(5, np.nan, "f4")}, "observation.state holds NaN"),
        ({"task_index": 9}, "task is not always text"),
        ({"action_chunk": np.ones((2, 3), "f4"), "action_is_pad": np.zeros(2, bool)}, "differ in shape"),
    ],
)
def test_a_sample_that_was_not_drawn_still_fails_its_batch(tmp_path, cli, change, fault):
    samples = pack_samples()
    samples[1]["meta.npz"].update(change)
    result = cli("check", write_pack(tmp_path / "pack", samples), "--samples", 8, "--json", exit_code=1)
    [finding] = result.json["findings"]
    assert finding["check"] == "pack_batch"
    assert fault in finding["message"]
