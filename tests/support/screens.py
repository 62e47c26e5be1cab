"""What the explorer shows in a browser, to wait for and to compare."""

import time

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_SECONDS

# What is in sight of each page once it has its results.
PAGES = {
    "Overview": ".card :is(img, svg)",
    "Gallery": ".tile img, .halves img",
    "Review": "[data-episode]",
    "Distributions": ".in-range .tabulator-cell",
    "Compare": ".finding",
    "Normalisation": ".normalized .bk-Canvas",
    "Embodiment": ".dimension",
    "Verify": 'input[placeholder^="The folder"]',
    "Export": "section[style] pre",
}
# All that is in sight: the text, the values of the fields, and which buttons are pressed.
SCREEN = """() => {
    const parts = [];
    const visit = (node) => {
        if (node.nodeType === Node.TEXT_NODE) return node.data.trim() && parts.push(node.data.trim());
        if (node instanceof Element && getComputedStyle(node).display === "none") return;
        if (node.matches?.("select")) return parts.push(`[${node.selectedOptions[0]?.text}]`);
        if (node.matches?.("input")) parts.push(`[${node.type === "checkbox" ? node.checked : node.value}]`);
        if (node.matches?.(".bk-active, [aria-pressed=true], [aria-current=true]")) parts.push("*");
        if (node.matches?.("progress")) parts.push("(busy)");
        if (node.dataset?.frame) parts.push(`frame ${node.dataset.frame}`);
        for (const child of [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])]) visit(child);
    };
    if (document.body) visit(document.body);
    return parts;
}"""


def wait_for_results(page, name):
    page.locator(PAGES[name]).locator("visible=true").first.wait_for()  # `expect` is slow on a large page
    expect(page.locator("progress:visible")).to_have_count(0)


def settled_screen(page):
    deadline, screens = time.monotonic() + PATIENCE_SECONDS, []
    while len(screens) < 4 or screens[-4:] != [screens[-1]] * 4 or "(busy)" in screens[-1]:
        assert time.monotonic() < deadline
        screens.append(page.evaluate(SCREEN))
        page.wait_for_timeout(300)
    return screens[-1]


def expect_screen(page, wanted):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (shown := page.evaluate(SCREEN)) != wanted and time.monotonic() < deadline:
        page.wait_for_timeout(200)
    assert shown == wanted


def same_screen(page, other):
    """The screen on which both pages come to rest."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (screen := settled_screen(page)) != other.evaluate(SCREEN) and time.monotonic() < deadline:
        pass
    assert screen == other.evaluate(SCREEN)
    return screen
