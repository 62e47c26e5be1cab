"""Take the manual's screenshots on the synthetic demo: `python -m docs.screenshots [VIEW]...`."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from robolens import open_review
from robolens.demo import write_demo
from robolens.demo.raw import write_raw_demo
from tests.support.browser import Server, launched_chromium

IMAGES = Path(__file__).parent / "images"

# The temporary folder's name would differ in every picture, and mean nothing to a reader.
RENAME_FOLDER = """(folder) => {
    const visit = (node) => {
        if (node.nodeType === Node.TEXT_NODE) node.data = node.data.replaceAll(folder, "~/data");
        if (node.type === "text") node.value = node.value.replaceAll(folder, "~/data");
        for (const child of [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])]) visit(child);
    };
    visit(document.body);
}"""


def overview(page: Page) -> None:
    page.get_by_role("group", name="Sessions").wait_for()


def gallery(page: Page) -> None:
    page.get_by_role("button", name="Sort with the pictures").or_(
        page.locator(".region:visible")
    ).first.wait_for()
    page.reload()
    page.locator(".region:visible").wait_for()


def distributions(page: Page) -> None:
    page.get_by_text("Largest moves").wait_for()


def review(page: Page) -> None:
    page.get_by_role("row").get_by_text("Unusual ending").first.click()
    expect(page.locator("canvas[data-frame]").first).not_to_have_attribute("data-frame", "0")


def compare(page: Page) -> None:
    page.get_by_label("Compare with").select_option(label="Its sessions")
    page.get_by_text("against session 1").wait_for()
    page.get_by_role("button", name="Usual paths").click()


def normalisation(page: Page) -> None:
    page.get_by_text("shoulder_pan").first.wait_for()


def embodiment(page: Page) -> None:
    page.get_by_text("gripper").first.wait_for()


def verify(page: Page) -> None:
    page.get_by_label("Raw recording").fill("raw")
    page.get_by_label("Raw recording").press("Enter")
    page.locator("canvas[data-frame]").first.wait_for()


def export(page: Page) -> None:
    edits = "--drop-dimension wrist_roll,--rename-feature observation.images.front observation.images.top"
    page.goto(f"{page.url}&export.parts=split&export.edits={edits}")
    page.get_by_role("columnheader", name="val", exact=True).wait_for()


VIEWS = {
    each.__name__: each
    for each in (overview, gallery, review, distributions, compare, normalisation, embodiment, verify, export)
}


def prepare(folder: Path, with_raw: bool) -> None:
    """The demo with a few verdicts, and its recording with two cameras swapped in one take."""
    verdicts = open_review(write_demo(folder / "demo"))
    verdicts.mark([12, 21], "drop")
    verdicts.mark(9, "keep", trim=(58, 150))
    if with_raw:
        take = write_raw_demo(folder / "raw") / "0003"
        one, other = sorted({picture.parent for picture in take.rglob("*.jpg")})
        aside = one.rename(take / "aside")
        other.rename(one)
        aside.rename(other)


def settle(page: Page) -> None:
    """Wait until no work is under way and nothing has moved for a second."""
    page.mouse.move(0, 0)
    before, now = b"", page.screenshot()
    while now != before or page.locator("progress:visible").count():
        page.wait_for_timeout(1000)
        before, now = now, page.screenshot()


def main(names: list[str]) -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="robolens-") as folder, launched_chromium() as browser:
        prepare(Path(folder), "verify" in names)
        command = ["-m", "robolens", "explore", "demo", "--port", "{port}", "--no-browser"]
        with Server(
            *command,
            cwd=folder,
            env={"ROBOLENS_CACHE": str(Path(folder, "cache")), "ROBOLENS_ENCODER": "colour"},
        ) as server:
            for name in names:
                scheme = "dark" if name in ("gallery", "review") else "light"
                with browser.new_context(
                    viewport={"width": 1440, "height": 900}, color_scheme=scheme
                ) as context:
                    context.set_default_timeout(60_000)
                    page = context.new_page()
                    page.goto(f"{server.url}?view={name}")
                    VIEWS[name](page)
                    settle(page)
                    page.evaluate(RENAME_FOLDER, str(Path(folder).resolve()))
                    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
                if name not in (
                    "gallery",
                    "review",
                    "verify",
                ):  # 256 colours would blotch the cameras' pictures
                    image = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
                image.save(IMAGES / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(VIEWS))
