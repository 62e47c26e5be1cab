"""The explorer's pages. Each is a folder here that registers a `Page`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from robolens.errors import unknown
from robolens.findings import Finding
from robolens.registry import Plugin, built_in

if TYPE_CHECKING:
    from robolens.app.session import Session
    from robolens.app.view import View


class Page(Plugin):
    """One tab of the explorer. Its `name` is used in the address and in `explore(view=...)`.

    Every page is imported before the first one is shown, so a page imports a slow library in the
    function that uses it.

    Attributes:
        view: The class of the page's content. It is instantiated when the page is first shown.
        commands: The robolens commands whose work the page does. A finding with such a command as its
            action gets a button that opens this page.
    """

    kind = "page"
    package = __name__
    view: type["View"]
    commands: Sequence[str] = ()

    def button_for(self, session: "Session", finding: Finding) -> str | None:
        """The text of a button that opens this page to mend `finding`. None if it cannot."""
        action = finding.action
        return action.label if action and set(action.arguments[:1]) & set(self.commands) else None


def import_pages() -> None:
    """Import every page. A browser receives the custom components only once, while it loads."""
    built_in(Page)


def find_page(name: str) -> Page:
    """The page with this name, or an error that lists the names."""
    pages = {page.name: page for page in built_in(Page)}
    if name not in pages:
        raise unknown("view", name, pages)
    return pages[name]
