"""`robolens mark`"""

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
@click.argument("verdict", metavar="keep|drop|unsure|clear")
@click.option("--trim", metavar="FIRST:LAST", help="The frames to keep, counted from 0, both included.")
@click.option("--note", metavar="TEXT", help="Why. It is kept outside the dataset.")
@click.option("--replace", is_flag=True, help="Also replace a verdict or trim that someone else gave.")
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    episodes: str,
    verdict: str,
    trim: str | None,
    note: str | None,
    replace: bool,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """Give a verdict on EPISODES, as in 3 or 0-9,12. Their rows and videos are never changed.

    An earlier trim or note stays unless you give a new one. `clear` removes all three.
    """
    from robolens.verdicts.marks import VerdictConflictError, marks_text, parse_change
    from robolens.verdicts.review import open_review

    frames = ... if trim is None else _parse_trim(trim)
    opened = open_review(opener(dataset), review)
    ids = opened.dataset.select(episodes).episodes
    before, by_others = opened.marks, opened.marked_by_others()
    changes = parse_change(opened.dataset, ids, verdict, frames, ... if note is None else note)[1]
    replaced = {
        id: lost for id in ids if id in before and not (lost := _replaced_part(before[id], changes)).is_blank
    }
    if not replace and (theirs := {i: m for i, m in replaced.items() if i in by_others and any(m.decision)}):
        raise VerdictConflictError(
            f"Nothing was marked, because it would replace what someone else said: {marks_text(theirs)}. "
            "Give --replace to do so.",
            theirs,
        )
    opened.mark(ids, **changes, seen=before)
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


def _parse_trim(trim: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*:\s*([0-9]{1,18})\s*", trim)
    if not match:
        raise RobolensError(f"{trim!r} is not a trim. Give the first and last frame to keep, as in 10:200.")
    return int(match[1]), int(match[2])
