"""Conversions whose content is right, but which a trainer reads wrongly: it goes by time and stored order."""

from collections.abc import Collection
from dataclasses import replace

from robolens.checks.rows.scan import scan_rows
from robolens.checks.video.survey import survey_videos
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.loaders.rows import check_stored_order
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.video.isolation import Isolation

_NO_TIME = Fault("non_finite", "error", "timestamp is NaN or infinite in {}", "Write t / fps for row t.")
# A recording has one row for each period, and one picture for each row.
_CHECKS = {
    "non_finite",
    "frame_numbers",
    "frame_order",
    "scattered_rows",
    "timestamp_reversal",
    "timestamp_gap",
    "timestamp_drift",
    "timestamp_start",
    "video_length",
    "video_timing",
    "video_edit_list",
    "window_overlap",
    "window_past_end",
}


def check_clock(
    dataset: LeRobotDataset, cameras: Collection[str], episodes: Collection[int]
) -> list[Finding]:
    """What `check` finds of the times, row order and `cameras` of `episodes`, as errors."""
    scan = scan_rows(dataset)
    cases = scan.cases
    if cameras:
        with Isolation() as isolation:
            cases += survey_videos(dataset, scan.irregular, isolation)[1]
    cases += [
        _NO_TIME.at(finding.episodes)
        for finding in scan.findings
        if (finding.check, finding.feature) == ("non_finite", "timestamp")
    ]
    cases += [
        Fault(each.check, "error", f"{each.message[:-1]} ({{}})", each.remedy or "").at(each.episodes)
        for each in check_stored_order(dataset, "a trainer")
    ]
    return [
        replace(case, severity="error", episodes=ids)
        for case in cases
        if case.check in _CHECKS and case.feature in (None, *cameras)
        if (ids := tuple(id for id in case.episodes if id in episodes))
    ]
