"""Rows are the truth, however they are stored."""

import json
import shutil

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens import limits
from robolens.formats.lerobot import partition
from robolens.formats.lerobot import reader as reader_module
from tests.support.datasets import arm_episodes, edit_json, write_dataset

EPISODES = dict(zip((2, 3, 7, 1001), arm_episodes().values(), strict=True))


def data_files(root):
    return sorted(root.glob("data/*/*.parquet"))


def assert_holds(root, episodes=EPISODES, quiet=True):
    dataset = robolens.open_dataset(root)
    assert {id: each.length for id, each in dataset.episodes.items()} == {
        id: len(columns["action"]) for id, columns in episodes.items()
    }
    blocks = [block for part in dataset.parts() for block in part.blocks(["action"])]
    passed = [(id, block["action"][rows]) for block in blocks for id, rows in block.spans()]
    assert sorted(id for id, _ in passed) == list(episodes)
    for id, values in passed:
        np.testing.assert_array_equal(values, episodes[id]["action"])
        np.testing.assert_array_equal(dataset.read(id)["action"], episodes[id]["action"])
    for (id, table), expected in zip(dataset.tables(None, ["action"]), episodes, strict=True):
        np.testing.assert_array_equal(table["action"].to_pylist(), episodes[expected]["action"])
        assert id == expected
    assert not quiet or not dataset.findings
    return dataset


def rewrite(root, change, files=slice(None), **options):
    for file in data_files(root)[files]:
        pq.write_table(change(pq.read_table(file)), file, **options)


def with_action(table, values):
    return table.set_column(table.column_names.index("action"), "action", values)


@pytest.fixture(params=["v2.0", "v2.1", "v3.0"])
def root(request, tmp_path):
    return write_dataset(tmp_path / "arm", EPISODES, version=request.param)


@pytest.fixture
def v2(tmp_path):
    return write_dataset(tmp_path / "arm", EPISODES)


def test_episodes_go_by_id_and_the_format_by_the_files(root):
    version = json.loads((root / "meta/info.json").read_text())["codebase_version"]
    assert assert_holds(root).format == version
    edit_json(
        root / "meta/info.json",
        lambda info: info.update(codebase_version="v2.1" if "3" in version else "v3.0"),
    )
    assert assert_holds(root).format[:2] == version[:2]


@given(
    st.sampled_from(["in order", "reversed", "shuffled"]),
    st.lists(st.integers(1, 173), max_size=3, unique=True),
    st.integers(5, 200),
    st.integers(1, 100),
    st.booleans(),
)
def test_any_order_and_split_of_rows_reads_the_same(tmp_path_factory, order, cuts, group, part_rows, footers):
    root = write_dataset(tmp_path_factory.mktemp("arm"), EPISODES, version="v3.0", per_file=9)
    table = pq.read_table(file := data_files(root)[0])
    rows = np.arange(len(table))
    rows = {"in order": rows, "reversed": rows[::-1], "shuffled": np.random.default_rng(0).permutation(rows)}[
        order
    ]
    for number, piece in enumerate(np.split(rows, sorted(cuts))):
        path = file.with_name(f"file-{number:03d}.parquet")
        pq.write_table(table.take(piece), path, row_group_size=group, write_statistics=footers)
    with pytest.MonkeyPatch.context() as patch:  # as if these were millions of rows
        patch.setattr(partition, "_MIN_ROWS", part_rows)
        patch.setattr(partition, "_MAX_SCATTERED_ROWS", part_rows)
        patch.setattr(reader_module, "_BLOCK_ROWS", part_rows + 15)
        assert_holds(root)


def test_wrong_lengths_pointers_and_totals_change_nothing(tmp_path):
    root = write_dataset(tmp_path, EPISODES, version="v3.0")
    listing = next(root.glob("meta/episodes/*/*.parquet"))
    wrong = {"length": 10**9, "data/file_index": 1, "dataset_from_index": 5}
    pd.read_parquet(listing).assign(**wrong).iloc[1:].to_parquet(listing)
    edit_json(root / "meta/info.json", lambda info: info.update(total_frames=10**12, total_episodes=10**9))
    assert assert_holds(root).episodes[2].tasks == ("pick up the cube",)


def through_datasets(file):
    import datasets

    datasets.Dataset(pq.read_table(file)).to_parquet(file)


