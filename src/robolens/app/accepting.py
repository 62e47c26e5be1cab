"""Faults that stop a write until the user accepts them, as `--accept` does on the command line."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import panel as pn
import param

from robolens.app import markup
from robolens.app.markup import FILL
from robolens.findings import Finding

_MOST_FINDINGS = 2  # shown for each check
_UNDER_THE_MESSAGE = (0, 0, 6, 70)


class AcceptBoxes(pn.viewable.Viewer):
    """Each check's findings, with one box to tick under them. Hidden while there are none."""

    value = param.Parameter(default=(), doc="The accepted checks, sorted.")

    def __init__(self, explanation: str) -> None:
        super().__init__()
        self._explanation = explanation
        self._faults: tuple[Finding, ...] = ()
        self._layout = pn.Column(visible=False, styles={"gap": "6px"}, **FILL)

    def __panel__(self) -> pn.Column:
        return self._layout

    def offer(self, faults: Sequence[Finding]) -> None:
        """Show these faults. A check that is accepted already is ticked."""
        if tuple(faults) == self._faults:
            return
        self._faults = tuple(faults)
        parts: list[Any] = [markup.html(markup.message(self._explanation))] if faults else []
        for check in dict.fromkeys(each.check for each in faults):
            alike = [replace(each, remedy=None) for each in faults if each.check == check]
            rest = alike[_MOST_FINDINGS:]
            more = markup.muted(f"And {len(rest):,} more of this kind.") if rest else ""
            parts.append(markup.html("".join(map(markup.finding, alike[:_MOST_FINDINGS])) + more))
            parts.append(self._box(check))
        self._layout.param.update(objects=parts, visible=bool(parts))

    def reset(self, accepted: Iterable[str] = ()) -> None:
        """Hide the faults, and count only `accepted` as ticked."""
        self.offer(())
        self.value = tuple(sorted(accepted))

    def _box(self, check: str) -> pn.widgets.CheckBoxGroup:
        """A group of one, because the text of a lone `Checkbox` is no label and takes no click."""

        def ticked(event: Any) -> None:
            others = {each for each in self.value if each != check}
            self.value = tuple(sorted(others | {check} if event.new else others))

        box = pn.widgets.CheckBoxGroup(options={f"Accept {check}": check}, margin=_UNDER_THE_MESSAGE)
        box.value = [check] if check in self.value else []
        box.param.watch(ticked, "value")
        return box
