from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

import robolens
from robolens.app.pages import Page
from robolens.registry import built_in
from tests.support.browser import jupyter_lab, shown_number
from tests.support.datasets import CAMERA, stamp
from tests.support.explorer import SPIKE, text_of, write_spiked

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
SHOWN = {
    "1-explore": "6 of 30 episodes flagged",
    "2-statistics-and-normalisation": "norm_stats.json",
    "3-review-and-export": "1 keep, 5 drop",
    "4-verify": "swapped",
    "5-compare-merge-and-split": "val (v3.0, 5 episodes",
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_as_it_is(path, tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results = [each.data for each in outputs if each.output_type == "execute_result"]
    assert SHOWN[path.stem] in " ".join(each["text/plain"] for each in results)
    assert all("text/html" in each for each in results if each["text/plain"].startswith(":"))  # plots
    assert any("application/vnd.holoviews_exec.v0+json" in each for each in results)
    assert "Traceback" not in "".join(each.get("text", "") for each in outputs)


@pytest.mark.parametrize("view", [None, *[each.name for each in built_in(Page)]])
def test_each_view_stands_alone(spiked, view):
    shown = robolens.explore(spiked, view)
    assert "unexpected" not in text_of(shown)
    assert shown.__panel__().get_root().children
    shown.session.close()


def test_the_manual_lists_every_page_s_options(spiked):
    manual = (NOTEBOOKS.parent / "docs/explorer.md").read_text(encoding="utf-8")
    for name, options in robolens.explore(spiked, "verify").session.pages.items():
        assert f"| `{name}` | {', '.join(f'`{each}`' for each in options.names())} |" in manual


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "revue"}, "Did you mean 'review'"),
        ({"epsiode": 2}, "Did you mean 'episode'"),
        ({"episode": 7}, "no episode 7"),
    ],
)
def test_a_wrong_option_is_named(spiked, options, message):
    with pytest.raises(robolens.RobolensError, match=message):
        robolens.explore(spiked, **options)


@pytest.mark.browser
def test_in_jupyterlab_the_explorer_needs_no_set_up_and_moves_with_python(tmp_path, new_page):
    write_spiked(tmp_path / "spiked", cameras=True)
    sources = [
        "import robolens\napp = robolens.explore('spiked', episode=3)\napp",
        "import panel as pn\nsession = app.session\n"
        "mine = pn.widgets.StaticText(value=pn.bind('my own pane at {}'.format, session.param.episode))\n"
        "pn.Row(robolens.explore(session, 'distributions'), mine, sizing_mode='stretch_width')",
        "print('now at', app.session.episode, app.session.frame); app.session.frame = 5\n"
        "print('scale', session.pages['distributions'].scale); session.pages['review'].order = 'length'",
        "robolens.summarize(app.session.dataset).plot('action')",
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "explore.ipynb")
    page = new_page(viewport={"width": 1600, "height": 2600})

    def run_cell():
        page.evaluate("jupyterapp.commands.execute('notebook:run-cell-and-select-next')")

    with jupyter_lab(tmp_path, "explore.ipynb") as server:
        page.goto(server.url)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        run_cell()
        camera = page.get_by_role("img", name=CAMERA)
        assert shown_number(camera, 0) == stamp(3, 0)
        run_cell()
        page.locator(".in-range .tabulator-cell:visible").first.click()
        assert shown_number(camera, SPIKE["frame"]) == stamp(SPIKE["episode"], SPIKE["frame"])
        expect(page.get_by_text("my own pane at 11")).to_be_visible()
        page.get_by_role("button", name="Log", exact=True).click()
        page.locator(".jp-CodeCell .cm-content").nth(2).click()
        run_cell()
        expect(page.get_by_text("now at 11 23")).to_be_visible()
        expect(page.get_by_text("scale log")).to_be_visible()
        expect(page.get_by_label("Order")).to_have_value("By length")
        assert shown_number(camera, 5) == stamp(SPIKE["episode"], 5)
        run_cell()
        expect(page.frame_locator(".jp-CodeCell iframe").locator(".bk-Canvas").first).to_be_visible()
        page.goto("about:blank")
