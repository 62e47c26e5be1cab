import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.browser import jupyter_lab, shown_number
from tests.support.datasets import CAMERA, stamp, write_dataset

pytestmark = pytest.mark.browser

CELLS = [
    """
import panel as pn
import robolens
from robolens.app.player import Camera, Clip, Player
pn.extension(inline=True)

def player(episode):
    dataset = robolens.open_dataset("arm")
    camera = Camera(f"episode {episode}", lambda: dataset.pictures(episode, dataset.cameras[0]))
    made = Player(height=200, sizing_mode="stretch_width")
    made.load(Clip(dataset.episodes[episode].length, dataset.fps, (camera,)))
    return made
""",
    "(one := player(1))",
    "(two := player(3))",
    "print('rests at', one.frame, two.frame); two.frame = 30",
]


def run_cell(page, index):
    page.evaluate(
        """async (index) => {
            jupyterapp.shell.currentWidget.content.activeCellIndex = index;
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        index,
    )


def test_two_players_in_jupyterlab_follow_their_own_keys_and_python(tmp_path, new_page):
    write_dataset(tmp_path / "arm", cameras=[CAMERA])
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source.strip()) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "play.ipynb")
    page = new_page(viewport={"width": 1200, "height": 1400})
    with jupyter_lab(tmp_path, "play.ipynb") as server:
        page.goto(server.url)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        for index in range(3):
            run_cell(page, index)
        one, two = (page.get_by_role("img", name=f"episode {episode}") for episode in (1, 3))
        assert (shown_number(one, 0), shown_number(two, 0)) == (stamp(1, 0), stamp(3, 0))

        box = page.get_by_role("slider", name="Timeline").first.locator("canvas").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] + 20, box["y"] + 10, steps=4)
        page.mouse.up()
        assert shown_number(one, 54) == stamp(1, 54)
        for key in ("Shift+ArrowLeft", "d", "d", "ArrowLeft"):  # to a notebook, "d d" deletes the cell
            page.keyboard.press(key)
        assert shown_number(one, 43) == stamp(1, 43)
        assert shown_number(two, 0) == stamp(3, 0)

        page.locator(".cm-content").last.click()
        page.keyboard.press("Home")
        page.keyboard.press("ArrowRight")
        for _ in range(50):  # until the playhead's rest has reached Python
            run_cell(page, 3)
            if page.get_by_text("rests at 43 ").count():
                break
            page.wait_for_timeout(200)
        expect(page.get_by_text("rests at 43 ")).to_be_visible()
        assert shown_number(two, 30) == stamp(3, 30)
        assert shown_number(one, 43) == stamp(1, 43)
        expect(page.locator(".jp-CodeCell")).to_have_count(len(CELLS))

        two.click()
        page.keyboard.press("Space")
        assert shown_number(two, 46) == stamp(3, 46)
        page.goto("about:blank")
