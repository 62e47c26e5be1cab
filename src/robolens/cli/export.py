"""`robolens export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.copy_options import copy_options, episodes_option
from robolens.cli.options import PATH, Opener, review_option
from robolens.cli.output import show, show_findings, show_json

if TYPE_CHECKING:
    from robolens.export.results import Exported, Merged


@click.command("export")
@click.argument("dataset")
@click.argument("out", type=PATH)
@episodes_option
@review_option
@copy_options
def command(dataset: str, out: Path, as_json: bool, opener: Opener, **options: Any) -> None:
    """Write a LeRobot copy of DATASET into the new folder OUT, with your verdicts and edits applied.

    DATASET is LeRobot, HDF5, Zarr, RLDS, ROS bags, a raw recording or a plug-in's format, and is never
    changed. With no verdicts, this only converts the format.
    """
    from robolens.export.exporting import export_dataset

    show_copy(export_dataset(opener(dataset), out, **options), as_json)


def show_copy(copy: "Exported | Merged", as_json: bool) -> None:
    """The findings, and then what was written."""
    show_findings(copy.findings, err=True)
    if as_json:
        show_json(
            {name: getattr(copy, name) for name in ("path", "format", "frames", "episodes", "findings")}
        )
    else:
        show(f"Wrote {copy}. The map from old ids to new is {copy.record_file}.")
