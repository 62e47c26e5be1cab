"""What an export has written, and what it has left behind."""

from dataclasses import replace
from typing import TYPE_CHECKING

import panel as pn

from robolens.app.components import markup
from robolens.app.components.findings import FindingList
from robolens.app.view import View

if TYPE_CHECKING:
    from robolens.export.results import Exported, Merged, Split


class CopyOutcome(pn.viewable.Viewer):
    """What was left behind comes first, because people delete the original after a good copy."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self._left_behind, self._others = FindingList(view), FindingList(view)
        self._layout = markup.column(self._left_behind, self._others, gap=16, visible=False)

    def __panel__(self) -> pn.Column:
        return self._layout

    def show_written(self, written: "Exported | Merged | Split | None") -> None:
        """None hides it."""
        self._layout.visible = written is not None
        if written is None:
            return
        # These findings may be about the copy, so they get no buttons that act on the open dataset.
        findings = [
            replace(f, action=None, episodes=(), episode=None)
            for f in written.findings
            if f.check != "verdicts"
        ]
        left_behind = [each for each in findings if each.check.endswith("left_behind")]
        others = [each for each in findings if each not in left_behind]
        above = markup.message(f"Wrote {written}.", "ok")
        if advice := getattr(written, "advice", ()):
            above += _section("How to train on it") + "".join(map(markup.muted, advice))
        above += _section("Left behind") if left_behind else ""
        self._left_behind.show_findings(left_behind, above=above, links=lambda _: "")
        self._others.show_findings(
            others, above=markup.heading("About the copy") if others else "", links=lambda _: ""
        )


def _section(title: str) -> str:
    return f'<div style="margin-top:16px">{markup.heading(title)}</div>'
