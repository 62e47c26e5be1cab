"""A copy in two halves: `plan_export` checks everything and writes nothing, and `write_export` writes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from robolens.acceptance import accepted_checks, require_accepted
from robolens.datasets.check import Check, CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, in_dataset
from robolens.datasets.edited import Edits, editable_features
from robolens.datasets.fingerprint import ChangeGuard
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError, unknown
from robolens.export.content import CopyContent, select_content
from robolens.export.hidden_faults import ACCEPTABLE, UNREADABLE_ROWS, find_hidden_faults
from robolens.export.mixing import MIXING_FAULTS, mixing_findings
from robolens.export.resampling import UNKNOWN_CONTROL
from robolens.export.results import Exported, Merged, Split
from robolens.export.splitting import SplitRequest, split_content, split_findings
from robolens.export.statistics import ExactStatistics
from robolens.files import is_inside, require_empty, staged_folder, typed_path
from robolens.findings import Finding, Findings
from robolens.formats.checking import checks_of_format
from robolens.formats.format import default_output_format, format_that_writes, writable_formats
from robolens.formats.outputs import refuse_dataset_folder
from robolens.formats.writer import CopySource, Writer
from robolens.registry import built_in
from robolens.verdicts.copying import copy_verdicts

_ACCEPTED = "You accepted this. The copy records it, and `check` on the copy reports it in a note."
_PARTIAL_FLAGS = dict.fromkeys(UNREADABLE_ROWS, "--allow-partial")


@dataclass(frozen=True)
class _Part:
    """One dataset to write. `sources` has each of its sources by the index that it has in the content."""

    dataset: Dataset
    sources: Mapping[int, CopySource]
    writer: Writer


@dataclass(frozen=True)
class ExportPlan:
    """A copy that has been checked and is not yet written.

    Attributes:
        parts: By the name of each one's folder in `out`. Without a `split` there is one, with no name.
        guard: It holds the sources' files to their state when the plan was made.
        faults: The errors that must be accepted before the copy is written.
        findings: What the verdicts leave out, how the sources differ, and the warnings that the copy hides.
    """

    content: CopyContent
    split: SplitRequest | None
    parts: Mapping[str, _Part]
    out: Path
    format: str
    guard: ChangeGuard
    faults: Findings
    findings: Sequence[Finding]


def plan_export(
    datasets: Sequence[Dataset],
    out: str | os.PathLike[str],
    edits: Edits,
    *,
    format: str | None = None,
    split: SplitRequest | None = None,
    **selection: Any,
) -> ExportPlan:
    """`selection` has the further arguments of `select_content`."""
    out, format = _require_writable(datasets, out, format)
    guard = ChangeGuard(*datasets, every_file=True)
    with guard.explaining_errors():
        content = select_content(datasets, edits, **selection)
        findings, ids = list(content.findings), {"": tuple(content.dataset.episodes)}
        if split:
            ids, strata = split_content(content, split)
            findings += split_findings(strata, ids)
        parts = {name: _plan_part(content, own, format) for name, own in ids.items()}
        of_source = [list(each.faults) for each in content.sources]
        for at, each in mixing_findings(content):
            of_source[at].append(each)
        faults: list[Finding] = []
        for at, (source, found) in enumerate(zip(content.sources, of_source, strict=True)):
            kept = source.kept.selection
            copies = [part.sources[at] for part in parts.values() if at in part.sources]
            whole = (
                copies[0]
                if len(copies) == 1
                else replace(
                    copies[0], selection=kept, checks=_checks(copies[0].dataset, kept, copies[0].checks.keys)
                )
            )
            found = [*find_hidden_faults(whole, content.expects_all), *found]
            found = list(in_dataset(found, source.stored.name)) if len(content.sources) > 1 else found
            errors = [each for each in found if each.severity == "error"]
            for copy in copies:
                copy.faults = errors
            faults += errors
            findings += [each for each in found if each.severity != "error"]
    return ExportPlan(content, split, parts, out, format, guard, Findings(faults), findings)


def write_export(
    plan: ExportPlan, accept: str | Iterable[str] = (), allow_partial: bool = False
) -> Exported | Merged | Split:
    """`accept` must name the check of each of the plan's faults."""
    acceptable = dict.fromkeys(
        [*ACCEPTABLE, *MIXING_FAULTS, UNKNOWN_CONTROL, *(each.check for each in plan.faults)]
    )
    checks = accepted_checks(accept, acceptable).union(UNREADABLE_ROWS if allow_partial else ())
    name = plan.content.dataset.name
    heading = f"A copy of {name} would have these errors, but `check` could no longer see them:"
    with plan.guard.explaining_errors():
        accepted = require_accepted(plan.faults, checks, heading, _PARTIAL_FLAGS)
        findings = [*plan.findings, *(replace(each, remedy=_ACCEPTED, action=None) for each in accepted)]
        with staged_folder(plan.out) as folder:
            written = {name: _write_part(plan, name, folder / name) for name in plan.parts}
            plan.guard.confirm()
    if not plan.split:
        return _result(plan, "", [*findings, *written[""]])
    parts = {name: _result(plan, name, found) for name, found in written.items()}
    # What each part leaves behind is said once.
    of_parts = {(each.check, each.dataset, each.text): each for found in written.values() for each in found}
    return Split(
        plan.out,
        parts,
        Findings([*findings, *(replace(each, episodes=(), episode=None) for each in of_parts.values())]),
    )


