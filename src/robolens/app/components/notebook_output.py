"""Showing a view in a notebook only once the browser is listening.

Panel loses or reorders the changes made between a cell's output and its arrival in the browser, which is
just when background results come in. So the output is a stub, and the view follows when that reports.
"""

from importlib.resources import files
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from robolens.app.components.markup import FILL
from robolens.app.event_loop import KERNEL_LOCK

PATCH_QUEUE_SCRIPT = files(__package__).joinpath("patches.js").read_text(encoding="utf-8")

_SCRIPT = """
export function render({ model, view }) {
  applyPatchesInTurn(view.model.document);
  model.on("after_render", () => {
    model.reported = true;
  });
  const textContent = "Waiting for the kernel… If this stays, run the cell again.";
  return Object.assign(document.createElement("span"), { textContent });
}
"""


class Placeholder(JSComponent):
    reported = param.Boolean()

    _esm = PATCH_QUEUE_SCRIPT + _SCRIPT


class _Output(pn.Column):
    def _on_msg(self, *message: Any) -> None:
        with KERNEL_LOCK:
            super()._on_msg(*message)


def show_when_connected(*content: pn.viewable.Viewable) -> pn.Column:
    """A column that gets `content` when a browser shows it."""
    stub = Placeholder(margin=0, styles={"color": "var(--rl-muted)"})
    column = _Output(stub, **FILL)
    stub.param.watch(lambda event: setattr(column, "objects", list(content)), "reported")
    return column
