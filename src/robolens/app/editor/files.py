"""The editor's right side: each file as it would be written, and the ways to get it."""

from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app import markup
from robolens.app.editor.outputs import OUTPUTS
from robolens.app.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import command_line
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import save_embodiment
from robolens.embodiments.slices import in_slices
from robolens.errors import RobolensError
from robolens.files import write_atomic

_PREVIEW = "height: max(220px, calc(var(--rl-view-height, 760px) - 330px)); margin: 0; overflow: auto"


class Files(View):
    """Shows, downloads and saves the embodiment that was last given to `offer`."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._embodiment: Embodiment | None = None
        self._text = ""
        self._confirmed: Path | None = None
        self.kind = pn.widgets.RadioButtonGroup(options=list(OUTPUTS), **FILL)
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
        self._layout = pn.Column(
            self.kind,
            self._about,
            self._preview,
            pn.Row(self.folder, self.save, self.download, styles={"gap": "8px"}, **FILL),
            self.alert,
            self._use,
            styles={"gap": "10px"},
            **FILL,
        )
        self.on_input(self._show_kind, self.kind)
        self.on_input(self._show_file, self.folder)
        self._show_kind()

    def __panel__(self) -> pn.Column:
        return self._layout

    def offer(self, embodiment: Embodiment | None) -> None:
        """Offer the files of `embodiment`."""
        self._embodiment = embodiment
        self._show_file()

    def forget(self) -> None:
        """Drop what belonged to the last dataset."""
        self._embodiment = None
        self._show_kind()

    def _show_kind(self) -> None:
        self.folder.value = str(OUTPUTS[self.kind.value].folder(self.session.dataset))
        self._show_file()

    def _show_file(self) -> None:
        output, embodiment = OUTPUTS[self.kind.value], self._embodiment
        self._text, self._confirmed, about, use = "", None, markup.muted(output.about), ""
        self.say()
        if embodiment is not None:
            name = self.download.filename = output.file_name(embodiment)
            about = markup.heading(name) + about
            try:
                self._text = output.text(self.session.dataset, embodiment)
                words = output.use(
                    str(self.session.dataset.root), str(Path(self.folder.value or "", name)), embodiment
                )
                use = markup.command(command_line(["robolens", *words]))
                about += self._cut_note(embodiment)
            except RobolensError as error:
                about += markup.message(str(error), "warning")
        self._about.object, self._use.object = about, use
        self._preview.object = f'<pre style="{_PREVIEW}">{escape(self._text)}</pre>' if self._text else ""
        self.save.param.update(label="Save", disabled=self.session.read_only or not self._text)
        self.download.disabled = not self._text

    def _cut_note(self, embodiment: Embodiment) -> str:
        if self.kind.value == "robolens":
            return ""
        kept = {group.name for group in in_slices(embodiment).states + in_slices(embodiment).actions}
        cut = dict.fromkeys(g.name for g in embodiment.actions + embodiment.states if g.name not in kept)
        return markup.muted(f"Cut into unbroken slices for this file: {', '.join(cut)}.") if cut else ""

    def _save(self, event: object) -> None:
        if self._embodiment is None or not self._text:
            return
        with self.reporting():
            name = OUTPUTS[self.kind.value].file_name(self._embodiment)
            path = self.session.access.writable(self.session.access.writable(self.folder.value or "") / name)
            if path.is_file() and path != self._confirmed and path.read_bytes() != self._text.encode():
                self._confirmed, self.save.label = path, "Replace"
                self.say(f"{path} exists, with other content. Press Replace to write over it.", "warning")
                return
            if self.kind.value == "robolens":
                save_embodiment(self._embodiment, path)
            else:
                write_atomic(path, self._text, way_out="Choose another folder, or download the file.")
            self._confirmed, self.save.label = None, "Save"
            self.say(f"Saved {path}.", "ok")
