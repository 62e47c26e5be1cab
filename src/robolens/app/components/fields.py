"""Controls: a widget that is made from a parameter, with that parameter's error below it; and buttons."""

from collections.abc import Callable
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.options import Options
from robolens.app.panel_internals import RadioButtonGroup, Select

_WIDGETS: list[tuple[type[param.Parameter], Any]] = [
    (param.ListSelector, pn.widgets.CheckBoxGroup),
    (param.Selector, Select),
    (param.Boolean, pn.widgets.Checkbox),
    (param.Integer, pn.widgets.IntInput),
    (param.Number, pn.widgets.FloatInput),
    (param.String, pn.widgets.TextInput),
]
_WITHOUT_LABEL = (pn.widgets.CheckBoxGroup, RadioButtonGroup)
_BUTTON: dict[str, Any] = {"css_classes": ["once"], "margin": 0}
_NARROW_BUTTONS = ".bk-btn { padding-inline: 4px !important; }"
_HIDDEN_LABEL = "label { position: absolute; width: 1px; height: 1px; overflow: hidden; opacity: 0; }"
_ERROR_STYLES = {
    "font-size": "12px",
    "margin-top": "4px",
    "min-width": "min(100%, 200px)",
    "contain": "inline-size",
}


class Field(pn.Column):
    """The control for one parameter.

    Args:
        kind: The widget's class, if not the usual one for the parameter's type.
        show_label: If False, only a screen reader gets the label.
        layout: For the field as a whole. The default fills the width.
        options: For the widget.
    """

    def __init__(
        self,
        parameter: param.Parameter,
        kind: Any = None,
        *,
        show_label: bool = True,
        layout: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        kind = kind or next(widget for type, widget in _WIDGETS if isinstance(parameter, type))
        options = ({"description": None} if "description" in kind.param else {}) | FILL | options
        if not show_label:
            options["stylesheets"] = [*options.get("stylesheets", ()), _HIDDEN_LABEL]
        self.widget = kind.from_param(parameter, **options)
        caption = [markup.caption(str(parameter.label))] if show_label and kind in _WITHOUT_LABEL else []
        super().__init__(*caption, self.widget, **FILL if layout is None else {"margin": 0, **layout})
        if isinstance(parameter.owner, Options):
            show_error_in(self, parameter.owner, str(parameter.name))


def buttons_field(parameter: param.Parameter, *, fill: bool = False, **options: Any) -> Field:
    """A `Field` with a button for each choice. With `fill`, they share the whole width."""
    if fill:
        return Field(parameter, RadioButtonGroup, stylesheets=[_NARROW_BUTTONS], **options)
    return Field(parameter, RadioButtonGroup, layout={}, sizing_mode=None, **options)


def show_error_in(column: pn.Column, options: Options, name: str) -> None:
    """Add the error of this option to the end of `column`, for as long as there is one."""
    controls = list(column.objects)

    def show(*events: Any) -> None:
        error = options.errors.get(name)
        if error or len(column) > len(controls):
            column[:] = controls + (
                [markup.html(markup.message(error), styles=_ERROR_STYLES)] if error else []
            )

    options.with_controls.add(name)
    options.param.watch(show, "errors")
    show()


def button(label: str, action: Callable[[], object], **options: Any) -> pn.widgets.Button:
    """A button that takes a double click as one click."""
    return pn.widgets.Button(label=label, on_click=lambda _: action(), **_BUTTON | options)


def download_button(label: str, content: Callable[[], Any], **options: Any) -> pn.widgets.FileDownload:
    """As `button`. The browser saves the file that `content` gives."""
    return pn.widgets.FileDownload(callback=content, label=label, **_BUTTON | options)
