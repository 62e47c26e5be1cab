"""`robolens marks`"""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robolens.cli.options import Opener, dataset_options, json_option, review_option
from robolens.cli.output import say, show, show_findings, show_json, show_table
from robolens.display import trim_text

if TYPE_CHECKING:
    from robolens.verdicts.records import Mark
    from robolens.verdicts.store import Review


@click.command("marks")
@click.argument("dataset")
@click.option("--kept", is_flag=True, help="Print the ids of all episodes not marked drop, as a list.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the verdicts as CSV.")
@click.option("--delete-command", is_flag=True, help="Print LeRobot's command for deleting the dropped ones.")
@click.option("--clear-stale", is_flag=True, help="Withdraw the verdicts that match no episode any more.")
@review_option
@json_option
@dataset_options
def command(
    dataset: str,
    kept: bool,
    as_csv: bool,
    delete_command: bool,
    clear_stale: bool,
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
        opened.clear_stale()
    if not (kept or as_csv or delete_command):
        show_marks(opened, opened.marks.values(), as_json)
        if not as_json:
            say(repr(opened)[1:-1] + (f", in {opened.path}" if opened.marks else ""))
        return
    if as_csv:
        click.echo(opened.to_csv().encode(), nl=False)
    else:
        show(str(opened.kept) if kept else handover.delete_command(opened.dataset, opened.dropped))
    show_findings(
        [*opened.findings, *(() if as_csv else handover.trims_lost(opened.marks.values()))], err=True
    )
    if delete_command:
        say("It rebuilds stats.json its own way, so run `robolens norm` on its output.")


def show_marks(review: "Review", marks: Collection["Mark"], as_json: bool) -> None:
    """`marks` as a table or as JSON, and what is amiss with the review."""
    show_findings(review.findings, err=True)
    if as_json:
        listed, stale = [vars(mark) for mark in marks], [vars(mark) for mark in review.stale]
        show_json(
            {
                "marks": listed,
                "kept": review.kept,
                "stale": stale,
                "path": review.path,
                "findings": review.findings,
            }
        )
    elif marks:
        rows = ([m.episode, m.verdict, trim_text(m.trim), m.note] for m in marks)
        show_table(["episode", "verdict", "trim", "note"], rows)
