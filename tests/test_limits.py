"""Input that is far past each limit, in a process that has too little memory to take it in."""

import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support.datasets import arm_episodes, edit_json, write_dataset
from tests.support.packs import write_pack
from tests.support.recordings import arm_takes, faithful, write_converted, write_raw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a process to such a cap")

CAP, HUGE = 1 << 30, 3 << 30
# Arrow's own allocator, and OpenBLAS for each core, reserve much that they never touch.
THRIFTY = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
CAPPED = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))\n"


def python(code, *arguments):
    command = [sys.executable, "-c", CAPPED + code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | THRIFTY, capture_output=True, text=True, check=False)


def capped(*arguments, exit_code):
    done = python("from robolens.__main__ import run; run()", *arguments, "--workers", "2")
    assert done.returncode == exit_code and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def arm(tmp_path):
    return write_dataset(tmp_path / "arm", arm_episodes((20, 30)))


def test_the_cap_holds():
    assert "MemoryError" in python(f"bytearray({CAP})").stderr


def test_a_billion_frames_that_are_only_claimed_cost_nothing(arm):
    edit_json(arm / "meta/info.json", lambda info: info.update(total_frames=10**9, total_episodes=10**9))
    lines = (json.dumps({"episode_index": id, "tasks": [], "length": 10**9}) for id in range(2))
    (arm / "meta/episodes.jsonl").write_text("\n".join(lines))
    assert json.loads(capped("stats", arm, "--json", exit_code=0))["action"]["count"] == 50
    assert "declares total_frames 1000000000" in capped("check", arm, exit_code=1)
    capped("rank", arm, exit_code=0)
    capped("export", arm, arm.with_name("copy"), exit_code=0)


@pytest.mark.parametrize(
    ("file", "size", "exit_code"),
    [
        ("info.json", HUGE, 2),
        ("review.jsonl", HUGE, 2),
        ("episodes.jsonl", HUGE, 0),
        ("episodes.jsonl", CAP + (1 << 28), 0),
    ],
)
def test_a_huge_file_of_metadata_is_not_read(arm, file, size, exit_code):
    with (arm / "meta" / file).open("ab") as sparse:
        sparse.truncate(size)
    told = capped("stats", arm, exit_code=exit_code)
    assert file in told and "limit" in told


def test_deep_nesting_is_refused(arm):
    (arm / "meta/info.json").write_text('{"features":' * 10**6)
    assert "64 levels" in capped("stats", arm, exit_code=2)


def test_too_many_features_are_refused(arm):
    many = {f"f{n}": {"dtype": "float32", "shape": [16_000]} for n in range(100_000)}
    edit_json(arm / "meta/info.json", lambda info: info["features"].update(many))
    assert "2,000" in capped("stats", arm, exit_code=2)


def test_a_feature_of_too_many_dimensions_is_left_out(tmp_path):
    [episode] = arm_episodes([4]).values()
    root = write_dataset(tmp_path / "arm", {0: episode | {"cloud": np.zeros((4, 10**6), np.float32)}})
    told = capped("stats", root, exit_code=0)
    assert "cloud" in told and "16,384" in told


def test_an_endless_horizon_is_refused(arm):
    assert "1,024" in capped("stats", arm, "--relative", "--horizon", 10**9, exit_code=2)


def test_a_small_file_that_unpacks_to_an_endless_episode_costs_only_that_episode(arm):
    rows = pa.table({"episode_index": np.full(1 << 20, 2)})
    with pq.ParquetWriter(arm / "data/chunk-000/episode_000002.parquet", rows.schema) as writer:
        for _ in range(40):
            writer.write_table(rows)
    assert "past the limit of 20,000,000" in capped("stats", arm, exit_code=1)


def test_one_long_episode_keeps_to_the_budget_or_is_refused(arm, tmp_path):
    frames = np.arange(200_000, dtype=np.float32)[:, None]
    action = np.sin(frames / np.arange(20, 34, dtype=np.float32))
    root = write_dataset(
        tmp_path / "long", {0: {"observation.state": np.roll(action, 3, 0), "action": action}}
    )
    # Unlike getrusage, this peak does not start from that of the parent process.
    for work in ("rank(root)", "export_dataset(root, root + '-copy', format='v3.0')"):
        code = (
            "import robolens, sys; root = sys.argv[1]\n"
            f"with robolens.running(memory='100MB'): robolens.{work}\n"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        small, large = (int(python(code, each).stdout) * 1024 for each in (arm, root))
        assert large - small < 100e6 + 2 * action.nbytes
    assert "200,000 frames" in capped("rank", root, "--memory", "34MB", exit_code=2)


def test_a_picture_that_claims_billions_of_pixels_is_not_decoded(tmp_path):
    takes = arm_takes([6], cameras=["head"])
    write_raw(tmp_path / "raw", takes)
    write_converted(tmp_path / "converted", [faithful(take) for take in takes])
    Image.new("RGB", (8, 8)).save(small := io.BytesIO(), "PNG")
    png = bytearray(small.getvalue())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    min(tmp_path.glob("raw/*/rgb/head/*")).write_bytes(png)
    assert "limit" in capped("verify", tmp_path / "converted", "--raw-dir", tmp_path / "raw", exit_code=1)


def test_an_npz_file_that_claims_gigabytes_is_not_unpacked(tmp_path):
    write_raw(tmp_path / "raw", arm_takes([6]))
    header = {"descr": "<f8", "fortran_order": False, "shape": (HUGE // 8,)}
    with (
        zipfile.ZipFile(max(tmp_path.glob("raw/*/lowdim/*/*")), "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("joints.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, header)
        member.write(bytes(32 << 20))
    assert "limit" in capped("check", tmp_path / "raw", exit_code=1)


def test_a_huge_member_of_a_shard_is_not_read(tmp_path):
    write_pack(tmp_path / "pack")
    with tarfile.open(shard := min(tmp_path.glob("pack/**/*.tar"))) as archive:
        last = archive.getmembers()[-1]
    last.size = HUGE
    with shard.open("r+b") as sparse:
        sparse.seek(last.offset)
        sparse.write(last.tobuf())
        sparse.truncate(last.offset_data + HUGE + 10_240)
    assert "limit" in capped("check", tmp_path / "pack", exit_code=1)
