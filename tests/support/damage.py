"""Ways to spoil a LeRobot dataset, and to see that `check` notices."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from robolens import check
from tests.support.datasets import CAMERA, edit_json

V3_ROWS = "data/chunk-000/file-000.parquet"
V3_EPISODES = "meta/episodes/chunk-000/file-000.parquet"
V3_VIDEO = f"videos/{CAMERA}/chunk-000/file-000.mp4"


def v2_rows(episode):
    return f"data/chunk-000/episode_{episode:06d}.parquet"


def v2_video(episode):
    return f"videos/chunk-000/{CAMERA}/episode_{episode:06d}.mp4"


def edit_info(root, **fields):
    edit_json(root / "meta/info.json", lambda info: info.update(fields))


def edit_feature(root, key, **fields):
    edit_json(root / "meta/info.json", lambda info: info["features"][key].update(fields))


def edit_rows(path, change):
    """Rewrite a parquet or JSON lines file after `change` has altered the list of its rows in place."""
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        change(rows)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        table = pq.read_table(path)
        change(rows := table.to_pylist())
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)


def edit_column(path, key, change):
    """Replace a scalar column with what `change` makes of it as a NumPy array."""
    table = pq.read_table(path)
    column = pa.array(change(table[key].to_numpy().copy()))
    pq.write_table(table.set_column(table.column_names.index(key), key, column), path)


def named(findings, name):
    return [finding for finding in findings if finding.check == name]


def only(findings, name):
    """The one finding of that check."""
    found = named(findings, name)
    assert len(found) == 1, findings
    assert found[0].remedy
    return found[0]


def errors(findings):
    return {finding.check for finding in findings if finding.severity == "error"}


def assert_sound(root, *absent, **options):
    """There is no error, and nothing from the checks named."""
    findings = check(root, **options)
    assert not errors(findings), findings
    assert not {finding.check for finding in findings} & set(absent), findings
    return findings
