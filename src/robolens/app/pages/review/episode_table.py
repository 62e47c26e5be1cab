"""The queue of episodes to review: its order, filters, page and selection. It has no widgets."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.app.components.verdict_notices import published_label
from robolens.app.pages.review.options import FLAGGED, LIKENESS, UNDECIDED, ReviewOptions
from robolens.app.session import Session
from robolens.display import number, pluralize
from robolens.files import as_int
from robolens.findings import Finding
from robolens.ranking.result import FLAGGED_AT, score_text
from robolens.verdicts.marks import VERDICTS, Mark

if TYPE_CHECKING:
    from robolens.ranking.result import Ranking

PAGE_ROWS = 50
TASK_SEPARATOR = " · "
_COLUMN_TITLES = {"score": "Score", "mse": "MSE", "length": "Frames", LIKENESS: "Distance"}


class EpisodeFindings:
    """The findings of the ranking and the checks that the session has so far, by episode.

    Attributes:
        flagged: The ids of the episodes that the ranking flags.
        suggested_trims: The first and last frame to keep, for each episode with an idle start or end, or
            with a finding whose action is a trim.
        episodes_by_check: The ids of the episodes that have a finding of each check or signal.
    """

    def __init__(self, session: Session, ranking: "Ranking | None") -> None:
        plugin_checks = session.plugin_checks.value
        ranked = ranking.episodes if ranking else ()
        self.flagged = [each.episode for each in ranked if each.flagged]
        self.suggested_trims = {each.episode: each.trim for each in ranked if each.trim}
        self._labels = {
            **(plugin_checks.labels if plugin_checks else {}),
            **(ranking.labels if ranking else {}),
        }
        self._by_episode = defaultdict(list, {e.episode: list(e.findings) for e in ranked if e.findings})
        from_plugins = plugin_checks.findings if plugin_checks else []
        plugin_names = {each.check for each in from_plugins}
        # A finding about most episodes does not tell them apart, so only the Overview shows it.
        # A recorded failure has a column of its own.
        # A warning about many is shown as a note, so that it does not look like a flag.
        many = max(10, len(session.dataset.episodes) // 5)
        checked = [
            replace(each, severity="note")
            if each.severity == "warning" and len(each.episodes) > many
            else each
            for each in session.findings.value or ()
            if each.severity != "note" and each.check not in (*plugin_names, "recorded_failure")
            if len(each.episodes) <= max(1, len(session.dataset.episodes) // 2)
        ]
        for finding in [*checked, *from_plugins]:
            if (trim := _offered_trim(finding)) and finding.episode is not None:
                self.suggested_trims[finding.episode] = trim
            for id in finding.episodes:
                self._by_episode[id].append(finding)
        self.episodes_by_check: dict[str, set[int]] = {}
        for id, findings in self._by_episode.items():
            findings.sort(key=lambda finding: finding.severity != "error")
            for finding in findings:
                self.episodes_by_check.setdefault(finding.check, set()).add(id)

    def label(self, check: str) -> str:
        """A few words for the name of a check or signal."""
        return self._labels.get(check) or check.replace("_", " ").capitalize()

    def of_episode(self, episode: int) -> list[tuple[str, Finding]]:
        """The label and the finding for each of an episode's findings, errors first."""
        return [(self.label(each.check), each) for each in self._by_episode.get(episode, [])]


