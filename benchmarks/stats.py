"""Statistics and `--help` against their baselines, as whole processes."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import baselines
from benchmarks.harness import ROBOLENS, Cost, report, side_by_side
from benchmarks.synthetic import dataset

VERSIONS = ("v2.1", "v3.0")
SIZES = {"1 million": 2_800, "10 million": 28_000}


def baseline(name: str, root: Path) -> list[object]:
    return [sys.executable, baselines.__file__, name, root]


def printed(command: list[object]) -> dict:
    return json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)


def assert_same_figures(ours: dict, theirs: dict) -> None:
    for key, figures in theirs.items():
        for name, values in figures.items():
            np.testing.assert_allclose(ours[key][name], values, rtol=1e-6, atol=1e-6, err_msg=f"{key} {name}")


def seconds(*costs: Cost) -> str:
    return " against ".join(f"{cost.seconds:.2f} s" for cost in costs)


def relative_windows(version: str) -> None:
    root = dataset(1_000, version)
    with tempfile.TemporaryDirectory() as out:
        # Its files are the same every time, so only the first run writes them; all compute them.
        norm = [*ROBOLENS, "norm", "gr00t", root, "--embodiment", root / "config.py", "--output-dir", out]
        ours, theirs = side_by_side(norm, baseline("numpy", root), runs=5)
        written = [json.loads(file.read_text()) for file in Path(out).rglob("*stats.json")]
    assert_same_figures(written[0] | written[1], printed(baseline("numpy", root)))
    work = f"{version} norm gr00t, 1,000 episodes"
    report(
        f"{work}: times faster than NumPy",
        theirs.seconds / ours.seconds,
        at_least=1.5,
        detail=seconds(ours, theirs),
    )
    memory = f"{ours.peak_bytes / 1e6:.0f} MB against {theirs.peak_bytes / 1e6:.0f} MB"
    report(
        f"{work}: share of NumPy's memory", ours.peak_bytes / theirs.peak_bytes, at_most=0.5, detail=memory
    )


def features(version: str, size: str) -> None:
    root = dataset(SIZES[size], version)
    stats = [*ROBOLENS, "stats", root, "--features", ",".join(baselines.KEYS), "--json"]
    ours, decode = side_by_side(stats, baseline("decode", root))
    names = ("duckdb", "polars")
    engines = side_by_side(*(baseline(name, root) for name in names), runs=3 if size == "1 million" else 1)
    best, name = min(zip(engines, names, strict=True))
    if size == "1 million":
        for each in names:
            assert_same_figures(printed(stats), printed(baseline(each, root)))
    work = f"{version} stats, {size} frames"
    report(
        f"{work}: time over decoding", ours.seconds / decode.seconds, at_most=2, detail=seconds(ours, decode)
    )
    report(
        f"{work}: times faster than {name}",
        best.seconds / ours.seconds,
        at_least=1.5,
        detail=seconds(ours, best),
    )


def start_up() -> None:
    ours, imports = side_by_side(
        [*ROBOLENS, "--help"], [sys.executable, "-c", "import numpy, pyarrow.parquet"], runs=9
    )
    report(
        "--help: time over importing",
        ours.seconds / imports.seconds,
        at_most=1.5,
        detail=seconds(ours, imports),
    )


if __name__ == "__main__":
    start_up()
    for version in VERSIONS:
        relative_windows(version)
        for size in SIZES:
            features(version, size)
