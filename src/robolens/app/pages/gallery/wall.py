"""The Gallery page's component in the browser, and the thread that decodes its pictures.

Python sets `table` and `selection`. The browser sends Review's commands, and these messages:

    rows      {first, last}                          the positions in the queue that it needs in `table`
    pictures  {view, lane, source, width, wanted}    asks for JPEGs of [episode, frame], the most urgent first

A request for pictures ends the last one of its lane. They come back in several answers, as they are decoded.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, ClassVar

import param
from panel.custom import Child

from robolens.app.event_loop import current_dispatch, in_notebook
from robolens.app.jobs import describe_error
from robolens.app.pages.review.review_desk import ReviewDesk
from robolens.app.panel_internals import ClosingComponent
from robolens.app.player.player import bundle_modules
from robolens.app.player.protocol import Message, clamp
from robolens.errors import CancelledError
from robolens.parallel import running
from robolens.report.thumbnails import Thumbnail, Thumbnails

MAX_ROWS = 600

_HERE = Path(__file__).parent
_MAX_WIDTH = 1024
_FIRST_SCREEN = ("", "first screen")
_ANSWER_SECONDS, _ANSWER_BYTES = 0.05, 1 << 20


class GalleryWall(ClosingComponent):
    """The tiles. Panel has no list that builds only what is in sight, which 100,000 episodes need.

    Args:
        on_command: Gets the id, name and arguments of each command.
        on_rows: Gets the first and last position that the browser needs.
        thumbnails: Gives the pictures for `table["source"]` at a width, or None if that is outdated.
    """

    controls = Child()
    table = param.Dict(default={}, doc="This and the next come from `GalleryView`.")
    selection = param.List(default=[])
    owns_page = param.Boolean(doc="Whether it may take the keys while nothing else has the focus.")

    _esm = bundle_modules(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [*ReviewDesk._stylesheets, (_HERE / "gallery.css").read_text("utf-8")]

    def __init__(
        self,
        on_command: Callable[[str, str, dict[str, Any]], None],
        on_rows: Callable[[int, int], None],
        thumbnails: Callable[[str, int], Thumbnails | None],
        **params: Any,
    ) -> None:
        super().__init__(owns_page=not in_notebook(), **params)
        self._on_command, self._on_rows, self._thumbnails = on_command, on_rows, thumbnails
        self._requests: dict[tuple[str, str], Event] = {}
        self._first_screen: Thread | None = None
        self._is_drawn = False

    def decode_first_screen(self) -> None:
        """Fill the cache during the second or so that the browser takes to build the page."""
        table = self.table
        if self._is_drawn or self._first_screen or not (table["rows"] and current_dispatch()):
            return
        if (thumbnails := self._thumbnails(table["source"], table["pictureWidth"])) and thumbnails.save:
            wanted = [(row["episode"], row["frame"]) for row in table["rows"]]
            cancel = self._requests[_FIRST_SCREEN] = Event()
            self._first_screen = _in_thread(partial(_decode, thumbnails, wanted, cancel, lambda found: None))

    def on_last_view_closed(self) -> None:
        while self._requests:
            self._requests.popitem()[1].set()

    def _handle_msg(self, data: Any) -> None:
        if data.get("kind") == "rows":
            first = max(int(data["first"]), 0)
            self._on_rows(first, clamp(data["last"], first, first + MAX_ROWS))
        elif data.get("kind") == "pictures":
            self._start_decoding(data)
        else:
            self._on_command(data["id"], data["name"], data["arguments"])

    def _start_decoding(self, request: Message) -> None:
        lane = (request["view"], request["lane"])
        self._is_drawn = True
        for ended in (lane, _FIRST_SCREEN):
            self._requests.pop(ended, Event()).set()
        if not (thumbnails := self._thumbnails(request["source"], clamp(request["width"], 16, _MAX_WIDTH))):
            return
        episodes = thumbnails.dataset.episodes
        wanted = [
            (id, clamp(frame, 0, episodes[id].length - 1))
            for id, frame in request["wanted"][:MAX_ROWS]
            if id in episodes
        ]
        cancel = self._requests[lane] = Event()
        dispatch = current_dispatch()

        def answer(found: Sequence[Thumbnail]) -> None:
            message = {name: request[name] for name in ("view", "source", "width")} | _describe(found)
            (dispatch or (lambda send: send()))(partial(self._send_msg, message))

        def work() -> None:
            if self._first_screen:
                self._first_screen.join()  # it saves what it has decoded
            _decode(thumbnails, wanted, cancel, answer)

        if dispatch:
            _in_thread(work)
        else:
            work()


def _in_thread(work: Callable[[], None]) -> Thread:
    thread = Thread(target=work, name="robolens: thumbnails", daemon=True)
    thread.start()
    return thread


def _decode(
    thumbnails: Thumbnails,
    wanted: Sequence[tuple[int, int]],
    cancel: Event,
    answer: Callable[[Sequence[Thumbnail]], None],
) -> None:
    found: list[Thumbnail] = []
    left, sent_at = set(wanted), time.monotonic()
    try:
        with running(cancel=cancel), suppress(CancelledError), closing(thumbnails.read(wanted)) as each_one:  # type: ignore[type-var]
            for each in each_one:
                found.append(each)
                left.discard((each.episode, each.asked))
                is_due = time.monotonic() - sent_at > _ANSWER_SECONDS or not left
                if is_due or sum(len(one.jpeg) for one in found) > _ANSWER_BYTES:
                    answer(found)
                    found, sent_at = [], time.monotonic()
    except Exception as error:  # the tiles say why they are empty
        found += [Thumbnail(id, frame, frame, describe_error(error)) for id, frame in left]
    if found:
        answer(found)


def _describe(found: Iterable[Thumbnail]) -> Message:
    """The JPEGs in one buffer. Each of `pictures` ends with its length, or with why it is missing."""
    return {
        "pictures": [
            [*each[:3], len(each.jpeg) if isinstance(each.jpeg, bytes) else each.jpeg] for each in found
        ],
        "jpegs": b"".join(each.jpeg for each in found if isinstance(each.jpeg, bytes)) or None,
    }
