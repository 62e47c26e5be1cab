"""The Export view's two halves, side by side."""

from typing import Any

import panel as pn

from robolens.app.export.copying import CopyForm
from robolens.app.export.verdicts import VerdictList
from robolens.app.session import Session
from robolens.app.view import View


class ExportPanel(View):
    """Writes a cleaned copy with progress, and offers the kept ids, a CSV file and the delete command."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.form = CopyForm(session, active=self.active)
        self.verdicts = VerdictList(session, active=self.active)
        self.param.watch(self._pass_on, "active")
        self._layout = pn.Row(
            self.form, self.verdicts, margin=0, sizing_mode="stretch_width", styles={"gap": "40px"}
        )

    def __panel__(self) -> pn.Row:
        return self._layout

    def close(self) -> None:
        self.form.close()
        self.verdicts.close()
        super().close()

    def _pass_on(self, event: Any) -> None:
        self.form.active = self.verdicts.active = self.active
