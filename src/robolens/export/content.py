"""What a copy is to hold: the kept frames of its sources, with their edits, as one derived dataset."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from robolens.comparison.structure import DIMENSION_ORDER, find_mismatches, mending_edits
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate, in_dataset
from robolens.datasets.edited import Edited, Edits
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.resampled import Resampled
from robolens.datasets.selection import Episodes, Selection
from robolens.display import command_line, episodes_text, join_names
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.errors import CancelledError, DatasetChangedError, RobolensError, unknown
from robolens.export.resampling import resample
from robolens.findings import Finding
from robolens.verdicts.log import VerdictLog
from robolens.verdicts.review import Review
from robolens.verdicts.selection import ReviewSource, as_review, new_task_texts, select_kept

_HELD_OUT = re.compile(r"(val|valid|validation|test|eval)(_.*)?")


class MismatchError(RobolensError):
    """The datasets cannot be mixed as they are.

    Attributes:
        edits: The further edits that would mend all `findings`.
    """

    def __init__(self, message: str, findings: Sequence[Finding] = (), edits: Edits | None = None) -> None:
        super().__init__(message)
        self.findings, self.edits = tuple(findings), edits or Edits()


@dataclass(frozen=True)
class KeptSource:
    """Consecutive episodes of the copy that one stored dataset has, by rising id.

    Attributes:
        kept: Their kept frames, under their stored ids. `resampled` wraps it, and `edited` wraps either.
        given_ids: Their ids in the dataset that the user named, which may be a derived one.
        log: The verdicts to give to the copy.
        faults: What resampling cannot do rightly.
    """

    kept: Subset
    resampled: Resampled | None
    edited: Edited
    given_ids: Sequence[int]
    log: VerdictLog | None
    faults: Sequence[Finding]

    @property
    def stored(self) -> Dataset:
        return self.kept.source


@dataclass(frozen=True)
class CopyContent:
    """It copies nothing, so it is also the preview of a copy.

    Attributes:
        selections: For each dataset that the user named, the episodes and frames that are kept.
        expects_all: Whether no episodes were named, so that the user also expects those that are lost.
        findings: What the verdicts leave out, and what the edits change.
    """

    sources: Sequence[KeptSource]
    selections: Sequence[Selection]
    edits: Edits
    expects_all: bool
    findings: Sequence[Finding]

    @cached_property
    def dataset(self) -> Dataset:
        """The copy's episodes. Those of one source have their stored ids; those of several count from 0."""
        return concatenate([each.edited for each in self.sources])

    @cached_property
    def places(self) -> dict[int, tuple[int, int]]:
        """For each id in `dataset`, the index of its source and its stored id."""
        places = ((at, id) for at, source in enumerate(self.sources) for id in source.kept.episodes)
        return dict(zip(self.dataset.episodes, places, strict=True))


def select_content(
    datasets: Sequence[Dataset],
    edits: Edits,
    *,
    episodes: Episodes = None,
    cameras: Iterable[str] | None = None,
    everything: bool = False,
    review: ReviewSource = None,
    embodiment: EmbodimentSource = None,
) -> CopyContent:
    """Apply the verdicts and the `edits`. Raises `MismatchError` if the results cannot be mixed."""
    for stored in (stored for each in datasets for stored in each.stored_datasets if not stored.has_episodes):
        raise RobolensError(
            f"{stored.name} ({stored.format_label}) holds samples and no episodes, so it cannot be "
            "exported. Export the dataset that it was made from."
        )
    for stored in (stored for each in datasets for stored in each.stored_datasets if stored.has_assumed_fps):
        raise RobolensError(
            f"{stored.name} has no frame rate in its files, and a copy needs the true one: "
            f"{stored.fps:g} fps is only assumed. Give it with --fps, or to `open_dataset` as `fps`."
        )
    unwanted = _unwanted_cameras(datasets, cameras, edits)
    if embodiment is not None:
        load_embodiment(datasets[0], embodiment)  # a wrong one is refused, even if it is not used
    sources, selections, findings, before_edits = [], [], list[Finding](), []
    for dataset in datasets:
        verdicts, found = _open_verdicts(dataset, review, everything)
        selection, left_out = select_kept(dataset, episodes, everything=everything, review=verdicts)
        texts = new_task_texts(verdicts, selection) if verdicts and not everything else {}
        logs = {log.dataset: log for log in verdicts.log.stored_logs} if verdicts else {}
        selections.append(selection)
        before_edits.append(Edited(dataset, Edits(), texts))
        for kept, given_ids in _split_by_source(Subset(dataset, selection)):
            absent = (key for key in kept.features if key not in (*dataset.features, *BOOKKEEPING))
            own_edits = replace(edits, drop_features=(*edits.drop_features, *unwanted, *absent))
            own_texts = {id: texts[g] for id, g in zip(kept.episodes, given_ids, strict=True) if g in texts}
            sources.append(
                KeptSource(
                    kept, None, Edited(kept, own_edits, own_texts), given_ids, logs.get(kept.source), ()
                )
            )
        findings += (
            in_dataset([*found, *left_out], dataset.name) if len(datasets) > 1 else [*found, *left_out]
        )
    findings += _drops_of_both([each.log for each in sources if each.log and not everything])
    findings += _mixed_splits([each.kept for each in sources])
    edits.require_known(before_edits)
    findings += _require_mixable([each.edited for each in sources], edits)
    for at, source in enumerate(sources) if edits.resample else ():
        assert edits.resample
        resampled, found = resample(source.kept, edits.resample, embodiment, source.edited)
        found = list(in_dataset(found, source.stored.name)) if len(sources) > 1 else found
        findings += [each for each in found if each.severity != "error"]
        edited = Edited(resampled, source.edited.edits, source.edited.episode_tasks)
        faults = [each for each in found if each.severity == "error"]
        sources[at] = replace(source, resampled=resampled, edited=edited, faults=faults)
    return CopyContent(sources, selections, edits, episodes is None, findings)


