"""The options that `export`, `merge` and `split` share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from robolens.cli.options import Command, all_option, dataset_options, json_option, running_options

episodes_option = click.option("--episodes", metavar="IDS", help="Only these episodes, as in 0-9,12.")


def _repeated(flag: str, name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, name, metavar=metavar, nargs=len(metavar.split()), multiple=True, help=text)


_OPTIONS = [
    click.option(
        "--format",
        metavar="v2.1|v3.0",
        help="The copy's format.  [default: a LeRobot source's own, else v3.0]",
    ),
    _repeated("--camera", "cameras", "KEY", "Only this camera. This and the edits below may be repeated."),
    click.option("--no-videos", is_flag=True, help="Leave out all cameras."),
    _repeated("--rename-task", "rename_tasks", "OLD NEW", "Give a task another text."),
    _repeated("--rename-feature", "rename_features", "OLD NEW", "Give a feature or a camera another key."),
    _repeated("--rename-dimension", "rename_dimensions", "OLD NEW", "Give a dimension another name."),
    _repeated("--drop-feature", "drop_features", "KEY", "Leave out a feature or a camera."),
    _repeated(
        "--drop-dimension", "drop_dimensions", "NAME", "Leave out a dimension: everywhere, or as KEY:NAME."
    ),
    click.option(
        "--resample", type=float, metavar="FPS", help="Put the frames on an even clock, filling gaps."
    ),
    click.option(
        "--embodiment", metavar="TAG|FILE", help="For --resample: what the actions are.  [default: inferred]"
    ),
    click.option("--allow-partial", is_flag=True, help="Go on without rows that cannot be read."),
    _repeated(
        "--accept", "accept", "CHECK", "Go on with an error that the copy would hide. May be repeated."
    ),
    all_option,
    json_option,
    dataset_options,
    running_options,
]


def copy_options(command: Command) -> Command:
    """Add them. Besides `opener` and `as_json`, the command gets the keywords of `export_dataset`."""

    @wraps(command)
    def with_cameras(cameras: tuple[str, ...], no_videos: bool, **rest: Any) -> Any:
        if cameras and no_videos:
            raise click.UsageError("Give --camera or --no-videos, not both.")
        return command(cameras=() if no_videos else cameras or None, **rest)

    decorated: Command = with_cameras
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
