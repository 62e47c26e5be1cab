"""The `robolens` command. Each subcommand is the function `command` of a module here."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from robolens.cli.output import say
from robolens.errors import RobolensError
from robolens.version import __version__

# Summaries stand here so that --help imports none of the modules.
_COMMANDS = {
    "explore": "Open the explorer in a browser.",
    "demo": "Write the synthetic demo dataset.",
    "info": "Show what a dataset holds.",
    "stats": "Compute exact statistics.",
    "embodiment": "Show which columns mean what, or write a trainer's files for it.",
    "norm": "Write or check a trainer's normalisation files.",
    "mse": "Rank episodes by the gap between state and action.",
    "rank": "Rank episodes by how suspicious they are, with reasons.",
    "check": "Check that a dataset or a training pack is sound.",
    "verify": "Compare a converted dataset with its raw recording.",
    "compare": "Say how two datasets, tasks or sessions differ.",
    "mark": "Keep, drop or trim episodes.",
    "marks": "List the verdicts.",
    "export": "Write a cleaned, edited or converted copy.",
    "merge": "Write one dataset from several.",
    "split": "Write a training and a validation set.",
    "plugins": "List the formats, checks and signals, with those of plug-ins.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. Choose from: {', '.join(_COMMANDS)}.")
        return import_module(f"robolens.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # a console may lack a task's script
        try:
            return super().invoke(ctx)
        except RobolensError as error:
            say(f"Error: {error}", color="red")
        except MemoryError:
            say("Error: Out of memory. Give a smaller --memory, or fewer episodes or features.", color="red")
        except KeyboardInterrupt:
            ctx.exit(130)
        raise click.exceptions.Exit(2)


@click.group("robolens", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="robolens")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A Python file that registers signals, checks or formats. It may be repeated.",
)
def main(plugins: tuple[Path, ...]) -> None:
    """Look into a robot dataset before you train on it.

    DATASET is a path or a repo id. Exit status: 0 when all is well, 1 for an error finding,
    2 when the command could not run.
    """
    if plugins:
        from robolens.registry import PLUGIN_FILES

        files = [os.environ.get(PLUGIN_FILES, ""), *map(str, plugins)]
        os.environ[PLUGIN_FILES] = os.pathsep.join(filter(None, files))