WRITERS = {
    "pandas": lambda file: pd.read_parquet(file).iloc[::-1].to_parquet(file, index=True),
    "polars": lambda file: pl.DataFrame(pq.read_table(file)).write_parquet(file),
    "polars arrays": lambda file: (
        pl.DataFrame(pq.read_table(file)).cast({"action": pl.Array(pl.Float64, 3)}).write_parquet(file)
    ),
    "duckdb": lambda file: duckdb.from_arrow(pq.read_table(file)).write_parquet(str(file)),
    "datasets": through_datasets,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_other_writers_files_read_the_same_even_when_mixed(root, writer):
    for file in data_files(root)[::2]:
        WRITERS[writer](file)
    assert_holds(root)


def test_half_floats_and_ids_stored_as_floats_are_read(root):
    def change(table):
        table = with_action(table, table["action"].cast(pa.large_list(pa.float16())))
        at = table.column_names.index("episode_index")
        return table.set_column(at, "episode_index", table["episode_index"].cast(pa.float64()))

    rewrite(root, change)
    assert_holds(root, {id: {"action": each["action"].astype("f2")} for id, each in EPISODES.items()})


def test_nulls_are_nan_and_a_ragged_row_is_an_error_that_shifts_nothing(root):
    def change(table):
        rows = table["action"].to_pylist()
        rows[1], rows[2][0], rows[4] = None, None, [1.0, 2.0]
        return with_action(table, pa.array(rows, pa.list_(pa.float32())))

    rewrite(root, change, slice(1))
    expected = EPISODES[2]["action"].copy()
    expected[[1, 4]] = expected[2, 0] = np.nan
    np.testing.assert_array_equal(robolens.open_dataset(root).read(2)["action"], expected)
    summaries = robolens.summarize(root)
    assert summaries.partial
    assert [(f.check, f.episode) for f in summaries.findings] == [("ragged_rows", 2), ("non_finite", 2)]


def test_columns_are_read_as_stored_whatever_is_declared(root):
    def change(info):
        info["features"]["action"]["shape"] = [10**9]
        info["features"]["effort"] = info["features"].pop("observation.state")

    edit_json(root / "meta/info.json", change)
    dataset = assert_holds(root, quiet=False)
    assert {(f.check, f.feature) for f in dataset.findings} == {
        ("declared_feature", k) for k in ("action", "effort")
    }
    assert dataset.features["observation.state"].shape == (3,)


DAMAGE = {
    "is missing": lambda file: file.unlink(),
    "is empty": lambda file: file.write_bytes(b""),
    "is cut short": lambda file: file.write_bytes(file.read_bytes()[:500]),
    "is a Git LFS pointer": lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "is damaged": lambda file: file.write_bytes(b"PAR1" + bytes(300) + file.read_bytes()[304:]),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_named_with_its_episodes_and_the_rest_is_read(root, cause):
    file = data_files(root)[0]
    lost = sorted(set(pq.read_table(file)["episode_index"].to_pylist()))
    DAMAGE[cause](file)
    summaries = robolens.summarize(root)
    [finding] = summaries.findings
    assert f"{file.relative_to(root).as_posix()} {cause}" in finding.message
    assert (finding.severity, list(finding.episodes)) == ("error", lost)
    rest = np.concatenate([each["action"] for id, each in EPISODES.items() if id not in lost])
    np.testing.assert_array_equal(summaries["action"].max, rest.max(axis=0))
    assert summaries["action"].count == len(rest)
    assert not robolens.summarize(root, episodes=[1001]).partial


def test_leftovers_copies_and_hidden_files_are_not_extra_data(root, tmp_path):
    is_v3 = (root / "meta/episodes").exists()
    other = write_dataset(tmp_path / "other", version="v2.1" if is_v3 else "v3.0")
    file = data_files(root)[0]
    shutil.copytree(other / "data", root / "data", dirs_exist_ok=True)
    shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7")
    file.with_name(".DS_Store").write_bytes(b"\0")
    assert [(f.check, f.severity) for f in assert_holds(root, quiet=False).findings] == [
        ("repeated_episode", "warning")
    ]


def test_two_takes_under_one_id_are_not_blended(v2):
    at = pq.read_schema(data_files(v2)[0]).names.index("episode_index")
    rewrite(v2, lambda table: table.set_column(at, "episode_index", [[7] * len(table)]), slice(1))
    dataset = assert_holds(v2, {id: EPISODES[id] for id in (3, 7, 1001)}, quiet=False)
    assert {(f.check, f.episode) for f in dataset.findings} == {
        ("repeated_episode", 7),
        ("missing_episode", 2),
    }


def test_an_episode_past_the_limits_is_refused_before_it_is_loaded(root, monkeypatch):
    monkeypatch.setattr(limits, "EPISODE_FRAMES", 50)
    dataset = assert_holds(root, {id: EPISODES[id] for id in (2, 7, 1001)}, quiet=False)
    assert [(f.check, f.episode) for f in dataset.findings] == [("episode_too_long", 3)]
    monkeypatch.setattr(limits, "EPISODE_VALUES", 46 * 3)
    with pytest.raises(robolens.RobolensError, match=r"Episode 1001 .* more values than the limit"):
        robolens.summarize(root, "action")


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_doubled_rows_are_never_counted_in_silence(tmp_path, version):
    episodes = arm_episodes((1, 1, 20, 20, 20))
    episodes[3]["frame_index"] = np.minimum(np.arange(20), 18)
    episodes[4]["frame_index"] = np.zeros(20, np.int64)
    root = write_dataset(tmp_path / "arm", episodes, version=version)
    with pytest.raises(robolens.RobolensError, match="episode 3 repeat a frame_index"):
        robolens.norm_openpi(root, tmp_path, horizon=2)
    for result in (robolens.summarize(root), robolens.rank_by_mse(root)):
        assert [each.episodes for each in result.findings if each.check == "repeated_frames"] == [(3,)]
    told = [(each.check, each.episode) for each in robolens.check(root) if "frame" in each.check]
    assert told == [("frame_numbers", 3), ("frame_numbers", 4)]
