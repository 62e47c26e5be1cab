"""Runs every check that applies to a dataset."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from robolens.checks.merging import escalated, untold
from robolens.checks.packs import check_packs
from robolens.checks.rows.scan import Scan, scan_rows
from robolens.checks.video.shots import VideoFile
from robolens.checks.video.survey import survey_videos
from robolens.datasets.check import PackOptions
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.keys import find_keys
from robolens.datasets.modality import modality_findings
from robolens.errors import CancelledError, RobolensError, unknown
from robolens.findings import Finding, Findings, fold
from robolens.formats.lerobot.checks.columns import check_columns, check_features, read_schemas
from robolens.formats.lerobot.checks.episodes import check_episodes
from robolens.formats.lerobot.checks.lookups import check_lookups
from robolens.formats.lerobot.checks.numbering import check_shared_indices
from robolens.formats.lerobot.checks.pointers import check_files, check_ranges
from robolens.formats.lerobot.checks.tasks import check_tasks
from robolens.formats.lerobot.checks.totals import check_splits, check_totals
from robolens.formats.lerobot.checks.version import check_templates, check_version
from robolens.formats.lerobot.export_record import check_record
from robolens.formats.lerobot.loaders.refusals import TRAINERS, for_trainer
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.trainers.stored import stored_findings
from robolens.video.isolation import Isolation

if TYPE_CHECKING:
    from robolens.embodiments.loading import EmbodimentSource
    from robolens.embodiments.model import Embodiment


def check(
    dataset: DatasetSource,
    *,
    deep: bool = False,
    embodiment: "EmbodimentSource" = None,
    trainer: str | None = None,
) -> Findings:
    """Is the dataset sound? Compares what it declares with what its files hold, and changes nothing.

    Args:
        dataset: A LeRobot dataset, a raw recording or a training pack: open, or as a folder or repo id.
        deep: Also decode every picture; of a pack, take every sample.
        embodiment: A GR00T tag, a config file or a saved embodiment. Without it, one is inferred.
        trainer: "lerobot", "gr00t" or "openpi": what that trainer will refuse counts as an error.

    Returns:
        The findings, worst first. Their `ok` says that none is an error.
    """
    trainer = None if trainer is None else trainer.lower()
    if trainer is not None and trainer not in TRAINERS:
        raise unknown("trainer", trainer, TRAINERS)
    dataset = open_dataset(dataset)
    if not dataset.has_episodes:
        report = check_packs([dataset], PackOptions(samples=0) if deep else PackOptions())
        return Findings(for_trainer(dataset, trainer, report.findings))
    with unchanged(dataset, every_file=True), Isolation() as isolation:
        return Findings(
            for_trainer(dataset, trainer, _findings(dataset, deep, embodiment, trainer, isolation))
        )


def _findings(
    dataset: Dataset, deep: bool, source: "EmbodimentSource", trainer: str | None, isolation: Isolation
) -> Iterator[Finding]:
    met, scan, statistics, embodiment = list(dataset.findings), Scan(), Findings(), None
    if dataset.episodes:
        if source is not None:
            from robolens.embodiments.loading import load_embodiment

            embodiment = load_embodiment(dataset, source)
        scan = scan_rows(dataset) if isinstance(dataset, LeRobotDataset) else scan
        met += scan.findings
        statistics = _statistics(dataset, embodiment, trainer)
    elif dataset.findings.ok:
        remedy = "Copy or download it again, with its rows."
        met.append(Finding("no_rows", "error", f"{dataset.name} has no rows.", remedy=remedy))
    yield from fold(escalated(met))
    videos: list[VideoFile] = []
    if isinstance(dataset, LeRobotDataset):
        yield from _metadata(dataset, scan)
        videos, cases = survey_videos(dataset, scan.irregular, isolation)
        yield from fold(cases)
    yield from fold(_pictures(dataset, deep, embodiment, videos, isolation))
    yield from fold(escalated(untold(statistics, met)))


def _metadata(dataset: LeRobotDataset, scan: Scan) -> Iterator[Finding]:
    schemas = read_schemas(dataset)
    yield from check_version(dataset)
    yield from check_templates(dataset)
    yield from check_totals(dataset)
    yield from fold(
        [
            *check_episodes(dataset),
            *check_files(dataset),
            *check_ranges(dataset, scan.first_indices),
            *check_tasks(dataset, scan.tasks),
            *check_columns(dataset, schemas),
            *check_features(dataset),
            *scan.cases,
            *check_shared_indices(scan.first_indices, dataset.episodes),
        ]
    )
    yield from check_splits(dataset)
    yield from check_record(dataset.root)
    yield from modality_findings(dataset)
    yield from check_lookups(dataset, schemas, scan.first_indices)


def _statistics(dataset: Dataset, embodiment: "Embodiment | None", trainer: str | None) -> Findings:
    try:
        return stored_findings(dataset, embodiment, trainer)
    except CancelledError:
        raise
    except RobolensError as error:
        message = f"The statistics could not be checked. {error}"
        remedy = "Mend that, and run `robolens check` again."
        return Findings([Finding("stats_unchecked", "error", message, remedy=remedy)])


def _pictures(
    dataset: Dataset,
    deep: bool,
    embodiment: "Embodiment | None",
    videos: list[VideoFile],
    isolation: Isolation,
) -> Iterator[Finding]:
    cases = []
    if any(feature.dtype == "image" for feature in dataset.features.values()):
        from robolens.checks.video.stills import check_stills

        cases = list(check_stills(dataset, decode=not deep))
        yield from cases
    if deep and dataset.episodes:
        from robolens.checks.deep.screening import screen_pictures

        state, action = find_keys(dataset)
        joints = embodiment.states[0].feature if embodiment and embodiment.states else state or action
        lacking = {(case.episodes[0], case.feature) for case in cases if case.frames}
        yield from screen_pictures(dataset, joints, videos, lacking, isolation)
