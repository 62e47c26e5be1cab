"""The player's Python half. The browser runs the clock, and asks for the pictures that it lacks."""

import re
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import Any, ClassVar

import param

from robolens.app import theme
from robolens.app.event_loop import current_dispatch, in_notebook
from robolens.app.panel_internals import ClosingComponent
from robolens.app.player import protocol
from robolens.app.player.clip import Clip
from robolens.app.player.decoding import ClipDecoder
from robolens.app.player.protocol import Message

_HERE = Path(__file__).parent
_IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def bundle_modules(entry: Path) -> str:
    """The JavaScript module `entry` and all that it imports, as one script, which also works in notebooks.

    The modules then share one scope, so their top-level names must differ.
    """
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        if path not in sources:
            source = path.read_text(encoding="utf-8")
            for imported in _IMPORT.findall(source):
                add((path.parent / imported).resolve())
            sources[path] = _IMPORT.sub("", source)

    add(entry)
    *modules, last = sources.values()
    return "\n".join([*(_EXPORT.sub("", module) for module in modules), last])


class Player(ClosingComponent):
    """Plays a `Clip`. Setting `frame` moves the playhead, and `frame` is updated whenever it stops."""

    frame = param.Integer(default=0, bounds=(0, None))

    clip_info = param.Dict(default={}, doc="This and the next two are described in `protocol`.")
    seek = param.Dict(default={})
    next_clip = param.Dict(default={})
    owns_page = param.Boolean(doc="Whether it may take the keys while nothing else has the focus.")

    _rename: ClassVar[dict[str, str | None]] = {"frame": None}
    _esm = bundle_modules(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [theme.css("tokens"), (_HERE / "player.css").read_text("utf-8")]

    def __init__(self, **params: Any) -> None:
        super().__init__(**{"owns_page": not in_notebook(), "margin": 0} | params)
        self.clip: Clip | None = None
        self._next: Clip | None = None
        self._decoders: dict[int, ClipDecoder] = {}
        self._requests: dict[str, Event] = {}
        self._serials = count(1)
        self._last_move = 0
        self.param.watch(self._on_frame_set, "frame")

    def load(self, clip: Clip | None, frame: int | None = None) -> None:
        """Show `clip` at `frame`. Without `frame`, a new clip starts at 0 and an updated one plays on."""
        is_new = clip is not None and (self.clip is None or clip.serial != self.clip.serial)
        self.clip = clip
        self._close_unused_decoders()
        self.clip_info = protocol.describe_clip(clip, next(self._serials)) if clip else {}
        if is_new or frame is not None:
            self.go_to(frame or 0)

    def go_to(self, frame: int, band: int | None = None, front: tuple[str, str] | None = None) -> None:
        """Pause at `frame`. Highlight the clip's band number `band`, or the (plot title, joint) `front`."""
        self._last_move = next(self._serials)
        self._send_seek(frame, band=band, front=front)

    def prefetch(self, clip: Clip | None) -> None:
        """Have the browser fetch the first pictures of the clip that is likely to be shown next."""
        self._next = clip
        self._close_unused_decoders()
        self.next_clip = protocol.describe_next_clip(clip) if clip else {}

    def close(self) -> None:
        """Drop the clips and close their decoders."""
        self.clip = self._next = None
        self.on_last_view_closed()

    def _send_seek(self, frame: int, **more: Any) -> None:
        if self.clip:
            frame = protocol.clamp(frame, 0, self.clip.frames - 1)
            self.seek = {"clip": self.clip.serial, "frame": frame, "serial": next(self._serials), **more}
        self.frame = frame

    def _on_frame_set(self, event: Any) -> None:
        if self.frame != self.seek.get("frame"):
            self.go_to(self.frame)

    def _handle_msg(self, data: Any) -> None:
        kind, clip = data["kind"], self.clip
        if kind == "pictures":
            self._start_decoding(data)
        elif clip and kind == "curves" and data["revision"] == self.clip_info["revision"]:
            self._answer(data, protocol.describe_points(clip, data["first"], data["last"]))
        # A pause that was sent before Python's last move arrived would undo that move.
        elif kind == "paused" and data["seekSerial"] > self._last_move and data["frame"] != self.frame:
            self._send_seek(data["frame"], view=data["view"])

    def _answer(self, request: Message, answer: Message) -> None:
        echoed = ("kind", "view", "serial", "clip", "sizes", "revision", "use")
        self._send_msg({name: request[name] for name in echoed if name in request} | answer)

    def _start_decoding(self, request: Message) -> None:
        clip = self._clips().get(request["clip"])
        if clip is None:
            self._answer(request, {"gone": True})
            return
        wanted = protocol.parse_picture_request(clip, request)
        decoder = self._decoders.setdefault(clip.serial, ClipDecoder(clip))
        if earlier := self._requests.get(request["view"]):
            earlier.set()
        cancel = self._requests[request["view"]] = Event()
        dispatch = current_dispatch()

        def decode() -> Message:
            frames = list(decoder.decode_frames(wanted.frames, wanted.sizes, wanted.seconds, cancel))
            return protocol.describe_pictures(frames, decoder.legends)

        if dispatch:
            Thread(target=lambda: dispatch(partial(self._answer, request, decode())), daemon=True).start()
        else:
            self._answer(request, decode())

    def _clips(self) -> dict[int, Clip]:
        return {clip.serial: clip for clip in (self._next, self.clip) if clip}

    def _close_unused_decoders(self) -> None:
        for serial in self._decoders.keys() - self._clips().keys():
            self._decoders.pop(serial).close()

    def on_last_view_closed(self) -> None:
        while self._requests:
            self._requests.popitem()[1].set()
        while self._decoders:
            self._decoders.popitem()[1].close()
