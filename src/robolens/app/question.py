"""A question that has to be answered before a write goes on."""

from collections.abc import Callable

from robolens.app import markup
from robolens.app.links import Links


class Question(Links):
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
            f"<p>{markup.prose(text)}</p><div>{buttons}</div></div>"
        )
        self.visible = True

    def withdraw(self) -> None:
        """Take the question back, unanswered."""
        self.show_markup("")
        self.visible = False
