"""The player's Python half. The browser owns the clock and the cursor, and asks for what it lacks."""

from functools import partial
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app import theme
from robolens.app.event_loop import current_dispatch, in_notebook
from robolens.app.player import protocol
from robolens.app.player.clip import Clip
from robolens.app.player.feed import Feed
from robolens.app.player.protocol import Message
from robolens.app.player.script import joined

_HERE = Path(__file__).parent


class Player(JSComponent):
    """Plays a `Clip`. Setting `frame` moves the playhead, and `frame` follows it whenever it rests."""

    frame = param.Integer(default=0, bounds=(0, None))

    scene = param.Dict(default={}, doc="This and the next two are described in `protocol`.")
    cue = param.Dict(default={})
    upcoming = param.Dict(default={})
    owns_page = param.Boolean(doc="Whether it may take the keys while nothing else has the focus.")

    _rename: ClassVar[dict[str, str | None]] = {"frame": None}
    _esm = joined(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [theme.css("tokens"), (_HERE / "player.css").read_text("utf-8")]

    def __init__(self, **params: Any) -> None:
        super().__init__(**{"owns_page": not in_notebook(), "margin": 0} | params)
        self.clip: Clip | None = None
        self._next: Clip | None = None
        self._feeds: dict[int, Feed] = {}
        self._requests: dict[str, Event] = {}
        self._serials = count(1)
        self._last_move = 0
        self.param.watch(self._frame_set, "frame")

    def load(self, clip: Clip | None, frame: int | None = None) -> None:
        """Show `clip`, at `frame`. Without one, a new clip starts at 0 and a revised one plays on."""
        is_new = clip is not None and (self.clip is None or clip.serial != self.clip.serial)
        self.clip = clip
        self._release()
        self.scene = protocol.scene(clip, next(self._serials)) if clip else {}
        if is_new or frame is not None:
            self.go_to(frame or 0)

    def go_to(self, frame: int, band: int | None = None, front: tuple[str, str] | None = None) -> None:
        """Pause at `frame`, with the clip's `band` chosen, or a plot's title and joint in `front`."""
        self._last_move = next(self._serials)
        self._cue(frame, band=band, front=front)

    def prefetch(self, clip: Clip | None) -> None:
        """Have the browser fetch the first pictures of the clip that is likely to be shown next."""
        self._next = clip
        self._release()
        self.upcoming = protocol.upcoming(clip) if clip else {}

    def close(self) -> None:
        """Let go of the clips and their decoders."""
        self.clip = self._next = None
        self._stop()

    def _cue(self, frame: int, **more: Any) -> None:
        if self.clip:
            frame = protocol.within(frame, 0, self.clip.frames - 1)
            self.cue = {"clip": self.clip.serial, "frame": frame, "serial": next(self._serials), **more}
        self.frame = frame

    def _frame_set(self, event: Any) -> None:
        if self.frame != self.cue.get("frame"):
            self.go_to(self.frame)

    def _handle_msg(self, data: Any) -> None:
        kind, clip = data["kind"], self.clip
        if kind == "pictures":
            self._start_decoding(data)
        elif clip and kind == "curves" and data["revision"] == self.scene["revision"]:
            self._answer(data, protocol.points(clip, data["first"], data["last"]))
        # A rest that was sent before Python's last move had arrived would undo that move.
        elif kind == "rested" and data["cued"] > self._last_move and data["frame"] != self.frame:
            self._cue(data["frame"], view=data["view"])

    def _answer(self, request: Message, answer: Message) -> None:
        echoed = ("kind", "view", "serial", "clip", "sizes", "revision", "use")
        self._send_msg({name: request[name] for name in echoed if name in request} | answer)

    def _start_decoding(self, request: Message) -> None:
        clip = self._clips().get(request["clip"])
        if clip is None:
            self._answer(request, {"gone": True})
            return
        wanted = protocol.wanted(clip, request)
        feed = self._feeds.setdefault(clip.serial, Feed(clip))
        if earlier := self._requests.get(request["view"]):
            earlier.set()
        cancel = self._requests[request["view"]] = Event()
        dispatch = current_dispatch()

        def decode() -> Message:
            frames = list(feed.shots(wanted.frames, wanted.sizes, wanted.seconds, cancel))
            return protocol.pictures(frames, feed.legends)

        if dispatch:
            Thread(target=lambda: dispatch(partial(self._answer, request, decode())), daemon=True).start()
        else:
            self._answer(request, decode())

    def _clips(self) -> dict[int, Clip]:
        return {clip.serial: clip for clip in (self._next, self.clip) if clip}

    def _release(self) -> None:
        for serial in self._feeds.keys() - self._clips().keys():
            self._feeds.pop(serial).close()

    def _stop(self) -> None:
        while self._requests:
            self._requests.popitem()[1].set()
        while self._feeds:
            self._feeds.popitem()[1].close()

    def _cleanup(self, root: Any = None) -> None:
        super()._cleanup(root)
        if not self._models:
            self._stop()
