"""No number is cut, and no control lies past the edge of the window."""

import numpy as np
import pytest

from tests.support.browser import open_tab, panel_serve
from tests.support.datasets import CAMERA, arm_episodes, write_dataset
from tests.support.screens import PAGES, wait_for_results

pytestmark = pytest.mark.browser

CLIPPED = """() => {
    const cells = "td.number, th.number, dd, .tabulator-cell, .tabulator-col-title, .figure, .id, .readout";
    const controls = "button, select, input, .legend";
    const parentOf = (node) => node.parentElement ?? node.getRootNode().host;
    const rightEdge = (element) => {
        let edge = innerWidth;
        for (let each = parentOf(element); each; each = parentOf(each))
            if (getComputedStyle(each).overflowX !== "visible")
                edge = Math.min(edge, each.getBoundingClientRect().right);
        return edge;
    };
    const found = [];
    const visit = (root) => {
        for (const each of root.querySelectorAll("*")) {
            if (each.shadowRoot) visit(each.shadowRoot);
            if (!each.matches(`${cells}, ${controls}`) || !each.checkVisibility()) continue;
            if (each.matches(cells) && !each.textContent.trim()) continue;
            const isCut = each.matches(cells) && each.scrollWidth > each.clientWidth + 1;
            if (isCut || each.getBoundingClientRect().right > rightEdge(each) + 1)
                found.push(`${each.className} ${each.ariaLabel ?? each.textContent.slice(0, 40)}`);
        }
    };
    visit(document);
    return found;
}"""


def awkward_numbers(root):
    episodes = arm_episodes([60] * 5, joints=8)
    scales = np.array([1, 0.06189, -1.234e-5, 123456.7, -9.876e11, 1e-9, 3, -0.0004567], "f4")
    scaled = {id: {key: values * scales for key, values in each.items()} for id, each in episodes.items()}
    return write_dataset(root, scaled, cameras=[CAMERA])


@pytest.fixture(scope="module", params=["synthetic", "g1_bottle"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    if request.param == "synthetic":
        root = awkward_numbers(folder / "arm")
    else:
        root = request.getfixturevalue("test_data") / "real" / request.param
    with panel_serve(root, "--read-only", cwd=folder) as running:
        yield running


@pytest.mark.parametrize(("width", "height"), [(1024, 768), (1280, 720)])
def test_no_cell_is_clipped_and_every_control_is_within_the_window(server, new_page, width, height):
    page, clipped = new_page(viewport={"width": width, "height": height}), {}
    page.goto(server.url)
    for name in PAGES:
        open_tab(page, name)
        wait_for_results(page, name)
        clipped[name] = page.evaluate(CLIPPED)
    assert not any(clipped.values()), str({name: found[:4] for name, found in clipped.items()})


def test_the_search_finds_a_cell_that_is_too_narrow(server, page):
    page.goto(f"{server.url}?view=distributions")
    cell = page.locator('.tabulator-cell[tabulator-field="std"]').first
    cell.hover()
    text, found = cell.evaluate(  # in one step, since Tabulator may draw the cell again
        f"""(cell) => {{
            Object.assign(cell.style, {{ width: "24px", minWidth: "0" }});
            return [cell.textContent, ({CLIPPED})()];
        }}"""
    )
    assert [each for each in found if text in each]


def test_a_pass_over_the_layout_writes_only_the_style_sheets_that_change(server, page):
    page.goto(f"{server.url}?view=verify")
    wait_for_results(page, "Verify")
    written = page.evaluate("""() => {
        const root = Bokeh.index.roots[0];
        root.update_layout();
        const observer = new MutationObserver(() => {});
        observer.observe(root.shadow_el, { childList: true, subtree: true });
        root.update_layout();
        const unchanged = observer.takeRecords().length;
        root.model.setv({ spacing: 7 }, { silent: true });
        root.update_layout();
        return [unchanged, observer.takeRecords().length, root.style.el.textContent.includes("gap: 7px")];
    }""")
    assert written == [0, 1, True]
