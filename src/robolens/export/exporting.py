"""Export: select the frames, refuse the faults that a copy would hide, and let a format write the copy."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from robolens.acceptance import accepted_checks, require_accepted
from robolens.datasets.check import Check, CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, in_dataset
from robolens.datasets.fingerprint import ChangeGuard
from robolens.datasets.selection import Episodes, Selection
from robolens.display import html_table, pluralize, trim_text
from robolens.errors import CancelledError, DatasetChangedError, RobolensError, unknown
from robolens.export.hidden_faults import ACCEPTABLE, UNREADABLE_ROWS, find_hidden_faults
from robolens.export.statistics import ExactStatistics
from robolens.files import is_inside, require_empty, staged_folder, typed_path
from robolens.findings import Finding, Findings
from robolens.formats.checking import checks_of_format
from robolens.formats.format import default_output_format, format_that_writes, writable_formats
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.formats.outputs import refuse_dataset_folder
from robolens.formats.writer import CopySource, Writer
from robolens.registry import built_in
from robolens.verdicts.copying import copy_verdicts
from robolens.verdicts.review import Review
from robolens.verdicts.selection import ReviewSource, as_review, select_kept

if TYPE_CHECKING:
    import pandas as pd

_ACCEPTED = "You accepted this. The copy records it, and `check` on the copy reports it in a note."
_PARTIAL_FLAGS = dict.fromkeys(UNREADABLE_ROWS, "--allow-partial")


@dataclass(frozen=True, repr=False)
class Exported:
    """A copy that has been written.

    Attributes:
        episodes: The new id of each old one.
        trims: By old id, the first and last kept frame of each trimmed episode.
        record_file: The path within the copy of the file that stores `episodes` and `trims`.
    """

    path: Path
    format: str
    episodes: Mapping[int, int]
    trims: Mapping[int, tuple[int, int]]
    frames: int
    findings: Findings
    record_file: str

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its old id."""
        import pandas as pd

        rows = [(old, new, self.trims.get(old)) for old, new in self.episodes.items()]
        return pd.DataFrame(rows, columns=["episode", "new_episode", "trim"]).set_index("episode")

    def __str__(self) -> str:
        size = f"{pluralize(len(self.episodes), 'episode')}, {pluralize(self.frames, 'frame')}"
        return f"{self.path} ({self.format}, {size})"

    def __repr__(self) -> str:
        return f"<Exported {self}>"

    def _repr_html_(self) -> str:
        rows = ([old, new, trim_text(self.trims.get(old))] for old, new in self.episodes.items())
        table = html_table(f"Exported {self}", ["episode", "new episode", "trim"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")


@dataclass(frozen=True)
class ExportPlan:
    """A copy that has been checked and is not yet written.

    Attributes:
        dataset: The episodes, frames and features that the copy will have.
        guard: It holds the sources' files to their state when the plan was made.
        hidden_faults: The errors that must be accepted before the copy is written.
        review: The verdicts to give to the copy.
        findings: What the verdicts leave out, and the warnings that the copy would hide.
    """

    dataset: Subset
    out: Path
    format: str
    writer: Writer
    guard: ChangeGuard
    hidden_faults: Findings
    review: Review | None
    findings: Sequence[Finding]

    @property
    def selection(self) -> Selection:
        """The episodes and trims of the copy, with the source's ids and frames."""
        return self.dataset.selection


def export_dataset(
    dataset: DatasetSource,
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    episodes: Episodes = None,
    cameras: Iterable[str] | None = None,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
) -> Exported:
    """Write a LeRobot copy without what the verdicts drop and trim. It appears at `out` only when complete.

    Args:
        dataset: Any dataset that has episodes, also a derived one.
        out: A new or empty folder outside the source.
        format: `v2.1` or `v3.0`. By default a LeRobot source keeps its own, and any other gets `v3.0`.
        episodes: Only these.
        cameras: Only these; `[]` for none.
        everything: Do not apply the verdicts.
        review: The file of verdicts, if not the dataset's own.
        allow_partial: Go on without the rows that cannot be read.
        accept: Checks whose errors the copy may keep, although `check` cannot see them there.
    """
    plan = plan_export(
        dataset, out, format=format, episodes=episodes, cameras=cameras, everything=everything, review=review
    )
    return write_export(plan, accept, allow_partial)


def plan_export(
    dataset: DatasetSource,
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    episodes: Episodes = None,
    cameras: Iterable[str] | None = None,
    everything: bool = False,
    review: ReviewSource = None,
) -> ExportPlan:
    """The first half of `export_dataset`. It writes nothing."""
    dataset = open_dataset(dataset)
    out, format = _require_exportable(dataset, out, format)
    keys = _feature_keys(dataset, cameras)
    guard = ChangeGuard(dataset, every_file=True)
    with guard.explaining_errors():
        verdicts, findings = _open_verdicts(dataset, review, everything)
        selection, left_out = select_kept(dataset, episodes, everything=everything, review=verdicts)
        findings += left_out
        kept = Subset(dataset, selection, keys)
        sources = list(_split_by_source(kept))
        writer = format_that_writes(format).writer(kept, sources, format)
        for source in sources:
            found: Sequence[Finding] = find_hidden_faults(source, expects_all=episodes is None)
            found = in_dataset(found, source.dataset.name) if len(sources) > 1 else found
            source.faults = [each for each in found if each.severity == "error"]
            findings += [each for each in found if each.severity != "error"]
    faults = Findings(fault for source in sources for fault in source.faults)
    return ExportPlan(kept, out, format, writer, guard, faults, verdicts, findings)


def write_export(plan: ExportPlan, accept: str | Iterable[str] = (), allow_partial: bool = False) -> Exported:
    """The second half of `export_dataset`. `accept` must name the check of each hidden fault."""
    selection, review, faults = plan.selection, plan.review, plan.hidden_faults
    acceptable = dict.fromkeys([*ACCEPTABLE, *(fault.check for fault in faults)])
    checks = accepted_checks(accept, acceptable).union(UNREADABLE_ROWS if allow_partial else ())
    heading = f"A copy of {plan.dataset.name} would have these errors, but `check` could no longer see them:"
    private_files = [review.named_file] if review and review.named_file else []
    with plan.guard.explaining_errors():
        accepted = require_accepted(faults, checks, heading, _PARTIAL_FLAGS)
        findings = [*plan.findings, *(replace(each, remedy=_ACCEPTED, action=None) for each in accepted)]
        with staged_folder(plan.out) as folder:
            findings += plan.writer.write(folder, ExactStatistics(), private_files)
            if review:
                findings += copy_verdicts(review, selection, format_that_writes(plan.format).open(folder))
            plan.guard.confirm()
    new_ids, frames = {old: new for new, old in enumerate(selection.episodes)}, plan.dataset.frames
    return Exported(
        plan.out, plan.format, new_ids, selection.trims, frames, Findings(findings), plan.writer.record_file
    )


def _require_exportable(
    dataset: Dataset, out: str | os.PathLike[str], format: str | None
) -> tuple[Path, str]:
    """The folder and the format of the copy. Raises if either is wrong, or if the dataset has no episodes."""
    out = typed_path(out)
    for stored in dataset.stored_datasets:
        if not stored.has_episodes:
            raise RobolensError(
                f"{stored.name} ({stored.format_label}) holds samples and no episodes, so it cannot be "
                "exported. Export the dataset that it was made from."
            )
        if stored.root and is_inside(out, stored.root):
            raise RobolensError(
                f"{out} lies inside {stored.root}, which is never changed. Choose a folder outside."
            )
    version = default_output_format(dataset) if format is None else format.strip().lower()
    if version not in writable_formats():
        raise unknown("format", format, writable_formats())
    refuse_dataset_folder(out)
    require_empty(out)
    return out, version


def _feature_keys(dataset: Dataset, cameras: Iterable[str] | None) -> list[str]:
    """The keys of all features, without the cameras that are not wanted."""
    wanted = dataset.cameras if cameras is None else [cameras] if isinstance(cameras, str) else list(cameras)
    for camera in wanted:
        dataset.require_camera(camera)
    return [key for key, feature in dataset.features.items() if key in wanted or not feature.is_camera]


def _open_verdicts(
    dataset: Dataset, review: ReviewSource, everything: bool
) -> tuple[Review | None, list[Finding]]:
    """The verdicts. With `everything`, verdicts that cannot be read give a warning and not an error."""
    try:
        return as_review(dataset, review), []
    except RobolensError as error:
        if not everything or isinstance(error, CancelledError | DatasetChangedError):
            raise
        message = "The copy has no verdicts, because the source's cannot be read."
        return None, [Finding("verdicts_left_behind", "warning", message, remedy=str(error))]


def _split_by_source(dataset: Subset) -> Iterator[CopySource]:
    """The episodes in order, in groups that each come from one stored dataset by rising id."""
    groups: list[tuple[Dataset, list[int], dict[int, tuple[int, int]]]] = []
    for episode in dataset.episodes:
        stored, id, _ = dataset.origin(episode)
        if not groups or groups[-1][0] is not stored or groups[-1][1][-1] >= id:
            groups.append((stored, [], {}))
        _, ids, trims = groups[-1]
        ids.append(id)
        if trim := dataset.stored_trim(episode):
            trims[id] = trim
    first_id = 0
    for stored, ids, trims in groups:
        selection = Selection(tuple(ids), trims)
        checks = [each for each in (*built_in(Check), *checks_of_format(stored)) if each.hidden_by_copy]
        context = CheckContext(stored, checks, selection, dataset.features)
        yield CopySource(stored, selection, first_id, context)
        first_id += len(ids)
