import nbformat
import pytest
from playwright.sync_api import expect

from robolens import open_review
from tests.support.browser import jupyter_lab
from tests.support.datasets import CAMERA, write_dataset

pytestmark = pytest.mark.browser

CELL = 'import panel as pn, robolens\npn.extension(inline=True)\nrobolens.explore("arm", "gallery")'


def test_the_gallery_in_a_cell_follows_its_slider_and_takes_a_verdict(tmp_path, new_page):
    root = write_dataset(tmp_path / "arm", cameras=[CAMERA])
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "gallery.ipynb")
    page = new_page(viewport={"width": 1200, "height": 1100})
    with jupyter_lab(tmp_path, "gallery.ipynb") as server:
        page.goto(server.url)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        tile = page.locator('[data-tile="1"]')
        expect(tile.locator("img")).to_have_attribute("data-frame", "54")
        page.get_by_role("slider", name="Moment").fill("0.5")
        expect(tile.locator("img")).to_have_attribute("data-frame", "27")
        tile.locator(".pick").click()
        page.keyboard.press("k")
        expect(tile).to_have_attribute("data-verdict", "keep")
    assert {id: mark.verdict for id, mark in open_review(root).marks.items()} == {1: "keep"}
