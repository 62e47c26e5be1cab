"""The Review page's component in the browser."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import param
from panel.custom import Child, JSComponent

from robolens.app.player.player import Player, bundle_modules

_HERE = Path(__file__).parent


class ReviewDesk(JSComponent):
    """The table of episodes and the verdict controls, around a player. They share one keyboard.

    With Panel's table and buttons, a key that is pressed ahead of a slow server would land on whichever
    episode the server has reached. Here the browser sends a command, with the episodes that it showed, only
    once `table` has the `reply` to the last one.

    Args:
        on_command: Gets the id, name and arguments of each command.
    """

    player = Child()
    filters = Child()
    table = param.Dict(default={}, doc="This and the next come from `EpisodeTable`.")
    heading = param.Dict(default={})
    selection = param.List(default=[], doc="The ids of the selected rows, rising.")

    _esm = bundle_modules(_HERE / "js" / "main.js")
    _stylesheets: ClassVar[list[str]] = [*Player._stylesheets, (_HERE / "review.css").read_text("utf-8")]

    def __init__(self, on_command: Callable[[str, str, dict[str, Any]], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_command = on_command

    def _handle_msg(self, data: Any) -> None:
        self._on_command(data["id"], data["name"], data["arguments"])
