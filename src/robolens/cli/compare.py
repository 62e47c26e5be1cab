"""`robolens compare`"""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from robolens.cli import options
from robolens.cli.output import show, show_findings, show_json, show_table
from robolens.display import command_line, pluralize

if TYPE_CHECKING:
    from robolens.comparison.result import Comparison

_SHOWN = 8


@click.command("compare")
@click.argument("dataset", metavar="A")
@click.argument("other", metavar="[B]", required=False)
@click.option("--by", type=click.Choice(["task", "session"], case_sensitive=False), help="Compare within A.")
@click.option("--no-pictures", is_flag=True, help="Do not look at the cameras.")
@options.embodiment_option
@options.all_option
@options.review_option
@options.json_option
@options.dataset_options
@options.running_options
def command(
    dataset: str, other: str | None, no_pictures: bool, as_json: bool, opener: options.Opener, **given: Any
) -> None:
    """Say whether B belongs with A: first what cannot be mixed, then what differs, worst first.

    With --by, each task is compared with the largest, or each session with the first. Nothing is changed.
    Exit status 1 means that the two cannot be mixed as they are.
    """
    from robolens.comparison.compare import compare

    comparison = compare(
        opener(dataset), None if other is None else opener(other), pictures=not no_pictures, **given
    )
    if as_json:
        dimensions = [asdict(each) for each in comparison.dimensions]
        show_json({"ok": comparison.ok, "findings": comparison.findings, "dimensions": dimensions})
    else:
        _show(comparison)
        if other is not None and (flags := comparison.edits.arguments()):
            show(
                "\nTo merge them with those edits:\n"
                f"$ {command_line(['robolens', 'merge', dataset, other, 'OUT', *flags])}"
            )
    sys.exit(0 if comparison.ok else 1)


def _show(comparison: "Comparison") -> None:
    if comparison.pairs:
        show(f"{comparison.title}: {comparison.findings.tally.lower()}", bold=True)
    show_findings(comparison.findings)
    for pair in (pair for pair in comparison.pairs if pair.dimensions):
        listed = pair.dimensions[
            : max(_SHOWN // len(comparison.pairs), 3, sum(bool(d.change) for d in pair.dimensions))
        ]
        rows = [
            [d.feature, d.name, d.mean_a, d.mean_b, d.std_a, d.std_b, f"{d.clipped:7.1%}", d.change]
            for d in listed
        ]
        count = pluralize(len(pair.dimensions), "dimension")
        title = f"A is {pair.first.name} and B is {pair.other.name}: the worst {len(listed)} of {count}"
        show()
        show_table(
            ["feature", "dimension", "mean A", "mean B", "std A", "std B", "clipped", "change"], rows, title
        )
