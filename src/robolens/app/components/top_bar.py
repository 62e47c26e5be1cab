"""The bar with the tabs. On a page of its own it also keeps the address and switches the theme."""

from importlib.resources import files
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.theme import css


class TopBar(JSComponent):
    tabs = param.Dict(doc="Each view's title, by its name.")
    view = param.String()
    query = param.String()
    returned_to = param.Dict(doc="The query that the browser's Back or Forward button last led to.")
    side_bar = param.Boolean(default=True)
    read_only = param.Boolean()
    owns_page = param.Boolean()

    _rename: ClassVar[dict[str, str | None]] = {"returned_to": None}
    _esm = files(__package__).joinpath("top_bar.js").read_text(encoding="utf-8")
    _stylesheets: ClassVar[list[str]] = [css("top_bar")]

    def _handle_msg(self, data: Any) -> None:
        self.returned_to = None  # the same place may be returned to twice
        self.returned_to = {str(key): str(value) for key, value in data.items()}