def _require_writable(
    datasets: Sequence[Dataset], out: str | os.PathLike[str], format: str | None
) -> tuple[Path, str]:
    """The folder and the format of the copy. Raises if either is wrong."""
    out = typed_path(out)
    for stored in (stored for each in datasets for stored in each.stored_datasets):
        if stored.root and is_inside(out, stored.root):
            raise RobolensError(
                f"{out} lies inside {stored.root}, which is never changed. Choose a folder outside."
            )
    version = default_output_format(datasets[0]) if format is None else format.strip().lower()
    if version not in writable_formats():
        raise unknown("format", format, writable_formats())
    refuse_dataset_folder(out)
    require_empty(out)
    return out, version


def _plan_part(content: CopyContent, ids: Sequence[int], format: str) -> _Part:
    dataset, sources, first_id = Subset(content.dataset, ids), {}, 0
    for at, group in groupby(ids, lambda id: content.places[id][0]):
        own, source = list(group), content.sources[at]
        stored_ids, trims = tuple(content.places[id][1] for id in own), source.kept.selection.trims
        selection = Selection(stored_ids, {id: trims[id] for id in stored_ids if id in trims})
        features = {each.key: dataset.stored_feature(own[0], each.key) for each in editable_features(dataset)}
        checks = _checks(
            source.stored,
            selection,
            [source.edited.stored_feature(stored_ids[0], key).key for key in source.edited.features],
        )
        sources[at] = CopySource(
            source.stored, selection, first_id, source.edited, features, source.resampled, checks
        )
        first_id += len(own)
    return _Part(dataset, sources, format_that_writes(format).writer(dataset, list(sources.values()), format))


def _checks(stored: Dataset, selection: Selection, keys: Sequence[str]) -> CheckContext:
    checks = [each for each in (*built_in(Check), *checks_of_format(stored)) if each.hidden_by_copy]
    return CheckContext(stored, checks, selection, keys)


def _write_part(plan: ExportPlan, name: str, folder: Path) -> list[Finding]:
    part, content = plan.parts[name], plan.content
    logs = {at: log for at in part.sources if (log := content.sources[at].log)}
    private_files = [
        log.location.shared for log in logs.values() if log.location.shared and not log.location.private
    ]
    settings: dict[str, object] = (
        {"edits": edits} if (edits := {k: v for k, v in vars(content.edits).items() if v}) else {}
    )
    settings |= (
        {"split": {"part": name, **vars(plan.split), "of": content.dataset.cache_key[:16]}}
        if plan.split
        else {}
    )
    folder.mkdir(exist_ok=True)
    findings = part.writer.write(folder, ExactStatistics(), private_files, settings)
    copy = format_that_writes(plan.format).open(folder)
    return findings + [
        each for at, log in logs.items() for each in copy_verdicts(log, part.sources[at], copy)
    ]


def _result(plan: ExportPlan, name: str, findings: Sequence[Finding]) -> Exported | Merged:
    part, sources = plan.parts[name], plan.content.sources
    written = (plan.out / name, plan.format, part.dataset.frames, Findings(findings), part.writer.record_file)
    if len(plan.content.selections) > 1:
        return Merged(*written, {each.dataset.name: each.new_ids for each in part.sources.values()})
    episodes = {
        given: source.new_ids[id]
        for at, source in part.sources.items()
        for id, given in zip(sources[at].kept.episodes, sources[at].given_ids, strict=True)
        if id in source.new_ids
    }
    return Exported(
        *written,
        episodes,
        {id: trim for id, trim in plan.content.selections[0].trims.items() if id in episodes},
    )
