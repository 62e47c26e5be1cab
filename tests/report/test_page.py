import base64
import io
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from robolens.plots import svg
from tests.support.damage import v2_video
from tests.support.datasets import CAMERA, arm_episodes, painted, stamp, write_dataset

HOSTILE = '<img src=x onerror="alert(1)"></svg><script>alert(2)</script> 抓'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The report on eight episodes, written with no plotting library. Episode 5 spikes at frame 30."""
    folder = tmp_path_factory.mktemp("report")
    episodes = arm_episodes([60] * 8)
    episodes[5]["observation.state"][30, 1] += 3
    names = dict.fromkeys(episodes[0], ("pan", HOSTILE, "wrist"))
    root = write_dataset(
        folder / "arm", episodes, cameras=(CAMERA,), names=names, tasks=dict.fromkeys(episodes, HOSTILE)
    )
    (root / v2_video(0)).unlink()
    code = "import sys; sys.modules.update(bokeh=None, panel=None, holoviews=None); import robolens.cli"
    code += "; robolens.cli.main()"
    arguments = ["check", root, "--html", folder / "report.html"]
    run = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, encoding="utf-8")
    assert (run.returncode, "Wrote" in run.stderr) == (1, True), run.stderr
    return folder / "report.html"


def test_the_worst_episode_comes_first_with_the_picture_of_its_fault(report):
    card = report.read_text(encoding="utf-8").split("<article>")[1]
    assert "Episode 5" in card
    frame = int(re.search(r"top, frame (\d+)", card)[1])
    assert abs(frame - 30) <= 1
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', card)[1])))
    assert painted(np.asarray(picture)) == stamp(5, frame)


@pytest.mark.browser
def test_it_stands_alone_keeps_text_as_text_and_follows_the_theme(report, new_page):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page, requests = new_page(color_scheme=scheme), []
        page.on("request", lambda request, seen=requests: seen.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert "has no video for episode 0" in page.locator(".findings").inner_text()
        assert HOSTILE in page.locator("article header").first.inner_text()
        assert HOSTILE in page.locator(".plot figcaption").first.inner_text()
        assert page.locator("script, img[src=x]").count() == 0
        assert page.locator(".histograms svg").count() == 3
        assert page.evaluate("document.querySelector('img').naturalWidth") == 128
        page.set_viewport_size({"width": 420, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 420
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_dataset_that_cannot_be_ranked_or_read_still_gets_its_report(cli, tmp_path):
    root = write_dataset(tmp_path / "odd", {0: {"force": np.array([[1.0, np.nan], [2.0, np.nan]])}})
    cli("check", root, "--html", tmp_path / "odd.html", exit_code=1)
    assert "Histogram of force[0]" in (tmp_path / "odd.html").read_text(encoding="utf-8")
    shutil.rmtree(root / "data")
    cli("check", root, "--html", tmp_path / "odd.html", exit_code=1)
    assert "is missing" in (tmp_path / "odd.html").read_text(encoding="utf-8")


def test_a_spike_stays_in_the_plot_of_an_hour():
    values = np.zeros(108_000)
    values[77_777] = 1
    line = re.search(
        'class="line state" d="([^"]+)"', svg.curves_svg({"state": values}, None, None, "joint")
    )[1]
    heights = re.findall(r" ([\d.]+)", line)
    assert len(heights) < 1500
    assert len(set(heights)) == 2


def test_it_carries_the_verdicts_and_the_notes_only_where_asked(tmp_path, cli):
    root, path = write_dataset(tmp_path / "arm"), tmp_path / "report.html"
    cli("mark", root, "2", "drop", "--note", "<i>slipped", "--task", "<b>push")
    cli("check", root, "--html", path)
    assert all(each in path.read_text() for each in ("Verdicts", "Episode 2", "drop", "&lt;b&gt;push"))
    assert "slipped" not in path.read_text()
    cli("check", root, "--html", path, "--notes")
    assert "&lt;i&gt;slipped" in path.read_text()
    assert (
        "publish your notes" in cli("check", root, "--html", root / "r.html", "--notes", exit_code=2).stderr
    )
