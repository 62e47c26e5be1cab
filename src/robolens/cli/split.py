"""`robolens split`"""

from pathlib import Path
from typing import Any

import click

from robolens.cli.copy_options import copy_options, episodes_option
from robolens.cli.options import PATH, Opener, review_option
from robolens.cli.output import show, show_findings, show_json


@click.command("split")
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.argument("out", type=PATH)
@click.option(
    "--fractions", required=True, metavar="NAME=SHARE,...", help="The parts, as in train=0.9,val=0.1."
)
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="The seed of the choice.")
@episodes_option
@review_option
@copy_options
def command(datasets: tuple[str, ...], out: Path, as_json: bool, opener: Opener, **options: Any) -> None:
    """Write a LeRobot dataset for each part into the new folder OUT, such as OUT/train and OUT/val.

    The parts are balanced by task and session, and duplicates stay on one side. Several datasets are merged
    on the way. No source is changed.
    """
    from robolens.export.exporting import split_dataset

    split = split_dataset([opener(name) for name in datasets], out, **options)
    show_findings(split.findings, err=True)
    if as_json:
        parts = {
            name: {"path": each.path, "format": each.format, "frames": each.frames}
            for name, each in split.parts.items()
        }
        show_json(
            {
                "path": split.path,
                "episodes": split.episodes,
                "parts": parts,
                "advice": split.advice,
                "findings": split.findings,
            }
        )
        return
    for part in split.parts.values():
        show(f"Wrote {part}.")
    show("\n".join(["", *split.advice]))
