"""`robolens check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from robolens.cli.check_pack import pack_options, show_pack_report
from robolens.cli.options import (
    PATH,
    Opener,
    dataset_options,
    embodiment_option,
    json_option,
    running_options,
)
from robolens.cli.output import say, show, show_findings, show_json
from robolens.findings import SEVERITIES, Findings, backup_notes

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset


@click.command("check")
@click.argument("names", metavar="DATASET...", nargs=-1, required=True)
@click.option("--deep", is_flag=True, help="Also decode every picture; of a pack, open every sample.")
@click.option(
    "--trainer",
    type=click.Choice(["lerobot", "gr00t", "openpi"], case_sensitive=False),
    help="Count what this trainer will refuse as an error.",
)
@click.option("--html", type=PATH, metavar="FILE", help="Also write a report to send to a colleague.")
@embodiment_option
@json_option
@pack_options
@dataset_options
@running_options
def command(
    names: tuple[str, ...],
    deep: bool,
    trainer: str | None,
    html: Path | None,
    embodiment: str | None,
    as_json: bool,
    pack_checker: Any,
    opener: Opener,
) -> None:
    """Check that datasets, raw recordings or training packs are sound.

    Compares metadata, rows, videos and stored statistics, and says what to do about each finding.
    Exits 1 if any is an error.
    """
    from robolens.checks.check import check

    datasets = [opener(name) for name in names]
    if html:
        from robolens.report.page import require_report_path

        require_report_path(html, datasets)
    results: dict[Dataset, Findings] = {}
    for dataset in datasets:
        if dataset.format != "pack" or trainer:
            results[dataset] = check(dataset, deep=deep, embodiment=embodiment, trainer=trainer)
            if not as_json:
                _show(dataset, results[dataset], deep, first=len(results) == 1)
    together = Findings()
    if packs := [dataset for dataset in datasets if dataset not in results]:
        by_default = click.get_current_context().get_parameter_source("samples") is ParameterSource.DEFAULT
        report = pack_checker(packs, samples=0) if deep and by_default else pack_checker(packs)
        results |= {pack: each.findings for pack, each in zip(packs, report.packs, strict=True)}
        own = {finding for pack in packs for finding in results[pack]}
        together = Findings(finding for finding in report.findings if finding not in own)
        if not as_json:
            show_pack_report(report)
    if html:
        from robolens.report.page import write_report

        sections = [(d, Findings([*results[d], *(together if d in packs else ())])) for d in datasets]
        written = write_report(html, sections, deep=deep, embodiment=embodiment)
        say(f"Wrote {html}.")
        show_findings(backup_notes(written), err=True)
    ok = together.ok and all(findings.ok for findings in results.values())
    if as_json:
        found = [{**each.to_dict(), "dataset": d.name} for d in datasets for each in results[d]]
        found += [each.to_dict() for each in together]
        found.sort(key=lambda each: SEVERITIES.index(each["severity"]))
        summaries = [
            {"name": d.name, "path": d.root, "format": d.format, "ok": results[d].ok} for d in datasets
        ]
        show_json({"ok": ok, "datasets": summaries, "findings": found})
    click.get_current_context().exit(0 if ok else 1)


def _show(dataset: "Dataset", findings: Findings, deep: bool, first: bool) -> None:
    if not first:
        show()
    show(repr(dataset).removeprefix("<Dataset ").removesuffix(">"), bold=True)
    show_findings(findings)
    show(f"{findings.tally}.", bold=True, color="green" if findings.ok else "red")
    if dataset.cameras and not deep:
        say("The pictures were not decoded. --deep looks for frozen, black and late ones.")
