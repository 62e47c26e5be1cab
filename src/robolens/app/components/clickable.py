"""HTML with buttons that call Python, and the confirmation that is asked before a write."""

from collections.abc import Callable, Hashable
from html import escape
from itertools import count
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.theme import css

Action = Callable[[], object]

_SCRIPT = """
export function render({ model, el }) {
  const body = document.createElement("div");
  const summaryOf = (details) => details.firstElementChild.textContent;
  const show = () => {
    const unfolded = [...body.querySelectorAll("details[open]")].map(summaryOf);
    const focused = body.querySelector("[data-link]:focus")?.dataset.link;
    body.innerHTML = model.content;
    body.querySelector(`[data-link="${focused}"]`)?.focus();
    for (const each of body.querySelectorAll("details")) each.open = unfolded.includes(summaryOf(each));
    const receipt = body.querySelector("[data-receipt]");
    if (receipt) model.send_msg(Number(receipt.dataset.receipt));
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
    if (!link) return;
    event.preventDefault();  // it may be within a summary
    if (event.detail > 1) return;
    model.send_msg(Number((event.shiftKey && link.dataset.shiftLink) || link.dataset.link));
  });
  model.on("content", show);
  show();
  return body;
}
"""


class ClickableHTML(JSComponent):
    """Shows HTML in which `link_to` has put buttons.

    Panel's HTML pane reports no clicks and folds its details again on each change, and a widget for each
    of a few hundred buttons takes seconds to appear.
    """

    content = param.String()

    _esm = _SCRIPT
    _stylesheets: ClassVar[list[str]] = [css("text")]

    def __init__(self, **params: Any) -> None:
        super().__init__(**FILL | params)
        self._actions: dict[int, Action] = {}
        self._pending: dict[int, Action] = {}
        self._numbers = count(1)
        self._numbers_by_key: dict[Hashable, int] = {}

    def link_to(self, text: str, action: Action, key: Hashable = None) -> str:
        """HTML for a button that calls `action`. Put it in the next `show_markup`.

        A click on HTML that has been replaced meanwhile does nothing, unless the new HTML has a button
        with the same `key`.
        """
        return f'<button class="link" {self.link_attribute(action, key)}>{escape(text)}</button>'

    def link_attribute(self, action: Action, key: Hashable = None, with_shift: Action | None = None) -> str:
        """As `link_to`, but only the attributes, for an element of the caller's."""
        shifted = (
            f' data-shift-link="{self._register(with_shift, key and (key, "shift"))}"' if with_shift else ""
        )
        return f'data-link="{self._register(action, key)}"{shifted}'

    def show_markup(self, content: str) -> None:
        """Replace what is shown."""
        self._actions, self._pending = self._pending, {}
        self.content = content

    def _register(self, action: Action, key: Hashable) -> int:
        number = next(self._numbers)
        if key is not None:
            number = self._numbers_by_key.setdefault(key, number)
        self._pending[number] = action
        return number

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

    def ask(self, text: str, answer: str, then: Action) -> None:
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
