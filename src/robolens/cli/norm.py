"""`robolens norm`."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli import options
from robolens.cli.output import show, show_findings, show_json

if TYPE_CHECKING:
    from robolens.trainers.result import Norms

_datasets = click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
_state_key = click.option("--state-key", metavar="KEY", help="The state's feature, if not the usual one.")
_action_key = click.option("--action-key", metavar="KEY", help="The action's feature, if not the usual one.")


def _output_dir(required: bool) -> Callable[[options.Command], options.Command]:
    text = "The folder to write in" + ("." if required else ", instead of the dataset's meta/.")
    return click.option("--output-dir", type=options.PATH, metavar="DIR", required=required, help=text)


def _reported(trainer: Callable[..., "Norms"]) -> options.Command:
    """Add what all four take, and report the result."""

    @click.option("--check", is_flag=True, help="Write nothing: compare the stored files with the frames.")
    @click.option("--allow-partial", is_flag=True, help="Go on without unreadable files, NaN and infinity.")
    @click.option("--accept", multiple=True, metavar="CHECK", help="Go on in spite of this fault.")
    @click.option("--replace", is_flag=True, help="Write over statistics of other settings or datasets.")
    @click.option("--all", "everything", is_flag=True, help="Describe every row.  [default]")
    @click.option("--kept", is_flag=True, help="Leave out dropped episodes, for a trainer that skips them.")
    @options.review_option
    @options.json_option
    @options.dataset_options
    @options.running_options
    @wraps(trainer)
    def run(as_json: bool, **given: Any) -> None:
        norms = trainer(**given)
        if as_json:
            show_json({"written": norms.written, "unchanged": norms.unchanged, "findings": norms.findings})
        else:
            _show(norms, given["check"])
        raise SystemExit(int(given["check"] and not norms.findings.ok))

    return run


def _show(norms: "Norms", check: bool) -> None:
    # A remedy that several findings in a row share stands once, under the last.
    remedies = [finding.remedy for finding in norms.findings[1:]]
    shown = zip_longest(norms.findings, remedies)
    show_findings(replace(each, remedy=None) if each.remedy == later else each for each, later in shown)
    if norms.findings:
        show()
    wrong = {finding.path for finding in norms.findings if finding.severity == "error"}
    for path in norms.written:
        show(f"Wrote {path}", color="green")
    for path in norms.unchanged:
        if str(path) in wrong:
            show(f"{path} is not fit to train with.", color="red")
        else:
            show(f"{path} {'agrees with the frames' if check else 'is up to date'}.", color="green")


@click.group("norm")
def command() -> None:
    """Write or check a trainer's normalisation files.

    They describe every row, as the trainer reads it, whatever the verdicts say. With --check, exit status 1
    means that an entry is missing or stale, or off by more than 1% of its dimension's range.
    """


@command.command("gr00t")
@click.argument("dataset", required=False)
@click.option("--dataset-path", "--dataset_path", metavar="DATASET", help="The same as DATASET.")
@click.option("--embodiment-tag", "--embodiment_tag", "tag", metavar="TAG", help="Its name or its value.")
@click.option(
    "--modality-config-path",
    "--modality_config_path",
    "config",
    type=options.PATH,
    metavar="FILE",
    help="A Python file that registers the tag's config. It is run.",
)
@click.option("--embodiment", metavar="TAG|FILE", help="A tag, a config file or a saved embodiment.")
@click.option("--max-episodes", type=int, metavar="N", help="Relative statistics of the first N only.")
@_output_dir(required=False)
@_reported
def gr00t(dataset: str | None, dataset_path: str | None, opener: options.Opener, **given: Any) -> "Norms":
    """GR00T's meta/stats.json and meta/relative_stats.json."""
    from robolens.trainers.gr00t.files import norm_gr00t

    if (dataset is None) == (dataset_path is None):
        raise click.UsageError("Name one dataset, either as DATASET or with --dataset-path.")
    return norm_gr00t(opener(dataset or dataset_path), **given)


@command.command("lerobot")
@click.argument("dataset")
@click.option("--relative", is_flag=True, help="Describe action windows less their first state.")
@click.option("--horizon", type=int, metavar="N", help="The policy's chunk_size, for --relative.")
@click.option(
    "--exclude",
    multiple=True,
    metavar="WORDS",
    help='Dimensions whose names hold one of these stay absolute; "" for none.  [default: gripper]',
)
@options.embodiment_option
@_output_dir(required=False)
@_reported
def lerobot(dataset: str, exclude: tuple[str, ...], opener: options.Opener, **given: Any) -> "Norms":
    """LeRobot's meta/stats.json."""
    from robolens.trainers.lerobot import norm_lerobot

    return norm_lerobot(opener(dataset), exclude=exclude or None, **given)


@command.command("openpi")
@_datasets
@click.option("--horizon", type=int, metavar="N", required=True, help="The actions in a window.")
@click.option("--delta-mask", metavar="RUNS", help="Subtract the state: 6,-1 is six dimensions on, one off.")
@_output_dir(required=True)
@_state_key
@_action_key
@options.embodiment_option
@_reported
def openpi(datasets: tuple[str, ...], output_dir: Path, opener: options.Opener, **given: Any) -> "Norms":
    """openpi's norm_stats.json, pooled over every DATASET."""
    from robolens.trainers.openpi import norm_openpi

    return norm_openpi([opener(name) for name in datasets], output_dir, **given)


@command.command("wallx")
@_datasets
@click.option("--keys", type=options.PATH, metavar="FILE", help="The slices, else the embodiment's groups.")
@click.option("--repo-id", metavar="NAME", help="The name to store one dataset under, if not its own.")
@_output_dir(required=True)
@_state_key
@_action_key
@options.embodiment_option
@_reported
def wallx(datasets: tuple[str, ...], output_dir: Path, opener: options.Opener, **given: Any) -> "Norms":
    """wall-x's NAME_norm_stats.json and all_robots_action_stats.json, for each DATASET."""
    from robolens.trainers.wallx import norm_wallx

    return norm_wallx([opener(name) for name in datasets], output_dir, **given)
