"""`robolens mark`"""

import re
from pathlib import Path

import click

from robolens.cli.marks import show_marks
from robolens.cli.options import Opener, dataset_options, json_option, review_option
from robolens.cli.output import say
from robolens.display import episodes_named
from robolens.errors import RobolensError


@click.command("mark")
@click.argument("dataset")
@click.argument("episodes")
@click.argument("verdict", metavar="keep|drop|unsure|clear")
@click.option("--trim", metavar="FIRST:LAST", help="The frames to keep, counted from 0, both included.")
@click.option("--note", metavar="TEXT", help="Why.")
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    episodes: str,
    verdict: str,
    trim: str | None,
    note: str | None,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """Give a verdict on EPISODES, as in 3 or 0-9,12. Their rows and videos are never changed.

    An earlier trim or note stays unless you give a new one. `clear` removes all three.
    """
    from robolens.verdicts.store import open_review

    frames = ... if trim is None else _frames(trim)
    opened = open_review(opener(dataset), review)
    ids = opened.dataset.select(episodes).episodes
    opened.mark(ids, verdict, trim=frames, note=... if note is None else note)
    marks = opened.marks
    show_marks(opened, marks.values() if as_json else [marks[id] for id in ids if id in marks], as_json)
    say(f"{'Marked' if ids[0] in marks else 'Cleared'} {episodes_named(ids)} in {opened.path}")


def _frames(trim: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*:\s*([0-9]{1,18})\s*", trim)
    if not match:
        raise RobolensError(f"{trim!r} is not a trim. Give the first and last frame to keep, as in 10:200.")
    return int(match[1]), int(match[2])
