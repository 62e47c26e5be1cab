"""The report's table of verdicts."""

from collections import Counter
from collections.abc import Mapping
from html import escape

from robolens.display import join_names, pluralize
from robolens.verdicts.marks import VERDICTS, Mark
from robolens.verdicts.review import Review

_TONES = {"keep": "ok", "drop": "error", "unsure": "warning"}
_MOST_ROWS = 1000


def verdicts_html(review: Review, notes: bool) -> str:
    """The text of a note is there only with `notes`."""
    marks = {id: mark for id, mark in review.marks.items() if notes or any(mark.decision)}
    html = "".join(
        f'<p class="muted">{escape(each.message)}</p>' for each in review.findings if each.severity != "note"
    )
    if hidden := 0 if notes else sum(bool(mark.note) for mark in review.marks.values()):
        count = pluralize(hidden, "episode")
        html += f'<p class="muted">The notes on {count} are left out. <code>--notes</code> adds them.</p>'
    if not marks:
        return f'<p class="muted">No episode has a verdict yet.</p>{html}'
    counts = Counter(mark.verdict for mark in marks.values())
    tally = [f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]]
    tally.append(f"{len(review.dataset.episodes) - sum(counts[each] for each in VERDICTS):,} undecided")
    listed = sorted(
        marks.values(),
        key=lambda mark: (mark.verdict == "keep" and not (mark.changes_copy or mark.note), mark.episode),
    )
    rows = "".join(_row_html(mark, notes) for mark in listed[:_MOST_ROWS])
    more = f'<p class="muted">And {len(listed) - _MOST_ROWS:,} more.</p>' if len(listed) > _MOST_ROWS else ""
    return f'<p class="muted">{join_names(tally)}.</p>{html}<table class="verdicts">{rows}</table>{more}'


def verdict_tag(marks: Mapping[int, Mark], episode: int) -> str:
    """HTML for an episode's verdict; empty if it has none."""
    verdict = marks[episode].verdict if episode in marks else None
    return f'<span class="tag {_TONES[verdict]}">{verdict}</span>' if verdict else ""


def _row_html(mark: Mark, notes: bool) -> str:
    parts = [
        mark.trim and f"Keeps frames {mark.trim[0]} to {mark.trim[1]}.",
        mark.task and f"New task: “{mark.task}”.",
        notes and mark.note and f"Note: {mark.note}",
    ]
    text = escape(" ".join(each for each in parts if isinstance(each, str) and each))
    tag = verdict_tag({mark.episode: mark}, mark.episode)
    return f"<tr><td>Episode {mark.episode}</td><td>{tag}</td><td>{text}</td></tr>"
