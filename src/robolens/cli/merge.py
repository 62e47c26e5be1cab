"""`robolens merge`"""

from pathlib import Path
from typing import Any

import click

from robolens.cli.copy_options import copy_options
from robolens.cli.export import show_copy
from robolens.cli.options import PATH, Opener


@click.command("merge")
@click.argument("datasets", nargs=-1, required=True, metavar="A B...")
@click.argument("out", type=PATH)
@copy_options
def command(datasets: tuple[str, ...], out: Path, as_json: bool, opener: Opener, **options: Any) -> None:
    """Write one LeRobot dataset from several into the new folder OUT, in the order given.

    Dimensions are matched by name and tasks by text, and each source's verdicts are applied. The sources are
    never changed. Another calibration, swapped cameras or a duplicate across them needs --accept.
    """
    from robolens.export.exporting import merge_datasets

    if len(datasets) < 2:
        raise click.UsageError("Name two or more datasets, and then the new folder.")
    show_copy(merge_datasets([opener(name) for name in datasets], out, **options), as_json)
