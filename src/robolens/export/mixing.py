"""Whether the sources of a copy belong together: their calibration, their cameras, and duplicates."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from robolens.comparison.calibration import CALIBRATION
from robolens.comparison.cameras import SWAPPED
from robolens.comparison.control import CONTROL
from robolens.comparison.pairs import Reference
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate
from robolens.datasets.edited import Edited
from robolens.display import command_line, id_ranges, ids_argument, pluralize
from robolens.embodiments.loading import embodiment_or_none
from robolens.export.content import CopyContent
from robolens.findings import Finding
from robolens.ranking.baseline import fit_baseline
from robolens.ranking.curves import CurveLayout
from robolens.ranking.duplicates import find_duplicates
from robolens.verdicts.log import VerdictLog

DUPLICATE = "duplicate"
MIXING_FAULTS = (CALIBRATION, CONTROL, SWAPPED, DUPLICATE)
"""The checks that stop a merge until they are accepted."""

_CALIBRATE = (
    "Convert one to the other's calibration, or train on one. `robolens compare` shows the difference."
)


def duplicate_groups(content: CopyContent) -> list[tuple[int, ...]]:
    """The ids, in `content.dataset`, of each group of episodes with the same motion before any trim."""
    whole = [
        Edited(Subset(each.stored, each.kept.selection.episodes), each.edited.edits)
        for each in content.sources
    ]
    dataset, embodiment = concatenate(whole), embodiment_or_none(whole[0])
    if not (embodiment and (embodiment.states or embodiment.actions)):
        return []
    with np.errstate(all="ignore"):
        baseline = fit_baseline(dataset, list(dataset.episodes), CurveLayout.of(dataset, embodiment))
    return find_duplicates(dataset, baseline)


def mixing_findings(content: CopyContent) -> Iterator[tuple[int, Finding]]:
    """How each source differs from the first, with that source's index. The `MIXING_FAULTS` are errors."""
    if len(content.sources) == 1:
        return
    first = content.sources[0].edited
    reference = Reference(first.name, first, embodiment_or_none(first), statistics=False)
    for at, source in enumerate(content.sources[1:], 1):
        for each in reference.compare(source.stored.name, source.edited).findings:
            if each.check in MIXING_FAULTS and not _are_parts_of_one(
                content.sources[0].stored, source.stored
            ):
                remedy = _CALIBRATE if each.check == CALIBRATION else each.remedy
                yield (
                    at,
                    replace(each, severity="error", episodes=source.kept.selection.episodes, remedy=remedy),
                )
            elif each.severity == "warning":
                yield at, each
    yield from _repeated_episodes(content)


def _are_parts_of_one(*datasets: Dataset) -> bool:
    """Whether they are two parts of one split, so that merging them mixes nothing that was apart."""
    one, other = (each.exported_from() for each in datasets)
    return bool(
        one and other and one.part != other.part and (one.source, one.split) == (other.source, other.split)
    )


def _repeated_episodes(content: CopyContent) -> Iterator[tuple[int, Finding]]:
    originals: dict[tuple[int, int], dict[int, int]] = {}  # by the later source and the earlier one
    for group in duplicate_groups(content):
        (earlier, original), *others = map(content.places.__getitem__, group)
        for at, id in (place for place in others if place[0] != earlier):
            originals.setdefault((at, earlier), {})[id] = original
    for (at, earlier), ids in originals.items():
        later, name = content.sources[at].stored, content.sources[earlier].stored.name
        count = f"{pluralize(len(ids), 'episode')} ({id_ranges(ids, 6)}) {'has' if len(ids) == 1 else 'have'}"
        message = f"{count} the same motion as {id_ranges(ids.values(), 6)} of {name}."
        remedy = _without_them(later, ids, content.sources[at].log)
        yield at, Finding(DUPLICATE, "error", message, episodes=tuple(sorted(ids)), remedy=remedy)


def _without_them(dataset: Dataset, ids: Collection[int], log: VerdictLog | None) -> str:
    """A verdict in the user's data folder goes by content, and so would drop the originals too."""
    path, rest = str(dataset.root or dataset.name), dataset.episodes.keys() - ids
    if not rest:
        return "Leave that dataset out."
    if log and log.location.private not in log.location.files_to_write():
        return f"Keep one of each: `{command_line(['robolens', 'mark', path, ids_argument(ids), 'drop'])}`."
    words = ["robolens", "export", path, "COPY", "--episodes", ids_argument(rest)]
    return f"Merge a copy without them: `{command_line(words)}`."
