"""`robolens mark`"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robolens.cli.marks import show_marks
from robolens.cli.options import Opener, dataset_options, json_option, review_option
from robolens.cli.output import say
from robolens.display import episodes_text
from robolens.errors import RobolensError

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset
    from robolens.verdicts.marks import Mark


@click.command("mark")
@click.argument("dataset")
@click.argument("episodes")
@click.argument("verdict", metavar="[keep|drop|unsure|clear]", required=False)
@click.option(
    "--trim",
    metavar="FIRST:LAST",
    help="The frames to keep, counted from 0, both included. "
    "1: keeps all from 1, and :-5 all but the last five. "
    "`suggested` takes the trims that `rank` suggests.",
)
@click.option("--note", metavar="TEXT", help="Why. It is kept outside the dataset.")
@click.option("--task", metavar="TEXT", help="The task text that a copy gets. Empty text takes it back.")
@click.option(
    "--replace", is_flag=True, help="Also replace a verdict, trim or task text that someone else gave."
)
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    episodes: str,
    verdict: str | None,
    trim: str | None,
    note: str | None,
    task: str | None,
    replace: bool,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """Give a verdict on EPISODES, as in 3, 0-9,12 or all. Their rows and videos are never changed.

    An earlier verdict, trim, note or task text stays unless you give a new one. `clear` removes them all.
    """
    from robolens.verdicts.marks import (
        Mark,
        VerdictConflictError,
        marks_text,
        parse_change,
        with_narrower_trims,
    )
    from robolens.verdicts.review import open_review

    if verdict is None and trim is None and note is None and task is None:
        raise RobolensError("Give a verdict (keep, drop, unsure or clear), --trim, --note or --task.")
    is_suggested = trim is not None and trim.strip().lower() == "suggested"
    ends = ... if trim is None or is_suggested else _parse_trim(trim)
    opened = open_review(opener(dataset), review)
    texts = (... if text is None else text for text in (note, task))
    ids, change = parse_change(opened.dataset, episodes, verdict or ..., ends, *texts)
    trims = _suggested_trims(opened.dataset, ids) if is_suggested else {}
    before, by_others = opened.marks, opened.marked_by_others()
    after = {id: change(before.get(id, Mark(id))) for id in ids}
    trimmed = {mark.episode: mark for mark in with_narrower_trims(after, trims)}
    after = trimmed if is_suggested and verdict is note is task is None else after | trimmed
    if not (ids := tuple(after)):
        show_marks(opened, before.values() if as_json else (), as_json)
        say("No further trim is suggested there.")
        return
    replaced = {
        id: lost
        for id in ids
        if id in before and not (lost := _replaced_part(before[id], after[id])).is_blank
    }
    if not replace and (theirs := {i: m for i, m in replaced.items() if i in by_others and any(m.decision)}):
        raise VerdictConflictError(
            f"Nothing was marked, because it would replace what someone else said: {marks_text(theirs)}. "
            "Give --replace to do so.",
            theirs,
        )
    opened.save(after.values(), seen=before)
    opened.log.wait()
    marks = opened.marks
    show_marks(opened, marks.values() if as_json else [marks[id] for id in ids if id in marks], as_json)
    if replaced:
        say(f"Replaced {marks_text(replaced, most=None)}")
    say(f"{'Marked' if ids[0] in marks else 'Cleared'} {episodes_text(ids)} in {opened.path}")
    if note and opened.notes_path != opened.path:
        say(f"The note is private, in {opened.notes_path}")


def _suggested_trims(dataset: "Dataset", ids: Collection[int]) -> dict[int, tuple[int, int]]:
    from robolens.ranking.rank import rank

    chosen = set(ids)
    return {each.episode: each.trim for each in rank(dataset) if each.trim and each.episode in chosen}


def _replaced_part(old: "Mark", new: "Mark") -> "Mark":
    """The part of `old` that `new` does not have."""
    return type(old)(
        old.episode, **{name: value for name, value in vars(old).items() if value != vars(new)[name]}
    )


def _parse_trim(trim: str) -> tuple[int | None, int | None]:
    match = re.fullmatch(r"\s*([0-9]{1,18})?\s*:\s*(-?[1-9][0-9]{0,17}|[0-9]{1,18})?\s*", trim)
    if not match or not any(match.groups()):
        raise RobolensError(
            f"{trim!r} is not a trim. Give the first and last frame to keep, as in 10:200, 1: or :-5."
        )
    first, last = (None if end is None else int(end) for end in match.groups())
    return first, last
