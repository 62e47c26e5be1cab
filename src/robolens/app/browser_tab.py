"""The browser's tab: its address, its Back button, and the banner for a server that has gone."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.theme import css


class BrowserTab(JSComponent):
    """Panel's `Location` adds a history entry for every change, and reports no use of Back.

    Panel's own reconnection keeps the page's old models, which a restarted server does not have. This
    loads the page again from its address.

    Args:
        on_move: Gets the number of a use of Back or Forward, and the query that it has led to.
    """

    address = param.Dict(
        doc="""The `query`; the `screen`, whose change adds an entry to the history; the position of its
        `tab`; whether the user `canLeave` and lose nothing; and the last `move` that it takes account of."""
    )

    _esm = files(__package__).joinpath("browser_tab.js").read_text(encoding="utf-8")
    _stylesheets: ClassVar[list[str]] = [css("text")]

    def __init__(self, on_move: Callable[[int, dict[str, str]], object]) -> None:
        super().__init__(margin=0)
        self._on_move = on_move

    def _handle_msg(self, data: Any) -> None:
        if data["kind"] == "history":
            self._on_move(int(data["move"]), {str(key): str(text) for key, text in data["query"].items()})
        else:
            self._send_msg({"kind": data["kind"]})
