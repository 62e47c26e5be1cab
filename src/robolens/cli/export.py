"""`robolens export`"""

from pathlib import Path

import click

from robolens.cli.options import (
    PATH,
    Opener,
    all_option,
    dataset_options,
    json_option,
    review_option,
    running_options,
)
from robolens.cli.output import show, show_findings, show_json


@click.command("export")
@click.argument("dataset")
@click.argument("out", type=PATH)
@click.option(
    "--format", metavar="v2.1|v3.0", help="The copy's format.  [default: a LeRobot source's own, else v3.0]"
)
@click.option("--episodes", metavar="IDS", help="Only these episodes, as in 0-9,12.")
@click.option("--camera", "cameras", metavar="KEY", multiple=True, help="Only this camera. May be repeated.")
@click.option("--no-videos", is_flag=True, help="Leave out all cameras.")
@click.option("--allow-partial", is_flag=True, help="Go on without rows that cannot be read.")
@click.option(
    "--accept",
    metavar="CHECK",
    multiple=True,
    help="Go on with an error that the copy would hide, such as timestamp_gap. May be repeated.",
)
@all_option
@review_option
@json_option
@dataset_options
@running_options
def command(
    dataset: str,
    out: Path,
    format: str | None,
    episodes: str | None,
    cameras: tuple[str, ...],
    no_videos: bool,
    allow_partial: bool,
    accept: tuple[str, ...],
    everything: bool,
    review: Path | None,
    as_json: bool,
    opener: Opener,
) -> None:
    """Write a LeRobot copy of DATASET into the new folder OUT, without what your verdicts drop and trim.

    DATASET is LeRobot, a raw recording or a plug-in's format, and is never changed. With no verdicts,
    this only converts the format.
    """
    from robolens.export.exporting import export_dataset

    if cameras and no_videos:
        raise click.UsageError("Give --camera or --no-videos, not both.")
    exported = export_dataset(
        opener(dataset),
        out,
        format=format,
        episodes=episodes,
        cameras=() if no_videos else cameras or None,
        everything=everything,
        review=review,
        allow_partial=allow_partial,
        accept=accept,
    )
    show_findings(exported.findings, err=True)
    if as_json:
        show_json(
            {name: getattr(exported, name) for name in ("path", "format", "frames", "episodes", "findings")}
        )
    else:
        show(f"Wrote {exported}. The map from old ids to new is {exported.record_file}.")
