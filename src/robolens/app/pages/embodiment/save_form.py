"""The right side of the Embodiment page: a preview of each file, with Save and Download."""

from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.markup import FILL
from robolens.app.pages.embodiment.file_types import FILE_TYPES, refuse_newer_embodiment
from robolens.app.session import Session
from robolens.app.view import View
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.files import write_atomic
from robolens.findings import backup_notes
from robolens.formats.outputs import write_output

_PREVIEW = "height: max(220px, calc(var(--rl-view-height, 760px) - 330px)); margin: 0; overflow: auto"


class SaveForm(View):
    """Shows, downloads and saves the embodiment that was last given to `set_embodiment`."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._embodiment: Embodiment | None = None
        self._text = ""
        self._shown_file: tuple[object, ...] = ()
        self.question = Confirmation()
        self.kind = pn.widgets.RadioButtonGroup(options=list(FILE_TYPES), **FILL)
        self.folder = pn.widgets.TextInput(label="Folder", disabled=session.read_only, **FILL)
        self.save = pn.widgets.Button(
            label="Save", color="primary", margin=0, align="end", on_click=self._save
        )
        self.download = pn.widgets.FileDownload(
            callback=lambda: BytesIO(self._text.encode()),
            label="Download",
            filename="file",
            margin=0,
            align="end",
        )
        self._about, self._preview, self._use = markup.html(), markup.html(), markup.html()
        self._layout = markup.column(
            self.kind,
            self._about,
            self._preview,
            markup.row(self.folder, self.save, self.download, gap=8),
            self.question,
            self.alert,
            self._use,
            gap=10,
        )
        self.on_input(self._show_kind, self.kind)
        self.on_input(self._show_file, self.folder)
        self._show_kind()

    def set_embodiment(self, embodiment: Embodiment | None) -> None:
        """Show the files of `embodiment`."""
        self._embodiment = embodiment
        self._show_file()

    def reset(self) -> None:
        """Forget the last dataset's embodiment and folder."""
        self._embodiment = None
        self._show_kind()

    def _show_kind(self) -> None:
        self.folder.value = str(FILE_TYPES[self.kind.value].folder(self.session.dataset))
        self._show_file()

    def _show_file(self) -> None:
        file_type, embodiment = FILE_TYPES[self.kind.value], self._embodiment
        self._text, about, use = "", markup.muted(file_type.about), ""
        if embodiment is not None:
            name = self.download.filename = file_type.file_name(embodiment)
            about = markup.heading(name) + about
            try:
                self._text = file_type.text(self.session.dataset, embodiment)
                arguments = file_type.use(str(Path(self.folder.value or "", name)), embodiment)
                use = markup.command(self.session.command_line(arguments))
                about += self._slices_note(embodiment)
            except RobolensError as error:
                about += markup.message(str(error), "warning")
        self._about.object, self._use.object = about, use
        self._preview.object = f'<pre style="{_PREVIEW}">{escape(self._text)}</pre>' if self._text else ""
        self.save.disabled = self.session.read_only or not self._text
        self.download.disabled = not self._text
        before, self._shown_file = self._shown_file, (self.folder.value, self.download.filename, self._text)
        if before != self._shown_file:
            self.show_message()
            self.question.withdraw()

    def _slices_note(self, embodiment: Embodiment) -> str:
        if self.kind.value == "robolens":
            return ""
        kept = {
            group.name
            for group in split_into_slices(embodiment).states + split_into_slices(embodiment).actions
        }
        cut = dict.fromkeys(g.name for g in embodiment.actions + embodiment.states if g.name not in kept)
        return markup.muted(f"Cut into unbroken slices for this file: {', '.join(cut)}.") if cut else ""

    def _save(self, event: object = None, replacing: bytes | None = None) -> None:
        """`replacing` is the content of the file that the user has agreed to replace."""
        if self._embodiment is None or not self._text:
            return
        self.question.withdraw()
        session, file_type = self.session, FILE_TYPES[self.kind.value]
        with self.showing_errors(writes=True):
            folder = session.access.writable(self.folder.value or "")
            path = folder / file_type.file_name(self._embodiment)
            session.access.writable(path)  # it may be a link
            session.dataset.require_unchanged([])
            refuse_newer_embodiment(path)
            stored = path.read_bytes() if path.is_file() else None
            if stored not in (None, replacing, self._text.encode()):
                text = f"{path} exists, with other content. Replace it? A copy of the old file is kept."
                self.question.ask(text, "Replace", partial(self._save, replacing=stored))
                return
            write = write_atomic if file_type.in_dataset and session.dataset.metadata_folder else write_output
            written = write(path, self._text, way_out="Choose another folder, or download the file.")
            session.disk.reload_settings(quietly=True)
            self.show_message(f"Saved {path}.", "ok", markup.backups(backup_notes(written)))
