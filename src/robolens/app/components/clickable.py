"""HTML with buttons that call Python, and the confirmation that is asked before a write."""

from collections.abc import Callable
from html import escape
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.theme import css

_SCRIPT = """
export function render({ model, el }) {
  const body = document.createElement("div");
  const show = () => {
    const unfolded = [...body.querySelectorAll("details[open]")].map((each) => each.textContent);
    body.innerHTML = model.content;
    for (const each of body.querySelectorAll("details")) each.open = unfolded.includes(each.textContent);
    const question = body.querySelector(".question");
    if (!question) return;
    // A question may come up under the pointer, where the second click of a double click would answer it.
    const answer = question.querySelector("button");
    answer.disabled = true;
    setTimeout(() => question.scrollIntoView({ block: "nearest" }), 100);
    setTimeout(() => { answer.disabled = false; }, 700);
  };
  body.addEventListener("click", (event) => {
    const link = event.target.closest("[data-link]");
    if (link) model.send_msg(Number(link.dataset.link));
  });
  model.on("content", show);
  show();
  return body;
}
"""


class ClickableHTML(JSComponent):
    """Shows HTML in which `link_to` has put buttons. One component is much faster than a widget for each."""

    content = param.String()

    _esm = _SCRIPT
    _stylesheets: ClassVar[list[str]] = [css("text")]

    def __init__(self, **params: Any) -> None:
        super().__init__(**FILL | params)
        self._actions: dict[int, Callable[[], object]] = {}
        self._pending: dict[int, Callable[[], object]] = {}
        self._link_count = 0

    def link_to(self, text: str, action: Callable[[], object]) -> str:
        """HTML for a button that calls `action`. Put it in the next `show_markup`."""
        self._link_count += 1  # never reused, so a click on replaced HTML does nothing
        self._pending[self._link_count] = action
        return f'<button class="link" data-link="{self._link_count}">{escape(text)}</button>'

    def show_markup(self, content: str) -> None:
        """Replace what is shown."""
        self._actions, self._pending = self._pending, {}
        self.content = content

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, int) and data in self._actions:
            self._actions[data]()


class Confirmation(ClickableHTML):
    """A question that is hidden until `ask` is called.

    It has its own buttons, so a double click on the button that led to it cannot answer it. An answer
    counts only for the question that was on screen when it was given.
    """

    def __init__(self) -> None:
        super().__init__(visible=False)

    def ask(self, text: str, answer: str, then: Callable[[], object]) -> None:
        """Show `text`, with a button `answer` that calls `then`, and one that cancels."""

        def agree() -> None:
            self.withdraw()
            then()

        buttons = self.link_to(answer, agree) + self.link_to("Cancel", self.withdraw)
        self.show_markup(
            f'<div class="message question warning" role="alertdialog" aria-label="Question">'
            f"<p>{markup.escape_message(text)}</p><div>{buttons}</div></div>"
        )
        self.visible = True

    def withdraw(self) -> None:
        """Hide the question without an answer."""
        self.show_markup("")
        self.visible = False
