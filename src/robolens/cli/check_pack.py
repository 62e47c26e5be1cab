"""The part of `robolens check` that is about training packs."""

from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import Command
from robolens.cli.output import show, show_findings
from robolens.display import counted

if TYPE_CHECKING:
    from robolens.formats.webdataset.checks.result import PackReport

_OPTIONS = {
    "samples": (300, 0, "samples to open, drawn from all shards; 0 for every one."),
    "batches": (2, 0, "batches to make of all the packs together; 0 for none."),
    "batch_size": (8, 1, "samples in a batch."),
    "max_state_dim": (256, 1, "the width to which the trainer pads the state."),
    "max_action_dim": (64, 1, "the width to which the trainer pads the action."),
}


def pack_options(command: Command) -> Command:
    """Add the options for packs. The command gets `pack_checker`, to call once with all of its packs."""

    @wraps(command)
    def with_checker(**given: Any) -> Any:
        settings = {name: given.pop(name) for name in _OPTIONS}
        return command(pack_checker=partial(_check, **settings), **given)

    decorated: Command = with_checker
    for name, (default, least, text) in reversed(_OPTIONS.items()):
        flag, kind = f"--{name.replace('_', '-')}", click.IntRange(min=least)
        option = click.option(
            flag, type=kind, default=default, show_default=True, metavar="N", help=f"Packs: {text}"
        )
        decorated = option(decorated)
    return decorated


def show_pack_report(report: "PackReport") -> None:
    """One line for each pack with its findings beneath, and then the batches."""
    for pack in report.packs:
        facts = (
            f"{counted(pack.shards, 'shard')}, {counted(pack.samples, 'sample')} ({pack.checked:,} opened)"
        )
        if widths := pack.widths:
            facts += f", state {widths.state}, action {widths.action}, chunk {widths.chunk}"
        ok = pack.findings.ok
        show(f"[{'OK ' if ok else 'FAIL'}] {pack.root}: {facts}", color="green" if ok else "red")
        show_findings(pack.findings)
    show_findings(report.mixing)
    if report.batches and report.mixing.ok:
        made = f"{counted(report.batches, 'batch', 'batches')} of {report.batch_size}"
        show(f"Made {made} from {counted(len(report.packs), 'pack')}, as the trainer takes them.")


def _check(packs: Any, **settings: int) -> "PackReport":
    from robolens.formats.webdataset.checks.check import check_packs

    return check_packs(packs, **settings)
