"""The Export view's two halves, side by side."""

from typing import Any

import panel as pn

from robolens.app.components.markup import FILL
from robolens.app.pages.export.copying import CopyForm
from robolens.app.pages.export.verdicts import VerdictList
from robolens.app.session import Session
from robolens.app.view import View


class ExportView(View):
    """Writes a cleaned copy with progress, and offers the kept ids, a CSV file and the delete command."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.form, self.verdicts = self.subview(CopyForm), self.subview(VerdictList)
        self._layout = pn.Row(self.form, self.verdicts, styles={"gap": "40px"}, **FILL)

    def __panel__(self) -> pn.Row:
        return self._layout
