"""`robolens norm`."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from robolens.cli import options
from robolens.cli.output import show, show_findings, show_json
from robolens.registry import built_in
from robolens.trainers.norm import Norms, run_norm
from robolens.trainers.trainer import Trainer, TrainerOption


def _trainer_command(trainer: Trainer) -> click.Command:
    """`robolens norm NAME`: the trainer's own options, and those that all share."""
    folder = "The folder to write in."
    if trainer.writes_into_dataset:
        folder = "The folder to write in, instead of the dataset's meta/."
    output_dir = TrainerOption("output_dir", "DIR", folder, Path, required=not trainer.writes_into_dataset)
    dataset_path = TrainerOption(
        "dataset_path", "DATASET", "The same as DATASET.", spellings=tuple(trainer.dataset_flags)
    )
    own = [*([dataset_path] if trainer.dataset_flags else []), *trainer.options, output_dir]
    if trainer.takes_several:
        argument = click.Argument(["datasets"], nargs=-1, required=True, metavar="DATASET...")
    else:
        argument = click.Argument(["dataset"], required=not trainer.dataset_flags)

    @click.command(trainer.name, help=type(trainer).__doc__, params=[argument, *map(_click_option, own)])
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
    def run(opener: options.Opener, as_json: bool, **given: Any) -> None:
        names = [*given.pop("datasets", ()), given.pop("dataset", None), given.pop("dataset_path", None)]
        names = [name for name in names if name is not None]
        if trainer.dataset_flags and len(names) != 1:
            raise click.UsageError(f"Name one dataset, either as DATASET or with {trainer.dataset_flags[0]}.")
        given |= {option.name: None for option in trainer.options if given[option.name] == ()}
        norms = run_norm(trainer, [opener(name) for name in names], **given)
        if as_json:
            show_json({"written": norms.written, "unchanged": norms.unchanged, "findings": norms.findings})
        else:
            _show_norms(norms, given["check"])
        raise SystemExit(int(given["check"] and not norms.findings.ok))

    return run


def _click_option(option: TrainerOption) -> click.Option:
    kind: dict[str, Any] = {"type": options.PATH if option.type is Path else option.type}
    return click.Option(
        [*option.flags, option.name],
        metavar=option.metavar,
        help=option.help,
        required=option.required,
        multiple=option.multiple,
        **({"is_flag": True} if option.type is bool else kind),
    )


def _show_norms(norms: Norms, check: bool) -> None:
    # A remedy that several findings in a row share is shown once, under the last.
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


@click.group("norm", commands=[_trainer_command(trainer) for trainer in built_in(Trainer)])
def command() -> None:
    """Write or check a trainer's normalisation files.

    They describe every row, as the trainer reads it, whatever the verdicts say. With --check, exit status 1
    means that an entry is missing or stale, or off by more than 1% of its dimension's range.
    """
