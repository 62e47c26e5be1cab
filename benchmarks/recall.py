"""How many planted faults each tool ranks near the top.

    python -m benchmarks.recall [DATASET...]

A fault is found if its episode is among the first 1.5 times as many as were planted. With no
dataset, it takes those of 20 episodes or more in $ROBOLENS_TEST_DATA/real, else a synthetic one.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import mean

import robolens
from benchmarks import rival_tools
from benchmarks.faults import FAULTS
from benchmarks.harness import report
from benchmarks.planting import Planted, Source
from tests.support.takes import write_robot

Outcome = tuple[Planted, dict[str, bool]]


def summed_mse_order(root: Path) -> list[int] | None:
    try:
        return robolens.rank_by_mse(root).episodes.tolist()
    except robolens.RobolensError:  # unequal widths
        return None


OTHERS: dict[str, Callable[[Path], list[int] | None]] = {
    "summed MSE": summed_mse_order,
    "robovet": rival_tools.robovet_order,
    "lerobot-doctor": rival_tools.doctor_order,
}


def outcomes(source: Source, seeds: Iterable[int], share: float, others: Iterable[str]) -> list[Outcome]:
    """For each planted fault, whether each tool that could run found it."""
    results = []
    for episodes, planted in (trial for seed in seeds for trial in source.trials(seed, share)):
        with tempfile.TemporaryDirectory() as folder:
            root = source.write(Path(folder) / source.name, episodes)
            ranking = robolens.rank(root)
            orders = {"robolens": [each.episode for each in ranking]} | {
                name: OTHERS[name](root) for name in others
            }
        for id, fault in planted.items():
            found = {name: id in order[: len(planted) * 3 // 2] for name, order in orders.items() if order}
            if found["robolens"]:
                first = ranking.episode(id).findings[:1]
                found["located"] = any(fault.is_located_by(each) for each in first)
                found["named"] = any(each.check == fault.kind for each in first)
            results.append((fault, found))
    return results


def show(title: str, results: list[Outcome], others: Iterable[str]) -> dict[str, float]:
    """Print the table by kind, and return its last row. A dash says that a tool could not run."""
    columns = ["robolens", "mild", "gross", "located", "named", *others]
    cells: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for fault, found in results:
        for row in (fault.kind, "all"):
            for column, hit in (found | {"gross" if fault.gross else "mild": found["robolens"]}).items():
                cells[row][column].append(hit)
    print(f"\n{title:<16}{'planted':>8}" + "".join(f"{column:>{len(column) + 3}}" for column in columns))
    for row in (each for each in [*FAULTS, "all"] if each in cells):
        shares = (f"{mean(cells[row][each]):.0%}" if cells[row][each] else "–" for each in columns)
        line = "".join(f"{share:>{len(column) + 3}}" for share, column in zip(shares, columns, strict=True))
        print(f"{row:<16}{len(cells[row]['robolens']):>8}{line}", flush=True)
    return {column: mean(hits) for column, hits in cells["all"].items() if hits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="each plants every kind at both strengths")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--share", type=float, default=0.2, help="of the episodes that get a fault")
    parser.add_argument("--alone", action="store_true", help="leave out the two rival tools")
    given = parser.parse_args()
    others = ["summed MSE"] if given.alone else list(OTHERS)
    seeds = range(given.first_seed, given.first_seed + given.seeds)

    with tempfile.TemporaryDirectory() as folder:
        clean = write_robot(Path(folder) / "synthetic", 200)
        real = Path(os.environ.get("ROBOLENS_TEST_DATA", folder)).glob("real/*")
        paths = given.datasets or [
            each for each in sorted(real) if len(robolens.open_dataset(each).episodes) >= 20
        ]
        results = []
        for path in paths or [clean]:
            results += (own := outcomes(Source.read(path), seeds, given.share, others))
            overall = show(path.name, own, others)
        if len(paths) > 1:
            overall = show("together", results, others)
        print()
        report("rank: planted faults found, %", 100 * overall["robolens"], at_least=95)
        report(
            "rank: of those, first finding at the right joint or frames, %",
            100 * overall["located"],
            at_least=90,
        )
        for path in [*paths, clean]:
            ranking = robolens.rank(path)
            share = 100 * len(ranking.flagged) / len(ranking)
            report(f"rank: flagged in untouched {path.name}, %", share, at_most=2 if path == clean else 10)


if __name__ == "__main__":
    main()
