import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens import check
from tests.support.damage import assert_sound, edit_column, edit_feature, errors, only, v2_rows
from tests.support.datasets import arm_episodes, edit_json, write_dataset


def test_unusual_columns_are_sound_and_what_is_skipped_is_noted(tmp_path):
    episodes = {
        id: {
            "observation.state": columns["observation.state"],
            "action.arm": columns["action"][:, :2],
            "action.gripper": columns["action"][:, 2:],
            "pose": np.ones((len(columns["action"]), 4, 4)),
            "next.done": np.arange(len(columns["action"])) > 30,
        }
        for id, columns in arm_episodes().items()
    }
    names = {"observation.state": ["too", "few"], "action.arm": {"motors": ["a", "b"]}, "pose": ["r", "c"]}
    root = write_dataset(tmp_path, episodes, names=names)
    for path in root.glob("data/*/*"):
        table = pq.read_table(path)
        pq.write_table(table.append_column("remark", pa.array(["fine"] * len(table))), path)
    edit_json(root / "meta/info.json", lambda info: info["features"].update(remark={"dtype": "string"}))
    findings = assert_sound(root, "column_dtype", "undeclared_column")
    assert only(findings, "skipped_feature").feature == "remark"
    assert only(findings, "dimension_names").feature == "observation.state"


def test_a_dtype_that_differs_in_one_file_names_its_episode(healthy):
    edit_column((root := healthy()) / v2_rows(2), "timestamp", lambda column: column.astype("f8"))
    finding = only(check(root), "column_dtype")
    assert (finding.episode, finding.feature) == (2, "timestamp")
    assert "float32 declared, float64 stored" in finding.message


def test_a_wrong_declared_shape_is_an_error(healthy):
    edit_feature(root := healthy(), "action", shape=[4])
    findings = check(root)
    assert errors(findings) == {"declared_feature"}
    assert "[4]" in findings[0].message
    assert "[3]" in findings[0].message


def test_a_column_that_one_file_lacks_is_one_error(healthy):
    path = (root := healthy()) / v2_rows(3)
    pq.write_table(pq.read_table(path).drop_columns("action"), path)
    finding = only(check(root), "missing_column")
    assert (finding.episode, finding.feature, finding.severity) == (3, "action", "error")


def test_an_undeclared_column_is_reported(healthy):
    edit_json((root := healthy()) / "meta/info.json", lambda info: info["features"].pop("index"))
    assert only(assert_sound(root), "undeclared_column").feature == "index"
