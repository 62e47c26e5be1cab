"""From starting the server to the first plot in the browser, beside a Panel app with one HoloViews plot."""

import io
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import report
from benchmarks.synthetic import dataset
from tests.support.browser import Server, launched_chromium, panel_serve

RUNS = 3
DATASETS = [(1_000, "v2.1"), (1_000, "v3.0"), (84_000, "v2.1"), (84_000, "v3.0")]

ONE_PLOT = """
import holoviews as hv
import numpy as np
import panel as pn

hv.extension("bokeh")
pn.panel(hv.Histogram(np.histogram(np.random.default_rng(0).normal(size=1000), 40))).servable()
"""

# Polled in the page on every frame: a test tool's own polling slows down as it waits.
_PAINTED = """() => {
    const has = (root) => [...root.querySelectorAll("*")].some((each) =>
        each.matches(".bk-Canvas") ? each.offsetWidth > 0 : each.shadowRoot && has(each.shadowRoot));
    return has(document);
}"""


def seconds_to_first_plot(browser: Any, make: Callable[..., Server]) -> float:
    """One start, with the browser's cache and robolens's both empty."""
    with tempfile.TemporaryDirectory() as cache, browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        with redirect_stdout(io.StringIO()), make(env={"ROBOLENS_CACHE": cache}) as server:
            page.goto(server.url, wait_until="commit", timeout=0)
            page.wait_for_function(_PAINTED, timeout=60_000)
            return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, launched_chromium() as browser:
        plain = Path(folder, "one_plot.py")
        plain.write_text(ONE_PLOT, encoding="utf-8")
        for episodes, version in DATASETS:
            explore = [
                "-m",
                "robolens",
                "explore",
                dataset(episodes, version),
                "--port",
                "{port}",
                "--no-browser",
            ]
            servers = [partial(Server, *explore), partial(panel_serve, app=plain)]
            rounds = [[seconds_to_first_plot(browser, make) for make in servers] for _ in range(RUNS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            report(
                f"explorer to first plot / one-plot Panel app, {episodes:,} episodes, {version}",
                ours / theirs,
                at_most=1.5,
                detail=f"{ours:.2f} s, {theirs:.2f} s",
            )


if __name__ == "__main__":
    main()
