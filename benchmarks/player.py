"""The Review view in Chromium against a plain Panel app: input to painted frame, playback, and memory."""

import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, expect

from benchmarks.harness import report
from benchmarks.player_data import CODECS, FPS, dataset
from tests.support.browser import PATIENCE_SECONDS, Server, launched_chromium, panel_serve

HERE = Path(__file__).parent
INPUTS = 20
PAUSE_MS = 500  # between inputs: someone looking at the picture
PLAY_SECONDS = 15
EARLY, LATE = range(14, 27, 3), range(88, 101, 3)  # one reading of a process can be a tenth off
FLAT = 1.15
MEGABYTE = 1e6


def main() -> None:
    parts = sys.argv[1:] or ["speed", "memory"]
    with launched_chromium() as browser:
        for codec in CODECS if "speed" in parts else ():
            speed(browser, codec)
        if "memory" in parts:
            memory(browser)


def speed(browser: Browser, codec: str) -> None:
    with panel_serve(dataset(codec), app=HERE / "player_baseline.py") as server:
        page = visit(browser, server.url)
        expect(page.locator("img")).to_have_count(3)
        page.wait_for_function("window.Bokeh.documents[0].is_idle")
        page.locator(".noUi-handle").focus()
        plain = latencies(page, "baseline", ".noUi-base")
        page.close()
    with panel_serve(dataset(codec), "--read-only") as server:
        page = review(browser, server)
        ours = latencies(page, "player", ".timeline canvas")
        page.keyboard.press("Home")
        page.wait_for_timeout(PAUSE_MS)
        page.evaluate(f"countFrames({PLAY_SECONDS})")
        page.keyboard.press("Space")
        shown = page.evaluate("played")
        page.close()
    for work, target, one, other in zip(("a step", "a random jump"), (25, 6), ours, plain, strict=True):
        detail = f"{one:.0f} ms against {other:.0f} ms"
        report(
            f"Player, {codec}: {work}, times faster than a slider",
            other / one,
            at_least=target,
            detail=detail,
        )
    due = PLAY_SECONDS * FPS
    report(
        f"Player, {codec}: share of frames shown at 1x",
        shown / due,
        at_least=0.95,
        detail=f"{shown} of {due}",
    )


def latencies(page: Page, way: str, track: str) -> tuple[float, float]:
    """The median milliseconds for a step by arrow key, and for a click at a random place on `track`."""

    def timed(act: Callable[..., None], *arguments: object) -> float:
        page.wait_for_timeout(PAUSE_MS)
        page.evaluate(f"timeNextInput({way!r})")
        act(*arguments)
        return page.evaluate("latency")

    keys = ["ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"] * (INPUTS // 4)
    steps = [timed(page.keyboard.press, key) for key in keys]
    box = page.locator(track).bounding_box()
    # Each place is far from the one before, and none is visited twice.
    places = np.linspace(0.14, 0.98, INPUTS)[np.arange(INPUTS) * 7 % INPUTS]
    jumps = [
        timed(page.mouse.click, box["x"] + at * box["width"], box["y"] + box["height"] / 2) for at in places
    ]
    return statistics.median(steps), statistics.median(jumps)


def memory(browser: Browser) -> None:
    quick_to_forget = ["--unused-session-lifetime", "10000", "--check-unused-sessions", "500"]
    with panel_serve(dataset("AV1"), "--read-only", serve=quick_to_forget) as server:
        process = psutil.Process(server.process.pid)
        page = review(browser, server)
        page.get_by_label("Order").select_option("By episode")
        sizes = {}
        for episode in range(1, 101):
            page.keyboard.press("ArrowDown")
            expect(page.get_by_role("heading", name=f"Episode {episode}", exact=True)).to_be_visible()
            for key, frame in [("End", 749), ("Shift+ArrowLeft", 739)]:
                page.keyboard.press(key)
                expect(page.locator(".camera canvas").last).to_have_attribute("data-frame", str(frame))
            page.wait_for_timeout(PAUSE_MS)
            if episode in (*EARLY, *LATE):
                sizes[episode] = process.memory_info().rss, page_bytes(browser, page)
        early, late = (np.median([sizes[episode] for episode in each], axis=0) for each in (EARLY, LATE))
        for name, before, after in zip(("server", "page"), early, late, strict=True):
            flat(f"Player: the {name}'s memory near episode 100, over that near 20", before, after)

        resident = {}
        for tabs in range(1, 25):
            review(browser, server).close()
            if tabs in (4, 24):
                page.wait_for_timeout(15_000)
                resident[tabs] = process.memory_info().rss
        flat("Player: the server's memory after 20 more closed tabs", resident[4], resident[24])


def flat(work: str, before: float, after: float) -> None:
    report(
        work,
        after / before,
        at_most=FLAT,
        detail=f"{after / MEGABYTE:.0f} MB from {before / MEGABYTE:.0f} MB",
    )


def page_bytes(browser: Browser, page: Page) -> int:
    """The memory that the page's process has to itself, bitmaps and buffers included."""
    page.request_gc()
    page.wait_for_timeout(2000)
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return max(psutil.Process(p["id"]).memory_full_info().uss for p in processes if p["type"] == "renderer")


def visit(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(2 * PATIENCE_SECONDS * 1000)
    page.add_init_script(path=HERE / "player_probes.js")
    page.goto(url)
    return page


def review(browser: Browser, server: Server) -> Page:
    """A page with the first episode in the player, once the ranking is done."""
    page = visit(browser, f"{server.url}?episode=0")
    expect(page.locator("canvas[data-frame='0']")).to_have_count(3)
    expect(page.locator("[data-episode] .figure").first).not_to_have_text("–")
    return page


if __name__ == "__main__":
    main()
