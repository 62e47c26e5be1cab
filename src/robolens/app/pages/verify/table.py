"""The table of episodes by check."""

from collections.abc import Callable
from html import escape

import panel as pn

from robolens.app.components.tables import Table
from robolens.verification.result import NOT_CHECKED, OK, EpisodeOutcome, Verification

_SYMBOLS = {OK: "✓", NOT_CHECKED: "–"}
_ROWS = 6


def failures_first(result: Verification) -> list[EpisodeOutcome]:
    """The outcomes in the order of the table."""
    return sorted(result.episodes, key=lambda each: each.ok)


def outcome_table(result: Verification, choose: Callable[[EpisodeOutcome], object]) -> pn.widgets.Tabulator:
    """A row for each of `failures_first(result)`. A click calls `choose`."""
    import pandas as pd

    outcomes = failures_first(result)
    # The columns are named by position, because a camera may have any name, even "task".
    fields = [f"check{at}" for at in range(len(result.checks))]
    rows = [
        [
            _cell_text(each.episode),
            _cell_text(each.folder),
            *(_SYMBOLS.get(t, t) for t in each.outcomes.values()),
        ]
        for each in outcomes
    ]
    frame = pd.DataFrame(rows, columns=["episode", "folder", *fields])

    def on_click(row: int) -> None:
        table.widget.selection = [row]
        choose(outcomes[row])

    table = Table(_ROWS)
    table.show_rows(
        frame,
        on_click,
        titles=dict(zip(fields, map(escape, result.headings), strict=True)),
        selectable=False,
        text_align={"episode": "right"},
        sortable=False,
    )
    table.widget.style.map(_cell_style, subset=fields)
    return table.widget


def _cell_text(value: object) -> str:
    return "–" if value is None else str(value)


def _cell_style(text: str) -> str:
    tone = {_SYMBOLS[OK]: "ok", _SYMBOLS[NOT_CHECKED]: "muted"}.get(text, "error")
    return f"color: var(--rl-{tone})"
