"""The style sheets of the pages and widgets, light and dark. `tokens.css` has the colours."""

from importlib.resources import files
from typing import Any, ClassVar

import panel as pn
from panel.theme.base import Design, Inherit, Theme


def css(name: str) -> str:
    """The text of one of this package's style sheets."""
    return files(__name__).joinpath(f"{name}.css").read_text(encoding="utf-8")


class AppDesign(Design):
    """Styles every Panel component that is made while it is the design in force."""

    modifiers: ClassVar[dict[Any, dict[str, Any]]] = {
        pn.viewable.Viewable: {"stylesheets": [Inherit, css("tokens")]},
        pn.widgets.Widget: {"stylesheets": [Inherit, css("widgets")]},
        pn.widgets.Tabulator: {"stylesheets": [Inherit, css("table")]},
        pn.pane.HTML: {"stylesheets": [Inherit, css("text")]},
    }
    _themes: ClassVar[dict[str, type[Theme]]] = {"default": Theme, "dark": Theme}


def use_design() -> None:
    """Make this the design of the page or notebook, unless its author has chosen another."""
    if pn.config.design is None:
        pn.config.design = AppDesign
