"""The player with the table of episodes and the verdict controls around it, under one keyboard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import param

from robolens.app.player import Player
from robolens.app.player.script import joined

_HERE = Path(__file__).parent


class Desk(Player):
    """Draws what it is given, and hands each command to `on_command` with its arguments."""

    filters = param.Dict(default={}, doc="This and the next two are made in `listing`.")
    table = param.Dict(default={})
    heading = param.Dict(default={})

    _esm = joined(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [*Player._stylesheets, (_HERE / "review.css").read_text("utf-8")]

    def __init__(self, on_command: Callable[[str, dict[str, Any]], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_command = on_command

    def _handle_msg(self, data: Any) -> None:
        if data["kind"] == "command":
            self._on_command(data["name"], data["arguments"])
            self._answer(data, {})
        else:
            super()._handle_msg(data)
