"""`robolens explore`, and the same page under `panel serve`."""

import atexit
import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from contextvars import copy_context
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import (
    Command,
    Opener,
    dataset_options,
    embodiment_option,
    review_option,
    running_options,
)
from robolens.cli.output import say
from robolens.cli.progress import ProgressBar
from robolens.errors import RobolensError

if TYPE_CHECKING:
    from robolens.app.server import ServerOptions


def _shared_options(command: Command) -> Command:
    options: list[Callable[[Command], Command]] = [
        click.argument("datasets", nargs=-1, metavar="[DATASET]..."),
        embodiment_option,
        review_option,
        click.option("--read-only", is_flag=True, help="Turn off every write."),
        click.option(
            "--folder",
            "folders",
            multiple=True,
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            metavar="DIR",
            help="Also let the page open and write the files in this folder.",
        ),
        click.option("--allow-remote", is_flag=True, help="Serve visitors from other machines."),
        dataset_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("explore")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="[default: 5006, or the next free]")
@click.option(
    "--origin",
    "origins",
    multiple=True,
    metavar="HOST[:PORT]",
    help="Another address that browsers reach it at, as through a tunnel to another port.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@_shared_options
@running_options
def command(port: int | None, origins: tuple[str, ...], no_browser: bool, **options: Any) -> None:
    """Open the explorer in a browser: on each DATASET, or on the synthetic demo.

    The side bar can also take several as one. It listens on this machine only.
    The page opens datasets under those named here, the working directory and the LeRobot cache.
    """
    server_options = _server_options(**options)
    from robolens.app.server import serve

    serve(
        server_options,
        port=port,
        origins=origins,
        browser=not no_browser,
        announce=lambda address: say(f"The explorer is at {address} (Ctrl+C stops it)"),
    )


def served_page(arguments: Sequence[str]) -> Any:
    """One visitor's page under `panel serve`, given what follows `--args`."""
    from robolens.app.server import explorer_page, message_page

    try:
        return explorer_page(_served_options(tuple(arguments)))
    except click.ClickException as error:
        return message_page(f"The arguments after --args are wrong. {error.format_message()}")
    except RobolensError as error:
        return message_page(str(error))


@cache
def _served_options(arguments: tuple[str, ...]) -> "ServerOptions":
    return _served.main(arguments, "explorer.py", standalone_mode=False)


@click.command(add_help_option=False)
@click.option("--workers", type=int)
@click.option("--memory")
@click.option("--scheduler")
@_shared_options
def _served(
    workers: int | None, memory: str | None, scheduler: str | None, **options: Any
) -> "ServerOptions":
    from robolens.parallel import running

    # The settings, and a Dask client with them, last as long as the server does.
    context, stack = copy_context(), ExitStack()
    atexit.register(context.run, stack.close)
    context.run(stack.enter_context, running(workers=workers, memory=memory, scheduler=scheduler))
    try:
        return context.run(_server_options, **options)
    except RobolensError as error:
        options.update(datasets=(), embodiment=None, review=None)
        return replace(
            context.run(_server_options, **options), problem=f"{error} The synthetic demo is shown instead."
        )


def _server_options(
    opener: Opener,
    datasets: tuple[str, ...],
    embodiment: str | None,
    review: Path | None,
    read_only: bool,
    folders: tuple[Path, ...],
    allow_remote: bool,
) -> "ServerOptions":
    from robolens.app.access import Access
    from robolens.app.catalog import DatasetCatalog
    from robolens.app.head_start import start_ranking
    from robolens.files import typed_path
    from robolens.formats.opening import download_folder, open_dataset
    from robolens.parallel import running, settings
    from robolens.registry import plugins

    plugins()  # loads them now, so that a wrong path is refused before the first visitor comes
    if review and len(datasets) > 1:
        raise RobolensError("--review holds the verdicts of one dataset. Name only that one.")
    if datasets:
        opened = [opener(name) for name in datasets]
    else:
        from robolens.demo import cached_demo

        with closing(ProgressBar()) as bar, running(progress=bar):  # `panel serve` has no bar of its own
            opened = [open_dataset(cached_demo(say))]
    allowed = (*(folder.absolute() for folder in folders), Path.cwd(), download_folder())
    catalog = DatasetCatalog(opened, Access(allowed, read_only), review is not None)
    if embodiment is not None:
        from robolens.embodiments.loading import load_embodiment

        load_embodiment(opened[0], embodiment)  # a wrong one is refused at once
    if not read_only:  # its result comes through the cache
        start_ranking(opened[0], embodiment)
    # Importing Panel makes many objects and no garbage: collecting meanwhile costs a tenth of the start.
    gc.disable()
    try:
        from robolens.app.server import ServerOptions
    finally:
        gc.enable()
    return ServerOptions(
        catalog, settings(), embodiment, review and typed_path(review).absolute(), allow_remote
    )
