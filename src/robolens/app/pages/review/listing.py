"""A worklist as the plain values that the desk draws."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

from robolens.app.components.verdict_notices import published_label
from robolens.app.pages.review.queue import FLAGGED, UNDECIDED
from robolens.app.pages.review.reasons import label
from robolens.app.pages.review.worklist import Worklist
from robolens.display import counted, number
from robolens.ranking.result import FLAGGED_AT, score_text
from robolens.verdicts.marks import VERDICTS, Mark

_MOST_TASKS = 200  # past this they are searched, not listed
_ORDERS = {"score": "Score", "mse": "MSE", "length": "Frames"}


def filters(work: Worklist) -> dict[str, Any]:
    """The choices made, and for each the `[value, text]` on offer."""
    dataset, reasons, ranking = work.dataset, work.reasons, work.session.ranking.value
    orders = [("episode", _noun(work).capitalize()), ("length", "Length")]
    if dataset.has_episodes:
        signals = sorted((label(name), name) for name in (ranking.signals if ranking else ()))
        orders = [
            ("score", "Overall score"),
            ("mse", "MSE"),
            *orders,
            *((name, text) for text, name in signals),
        ]
    tasks = Counter(task for episode in dataset.episodes.values() for task in episode.tasks if task)
    kinds = sorted((label(kind), kind, len(ids)) for kind, ids in reasons.kinds.items())
    options = {
        "order": orders,
        "task": [("", "All tasks"), *((task, f"{task} ({n:,})") for task, n in sorted(tasks.items()))],
        "reason": [
            ("", "All findings"),
            (FLAGGED, f"Flagged ({len(reasons.flagged):,})"),
            *((kind, f"{text} ({n:,})") for text, kind, n in kinds),
        ],
        "verdict": [("", "All verdicts"), (UNDECIDED, "Undecided"), *((v, v.capitalize()) for v in VERDICTS)],
    }
    return {
        "choices": asdict(work.choices),
        "options": options | ({"task": None} if len(tasks) > _MOST_TASKS else {}),
        "ranked": dataset.has_episodes,
        "within": counted(len(work.session.selected), _noun(work)) if work.session.selected else "",
    }


def table(work: Worklist, current: int | None) -> dict[str, Any]:
    """The page in sight, and the progress through the whole queue."""
    queue, order = work.queue, work.choices.order
    by = order if order != "episode" else "score" if work.dataset.has_episodes else "length"
    page = zip(queue.ids[work.rows].tolist(), queue.values[work.rows].tolist(), strict=True)
    verdicts, ranking = work.session.verdict_snapshot, work.session.ranking.value
    remarks = [*(verdicts.findings if verdicts else ()), *(ranking.findings if ranking is not None else ())]
    return {
        "noun": _noun(work),
        "measure": {"order": by, "text": _ORDERS.get(by) or label(by)},
        "rows": [_row(work, id, value, by) for id, value in page],
        "current": current,
        "first": work.rows.start,
        "total": len(queue),
        "page": work.page,
        "pages": work.pages,
        "ticked": len(work.ticked),
        "tally": queue.tally(work.marks),
        "remarks": [(f.severity, f"{f.message} {f.remedy or ''}".strip()) for f in remarks[:50]],
    }


def heading(work: Worklist, episode: int) -> dict[str, Any]:
    """What stands above the player."""
    mark, trims = work.mark(episode), work.reasons.trims
    return {
        "episode": episode,
        "title": f"{_noun(work).capitalize()} {episode}",
        "task": " · ".join(work.dataset.episodes[episode].tasks[:8]),
        "verdict": mark.verdict,
        "note": mark.note,
        "trim": mark.trim,
        "published": _published_text(work.published.get(episode)),
        "notes": _notes_place(work),
        "suggested": trims.get(episode) if trims.get(episode) != mark.trim else None,
        "ticked": len(work.ticked),
        "tickedWithTrims": len(work.ticked & trims.keys()),
        "judged": work.dataset.has_episodes,
        "readOnly": work.session.read_only,
    }


def _row(work: Worklist, id: int, value: float, by: str) -> dict[str, Any]:
    mark, is_score = work.mark(id), by not in ("mse", "length")
    if by == "length":
        text = f"{value:,.0f}"
    else:
        text = score_text(value) if is_score and value < 10 else number(value, 3)
    # Scores have no upper end, so their bar is half full where an episode becomes flagged.
    share = value / (value + FLAGGED_AT) if is_score else value / (work.queue.largest or 1)
    kinds = {finding.check: finding for finding in reversed(work.reasons.of(id))}
    order = dict.fromkeys(finding.check for finding in work.reasons.of(id))
    return {
        "episode": id,
        "task": " · ".join(work.dataset.episodes[id].tasks[:8]),
        "value": text,
        "share": share if math.isfinite(share) else 0,
        "flagged": is_score and value >= FLAGGED_AT,
        "reasons": [(label(kind), kinds[kind].severity, kinds[kind].message) for kind in order],
        "verdict": mark.verdict,
        "note": mark.note,
        "trim": mark.trim,
        "published": published_label(work.published[id]) if id in work.published else None,
        "ticked": id in work.ticked,
    }


def _published_text(mark: Mark | None) -> str:
    if mark is None:
        return ""
    trim = mark.trim and f"keeps {mark.trim[0]}–{mark.trim[1]}"
    return " · ".join(filter(None, [mark.verdict, trim, mark.note and f"“{mark.note}”"]))


def _notes_place(work: Worklist) -> dict[str, str]:
    review, named = work.session.verdicts.value, work.session.review_file
    words = f"kept in {named.name}" if named else "kept outside the dataset"
    return {"words": words, "path": str(review.notes_path) if review else "a file of their own"}


def _noun(work: Worklist) -> str:
    return "episode" if work.dataset.has_episodes else "shard"
