from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import panel_serve, shown_number

pytestmark = pytest.mark.browser

RECORD_FRAMES = """(left) => {
    window.shown = [];
    const right = left.closest(".cameras").querySelector("[aria-label=right]");
    new MutationObserver(() => shown.push([left, right].map((canvas) => Number(canvas.dataset.frame))))
        .observe(left, {attributeFilter: ["data-frame"]});
}"""
HIGHEST_RED_PIXEL = """(canvas) => {
    const {data, width, height} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 0; at < data.length; at += 4) {
        const red = data[at] > data[at + 2] + 80 && data[at + 3] > 99;
        if (red) return [(at / 4) % width / width, at / 4 / width / height];
    }
}"""


@pytest.fixture(scope="module")
def server():
    app, checkout = Path(__file__).with_name("two_players.py"), Path(__file__).parents[3]
    with panel_serve(app=app, env={"PYTHONPATH": str(checkout)}) as server:
        yield server


@pytest.fixture
def short(page, server):
    page.goto(server.url)
    player = page.get_by_role("group", name="Player").first
    assert shown_number(camera(page, "left"), 0) == 0
    player.focus()
    return player


def camera(page, name):
    return page.get_by_role("img", name=name)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_keys_and_the_pointer_show_exactly_the_frame(page, short):
    left, right = camera(page, "left"), camera(page, "right")
    for keys, frame in [
        (["ArrowRight"] * 3, 3),
        (["Shift+ArrowRight", "ArrowLeft"], 12),
        (["End", "ArrowRight"], 299),
        (["Shift+ArrowLeft"], 289),
        (["f", "f"], 200),
        (["Shift+F"], 100),
        (["Home", "ArrowLeft"], 0),
    ]:
        press(page, *keys)
        assert (shown_number(left, frame), shown_number(right, frame)) == (frame, frame + 1000)

    short.get_by_role("figure", name="<i>ramp</i>").click()
    frame = int(short.get_by_role("slider").get_attribute("aria-valuenow"))
    assert 130 < frame < 150 and shown_number(left, frame) == frame
    expect(short.get_by_role("button", name="<u>wrist</u>")).to_contain_text(f"{frame / 4:.2f}")

    press(page, "Home", "Shift+ArrowRight", "Shift+ArrowRight")
    assert (shown_number(left, 20), shown_number(right, 20)) == (20, 0)
    expect(short.get_by_text("<b>Lost</b> on the way.")).to_be_visible()

    # Neither the other player nor a field takes these keys, and this player takes none of theirs.
    page.get_by_label("Elsewhere").press_sequentially("a f?")
    press(page, "ArrowLeft")
    expect(page.get_by_label("Elsewhere")).to_have_value("a f?")
    assert (shown_number(left, 20), shown_number(camera(page, "hour"), 0)) == (20, 0)

    short.press("?")
    expect(short.get_by_role("dialog")).to_contain_text("ten with Shift")
    press(page, "Escape")
    small = left.bounding_box()["width"]
    press(page, "1")
    assert left.bounding_box()["width"] > 1.5 * small
    expect(left).to_have_attribute("width", "1024")  # in full, as it is paused


def test_playback_keeps_the_cameras_together_loops_and_stops_at_the_end(page, short):
    left = camera(page, "left")
    press(page, "f")
    shown_number(left, 100)
    left.evaluate(RECORD_FRAMES)
    press(page, "l")
    page.wait_for_function("shown.filter(([frame], at) => at && frame < shown[at - 1][0]).length >= 2")
    shown = page.evaluate("shown")
    assert all(one == other and 85 <= one <= 119 for one, other in shown)

    press(page, "l", "]", "]", "]", "]")
    expect(short.get_by_label("Speed")).to_have_value("8")
    assert shown_number(left, 299) == 299
    expect(short.get_by_role("button", name="Play")).to_be_visible()
    assert len(page.evaluate("shown.filter(([frame]) => frame > 150)")) < 40


def test_a_spike_stays_visible_in_an_hour_and_can_be_zoomed_to(page, short):
    hour = page.get_by_role("group", name="Player").last
    chart = hour.get_by_role("figure", name="arm").locator("canvas")
    across, down = chart.evaluate(HIGHEST_RED_PIXEL)
    assert 0.5 < across < 0.55 and down < 0.1

    hour.get_by_role("button", name="Spike").click()
    assert shown_number(camera(page, "hour"), 54_321) == 54_321
    expect(hour.get_by_role("button", name="elbow")).to_contain_text("9.000")
    press(page, "ArrowRight")
    expect(hour.get_by_role("button", name="elbow")).to_contain_text("0.000")
    press(page, *["+"] * 11)
    first, last = map(int, hour.get_by_role("slider").get_attribute("data-window").split(":"))
    assert first < 54_321 < last < first + 60
    assert chart.evaluate(HIGHEST_RED_PIXEL)[1] < 0.1
    press(page, "0")
    expect(hour.get_by_role("slider")).to_have_attribute("data-window", "0:107999")
