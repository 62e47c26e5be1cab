"""Options that several commands share."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.output import opened_paths
from robolens.cli.progress import ProgressBar

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset
    from robolens.datasets.open_options import OpenOptions

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
embodiment_option = click.option(
    "--embodiment",
    metavar="TAG|FILE",
    help="A GR00T tag, a GR00T config file or a saved embodiment. Without it, one is inferred.",
)
review_option = click.option(
    "--review", type=PATH, metavar="FILE", help="The file of verdicts, if not the dataset's own."
)
all_option = click.option(
    "--all", "everything", is_flag=True, help="Take dropped episodes and trimmed frames too."
)


class SpacedNumbers(click.Command):
    """Takes `--quantiles 0.1 0.5` as well as `--quantiles 0.1,0.5`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if joined[-2:-1] == ["--quantiles"] and re.fullmatch(r"(0?\.\d+|[01](\.0*)?),?", word):
                joined[-1] += f",{word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


@dataclass(frozen=True)
class Opener:
    """Opens the dataset of a name as the `dataset_options` say."""

    root: Path | None
    revision: str | None
    force_download: bool
    options: "OpenOptions"

    def __call__(self, name: str) -> "Dataset":
        from robolens.formats.opening import open_dataset

        dataset = open_dataset(
            name,
            root=self.root,
            revision=self.revision,
            force_download=self.force_download,
            **self.options.to_dict(),
        )
        path = str(dataset.root) if self.root or self.revision else name
        opened_paths().append((dataset.name, (path, *dataset.open_options.arguments())))
        return dataset


def dataset_options(command: Command) -> Command:
    """Add the options that say where a dataset is. The command gets `opener`, to call with a name."""

    @click.option("--root", type=PATH, metavar="DIR", help="The dataset's own folder, for a repo id.")
    @click.option("--revision", metavar="REV", help="The branch, tag or commit to take from the Hub.")
    @click.option("--force-download", is_flag=True, help="Fetch from the Hub again.")
    @click.option("--fps", type=float, help="A recording's frame rate, or the rate of a ROS bag's clock.")
    @click.option(
        "--use",
        multiple=True,
        metavar="ROLE=NAMES",
        help="A recording's arrays or topics for the state, action, cameras or others. May be repeated.",
    )
    @wraps(command)
    def with_opener(root: Path | None, revision: str | None, force_download: bool, **rest: Any) -> Any:
        from robolens.datasets.open_options import OpenOptions, parse_use

        options = OpenOptions.of(rest.pop("fps"), parse_use(rest.pop("use")))
        return command(opener=Opener(root, revision, force_download, options), **rest)

    return with_opener


def running_options(command: Command) -> Command:
    """Add the options that say how work runs, and run the command under them with a progress bar."""

    @click.option("--workers", type=int, metavar="N", help="Threads.  [default: the cores, up to 8]")
    @click.option("--memory", metavar="SIZE", help="What the work may hold at once, as in 2GB.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    @wraps(command)
    def under_settings(workers: int | None, memory: str | None, scheduler: str | None, **rest: Any) -> Any:
        from robolens.parallel import running

        with (
            closing(ProgressBar()) as bar,
            running(workers=workers, memory=memory, scheduler=scheduler, progress=bar),
        ):
            return command(**rest)

    return under_settings
