"""`rank` and `check` against robovet, lerobot-doctor and rrc at the same job, as whole processes."""

import os
from pathlib import Path

from benchmarks.harness import ROBOLENS, report, side_by_side
from benchmarks.rival_tools import program
from benchmarks.synthetic import dataset

# Each tool's command for the job. Whatever they find, they exit with 0 or 1.
JOBS = {
    "rank": {"robovet": "score", "lerobot-doctor": "score", "rrc": "score --json"},
    "check": {"robovet": "doctor", "lerobot-doctor": "check"},
}


def compare(name: str, root: Path) -> None:
    for job, rivals in JOBS.items():
        commands = [[program(tool), *command.split(), root] for tool, command in rivals.items()]
        ours, *theirs = side_by_side([*ROBOLENS, job, root], *commands, exit_codes=(0, 1))
        for tool, cost in zip(rivals, theirs, strict=True):
            detail = f"{ours.seconds:.2f} s against {cost.seconds:.2f} s"
            report(
                f"{name} {job}: times faster than {tool}",
                cost.seconds / ours.seconds,
                at_least=2,
                detail=detail,
            )


def main() -> None:
    for version in ("v2.1", "v3.0"):
        compare(f"{version}, 1,000 episodes,", dataset(1_000, version))
    if folder := os.environ.get("ROBOLENS_TEST_DATA"):
        compare("g1_bottle, 100 episodes with video,", Path(folder) / "real" / "g1_bottle")


if __name__ == "__main__":
    main()
