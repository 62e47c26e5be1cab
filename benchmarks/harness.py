"""Timing whole processes side by side, and printing ratios against their targets."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import robolens
from robolens.files import cache_folder
from tests.support.priority import give_up_real_time

ROBOLENS = [sys.executable, "-m", "robolens"]
OUT = "<out>"  # in a command, it stands for a new folder that is removed after the run

# An installed package has its bytecode, as the baselines' libraries do; a checkout may not.
compileall.compile_dir(Path(robolens.__file__).parent, quiet=2)

# A child's peak counts its parent's memory up to the exec, so a small process stands in between.
_WATCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def scratch() -> Path:
    """Where the benchmarks keep the datasets that they generate, from one run to the next."""
    folder = Path(os.environ.get("ROBOLENS_BENCH_DIR") or cache_folder() / "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def measure(argv: Sequence[object], exit_codes: Sequence[int] = (0,)) -> Cost:
    """The wall time and peak resident memory of one process, started with an empty robolens cache."""
    give_up_real_time()
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [
                sys.executable,
                "-S",
                "-c",
                _WATCHER,
                *(f"{cache}/out" if each is OUT else str(each) for each in argv),
            ],
            env=os.environ | {"ROBOLENS_CACHE": cache},
            capture_output=True,
            text=True,
            check=True,
        )
    seconds, peak, code = done.stdout.split()
    if int(code) not in exit_codes:
        raise RuntimeError(f"{' '.join(map(str, argv))} exited with {code}:\n{done.stderr[-2000:]}")
    return Cost(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def side_by_side(*commands: Sequence[object], runs: int = 3, exit_codes: Sequence[int] = (0,)) -> list[Cost]:
    """The median cost of each command. They take turns, so that a busy spell slows all alike."""
    rounds = [[measure(command, exit_codes) for command in commands] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def report(
    work: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None, detail: str = ""
) -> None:
    """One line: the ratio, its target, whether it was met, and the figures behind it."""
    met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    target = f">= {at_least:g}" if at_least is not None else f"<= {at_most:g}" if at_most is not None else ""
    verdict = "" if not target else "met" if met else "MISSED"
    print(f"{work:<72} {ratio:>8.2f} {target:<7} {verdict:<7} {detail}", flush=True)


def report_patched(work: str, patch: str, *arguments: object) -> None:
    """Report a command's time after the Python code `patch` has run, over its time as it is."""
    patched = [sys.executable, "-c", f"{patch}\nfrom robolens.cli import main\nmain()"]
    ours, theirs = side_by_side([*ROBOLENS, *arguments], [*patched, *arguments])
    report(work, theirs.seconds / ours.seconds, detail=f"{theirs.seconds:.1f} s against {ours.seconds:.1f} s")
