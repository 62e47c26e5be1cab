from dataclasses import replace
from threading import Event

import pytest

from robolens.app.player import Camera, Clip, Player
from robolens.video.pictures import Pictures
from tests.support.datasets import paint


class Painted(Pictures):
    def __init__(self):
        self.closed = Event()

    def picture(self, frame, fit=None):
        return paint(frame)

    def close(self):
        self.closed.set()


@pytest.fixture
def player(monkeypatch):
    player = Player()
    player.answers = []
    monkeypatch.setattr(player, "_send_msg", player.answers.append)
    return player


def ask(player, clip, frames):
    request = {"clip": clip.serial, "frames": frames, "sizes": None, "seconds": 1, "serial": 1}
    player._handle_msg({"kind": "pictures", "view": "a"} | request)
    return player.answers[-1]


def test_a_revised_clip_keeps_the_playhead_and_a_new_one_does_not(player):
    player.load(clip := Clip(50, 30), frame=20)
    player.load(replace(clip, trim=(3, 9)))
    assert (player.frame, player.clip_info["trim"]) == (20, (3, 9))
    player.load(Clip(50, 30))
    assert player.frame == 0


def test_a_frame_past_the_end_goes_to_the_last(player):
    player.load(Clip(50, 30))
    player.frame = 70
    assert player.frame == player.seek["frame"] == 49


def test_a_rest_that_crosses_a_move_from_python_does_not_undo_it(player):
    player.load(Clip(50, 30))
    rest = {"kind": "paused", "view": "a", "seekSerial": player.seek["serial"]}
    player._handle_msg(rest | {"frame": 7})
    assert player.frame == 7
    player.frame = 30
    player._handle_msg(rest | {"frame": 8})
    assert player.frame == 30


def test_only_the_clip_shown_and_the_next_keep_their_decoders(player):
    sources = [Painted() for _ in range(3)]
    first, second, third = (Clip(9, 30, (Camera("top", lambda s=source: s),)) for source in sources)
    player.load(first)
    player.prefetch(second)
    assert all(ask(player, clip, [0])["jpegs"] for clip in (first, second))
    player.load(second)
    player.prefetch(third)
    assert sources[0].closed.wait(10) and not sources[1].closed.is_set()
    assert ask(player, first, [0])["gone"]
    player.close()
    assert sources[1].closed.wait(10)


def test_a_request_is_kept_within_the_clip_and_a_bounded_size(player):
    player.load(clip := Clip(9, 30, (Camera("top", Painted),)))
    frames = [frame for frame, _ in ask(player, clip, [-5, 99, *[1] * 500])["frames"]]
    assert frames[:2] == [0, 8] and len(frames) <= 64
