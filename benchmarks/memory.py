"""The peak memory for one very long episode, and under a small `--memory`."""

from benchmarks.harness import OUT, ROBOLENS, measure, report
from benchmarks.synthetic import dataset

BUDGET_MB, INTERPRETER_MB = 200, 100

if __name__ == "__main__":
    long = dataset(1, "v3.0", frames=2_000_000)
    for command in (["rank", long], ["export", long, OUT]):
        cost = measure([*ROBOLENS, *command])
        work = f"{command[0]}, one episode of 2 million frames: GB at the peak"
        report(work, cost.peak_bytes / 1e9, at_most=1, detail=f"{cost.seconds:.1f} s")
    many = dataset(2_800, "v3.0")
    for command in (["stats", many], ["rank", many], ["export", many, OUT]):
        peak = measure([*ROBOLENS, *command, "--memory", f"{BUDGET_MB}MB"]).peak_bytes / 1e6
        work = (
            f"{command[0]} --memory {BUDGET_MB}MB, 1 million frames: peak over that plus {INTERPRETER_MB} MB"
        )
        report(work, peak / (BUDGET_MB + INTERPRETER_MB), at_most=1, detail=f"{peak:.0f} MB")
