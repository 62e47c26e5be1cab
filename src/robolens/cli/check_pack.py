"""The flags and the output of `robolens check` for training packs."""

from collections.abc import Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import Command
from robolens.cli.output import show, show_findings
from robolens.display import counted

if TYPE_CHECKING:
    from robolens.checks.packs import PackReport
    from robolens.datasets.dataset import Dataset

_OPTIONS = {  # the default, the minimum and the help
    "samples": (300, 0, "samples to open, drawn from all shards; 0 for every one."),
    "batches": (2, 0, "batches to make of all the packs together; 0 for none."),
    "batch_size": (8, 1, "samples in a batch."),
    "max_state_dim": (256, 1, "the width to which the trainer pads the state."),
    "max_action_dim": (64, 1, "the width to which the trainer pads the action."),
}


def pack_options(command: Command) -> Command:
    """Add the flags for packs. The command gets `pack_checker`, to call once with all of its packs."""

    @wraps(command)
    def with_checker(**given: Any) -> Any:
        flags = {name: given.pop(name) for name in _OPTIONS}
        return command(pack_checker=partial(_check_packs, **flags), **given)

    decorated: Command = with_checker
    for name, (default, minimum, text) in reversed(_OPTIONS.items()):
        flag, kind = f"--{name.replace('_', '-')}", click.IntRange(min=minimum)
        option = click.option(
            flag, type=kind, default=default, show_default=True, metavar="N", help=f"Packs: {text}"
        )
        decorated = option(decorated)
    return decorated


def show_pack_report(report: "PackReport") -> None:
    """One line for each pack with its findings beneath it, and then the batches."""
    for pack in report.packs:
        status, color = ("OK ", "green") if pack.findings.ok else ("FAIL", "red")
        show(f"[{status}] {pack.dataset.root or pack.dataset.name}: {pack.description}", color=color)
        show_findings(pack.findings, dataset=pack.dataset.name)
    show_findings(report.batch_findings)
    if report.batches:
        made = f"{counted(report.batches, 'batch', 'batches')} of {report.batch_size}"
        show(f"Made {made} from {counted(len(report.packs), 'pack')}, as the trainer takes them.")


def _check_packs(packs: Sequence["Dataset"], **flags: int) -> "PackReport":
    from robolens.checks.packs import check_packs
    from robolens.datasets.check import PackOptions

    return check_packs(packs, PackOptions(**flags))
