"""The player with the table of episodes and the verdict controls around it, under one keyboard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import param

from robolens.app.player import Player
from robolens.app.player.script import joined

_HERE = Path(__file__).parent


class Desk(Player):
    """Draws what it is given, and hands each command to `on_command` with its id, name and arguments.

    The browser sends its next command only once `table` has the `reply` with that id.
    """

    filters = param.Dict(default={}, doc="This and the next two are made in `listing`.")
    table = param.Dict(default={})
    heading = param.Dict(default={})
    selection = param.List(default=[], doc="The ids of the rows that are ticked, rising.")

    _esm = joined(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [*Player._stylesheets, (_HERE / "review.css").read_text("utf-8")]

    def __init__(self, on_command: Callable[[str, str, dict[str, Any]], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_command = on_command

    def _handle_msg(self, data: Any) -> None:
        if data["kind"] == "command":
            self._answer(data, {})
            self._on_command(data["id"], data["name"], data["arguments"])
        else:
            super()._handle_msg(data)
