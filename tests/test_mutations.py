"""Seeded damage to each file of a LeRobot dataset gives a result or one of our errors, and never a hang."""

import faulthandler
import json
import os
import random
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robolens import RobolensError, check, open_dataset, running, summarize
from tests.support.damage import V3_EPISODES, V3_ROWS, V3_VIDEO, v2_rows, v2_video
from tests.support.datasets import CAMERA, arm_episodes, snapshot, write_dataset

ROUNDS = int(os.environ.get("ROBOLENS_MUTATIONS", "12"))
PATIENCE_SECONDS = 120
ODD_VALUES = [
    *(None, True, -1, 0, 1, 10**9, 10**30, -(2**63), 0.5, 1e308, float("nan"), float("inf")),
    *("", "7", "x" * 5000, "../..", "{}", "{0.__class__}", "{episode_index:999999999d}", "\ud800", "\0"),
    *([], {}, [[]], [0], [-1, 3], [10**9, 10**9], ["a", None], {"a": {"b": []}}, "video", "image", "bool"),
]
ODD_CELLS = [
    None,
    -1,
    0,
    2**31,
    2**62,
    -(2**63),
    0.5,
    1e30,
    float("nan"),
    float("inf"),
    "",
    [],
    [1.0],
    [None],
]
ODD_TYPES = [pa.string(), pa.float64(), pa.float16(), pa.int8(), pa.uint64(), pa.bool_(), pa.timestamp("s")]


def mutate_bytes(path, chance):
    data = bytearray(path.read_bytes())
    for _ in range(chance.choice([1, 1, 2, 8])):
        # Footers and indexes lie at the end, and damage there goes furthest.
        at = chance.randrange(len(data) * chance.choice([0, 3]) // 4, len(data) + 1)
        size = chance.choice([1, 1, 1, 4, 64])
        other = chance.choice(
            [chance.randbytes(size), chance.randbytes(size), b"\xff" * size, bytes(size), b""]
        )
        data[at : at + (size if chance.random() < 0.95 else len(data))] = other
    path.write_bytes(data)


def mutate_json(path, chance):
    lines = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    values = [json.loads(line) for line in lines]
    for _ in range(chance.choice([1, 2, 4])):
        if places := list(_places(values)):
            depth = chance.choice(sorted({depth for depth, _, _ in places})[1:] or [0])
            _, parent, key = chance.choice([place for place in places if place[0] == depth])
            if chance.random() < 0.2:
                del parent[key]
            else:
                parent[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
    path.write_text("\n".join(map(json.dumps, values)))


def _places(value, depth=0):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield depth, value, key
        yield from _places(value[key], depth + 1)


def mutate_table(path, chance):
    table = pq.read_table(path)
    for _ in range(chance.choice([1, 2, 3])):
        at = chance.randrange(table.num_columns)
        name, cells = table.column_names[at], table[at].to_pylist()
        how = chance.choice(["cell", "cell", "cell", "all", "type", "drop", "twice", "nest", "rows"])
        try:
            if how == "rows":
                table = table.take(chance.choices(range(len(table)), k=chance.randrange(1, len(table) + 3)))
            elif how == "drop" and table.num_columns > 1:
                table = table.remove_column(at)
            elif how == "twice":
                table = table.append_column(name, table[at])
            elif how == "type":
                table = table.set_column(at, name, table[at].cast(chance.choice(ODD_TYPES), safe=False))
            elif how == "nest":
                nested = chance.choice([[[cell] for cell in cells], [{"value": cell} for cell in cells]])
                table = table.set_column(at, name, pa.array(nested))
            else:
                odd = chance.choice(ODD_CELLS)
                cells[chance.randrange(len(cells))] = odd
                table = table.set_column(at, name, pa.array([odd] * len(cells) if how == "all" else cells))
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            continue  # Arrow cannot express that damage
    pq.write_table(table, path, row_group_size=chance.choice([7, 1000]))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    roots = {}
    for version in ("v2.1", "v3.0"):
        root = tmp_path_factory.mktemp("original")
        roots[version] = write_dataset(
            root, arm_episodes([12, 9, 14, 10]), version=version, cameras=(CAMERA,)
        )
        entry = {name: [0.5] * 3 for name in ("mean", "std", "min", "max", "q99")} | {"count": [45]}
        (root / "meta/stats.json").write_text(json.dumps({"action": entry, "observation.state": entry}))
    arm = {"arm": {"start": 0, "end": 3}}
    modality = {"state": arm, "action": arm, "video": {"top": {"original_key": CAMERA}}}
    (roots["v2.1"] / "meta/modality.json").write_text(json.dumps(modality))
    lines = [json.dumps({"episode_index": id, "stats": {"action": entry}}) for id in range(4)]
    (roots["v2.1"] / "meta/episodes_stats.jsonl").write_text("\n".join(lines))
    return roots


def exercise(root, deep):
    dataset = open_dataset(root)
    with running(workers=1):
        findings = check(dataset, deep=deep)
    assert all(finding.message and finding.remedy for finding in findings)
    # Our own code runs in the decoders' processes too, where a slip would pass for a bad file.
    assert not [f for f in findings if f.check == "decoder_failure" and " failed (" in f.message]
    json.dumps([finding.to_dict() for finding in findings], allow_nan=False)
    summarize(dataset)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("version", "file", "mutate"),
    [
        ("v2.1", "meta/info.json", mutate_json),
        ("v3.0", "meta/info.json", mutate_json),
        ("v2.1", "meta/info.json", mutate_bytes),
        ("v2.1", "meta/episodes.jsonl", mutate_json),
        ("v2.1", "meta/episodes.jsonl", mutate_bytes),
        ("v2.1", "meta/tasks.jsonl", mutate_json),
        ("v2.1", "meta/episodes_stats.jsonl", mutate_json),
        ("v2.1", "meta/modality.json", mutate_json),
        ("v3.0", "meta/stats.json", mutate_json),
        ("v3.0", V3_EPISODES, mutate_table),
        ("v3.0", V3_EPISODES, mutate_bytes),
        ("v3.0", "meta/tasks.parquet", mutate_table),
        ("v3.0", "meta/tasks.parquet", mutate_bytes),
        ("v2.1", v2_rows(0), mutate_table),
        ("v2.1", v2_rows(1), mutate_bytes),
        ("v3.0", V3_ROWS, mutate_table),
        ("v3.0", V3_ROWS, mutate_bytes),
        ("v2.1", v2_video(1), mutate_bytes),
        ("v3.0", V3_VIDEO, mutate_bytes),
    ],
)
def test_damage_gives_a_result_or_one_of_our_errors(originals, tmp_path, version, file, mutate):
    is_video = file.endswith(".mp4")
    for seed in range(ROUNDS // 3 if is_video else ROUNDS):
        # Starting a decoder costs more than all the rest, so only some rounds keep the videos.
        filmed = is_video or seed % 12 == 11
        root = tmp_path / str(seed)
        shutil.copytree(originals[version], root, ignore=None if filmed else shutil.ignore_patterns("videos"))
        mutate(root / file, random.Random(f"{version} {file} {seed}"))
        before = snapshot(root)
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True, file=sys.__stderr__)
        try:
            exercise(root, deep=filmed)
        except RobolensError as error:
            assert str(error)
        except Exception as error:
            error.add_note(f"The damaged dataset is {root}.")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()
        assert snapshot(root) == before
        shutil.rmtree(root)
