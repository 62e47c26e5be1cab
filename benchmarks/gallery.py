"""The Gallery in Chromium: how soon a screen fills, and how it scrolls through 100,000 episodes."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, expect

import robolens
from benchmarks.harness import report
from benchmarks.plain_decoding import decode_plainly
from benchmarks.player_data import CAMERAS, CODECS, dataset, small_dataset
from tests.support.browser import launched_chromium, open_tab, panel_serve

HERE = Path(__file__).parent
TARGET = 1.5
SCREEN = {"width": 1920, "height": 1080}
MANY = 100_000
PROBES = (HERE / "gallery_probes.js").read_text(encoding="utf-8")


def visit(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(600_000)
    page.add_init_script(PROBES)
    page.goto(url)
    return page


def first_screen(browser: Browser, url: str) -> dict:
    """The times from the click on the tab and from the first empty tile, and what the tiles show."""
    page = visit(browser, f"{url}?view=embodiment")
    expect(page.locator(".dimension").first).to_be_visible()
    open_tab(page, "Overview")
    expect(page.locator(".card img").first).to_be_visible()
    expect(page.locator("progress:visible")).to_have_count(0)
    page.evaluate("void (window.filled = whenFilled())")
    open_tab(page, "Gallery")
    result = page.evaluate("filled")
    page.wait_for_timeout(1000)  # the thumbnails are saved
    page.close()
    return result


def filling(browser: Browser, codec: str) -> None:
    opened, rounds = robolens.open_dataset(root := dataset(codec)), []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            with panel_serve(root, env={"ROBOLENS_CACHE": cache, "ROBOLENS_PICTURES": "off"}) as server:
                first, second = (first_screen(browser, server.url) for _ in range(2))
            wanted = [(opened.video_window(id, CAMERAS[0]).path, [frame]) for id, frame in first["tiles"]]
            started = time.perf_counter()
            decode_plainly(wanted, (320, 240))
            plain = 1000 * (time.perf_counter() - started)
        rounds.append(
            (plain, first["fromTiles"], first["fromClick"], second["fromTiles"], second["fromClick"])
        )
    plain, *own = map(statistics.median, zip(*rounds, strict=True))
    works = ("first screen", "first screen, from the click", "second time", "second time, from the click")
    for work, milliseconds in zip(works, own, strict=True):
        detail = f"{milliseconds:.0f} ms against {plain:.0f} ms for {len(wanted)} pictures"
        target = TARGET if work in works[:2] else None
        report(
            f"Gallery, {codec}: {work}, over decoding", milliseconds / plain, at_most=target, detail=detail
        )


def scrolling(browser: Browser) -> None:
    film = next((small_dataset(1000) / "videos").rglob("*.mp4"))
    results = []
    for episodes in (1000, MANY):
        with panel_serve(
            film, episodes, app=HERE / "gallery_many.py", env={"ROBOLENS_PICTURES": "off"}
        ) as server:
            page = visit(browser, server.url)
            page.locator(".tile img").first.wait_for()
            while psutil.Process(server.process.pid).cpu_percent(interval=2) > 20:
                pass  # it is still checking the dataset
            results.append(page.evaluate("scrollAround()"))
            page.close()
    for name, work in (("frame", "a frame while it scrolls"), ("jump", "filling after a jump")):
        few, many = (each[name] for each in results)
        report(
            f"Gallery, {MANY:,} episodes over 1,000: {work}",
            many / few,
            at_most=TARGET,
            detail=f"{many:.0f} ms",
        )


def main() -> None:
    parts = sys.argv[1:] or ["filling", "scrolling"]
    with launched_chromium() as browser:
        for codec in CODECS if "filling" in parts else ():
            filling(browser, codec)
        if "scrolling" in parts:
            scrolling(browser)


if __name__ == "__main__":
    main()
