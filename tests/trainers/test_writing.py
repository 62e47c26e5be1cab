"""Real processes, killed, crowded and out of room."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from robolens import RobolensError, norm_gr00t, norm_lerobot, norm_wallx, open_dataset, open_review
from tests.support.damage import v2_rows
from tests.support.datasets import edit_json, snapshot
from tests.support.norms import assert_describes, episodes_of, load, messages, rows_of, write_arm
from tests.support.robots import STATE

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
STATS = "meta/stats.json"
MAIN = "from robolens.cli import main; main()"


def robolens(*arguments, before=""):
    return [sys.executable, "-B", "-c", f"{before}\n{MAIN}", *map(str, arguments)]


def gr00t(root, *more, before=""):
    return robolens("norm", "gr00t", root, "--embodiment", root / "config.py", *more, before=before)


@pytest.fixture
def outdated(arm):
    """Both of GR00T's files, made before the rows changed."""
    norm_gr00t(arm, config=arm / "config.py")
    return write_arm(arm, episodes_of(seed=1))


def test_eight_writers_at_once_lose_nothing_of_each_others(arm, tmp_path):
    out = tmp_path / "out"
    # Each waits at the door of its write until all are there, so that they truly meet.
    gate = """
import sys
from robolens.trainers import writing
write = writing.write_files
writing.write_files = lambda *given: (print(file=sys.stderr, flush=True), input(), write(*given))[2]
"""
    commands = [
        robolens("norm", "wallx", arm, "--repo-id", f"r{n}", "--output-dir", out, before=gate)
        for n in range(8)
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    writers = [subprocess.Popen(command, bufsize=0, **pipes) for command in commands]
    assert [writer.stderr.readline().strip() for writer in writers] == [b""] * 8
    for writer in writers:
        writer.stdin.write(b"\n")
    assert [(writer.communicate(timeout=120)[1], writer.returncode) for writer in writers] == [(b"", 0)] * 8

    assert list(load(out / "all_robots_action_stats.json")) == [f"r{n}" for n in range(8)]
    assert len(load(out / "robolens_norm.json")["records"]) == 16
    assert len(list(out.iterdir())) == 10
    assert norm_wallx(arm, out, repo_id="r5", check=True).findings.ok


KILLS = {
    "amid the bytes": (
        "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    ),
    "between the files": (
        "import os, signal, sys\n"
        "sys.addaudithook(lambda event, given: event == 'os.rename' and 'relative' in str(given[1])"
        " and os.kill(os.getpid(), signal.SIGKILL))"
    ),
}


@posix
@pytest.mark.parametrize("kill", KILLS.values(), ids=KILLS)
def test_a_kill_leaves_whole_files_and_the_next_run_tidies_up(outdated, kill):
    names = set(os.listdir(outdated / "meta"))  # noqa: PTH208
    relative = (outdated / "meta/relative_stats.json").read_bytes()
    killed = subprocess.run(gr00t(outdated, before=kill), capture_output=True, check=False)

    assert -killed.returncode in (signal.SIGXFSZ, signal.SIGKILL), killed.stderr
    assert {path.name for path in (outdated / "meta").iterdir()} > names
    assert (outdated / "meta/relative_stats.json").read_bytes() == relative
    assert "__fingerprints__" in load(outdated / STATS)

    norm_gr00t(outdated, config=outdated / "config.py")
    assert {path.name for path in (outdated / "meta").iterdir()} == names
    assert norm_gr00t(outdated, config=outdated / "config.py", check=True).findings.ok


@posix
def test_room_for_only_one_of_the_files_changes_neither(outdated):
    before = snapshot(outdated)
    room = len((outdated / STATS).read_bytes()) + 500
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    refused = subprocess.run(gr00t(outdated, before=limit), capture_output=True, text=True, check=False)
    assert (refused.returncode, "relative_stats.json" in refused.stderr) == (2, True), refused.stderr
    assert snapshot(outdated) == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [("cat /dev/zero > disk/filler", "No space left"), ("mount -o remount,bind,ro disk", "Read-only")],
)
def test_a_full_or_read_only_disk_keeps_the_old_files_and_offers_another_folder(
    outdated, tmp_path, spoil, cause
):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64k none disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path, check=False).returncode:
        pytest.skip("needs a small file system of its own")
    norm = shlex.join(gr00t(outdated, "--output-dir", "disk"))
    script = f"{mount}; cp arm/meta/*stats.json disk; {spoil}; {norm}; code=$?; cp -a disk after; exit $code"
    refused = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert refused.returncode == 2
    [said] = [line for line in refused.stderr.splitlines() if line.startswith("Error")]
    assert cause in said
    assert "--output-dir" in said
    after = {path.name: path.read_bytes() for path in (tmp_path / "after").iterdir() if path.name != "filler"}
    assert after == {path.name: path.read_bytes() for path in (outdated / "meta").glob("*stats.json")}


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused_or_left_out(tmp_path, value):
    episodes = episodes_of()
    episodes[2][STATE][7, 1] = value
    root = write_arm(tmp_path / "arm", episodes)
    with pytest.raises(RobolensError, match=r"episode 2: frame 7.*--allow-partial"):
        norm_lerobot(root)
    assert not (root / STATS).exists()

    assert messages(norm_lerobot(root, allow_partial=True).findings, "non_finite")
    column = rows_of(episodes, STATE)[:, 1]
    assert load(root / STATS)[STATE]["max"][1] == column[np.isfinite(column)].max()
    assert norm_lerobot(root, check=True).findings.ok
    open_review(open_dataset(root)).mark(2, verdict="drop")
    assert norm_lerobot(root, kept=True).written


def test_a_dimension_with_no_finite_value_is_refused_even_so(tmp_path):
    episodes = episodes_of()
    for columns in episodes.values():
        columns["action"][:, 2] = np.nan
    with pytest.raises(RobolensError, match="wrist of action has no finite"):
        norm_lerobot(write_arm(tmp_path / "arm", episodes), allow_partial=True)


def test_what_overflows_float32_is_refused(tmp_path):
    episodes = {
        id: {key: each.astype("f8") for key, each in given.items()} for id, given in episodes_of().items()
    }
    episodes[0]["action"][3, 0] = 1e300
    with pytest.raises(RobolensError, match="action has values that overflow"):
        norm_gr00t(write_arm(tmp_path / "arm", episodes))


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(b"PAR1")])
def test_an_unreadable_file_is_refused_or_left_out(cli, arm, spoil):
    spoil(arm / v2_rows(3))
    assert "episode_000003.parquet" in cli("norm", "lerobot", arm, exit_code=2).stderr
    assert "episode_000003.parquet" in cli("norm", "lerobot", arm, "--allow-partial").stdout
    assert_describes(load(arm / STATS)[STATE], rows_of({id: episodes_of()[id] for id in range(3)}, STATE))


def test_another_writers_nan_is_not_passed_on(arm):
    norm_lerobot(arm)
    edit_json(arm / STATS, lambda stats: stats["index"].update(std=[float("nan")]))
    assert ": index." in messages(norm_gr00t(arm).findings, "stats_removed")
    assert "index" not in load(arm / STATS)
