import json

import pyarrow.parquet as pq
import pytest

from robolens import RobolensError, check
from tests.support.damage import V3_ROWS, assert_sound, edit_column, errors, only, v2_rows
from tests.support.datasets import arm_episodes, write_dataset


@pytest.mark.parametrize(
    ("version", "trainer", "refused"),
    [
        ("v3.0", "lerobot", set()),
        ("v3.0", "openpi", {"trainer_version"}),
        ("v3.0", "GR00T", {"trainer_version", "no_modality"}),
        ("v2.1", "lerobot", {"trainer_version"}),
        ("v2.1", "openpi", set()),
    ],
)
def test_a_chosen_trainer_makes_errors_of_what_it_refuses(healthy, version, trainer, refused):
    assert errors(check(healthy(version), trainer=trainer)) == refused


def test_an_unknown_trainer_lists_the_known(healthy):
    with pytest.raises(RobolensError, match="lerobot, gr00t, openpi"):
        check(healthy(), trainer="act")


def test_list_annotations_stop_only_the_older_trainers(healthy):
    path = (root := healthy()) / v2_rows(2)
    annotation = json.dumps({"info": {"features": {"action": {"_type": "List"}}}})
    pq.write_table(pq.read_table(path).replace_schema_metadata({"huggingface": annotation}), path)
    assert only(assert_sound(root), "list_annotation").path == v2_rows(2)
    assert errors(check(root, trainer="openpi")) == {"list_annotation"}


def test_gr00t_refuses_integer_actions(tmp_path):
    episodes = {
        id: {**each, "action": (each["action"] * 100).astype("i4")} for id, each in arm_episodes().items()
    }
    assert only(assert_sound(write_dataset(tmp_path, episodes)), "integer_joints").feature == "action"
    assert "integer_joints" in errors(check(tmp_path, trainer="gr00t"))


def test_an_index_that_is_not_the_position_stops_lerobot(healthy):
    edit_column(
        (root := healthy("v3.0")) / V3_ROWS.replace("file-000", "file-001"), "index", lambda i: i + 500
    )
    assert only(assert_sound(root), "row_order").episode == 3
    assert errors(check(root, trainer="lerobot")) == {"row_order"}
