"""`robolens mark`"""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.marks import show_marks
from robolens.cli.options import Opener, dataset_options, json_option, review_option
from robolens.cli.output import say
from robolens.display import episodes_text
from robolens.errors import RobolensError

if TYPE_CHECKING:
    from robolens.verdicts.marks import Mark


@click.command("mark")
@click.argument("dataset")
@click.argument("episodes")
@click.argument("verdict", metavar="[keep|drop|unsure|clear]", required=False)
@click.option(
    "--trim",
    metavar="FIRST:LAST",
    help="The frames to keep, counted from 0, both included. 1: keeps all from 1.",
)
@click.option("--note", metavar="TEXT", help="Why. It is kept outside the dataset.")
@click.option("--replace", is_flag=True, help="Also replace a verdict or trim that someone else gave.")
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    episodes: str,
    verdict: str | None,
    trim: str | None,
    note: str | None,
    replace: bool,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """Give a verdict on EPISODES, as in 3 or 0-9,12. Their rows and videos are never changed.

    An earlier verdict, trim or note stays unless you give a new one. `clear` removes all three.
    """
    from robolens.verdicts.marks import Mark, VerdictConflictError, marks_text, parse_change
    from robolens.verdicts.review import open_review

    if verdict is None and trim is None and note is None:
        raise RobolensError("Give a verdict (keep, drop, unsure or clear), --trim or --note.")
    ends = None if trim is None else _parse_trim(trim)
    opened = open_review(opener(dataset), review)
    ids = opened.dataset.select(episodes).episodes
    before, by_others = opened.marks, opened.marked_by_others()

    def changes(id: int) -> dict[str, Any]:
        earlier = (id in before and before[id].trim) or (0, opened.dataset.episodes[id].length - 1)
        frames = _close_trim(*ends, earlier) if ends else ...
        return parse_change(opened.dataset, [id], verdict or ..., frames, ... if note is None else note)[1]

    by_id = {id: changes(id) for id in ids}
    replaced = {
        id: lost
        for id in ids
        if id in before and not (lost := _replaced_part(before[id], by_id[id])).is_blank
    }
    if not replace and (theirs := {i: m for i, m in replaced.items() if i in by_others and any(m.decision)}):
        raise VerdictConflictError(
            f"Nothing was marked, because it would replace what someone else said: {marks_text(theirs)}. "
            "Give --replace to do so.",
            theirs,
        )
    opened.save([dataclasses.replace(before.get(id, Mark(id)), **by_id[id]) for id in ids], seen=before)
    opened.log.wait()
    marks = opened.marks
    show_marks(opened, marks.values() if as_json else [marks[id] for id in ids if id in marks], as_json)
    if replaced:
        say(f"Replaced {marks_text(replaced, most=None)}")
    say(f"{'Marked' if ids[0] in marks else 'Cleared'} {episodes_text(ids)} in {opened.path}")
    if note and opened.notes_path != opened.path:
        say(f"The note is private, in {opened.notes_path}")


def _replaced_part(mark: "Mark", changes: Mapping[str, Any]) -> "Mark":
    """The part of `mark` that `changes` would replace."""
    return type(mark)(mark.episode, **{k: old for k, old in vars(mark).items() if changes.get(k, old) != old})


def _parse_trim(trim: str) -> tuple[int | None, int | None]:
    match = re.fullmatch(r"\s*([0-9]{1,18})?\s*:\s*([0-9]{1,18})?\s*", trim)
    if not match or not any(match.groups()):
        raise RobolensError(f"{trim!r} is not a trim. Give the first and last frame to keep, as in 10:200.")
    first, last = (None if end is None else int(end) for end in match.groups())
    return first, last


def _close_trim(first: int | None, last: int | None, earlier: tuple[int, int]) -> tuple[int, int]:
    """A trim with an open end only narrows the `earlier` one."""
    if first is not None and last is not None:
        return first, last
    return max(first or 0, earlier[0]), earlier[1] if last is None else min(last, earlier[1])
