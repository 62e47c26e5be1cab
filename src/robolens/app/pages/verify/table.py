"""The table of episodes by check."""

from collections.abc import Callable
from html import escape

import pandas as pd
import panel as pn

from robolens.app.components.tables import Table
from robolens.verification.result import NOT_CHECKED, OK, EpisodeOutcome, Verification

_MARKS = {OK: "✓", NOT_CHECKED: "–"}
_ROWS = 6
_LETTER, _PADDING = 7, 18  # pixels


def in_order(result: Verification) -> list[EpisodeOutcome]:
    """Those that fail come first."""
    return sorted(result.episodes, key=lambda each: each.ok)


def outcome_table(result: Verification, choose: Callable[[EpisodeOutcome], object]) -> pn.widgets.Tabulator:
    """A row for each of `in_order(result)`. A click calls `choose`."""
    listed = in_order(result)
    # Columns go by position: a camera may be called anything, "task" included.
    fields = [f"check{at}" for at in range(len(result.checks))]
    rows = [
        [_text(each.episode), _text(each.folder), *(_MARKS.get(t, t) for t in each.outcomes.values())]
        for each in listed
    ]
    frame = pd.DataFrame(rows, columns=["episode", "folder", *fields])

    def clicked(row: int) -> None:
        table.widget.selection = [row]
        choose(listed[row])

    table = Table(_ROWS)
    table.show_rows(
        frame,
        clicked,
        layout="fit_data_stretch",
        titles=dict(zip(fields, map(escape, result.headings), strict=True)),
        selectable=False,
        text_align={"episode": "right"},
        sortable=False,
    )
    table.widget.style.map(_colour, subset=fields)
    return table.widget


def natural_width(widget: pn.widgets.Tabulator) -> int:
    """About the pixels that its columns take."""
    texts = ([widget.titles.get(name, name), *widget.value[name].unique()] for name in widget.value)
    return sum(_LETTER * max(map(len, column)) + _PADDING for column in texts)


def _text(value: object) -> str:
    return "–" if value is None else str(value)


def _colour(text: str) -> str:
    tone = {_MARKS[OK]: "ok", _MARKS[NOT_CHECKED]: "muted"}.get(text, "error")
    return f"color: var(--rl-{tone})"