def _unwanted_cameras(datasets: Sequence[Dataset], cameras: Iterable[str] | None, edits: Edits) -> list[str]:
    """The keys of all cameras that `cameras` has neither under their old key nor under their new one."""
    if cameras is None:
        return []
    wanted = [cameras] if isinstance(cameras, str) else list(cameras)
    new_keys = {key: edits.rename_features.get(key, key) for each in datasets for key in each.cameras}
    if absent := [key for key in wanted if key not in (*new_keys, *new_keys.values())]:
        raise unknown("camera", absent[0], new_keys, join_names([each.name for each in datasets]))
    return [old for old, new in new_keys.items() if old not in wanted and new not in wanted]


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


def _drops_of_both(logs: Sequence[VerdictLog]) -> Iterator[Finding]:
    """A warning where one verdict drops an episode from two sources, so that the copy has neither."""
    owners: dict[str, str] = {}
    for log in dict.fromkeys(logs):
        name = log.dataset.name
        drops = {e.record.id: id for id, e in log.verdicts.entries.items() if e.mark.verdict == "drop"}
        if shared := {id: owners[line] for line, id in drops.items() if owners.get(line, name) != name}:
            others = join_names(list(dict.fromkeys(shared.values())))
            message = f"The drop of {episodes_text(sorted(shared))} also drops the same episodes of {others}."
            remedy = "Verdicts in your data folder go by content. To keep one of each, clear them."
            yield Finding("dropped_twice", "warning", message, dataset=name, remedy=remedy)
        owners = dict.fromkeys(drops, name) | owners


def _mixed_splits(sources: Sequence[Dataset]) -> Iterator[Finding]:
    """A warning where the copy has a recording's held-out episodes beside others."""
    for kept in sources:
        held_out = {name: ids for name, ids in kept.splits.items() if _HELD_OUT.fullmatch(name)}
        if 0 < len({id for ids in held_out.values() for id in ids}) < len(kept.episodes):
            message = f"The copy has the split {join_names(list(held_out))} of {kept.name} too."
            remedy = (
                "Its info.json lists the splits, but trainers read all episodes. To hold them out, export "
                f"each split by itself, as with --episodes {next(iter(kept.splits))}."
            )
            yield Finding("held_out_split", "warning", message, remedy=remedy)


def _split_by_source(dataset: Subset) -> Iterator[tuple[Subset, list[int]]]:
    """The episodes in order, in groups that each come from one stored dataset by rising id; and their ids."""
    groups: list[tuple[Dataset, dict[int, int], dict[int, tuple[int, int]]]] = []
    for episode in dataset.episodes:
        stored, id, _ = dataset.origin(episode)
        if not groups or groups[-1][0] is not stored or next(reversed(groups[-1][1])) >= id:
            groups.append((stored, {}, {}))
        _, ids, trims = groups[-1]
        ids[id] = episode
        if trim := dataset.stored_trim(episode):
            trims[id] = trim
    return (
        (Subset(stored, Selection(tuple(ids), trims)), list(ids.values())) for stored, ids, trims in groups
    )


def _require_mixable(datasets: Sequence[Dataset], edits: Edits) -> list[Finding]:
    """Raise for what no copy can join. Returns the findings on the rest."""
    first, *others = datasets
    named = [
        replace(each, finding=replace(each.finding, dataset=other.name))
        for other in others
        for each in find_mismatches(first, other)
        if not (edits.resample and each.edits.resample)
    ]
    if errors := [
        each for each in named if each.finding.severity == "error" and each.finding.check != DIMENSION_ORDER
    ]:
        findings, mending = [each.finding for each in errors], mending_edits(errors)
        lines = [f"{join_names([each.name for each in datasets])} cannot be merged as they are:"]
        lines += [f"- {each.dataset}: {each.text} {each.remedy}" for each in findings]
        lines += [f"For all of these, give {command_line(mending.arguments())}"] * (
            len(errors) > 1 and mending != Edits()
        )
        raise MismatchError("\n".join(lines), findings, mending)
    return [
        replace(each.finding, severity="note", remedy=f"The copy has the order of {first.name}.")
        if each.finding.check == DIMENSION_ORDER
        else each.finding
        for each in named
    ]
