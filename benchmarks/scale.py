"""Memory and growth in time from 3 to 30 million frames, with ten times the episodes and relative windows.

The datasets take about 17 GB of disk and a few minutes to generate.
"""

import tempfile

from benchmarks.harness import ROBOLENS, report, side_by_side
from benchmarks.synthetic import dataset

if __name__ == "__main__":
    for version in ("v2.1", "v3.0"):
        with tempfile.TemporaryDirectory() as out:
            commands = [
                [*ROBOLENS, "norm", "gr00t", root, "--embodiment", root / "config.py", "--output-dir", folder]
                for root, folder in ((dataset(n, version), f"{out}/{n}") for n in (8_400, 84_000))
            ]
            small, large = side_by_side(*commands, runs=1)
        work = f"{version} norm gr00t, 30 million frames"
        report(f"{work}: GB at the peak", large.peak_bytes / 1e9, at_most=1)
        detail = f"{large.seconds:.1f} s against {small.seconds:.1f} s"
        report(f"{work}: time over a tenth of them", large.seconds / small.seconds, at_most=12, detail=detail)
