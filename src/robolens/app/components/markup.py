"""Layouts, and HTML for text. Every function escapes its arguments, so a user's text stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import panel as pn

from robolens.app.components.advice import in_page_terms
from robolens.app.panel_internals import OfflineHTML
from robolens.display import number, pluralize
from robolens.findings import Finding

_SHORT = 15  # characters: a cell up to this length is never wrapped
VERDICT_TONES: dict[str | None, str] = {"keep": "ok", "drop": "error", "unsure": "warning"}

FILL: dict[str, Any] = {"margin": 0, "sizing_mode": "stretch_width"}
"""The layout of nearly everything: the whole width, with the gaps left to its container."""

IN_SIGHT = {"position": "sticky", "top": "0", "bottom": "0", "z-index": "10", "background": "var(--rl-bg)"}
"""The styles of a message, which stays on screen however far its column is scrolled."""


def html(content: str = "", **layout: Any) -> pn.pane.HTML:
    """A pane for what the functions below return. It fills the width and has no margin."""
    return OfflineHTML(content, disable_math=True, **FILL | layout)


def set_html(pane: pn.pane.HTML, content: str) -> None:
    """Show `content` in `pane`, or hide the pane if it is empty."""
    pane.param.update(object=content, visible=bool(content))


def column(*children: Any, gap: int = 0, **layout: Any) -> pn.Column:
    """A column of the full width, with `gap` pixels between its children."""
    return pn.Column(*children, **FILL | layout | {"styles": {"gap": f"{gap}px", **layout.get("styles", {})}})


def row(*children: Any, gap: int = 0, **layout: Any) -> pn.Row:
    """A row of the full width, with `gap` pixels between its children."""
    return pn.Row(*children, **FILL | layout | {"styles": {"gap": f"{gap}px", **layout.get("styles", {})}})


def caption(label: str) -> pn.pane.HTML:
    """A label like a widget's own."""
    return html(muted(label), sizing_mode=None, styles={"font-size": "12px", "margin-bottom": "3px"})


def with_label(label: str, content: Any, **layout: Any) -> pn.Column:
    """`content` under a `caption`."""
    return pn.Column(caption(label), content, **{"margin": 0} | layout)


def heading(title: str, aside: str = "") -> str:
    """A section's title, with a grey remark beside it."""
    return f"<h2>{escape(title)} <small>{escape(aside)}</small></h2>"


def muted(text: str) -> str:
    """A grey paragraph."""
    return f'<p class="muted">{escape_message(text)}</p>'


def figures(named: Mapping[str, str]) -> str:
    """A row of large figures, each under its name."""
    listed = (f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in named.items())
    return f'<dl class="facts">{"".join(listed)}</dl>'


def chip(text: str, tone: str = "") -> str:
    """A short label. `tone` is a severity or `ok`."""
    return f'<span class="chip {tone}">{escape(text)}</span>'


def swatch(color: str, text: str) -> str:
    """One key of a legend."""
    return f'<span class="swatch" style="background:{color}"></span>{escape(text)}'


def message(text: str, tone: str = "error") -> str:
    """A sentence in a coloured box. `tone` is a severity or `ok`."""
    role = "alert" if tone == "error" else "status"
    return f'<p class="message {tone}" role="{role}">{escape_message(text)}</p>'


def command(text: str) -> str:
    """Text to copy. One click selects all of it, and no line breaks within a flag or its short value."""
    flags = r"(?<= )--[\w.-]+( \w[\w.,]{0,15}(?!\S))?"
    return "<pre>" + re.sub(flags, r"<span>\g<0></span>", escape(text)) + "</pre>"


def backups(notes: Iterable[Finding]) -> str:
    """Where the backups of replaced files are. Only the `file_replaced` findings of `notes` are used."""
    kept = [escape(str(note.path)) for note in notes if note.check == "file_replaced"]
    copies = "".join(f"<code>{path}</code>" for path in kept)
    lead = "The old file is kept as" if len(kept) == 1 else "The old files are kept as"
    return f'<p class="muted backups">{lead} {copies}</p>' if kept else ""


def table(header: Sequence[str], rows: Sequence[Sequence[object]], limit: int | None = None) -> str:
    """A few rows inside other text, up to `limit`. Rows that are sorted, paged or clicked use `Table`."""
    if not (listed := rows[:limit]):
        return ""
    numeric = [any(isinstance(values[at], int | float) for values in listed) for at in range(len(header))]

    def kind(value: object, right: bool) -> str:
        return "number" if right else "short" if len(_text(value)) <= _SHORT else "text"

    def line(tag: str, values: Sequence[object]) -> str:
        cells = (
            f'<{tag} class="{kind(value, right)}">{escape(_text(value))}</{tag}>'
            for value, right in zip(values, numeric, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    more = muted(f"and {pluralize(len(rows) - len(listed), 'other')}") if len(rows) > len(listed) else ""
    return f"<table>{line('th', header)}{''.join(line('td', values) for values in listed)}</table>{more}"


def escape_message(text: str) -> str:
    """`text` as HTML. A command in backticks is shown as code, and advice names controls, not flags."""
    return re.sub(
        r"`((?:robolens|lerobot-train|git|pip|dask) [^`]*)`", r"<code>\1</code>", escape(in_page_terms(text))
    )


def _text(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)
