"""The box in which a page is given another dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.fields import Field
from robolens.app.options import Options
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset


class _Typed(Options):
    path = param.String(label="Another dataset's path or repo id")


class DatasetPath(View):
    """Calls `on_opened` with the dataset's name in the catalog, or says why it cannot be opened."""

    def __init__(self, session: Session, on_opened: Callable[[str], object], **params: Any) -> None:
        super().__init__(session, **params)
        self.typed, self._on_opened, self._opening = _Typed(), on_opened, self.job("Opening")
        field = Field(self.typed.param.path, show_label=False, placeholder="Another path or repo id…")
        self._layout = markup.column(field)
        self.watch(self._open, "path", of=self.typed)
        self.watch(self._open, "enter_pressed", of=field.widget)
        self.watch(lambda: self.typed.report("path", self._opening.error), "error", of=self._opening)

    def _open(self) -> None:
        if self.typed.path.strip():
            self._opening.start(partial(self.session.catalog.open, self.typed.path), then=self._finish)

    def _finish(self, dataset: Dataset) -> None:
        self.typed.path = ""
        self._on_opened(self.session.catalog.name_of(dataset))