class EpisodeTable:
    """One visitor's queue. Its rows change only in `rebuild`, so a verdict does not move a row.

    Attributes:
        ids: `[episodes]`, in the order of the queue.
        marks: The verdicts, trims and notes, by episode. `published` has those of the dataset's publisher.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.dataset = session, session.dataset
        self.noun = "episode" if self.dataset.has_episodes else "shard"
        self.options = session.options_of(ReviewOptions)
        self.findings = EpisodeFindings(session, None)
        self.marks: dict[int, Mark] = {}
        self.published: dict[int, Mark] = {}
        self.page = 0
        self._is_several = len(self.dataset.stored_datasets) > 1
        self._set_rows(np.zeros(0, np.int64), np.zeros(0))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def ranking(self) -> "Ranking | None":
        """The one that the rows show. The session's may be newer."""
        return self.options.shown_ranking or self.session.ranking.value

    @property
    def success(self) -> Mapping[int, bool]:
        """Whether each episode ended well. It is empty unless the dataset records that."""
        return self.session.success.value or {}

    @property
    def selection(self) -> frozenset[int]:
        """The ids of the rows whose checkbox is ticked."""
        return self.options.ticked

    def rebuild(self) -> None:
        """Order and filter the episodes again, by the results that the session has now."""
        self.findings = EpisodeFindings(self.session, self.ranking)
        ids, values = self._sort_episodes()
        passes = self._passes_filters(ids)
        if self.session.selected:
            passes &= _is_among(ids, self.session.selected)
        self._set_rows(ids[passes], values[passes])
        self._tick(self.selection & self._positions.keys())
        self.show_page(self.page)

    def position(self, episode: int | None) -> int | None:
        """The episode's index in the queue, or None if it is not there."""
        return None if episode is None else self._positions.get(episode)

    def episode_after(self, episode: int | None, steps: int = 1) -> int | None:
        """The episode `steps` rows further, or None beyond an end. From outside the queue, the first."""
        position = self.position(episode)
        position = 0 if position is None else position + steps
        return int(self.ids[position]) if 0 <= position < len(self) else None

    def show_page(self, page: int) -> None:
        """Go to that page, or to the nearest one that exists."""
        self.page = max(0, min(page, self._page_count - 1))

    def show_page_of(self, episode: int | None) -> None:
        """Go to the page of that episode, if it is in the queue."""
        if (position := self.position(episode)) is not None:
            self.page = position // PAGE_ROWS

    def select(self, episodes: Iterable[int] | None, on: bool) -> None:
        """Select or unselect these episodes. None stands for all rows that still pass the filters."""
        # A row stays in the queue after a verdict that takes it out of the filter.
        ids = self.ids[self._passes_filters(self.ids)] if episodes is None and on else self.ids
        changed = set(ids.tolist()) if episodes is None else self._positions.keys() & set(episodes)
        self._tick(self.selection | changed if on else self.selection - changed)

    def mark(self, episode: int) -> Mark:
        """The episode's verdict, trim and note. It is blank if there are none."""
        return self.marks.get(episode) or Mark(episode)

    def tasks(self, episode: int) -> tuple[str, ...]:
        """The episode's tasks as a copy will have them."""
        mark = self.marks.get(episode)
        return (mark.task,) if mark and mark.task else self.dataset.episodes[episode].tasks

    def describe_page(self, current: int | None) -> dict[str, Any]:
        """For `table.js`: the present page."""
        rows = slice(self.page * PAGE_ROWS, (self.page + 1) * PAGE_ROWS)
        return self.describe_rows(rows) | {"current": current, "page": self.page, "pages": self._page_count}

    def describe_rows(self, rows: slice) -> dict[str, Any]:
        """For the browser: these rows, and the number of verdicts in the whole queue."""
        order = self.options.order
        column = order if order != "episode" else "score" if self.dataset.has_episodes else "length"
        page = zip(self.ids[rows].tolist(), self._values[rows].tolist(), strict=True)
        verdicts = Counter(mark.verdict for id, mark in self.marks.items() if id in self._positions)
        return {
            "noun": self.noun,
            "hasSuccess": bool(self.success),
            "options": {name: getattr(self.options, name) for name in ("order", "reverse", "verdict")},
            "narrowedTo": pluralize(len(self.session.selected), self.noun) if self.session.selected else "",
            "measure": {"order": column, "text": _COLUMN_TITLES.get(column) or self.findings.label(column)},
            "rows": [self._describe_row(id, value, column) for id, value in page],
            "first": rows.start,
            "total": len(self),
            "tasks": [task for task in self.options.param.task.objects if task],
            "selected": len(self.selection),
            "tally": {verdict: verdicts[verdict] for verdict in VERDICTS},
        }

    def describe_episode(self, episode: int) -> dict[str, Any]:
        """For `heading.js`: what is shown above the player."""
        mark, trims = self.mark(episode), self.findings.suggested_trims
        review, review_file = self.session.verdicts.value, self.session.review_file
        return {
            "episode": episode,
            "draftKey": f"{self.dataset.root or self.dataset.name} {episode}",
            "other": self.options.compare,
            "usual": self.options.usual_path,
            "title": f"{self.noun.capitalize()} {episode}",
            "origin": self._origin_text(episode),
            "task": self._task_text(episode),
            "newTask": mark.task,
            "recordedTask": TASK_SEPARATOR.join(self.dataset.episodes[episode].tasks[:8]),
            "verdict": mark.verdict,
            "note": mark.note,
            "trim": mark.trim,
            "published": _mark_text(self.published.get(episode)),
            "notes": {
                "location": f"kept in {review_file.name}" if review_file else "kept outside the dataset",
                "path": str(review.notes_path) if review else "a file of their own",
            },
            "suggested": trims.get(episode) if trims.get(episode) != mark.trim else None,
            "selected": len(self.selection),
            "selectedWithTrims": len(self.selection & trims.keys()),
            "takesVerdicts": self.dataset.has_episodes,
            "readOnly": self.session.read_only,
        }

    @property
    def _page_count(self) -> int:
        return max(math.ceil(len(self) / PAGE_ROWS), 1)

    def _tick(self, ids: Iterable[int]) -> None:
        if (ticked := frozenset(ids)) != self.selection:
            self.options.ticked = ticked

    def _set_rows(self, ids: np.ndarray, values: np.ndarray) -> None:
        self.ids, self._values = ids, values
        self._positions = dict(zip(ids.tolist(), range(len(ids)), strict=True))
        self._largest_value = float(values[np.isfinite(values)].max(initial=0))

    def _sort_episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """`[episodes]` ids in order, and the value shown for each. Those with no value (NaN) go last."""
        episodes, order = self.dataset.episodes, self.options.order
        ranking, mse = self.ranking, self.session.mse.value
        ids = np.fromiter(episodes, np.int64, len(episodes))
        known, values = ids[:0], np.zeros(0)
        if order == "length" or not self.dataset.has_episodes:
            known, values = ids, np.array([episode.length for episode in episodes.values()], float)
        elif order == "mse":
            known, values = (mse.episodes, mse.scores) if mse else (known, values)
        elif order == LIKENESS:
            if ranking and ranking.pictures and (like := self.options.like) is not None:
                known, values = ranking.pictures.distances_from(
                    like, self.options.like_camera, self.options.like_moment
                )
        elif ranking:
            known = np.array([each.episode for each in ranking], np.int64)
            values = ranking.signals.get(order, np.array([each.score for each in ranking]))
        if order not in ("score", "mse"):  # those two are sorted already, with NaN first
            descending = np.argsort(values if order == LIKENESS else -values, kind="stable")
            known, values = known[descending], values[descending]
        rest = ids[~np.isin(ids, known)]
        ids, values = np.concatenate([known, rest]), np.concatenate([values, np.full(len(rest), np.nan)])
        rows = np.argsort(ids) if order == "episode" else np.arange(len(ids))
        rows = rows[::-1] if self.options.reverse else rows
        return ids[rows], values[rows]

    def _passes_filters(self, ids: np.ndarray) -> np.ndarray:
        """bool `[episodes]`, for the episodes `ids`."""
        options, passes = self.options, np.ones(len(ids), bool)
        if options.task or options.task_contains:
            passes &= _is_among(ids, self._episodes_with_task())
        if options.reason == FLAGGED:
            passes &= _is_among(ids, self.findings.flagged)
        elif options.reason:
            passes &= _is_among(ids, self.findings.episodes_by_check.get(options.reason, ()))
        if options.success:
            wanted = options.success == "yes"
            passes &= _is_among(ids, [id for id, each in self.success.items() if each == wanted])
        if options.split:
            passes &= _is_among(ids, self.dataset.splits.get(options.split, ()))
        if options.verdict == UNDECIDED:
            passes &= ~_is_among(ids, [id for id, mark in self.marks.items() if mark.verdict])
        elif options.verdict:
            passes &= _is_among(ids, [id for id, m in self.marks.items() if m.verdict == options.verdict])
        return passes

    def _episodes_with_task(self) -> list[int]:
        whole, part = self.options.task, self.options.task_contains.strip().casefold()
        return [
            id
            for id in self.dataset.episodes
            if any(whole in (None, task) and part in task.casefold() for task in self.tasks(id))
        ]

    def _describe_row(self, id: int, value: float, column: str) -> dict[str, Any]:
        mark, is_score = self.mark(id), column not in ("mse", "length", LIKENESS)
        if column == "length":
            text = f"{value:,.0f}"
        else:
            text = score_text(value) if (is_score or column == LIKENESS) and value < 10 else number(value, 3)
        # Scores have no upper limit, so their bar is half full where an episode becomes flagged.
        share = (
            max(value, 0) / (max(value, 0) + FLAGGED_AT) if is_score else value / (self._largest_value or 1)
        )
        reasons: dict[str, tuple[str, str, str]] = {}
        for label, finding in self.findings.of_episode(id):
            reasons.setdefault(finding.check, (label, finding.severity, finding.message))
        return {
            "episode": id,
            "origin": self._origin_text(id),
            "task": self._task_text(id),
            "newTask": mark.task,
            "success": self.success.get(id),
            "value": text,
            "share": share if math.isfinite(share) else 0,
            "flagged": is_score and value >= FLAGGED_AT,
            "reasons": list(reasons.values()),
            "verdict": mark.verdict,
            "note": mark.note,
            "trim": mark.trim,
            "published": published_label(self.published[id]) if id in self.published else None,
            "selected": id in self.selection,
        }

    def _task_text(self, episode: int) -> str:
        return TASK_SEPARATOR.join(self.tasks(episode)[:8])

    def _origin_text(self, episode: int) -> str:
        """Its dataset and its id there, if several are open as one, and what a recording calls it."""
        (stored, id, _), own = self.dataset.origin(episode), self.dataset.episodes[episode]
        return " · ".join(filter(None, [f"{stored.name} {id}" * self._is_several, own.name, *own.splits[:2]]))


def _offered_trim(finding: Finding) -> tuple[int, int] | None:
    """The frames that the finding's action keeps, if that is `mark --trim`."""
    *_, flag, frames = ("", "", *(finding.action.arguments if finding.action else ()))
    first, last = map(as_int, frames.partition(":")[::2])
    return (first, last) if flag == "--trim" and first is not None and last is not None else None


def _is_among(ids: np.ndarray, wanted: Collection[int]) -> np.ndarray:
    return np.isin(ids, np.fromiter(wanted, np.int64, len(wanted)))


def _mark_text(mark: Mark | None) -> str:
    if mark is None:
        return ""
    trim = mark.trim and f"keeps {mark.trim[0]}–{mark.trim[1]}"
    return " · ".join(
        filter(
            None, [mark.verdict, trim, mark.task and f"task “{mark.task}”", mark.note and f"“{mark.note}”"]
        )
    )
