"""`robolens plugins`."""

import sys

import click

from robolens.cli.options import json_option
from robolens.cli.output import show_findings, show_json, show_table


@click.command("plugins")
@json_option
def command(as_json: bool) -> None:
    """List the formats, checks and signals: robolens' own, and those of plug-ins.

    The exit status is 1 if a plug-in could not be loaded.
    """
    from robolens.datasets.check import Check
    from robolens.formats.format import Format
    from robolens.ranking.signal import Signal
    from robolens.registry import load_failures, registered

    header = ["kind", "name", "source", "label"]
    rows = [
        [each.kind, each.name, "robolens" if each.is_built_in else type(each).__module__, each.label]
        for each in (*registered(Format), *registered(Check), *registered(Signal))
    ]
    failures = load_failures()
    if as_json:
        show_json({"plugins": [dict(zip(header, row, strict=True)) for row in rows], "findings": failures})
    else:
        show_table(header, rows)
        show_findings(failures, err=True)
    sys.exit(1 if failures else 0)
