"""`robolens marks`"""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robolens.cli.options import Opener, dataset_options, json_option, review_option
from robolens.cli.output import say, show, show_findings, show_json, show_table
from robolens.display import pluralize

if TYPE_CHECKING:
    from robolens.verdicts.marks import Mark
    from robolens.verdicts.review import Review


@click.command("marks")
@click.argument("dataset")
@click.option("--kept", is_flag=True, help="Print the ids of all episodes not marked drop, as a list.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the verdicts as CSV.")
@click.option("--delete-command", is_flag=True, help="Print LeRobot's command for deleting the dropped ones.")
@click.option("--clear-stale", is_flag=True, help="Set aside stale verdicts and unreadable lines.")
@click.option("--adopt", is_flag=True, help="Make the verdicts that came with a Hub download your own.")
@click.option(
    "--move-notes", is_flag=True, help="Move the notes that lie in the dataset to your data folder."
)
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    kept: bool,
    as_csv: bool,
    delete_command: bool,
    clear_stale: bool,
    adopt: bool,
    move_notes: bool,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """List the verdicts on DATASET, or hand them to another tool."""
    from robolens.verdicts import handover
    from robolens.verdicts.selection import as_review

    if kept + as_csv + delete_command + as_json > 1:
        raise click.UsageError("Give only one of --kept, --csv, --delete-command and --json.")
    opened = as_review(opener(dataset), review)
    if clear_stale:
        _clear_stale(opened)
    if adopt:
        say(f"Adopted the publisher's verdicts on {pluralize(len(opened.adopt()), 'episode')}.")
    if move_notes:
        backup = opened.move_notes()
        moved = f"Moved the notes to {opened.notes_path}. The file as it was is kept as {backup}"
        say(moved if backup else "No notes of yours lie in the dataset.")
    if not (kept or as_csv or delete_command):
        show_marks(opened, opened.marks.values(), as_json)
        if not as_json:
            _show_mark_table(opened.published.values(), "The publisher's, not applied")
            _show_mark_table(opened.stale, "Stale, under the ids that they had")
            say(repr(opened)[1:-1] + (f", in {opened.path}" if opened.marks else ""))
        return
    if as_csv:
        click.echo(opened.to_csv().encode(), nl=False)
    else:
        show(str(opened.kept) if kept else handover.delete_command(opened))
    show_findings(
        [*opened.findings, *(() if as_csv else handover.warn_of_lost_edits(opened.marks.values()))], err=True
    )
    if delete_command:
        say("It rebuilds stats.json its own way, so run `robolens norm` on its output.")


def show_marks(review: "Review", marks: Collection["Mark"], as_json: bool) -> None:
    """`marks` as a table or as JSON, and the review's findings."""
    show_findings(review.findings, err=True)
    if as_json:
        show_json(
            {
                "marks": [mark.to_dict() for mark in marks],
                "kept": None if review.unresolved else review.kept,
                "stale": [mark.to_dict() for mark in review.stale],
                "published": [mark.to_dict() for mark in review.published.values()],
                "path": review.path,
                "findings": review.findings,
            }
        )
    else:
        _show_mark_table(marks)


def _show_mark_table(marks: Collection["Mark"], title: str = "") -> None:
    from robolens.verdicts.marks import marks_table

    if marks:
        show_table(*marks_table(marks), title)


def _clear_stale(review: "Review") -> None:
    from robolens.verdicts.marks import marks_text

    stale, lines = review.stale, sum(map(len, review.log.verdicts.damaged.values()))
    review.clear_stale()
    for mark in stale:
        say(f"Set aside, from what was {marks_text({mark.episode: mark})}")
    if lines:
        say(f"Set aside {pluralize(lines, 'unreadable line')}.")
