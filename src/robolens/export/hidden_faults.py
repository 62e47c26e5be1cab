"""Errors of the kept frames that a copy would keep, but that `check` could no longer see in it.

The copy gets new ids, even timestamps, one picture for each row, and tables that agree with its rows. That
corrects wrong pointers and totals. It does not bring back what was lost, and removes the signs of the loss.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from robolens.datasets.features import BOOKKEEPING
from robolens.export.resampling import without_mended
from robolens.findings import Finding, fold
from robolens.formats.checking import checks_of_format
from robolens.formats.writer import CopySource

UNREADABLE_ROWS = (
    *("missing_file", "damaged_file", "missing_episode", "damaged_episode"),
    *("repeated_episode", "rows_without_episode", "episode_too_long", "array_length"),
)
"""The checks that `--allow-partial` accepts."""
ACCEPTABLE = (
    *("timestamp_gap", "timestamp_reversal", "frame_numbers", "non_finite"),
    *("video_length", "window_overlap", "window_past_end", "damaged_video", "missing_picture"),
    *("episode_length", "unlisted_episode", "unknown_task", "damaged_metadata"),
    *("declared_feature", "missing_column", "file_pointer"),
    *UNREADABLE_ROWS,
)
"""The checks that `--accept` always takes. It also takes any other check that has found a hidden fault."""

# Warnings that `check` cannot give for the copy either. Each remedy says what the copy does.
_WARNING_REMEDIES = {
    "unclaimed_pictures": "They are left behind. `check --deep` on the source shows if episodes are shifted.",
    "timestamp_drift": 'The copy counts time at "fps". If the timestamps are right, give --resample.',
}


def find_hidden_faults(source: CopySource, expects_all: bool) -> list[Finding]:
    """The errors and warnings that a copy of `source` would hide.

    Args:
        expects_all: Whether no episodes were named, so that the user also expects those that are lost.
    """
    context, found = source.checks, source.checks.hidden_faults()
    for check in checks_of_format(source.dataset):
        # A plug-in format's own checks never run on the copy, which has another format.
        if not check.is_built_in and not check.skip_reason(context):
            found += [each for each in context.findings_of(check, check.inspect) if each.severity == "error"]
    found = list(without_mended(found, source.resampled)) if source.resampled else found
    found = [
        replace(each, remedy=_WARNING_REMEDIES.get(each.check, each.remedy))
        for each in map(partial(_advise_resampling, source), found)
        if expects_all or each.check != "wrong_total"
    ]
    reported = {each.check for each in found}
    told = [each for each in _assumptions(source) if each.check not in reported]
    return [*_faults_in_opening(source, expects_all), *fold(found), *told]


def _assumptions(source: CopySource) -> Iterator[Finding]:
    """How a recording was read, and the warnings about that. The copy shows neither."""
    if not (dataset := source.dataset).roles:
        return
    state, action = (", ".join(dataset.roles[role]) for role in ("state", "action"))
    message = f"The state is {state or 'absent'}, and the action is {action or 'the next state'}."
    yield Finding("source_arrays", "note", message)
    for each in dataset.findings:
        if each.severity == "warning" and not (
            each.episodes and source.new_ids.keys().isdisjoint(each.episodes)
        ):
            yield each


def _advise_resampling(source: CopySource, finding: Finding) -> Finding:
    if finding.check != "timestamp_gap" or source.resampled:
        return finding
    return replace(
        finding, remedy=f"Give --resample {source.dataset.fps:g} to fill the gaps, or trim or drop them."
    )


def _faults_in_opening(source: CopySource, expects_all: bool) -> Iterator[Finding]:
    """Those of the dataset's own findings that are about the kept episodes, or about what is lost."""
    dataset = source.dataset
    for each in dataset.findings:
        is_lost = not each.episodes or any(id not in dataset.episodes for id in each.episodes)
        is_kept = not source.new_ids.keys().isdisjoint(each.episodes)
        if each.severity == "error" and (is_kept or (expects_all and is_lost)):
            yield replace(each, remedy="Restore what is lost.", action=None)
        elif each.check == "damaged_metadata" or (
            each.check == "declared_feature" and each.feature not in (*dataset.numeric_keys, *BOOKKEEPING)
        ):
            yield replace(each, severity="error", remedy="Correct the file.", action=None)
