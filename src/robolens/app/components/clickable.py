"""Text with parts that can be clicked."""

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
    """Shows markup in which `link_to` has put buttons. One component serves a whole list."""

    content = param.String()

    _esm = _SCRIPT
    _stylesheets: ClassVar[list[str]] = [css("text")]

    def __init__(self, **params: Any) -> None:
        super().__init__(**FILL | params)
        self._actions: dict[int, Callable[[], object]] = {}
        self._pending: dict[int, Callable[[], object]] = {}
        self._made = 0

    def link_to(self, text: str, action: Callable[[], object]) -> str:
        """Markup for a button that calls `action`, to be part of the next `show_markup`."""
        self._made += 1  # numbers are never used again, so a click on a list since replaced does nothing
        self._pending[self._made] = action
        return f'<button class="link" data-link="{self._made}">{escape(text)}</button>'

    def show_markup(self, content: str) -> None:
        """Replace what is shown."""
        self._actions, self._pending = self._pending, {}
        self.content = content

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, int) and data in self._actions:
            self._actions[data]()


class Confirmation(ClickableHTML):
    """Hidden until it asks. It has buttons of its own, so a second click on the first button cannot answer.

    An answer counts only for the question that was on screen when it was given.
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
        """Take the question back, unanswered."""
        self.show_markup("")
        self.visible = False
