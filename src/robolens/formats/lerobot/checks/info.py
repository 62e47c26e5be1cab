"""The version, path templates, totals and splits in `info.json`, and the other small metadata files."""

import re
from collections.abc import Iterator
from dataclasses import replace

from robolens.datasets.check import CheckContext
from robolens.datasets.modality import modality_findings
from robolens.display import pluralize
from robolens.files import as_int
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.checks import INFO, LeRobotCheck, lerobot_dataset
from robolens.formats.lerobot.export_record import check_record
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.reader import LeRobotDataset


class InfoCheck(LeRobotCheck):
    name, label = "info", "Version, templates and metadata files"
    order = 20

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        yield from _check_version(dataset)
        yield from _check_templates(dataset)
        yield from _check_splits(dataset)
        yield from check_record(dataset.root)
        yield from modality_findings(dataset)


class TotalsCheck(LeRobotCheck):
    name, label, order = "totals", "Totals", 21
    hidden_by_copy = ("wrong_total",)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        # The totals may count the episodes of a lost file, which is reported by itself.
        lost = [entry.length or 0 for id, entry in dataset.listed.items() if id not in dataset.episodes]
        listed_frames = sum(entry.length or 0 for entry in dataset.listed.values())
        for key, found, with_lost, in_table in (
            ("total_episodes", len(dataset.episodes), len(dataset.episodes) + len(lost), len(dataset.listed)),
            ("total_frames", dataset.frames, dataset.frames + sum(lost), listed_frames),
        ):
            if (declared := as_int(dataset.info.get(key))) not in (found, with_lost):
                # If it agrees with the episode table, the difference between that and the rows is the cause.
                causes = ("episode_length", "unlisted_episode") if declared == in_table else ()
                yield replace(
                    _wrong_total(key, "error", declared, "the rows have", found), explained_by=causes
                )
        if dataset.tasks and (declared := as_int(dataset.info.get("total_tasks"))) != len(dataset.tasks):
            yield _wrong_total("total_tasks", "warning", declared, "the task table has", len(dataset.tasks))

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """A total above all known episodes may be the only sign of an incomplete download."""
        dataset = lerobot_dataset(context)
        declared, known = (
            as_int(dataset.info.get("total_episodes")) or 0,
            len({*dataset.listed, *dataset.episodes}),
        )
        if declared > known:
            message = f"{INFO} declares {declared:,} episodes, but the rows and the table have {known:,}."
            remedy = "The copy declares what it has. If the source was downloaded, see that it is complete."
            yield Finding("wrong_total", "warning", message, remedy=remedy)


def _wrong_total(key: str, severity: Severity, declared: int | None, source: str, found: int) -> Finding:
    claim = f"gives no number for {key}" if declared is None else f"declares {key} {declared}"
    message = f"{INFO} {claim}, but {source} {found}."
    return Finding("wrong_total", severity, message, path=INFO, remedy=f'Set "{key}" to {found}.')


def _check_version(dataset: LeRobotDataset) -> Iterator[Finding]:
    label = dataset.info.get("codebase_version")
    if f"v{str(label).strip().lower().removeprefix('v')}" != dataset.format:
        claim = "gives no codebase_version" if label is None else f"says that this is {label!r:.40}"
        yield Finding(
            "version_label",
            "error",
            f"{INFO} {claim}, but the files are laid out as {dataset.format}.",
            path=INFO,
            remedy=f'Set "codebase_version" to "{dataset.format}".',
        )
    if leftovers := dataset.layout.leftovers:
        yield Finding(
            "leftover_layout",
            "warning",
            f"Beside the {dataset.format} rows, {pluralize(len(leftovers), 'file')} of another version "
            f"remain, such as {leftovers[0]}.",
            details=("robolens does not count them.",),
            path=leftovers[0],
            remedy="Move them out of the dataset: a trainer that loads every parquet file counts them twice.",
        )


def _check_templates(dataset: LeRobotDataset) -> Iterator[Finding]:
    used = {"data_path": dataset.layout.data_template}
    if any(feature.dtype == "video" for feature in dataset.features.values()):
        used["video_path"] = dataset.layout.video_template
    for key, template in used.items():
        declared = dataset.info.get(key)
        if not isinstance(declared, str) or safe_path(declared.strip()) != template:
            yield Finding(
                "path_template",
                "error",
                f"{INFO} gives {declared!r:.120} for {key}, which names no {dataset.format} file "
                "inside the dataset.",
                path=INFO,
                remedy=f'Set "{key}" to "{template}", which was used instead.',
            )


def _check_splits(dataset: LeRobotDataset) -> Iterator[Finding]:
    splits = dataset.info.get("splits")
    end = max([*dataset.episodes, *dataset.listed], default=-1) + 1
    for name, span in splits.items() if isinstance(splits, dict) else ():
        if (match := re.fullmatch(r"[0-9]+:([0-9]{1,18})", str(span))) and int(match[1]) > end:
            yield Finding(
                "split_range",
                "note",
                f"The split {name!r} in {INFO} is {span}, but the episodes end at {end - 1}.",
                path=INFO,
                remedy=f"Make it end at {end}, if your trainer goes by splits.",
            )
