"""How every page shows findings, and the checkboxes with which a user accepts an error."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.markup import escape_message
from robolens.app.pages import Page
from robolens.app.view import View
from robolens.findings import Finding
from robolens.registry import built_in

_MORE_FINDINGS = 100  # added by each click on "Show more"
_FINDINGS_PER_CHECKBOX = 2
_CHECKBOX_MARGIN = (0, 0, 6, 70)  # aligns it with the message


class FindingList(ClickableHTML):
    """Findings, a line each, with buttons. A click unfolds the details and the remedy. Hidden while empty.

    A finding about episodes links to them in the player. Its action is a button that opens the page
    that does it, or the command as text where there is no such page.

    Args:
        view: The view that holds the list.
        limit: How many findings are shown until the user asks for more.
    """

    def __init__(self, view: View, limit: int = 60, **params: Any) -> None:
        super().__init__(visible=False, **params)
        self._view, self._limit = view, limit

    def show_findings(
        self,
        findings: Sequence[Finding],
        *,
        above: str = "",
        below: str = "",
        links: Callable[[Finding], str] | None = None,
    ) -> None:
        """Show `findings` in the given order, between the HTML `above` and `below`.

        Args:
            links: Gives the HTML that follows a message, made with `link_to`. The default is `episode_link`.
        """

        def show_more() -> None:
            self._limit += _MORE_FINDINGS
            self.show_findings(findings, above=above, below=below, links=links)

        items = [self._item(each, (links or self.episode_link)(each)) for each in findings[: self._limit]]
        if hidden := len(findings) - len(items):
            items.append(self.link_to(f"Show more ({hidden:,} left)", show_more))
        self.show_markup("".join([above, *items, below]))
        self.visible = bool(self.content)

    def episode_link(self, finding: Finding) -> str:
        """HTML for a link to the finding's episodes in the player. Empty if it has none."""
        session = self._view.session
        ids = [id for id in finding.episodes if id in session.dataset.episodes and not finding.dataset]
        if len(ids) > 1:
            return self._link(f"Review these {len(ids):,}", partial(session.review_episodes, ids), finding)
        return self._link("Play it", partial(session.go_to_finding, ids[0], finding), finding) if ids else ""

    def _item(self, finding: Finding, links: str) -> str:
        about = f"{finding.dataset}: " if finding.dataset else ""
        button, command = self._action(finding)
        folded = "".join(map(markup.muted, filter(None, [*finding.details, finding.remedy]))) + command
        line = (
            f"{markup.chip(finding.severity, finding.severity)}<div>"
            f"<p>{escape_message(about + finding.message)}</p>"
            f'<span class="buttons">{links}{button}</span></div>'
        )
        if not folded:
            return f'<div class="finding"><div class="line">{line}</div></div>'
        return f'<details class="finding"><summary class="line">{line}</summary>{folded}</details>'

    def _action(self, finding: Finding) -> tuple[str, str]:
        """HTML for the action: either a button, or a command."""
        session = self._view.session
        for page in built_in(Page) if self._view.in_explorer and not finding.dataset else ():
            if text := page.button_for(session, finding):
                fix = partial(session.param.update, view=page.name, finding_to_fix=finding)
                return self._link(text, fix, finding), ""
        if finding.action is None:
            return "", ""
        if finding.dataset:
            return "", markup.command(finding.action.command(finding.dataset))
        return "", markup.command(
            session.command_line(finding.action.arguments)
        ) if session.dataset.root else ""

    def _link(self, text: str, action: Callable[[], object], finding: Finding) -> str:
        key = (text, finding, self._view.session.dataset.cache_key)
        return self.link_to(text, self._view.showing_errors()(action), key)


class AcceptCheckboxes(pn.viewable.Viewer):
    """The errors that stop a write, with a checkbox for each check, like `--accept`. Hidden while empty."""

    value = param.Parameter(default=(), doc="The names of the accepted checks, sorted.")

    def __init__(self, view: View, explanation: str) -> None:
        super().__init__()
        self._view, self._explanation = view, explanation
        self._faults: tuple[Finding, ...] = ()
        self._layout = markup.column(visible=False, gap=6)

    def __panel__(self) -> pn.Column:
        return self._layout

    def offer(self, faults: Sequence[Finding]) -> None:
        """Show these errors. A check that is already accepted is ticked."""
        if tuple(faults) == self._faults:
            return
        self._faults = tuple(faults)
        parts: list[Any] = [markup.html(markup.message(self._explanation))] if faults else []
        for check in dict.fromkeys(each.check for each in faults):
            findings = FindingList(self._view, _FINDINGS_PER_CHECKBOX)
            findings.show_findings([replace(f, remedy=None, action=None) for f in faults if f.check == check])
            parts += [findings, self._checkbox(check)]
        self._layout.param.update(objects=parts, visible=bool(parts))

    def reset(self, accepted: Iterable[str] = ()) -> None:
        """Hide the errors, and count only the checks `accepted` as ticked."""
        self.offer(())
        self.value = tuple(sorted(accepted))

    def _checkbox(self, check: str) -> pn.widgets.CheckBoxGroup:
        """A group of one, because a click on the text of a single `Checkbox` does not tick it."""

        def on_change(event: Any) -> None:
            others = {each for each in self.value if each != check}
            self.value = tuple(sorted(others | {check} if event.new else others))

        box = pn.widgets.CheckBoxGroup(options={f"Accept {check}": check}, margin=_CHECKBOX_MARGIN)
        box.value = [check] if check in self.value else []
        box.param.watch(on_change, "value")
        return box
