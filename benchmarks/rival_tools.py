"""robovet, lerobot-doctor and robot-report-card, installed from PyPI into an environment of their own."""

import csv
import json
import os
import subprocess
import tempfile
import venv
from pathlib import Path

from benchmarks.harness import scratch

VERSIONS = {"robovet": "0.2.2", "lerobot-doctor": "0.2.0", "robot-report-card[score]": "0.1.0"}


def program(name: str) -> Path:
    """The tool's executable. The environment is made on first use."""
    home = scratch() / "-".join(["rivals", *VERSIONS.values()])
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    if not (home / "ready").exists():
        venv.create(home, clear=True, with_pip=True)
        wanted = [f"{each}=={version}" for each, version in VERSIONS.items()]
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", *wanted], check=True)
        (home / "ready").touch()
    return programs / name


def robovet_order(root: Path) -> list[int] | None:
    """Episodes, worst first; None where the tool fails. Its lowest score is the worst."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "scores.csv"
        subprocess.run([program("robovet"), "score", root, "--csv", table], capture_output=True)
        if not table.exists():
            return None
        rows = list(csv.DictReader(table.read_text().splitlines()))
    return _lowest_first({int(row["episode_index"]): float(row["score"]) for row in rows})


def doctor_order(root: Path) -> list[int] | None:
    """The same for lerobot-doctor."""
    done = subprocess.run(
        [program("lerobot-doctor"), "score", root, "--json"], capture_output=True, text=True
    )
    try:
        return _lowest_first({row["ep"]: row["score"] for row in json.loads(done.stdout)["scores"]})
    except (ValueError, KeyError):
        return None


def _lowest_first(scores: dict[int, float]) -> list[int] | None:
    """A score of NaN counts as the worst, to the tool's benefit."""
    return sorted(scores, key=lambda id: scores[id] if scores[id] == scores[id] else -1) or None
