"""`robolens check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robolens import limits
from robolens.cli.options import (
    PATH,
    Command,
    Opener,
    dataset_options,
    embodiment_option,
    json_option,
    review_option,
    running_options,
)
from robolens.cli.output import say, show, show_findings, show_json
from robolens.findings import SEVERITIES, Findings, backup_notes

if TYPE_CHECKING:
    from robolens.datasets.check import CheckResult


def _pack_option(flag: str, text: str, least: int = 1, most: int | None = limits.DIMENSIONS) -> Command:
    return click.option(flag, type=click.IntRange(least, most), metavar="N", help=f"Packs: {text}")


@click.command("check")
@click.argument("names", metavar="DATASET...", nargs=-1, required=True)
@click.option("--deep", is_flag=True, help="Also decode every picture; of a pack, open every sample.")
@click.option(
    "--trainer",
    type=click.Choice(["lerobot", "gr00t", "openpi"], case_sensitive=False),
    help="Count what this trainer will refuse as an error.",
)
@click.option("--html", type=PATH, metavar="FILE", help="Also write a report to send to a colleague.")
@click.option("--notes", is_flag=True, help="Put your private notes into the report too.")
@review_option
@embodiment_option
@json_option
@_pack_option("--samples", "samples to open, from all shards; 0 for every one.  [default: 300]", 0, None)
@_pack_option("--batches", "batches to make of all the packs together; 0 for none.  [default: 2]", 0, None)
@_pack_option("--batch-size", "samples in a batch.  [default: 8]")
@_pack_option("--max-state-dim", "the width to which the trainer pads the state.  [default: 256]")
@_pack_option("--max-action-dim", "the width to which the trainer pads the action.  [default: 64]")
@dataset_options
@running_options
def command(
    names: tuple[str, ...],
    deep: bool,
    trainer: str | None,
    html: Path | None,
    notes: bool,
    review: Path | None,
    embodiment: str | None,
    as_json: bool,
    opener: Opener,
    **flags: int | None,
) -> None:
    """Check that datasets, raw recordings or training packs are sound.

    Compares metadata, rows, videos and stored statistics, and says what to do about each finding.
    Exits 1 if any is an error.
    """
    from robolens.checks.runner import check_datasets
    from robolens.formats.opening import open_datasets

    if (notes or review) and not html:
        raise click.UsageError("--notes and --review are about the report. Give --html FILE too.")
    datasets = open_datasets([opener(name) for name in names], review)
    if html:
        from robolens.report.page import require_report_path

        require_report_path(html, datasets, notes)
    options = {name: value for name, value in flags.items() if value is not None}
    results: list[CheckResult] = []
    for result in check_datasets(datasets, deep, embodiment, trainer, options):
        if not as_json:
            _show(result, deep, trainer, first=not results)
        results.append(result)
    own = [(each.dataset, each.findings) for each in results if each.dataset]
    together = [finding for each in results if not each.dataset for finding in each.findings]
    if html:
        from robolens.report.page import write_report

        sections = [(d, found if d.has_episodes else Findings([*found, *together])) for d, found in own]
        written = write_report(html, sections, deep=deep, embodiment=embodiment, review=review, notes=notes)
        say(f"Wrote {html}.")
        show_findings(backup_notes(written), err=True)
    ok = all(each.findings.ok for each in results)
    if as_json:
        findings = [{**each.to_dict(), "dataset": d.name} for d, found in own for each in found]
        findings += [each.to_dict() for each in together]
        findings.sort(key=lambda each: SEVERITIES.index(each["severity"]))
        summaries = [{"name": d.name, "path": d.root, "format": d.format, "ok": found.ok} for d, found in own]
        show_json({"ok": ok, "datasets": summaries, "findings": findings})
    click.get_current_context().exit(0 if ok else 1)


def _show(result: "CheckResult", deep: bool, trainer: str | None, first: bool) -> None:
    dataset, findings, color = result.dataset, result.findings, "green" if result.findings.ok else "red"
    if dataset is None:
        show_findings(findings)
        if result.summary:
            show(result.summary)
    elif result.summary:
        show(f"[{'OK ' if findings.ok else 'FAIL'}] {dataset.root}: {result.summary}", color=color)
        show_findings(findings, dataset=dataset.name)
    else:
        if not first:
            show()
        show(repr(dataset).removeprefix("<Dataset ").removesuffix(">"), bold=True)
        show_findings(findings, dataset=dataset.name)
        show(f"{findings.tally}{f' for {trainer}' if trainer else ''}.", bold=True, color=color)
        if dataset.cameras and not deep:
            say("The pictures were not decoded. --deep looks for frozen, black and late ones.")
