"""The waits before the first look: the explorer's start, its first results, and making the demo."""

import io
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import OUT, ROBOLENS, measure, report, side_by_side
from benchmarks.synthetic import dataset
from tests.support.browser import Server, launched_chromium, panel_serve

RUNS = 3
VERSIONS = ("v2.1", "v3.0")
PLOT, WORST_EPISODES = ".bk-Canvas", ".cards .card"

ONE_PLOT = """
import holoviews as hv
import numpy as np
import panel as pn

hv.extension("bokeh")
pn.panel(hv.Histogram(np.histogram(np.random.default_rng(0).normal(size=1000), 40))).servable()
"""

# The explorer's own functions, side by side on threads as its jobs are, in a process like that of `rank`.
TOGETHER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from robolens.__main__ import prepare_process

prepare_process()
from robolens.app import computations as compute
from robolens.formats.opening import open_dataset

dataset = open_dataset(sys.argv[1])
embodiment = compute.resolve_embodiment(dataset, None, None, None, None)
with ThreadPoolExecutor(3) as jobs:
    results = [
        jobs.submit(compute.rank_episodes, dataset, embodiment, False),
        jobs.submit(compute.summarize_features, dataset, None, False, False),
        jobs.submit(compute.check_dataset, dataset, None, None, False),
    ]
for each in results:
    each.result()
"""

# Polled in the page on every frame: a test tool's own polling slows down as it waits.
_PAINTED = """(selector) => {
    const has = (root) => [...root.querySelectorAll("*")].some((each) =>
        each.matches(selector) ? each.offsetWidth > 0 : each.shadowRoot && has(each.shadowRoot));
    return has(document);
}"""


def seconds_until(browser: Any, make: Callable[..., Server], selector: str, cache: str) -> float:
    """From the command until `selector` is on screen. The browser's cache is empty."""
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        with redirect_stdout(io.StringIO()), make(env={"ROBOLENS_CACHE": cache}) as server:
            page.goto(server.url, wait_until="commit", timeout=0)
            page.wait_for_function(_PAINTED, arg=selector, timeout=60_000)
            return time.perf_counter() - started


def explorer(root: Path) -> Callable[..., Server]:
    return partial(Server, "-m", "robolens", "explore", root, "--port", "{port}", "--no-browser")


def medians(one_round: Callable[[str], list[float]]) -> list[float]:
    """Each round gets an empty robolens cache."""
    rounds = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append(one_round(cache))
    return list(map(statistics.median, zip(*rounds, strict=True)))


def flagged_episodes(browser: Any, plain: Callable[..., Server], version: str) -> None:
    root = dataset(1_000, version)
    first, second, app, rank = medians(
        lambda cache: [
            *(seconds_until(browser, explorer(root), WORST_EPISODES, cache) for _ in range(2)),
            seconds_until(browser, plain, PLOT, cache),
            measure([*ROBOLENS, "rank", root]).seconds,
        ]
    )
    work, detail = (
        f"{version} explorer to the flagged episodes",
        f"{first:.2f} s against {app:.2f} + {rank:.2f} s",
    )
    report(f"{work}: over a one-plot app and rank", first / (app + rank), at_most=1.25, detail=detail)
    report(
        f"{work}, again: over that app",
        second / app,
        at_most=1.25,
        detail=f"{second:.2f} s against {app:.2f} s",
    )


def first_plot(browser: Any, plain: Callable[..., Server], episodes: int, version: str) -> None:
    servers = explorer(dataset(episodes, version)), plain
    ours, theirs = medians(lambda cache: [seconds_until(browser, make, PLOT, cache) for make in servers])
    work = f"{version} explorer to the first plot, {episodes:,} episodes: over a one-plot app"
    report(work, ours / theirs, at_most=1.5, detail=f"{ours:.2f} s against {theirs:.2f} s")


def one_read(version: str) -> None:
    root = dataset(1_000, version)
    ours, rank = side_by_side([sys.executable, "-c", TOGETHER, root], [*ROBOLENS, "rank", root], runs=5)
    work, detail = (
        f"{version} statistics, ranking and checks",
        f"{ours.seconds:.2f} s against {rank.seconds:.2f} s",
    )
    report(f"{work}: time over rank alone", ours.seconds / rank.seconds, at_most=1.3, detail=detail)


def demo() -> None:
    ours, imports = side_by_side([*ROBOLENS, "demo", OUT], [sys.executable, "-c", "import panel, holoviews"])
    detail = f"{ours.seconds:.2f} s against {imports.seconds:.2f} s"
    report(
        "demo: time over importing Panel and HoloViews",
        ours.seconds / imports.seconds,
        at_most=2,
        detail=detail,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, launched_chromium() as browser:
        (app := Path(folder, "one_plot.py")).write_text(ONE_PLOT, encoding="utf-8")
        for version in VERSIONS:
            flagged_episodes(browser, partial(panel_serve, app=app), version)
            for episodes in (1_000, 84_000):
                first_plot(browser, partial(panel_serve, app=app), episodes, version)
    for version in VERSIONS:
        one_read(version)
    demo()


if __name__ == "__main__":
    main()
