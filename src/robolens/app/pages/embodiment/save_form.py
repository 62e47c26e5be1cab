"""The right side of the Embodiment page: a preview of each file, with Save and Download."""

from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.fields import Field, button, buttons_field, download_button
from robolens.app.options import Options
from robolens.app.session import Session
from robolens.app.view import View
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.files import FILE_TYPES, EmbodimentFileType
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.files import write_atomic
from robolens.findings import backup_notes
from robolens.formats.outputs import write_output

_PREVIEW = "height: max(220px, calc(var(--rl-view-height, 760px) - 330px)); margin: 0; overflow: auto"


class EmbodimentOptions(Options):
    """Which file is saved, and where. The embodiment itself is the session's."""

    file_type: "param.Selector[str]" = param.Selector(
        objects={label: label.lower() for label in FILE_TYPES}, label="Save as"
    )
    folder = param.String()


class SaveForm(View):
    """Shows, downloads and saves `embodiment`."""

    options_class = EmbodimentOptions
    options: EmbodimentOptions

    embodiment = param.Parameter()

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.question = Confirmation()
        self._text = ""
        self._shown_file: tuple[object, ...] = ()
        self.save = button("Save", self._save, color="primary", align="end")
        self.download = download_button(
            "Download", lambda: BytesIO(self._text.encode()), filename="file", align="end"
        )
        self._about, self._preview, self._use = markup.html(), markup.html(), markup.html()
        self._layout = markup.column(
            buttons_field(self.options.param.file_type, fill=True),
            self._about,
            self._preview,
            markup.row(
                Field(self.options.param.folder, disabled=session.read_only), self.save, self.download, gap=8
            ),
            self.question,
            self.alert,
            self._use,
            gap=10,
        )
        self.follow(self._suggest_folder, self._show_file)

    @property
    def _file_type(self) -> EmbodimentFileType:
        return next(each for label, each in FILE_TYPES.items() if label.lower() == self.options.file_type)

    @param.depends("session.dataset", "options.file_type")
    def _suggest_folder(self) -> None:
        self.options.suggest(folder=str(self._file_type.folder(self.session.dataset)))

    @param.depends("embodiment", "options.file_type", "options.folder")
    def _show_file(self) -> None:
        file_type, embodiment = self._file_type, self.embodiment
        self._text, about, use = "", markup.muted(file_type.about), ""
        if embodiment is not None:
            name = self.download.filename = file_type.file_name(embodiment)
            about = markup.heading(name) + about
            try:
                self._text = file_type.text(self.session.dataset, embodiment)
                arguments = file_type.use(str(Path(self.options.folder, name)), embodiment)
                use = markup.muted("Once it is saved:") + markup.command(self.session.command_line(arguments))
                about += self._slices_note(embodiment)
            except RobolensError as error:
                about += markup.message(str(error), "warning")
        self._about.object, self._use.object = about, use
        self._preview.object = f'<pre style="{_PREVIEW}">{escape(self._text)}</pre>' if self._text else ""
        self.save.disabled = self.session.read_only or not self._text
        self.download.disabled = not self._text
        before, self._shown_file = self._shown_file, (self.options.folder, self.download.filename, self._text)
        if before != self._shown_file:
            self.show_message()
            self.question.withdraw()

    def _slices_note(self, embodiment: Embodiment) -> str:
        if self.options.file_type == "robolens":
            return ""
        kept = {
            group.name
            for group in split_into_slices(embodiment).states + split_into_slices(embodiment).actions
        }
        cut = dict.fromkeys(g.name for g in embodiment.actions + embodiment.states if g.name not in kept)
        return markup.muted(f"Cut into unbroken slices for this file: {', '.join(cut)}.") if cut else ""

    def _save(self, replacing: bytes | None = None) -> None:
        """`replacing` is the content of the file that the user has agreed to replace."""
        if self.embodiment is None or not self._text:
            return
        self.question.withdraw()
        session, file_type = self.session, self._file_type
        with self.showing_errors(writes=True):
            folder = session.access.writable(self.options.folder)
            path = folder / file_type.file_name(self.embodiment)
            session.access.writable(path)  # it may be a link
            session.dataset.require_unchanged([])
            file_type.require_writable(session.dataset, path)
            stored = path.read_bytes() if path.is_file() else None
            if stored not in (None, replacing, self._text.encode()):
                text = f"{path} exists, with other content. Replace it? A copy of the old file is kept."
                self.question.ask(text, "Replace", partial(self._save, replacing=stored))
                return
            write = write_atomic if file_type.in_dataset and session.dataset.metadata_folder else write_output
            written = write(path, self._text, way_out="Choose another folder, or download the file.")
            session.disk.reload_settings(quietly=True)
            self.show_message(f"Saved {path}.", "ok", markup.backups(backup_notes(written)))
