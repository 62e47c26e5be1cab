"""Which dimensions are shown together as histograms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Embodiment

MAX_CELLS = 64


@dataclass(frozen=True)
class HistogramSeries:
    """The values of one flat dimension of a feature."""

    feature: str
    dimension: int
    is_action: bool = False


@dataclass(frozen=True)
class HistogramCell:
    """One histogram of the grid. It shows one dimension, or a state and its action."""

    title: str
    series: tuple[HistogramSeries, ...]


@dataclass(frozen=True)
class HistogramGroup:
    """The histograms that are shown together, and the action groups whose relative actions go with them."""

    cells: tuple[HistogramCell, ...]
    action_groups: tuple[str, ...] = ()


def histogram_groups(dataset: Dataset, embodiment: Embodiment | None) -> dict[str, HistogramGroup]:
    """What the user can choose, by title: all joints, each group of joints, and each feature."""

    def cell(series: HistogramSeries) -> HistogramCell:
        return HistogramCell(dataset.features[series.feature].labels[series.dimension], (series,))

    cells: dict[str, list[HistogramCell]] = {}
    for joint in embodiment.joints if embodiment else ():
        series = [HistogramSeries(*each, each is joint.action) for each in joint.dimensions]
        cells.setdefault(joint.group, []).extend(
            [HistogramCell(joint.label(dataset), tuple(series))] if joint.is_comparable else map(cell, series)
        )
    all_cells = list(dict.fromkeys(each for group in cells.values() for each in group))
    by_group = _split_into_pages("State and action", all_cells, tuple(cells))
    for name, group in cells.items() if len(cells) > 1 else ():
        by_group |= _split_into_pages(name, group, (name,))
    actions = {group.feature for group in embodiment.actions} if embodiment else set()
    by_feature: dict[str, HistogramGroup] = {}
    for key in sorted(dataset.numeric_keys, key=BOOKKEEPING.__contains__):
        labels = enumerate(dataset.features[key].labels)
        group = [HistogramCell(label, (HistogramSeries(key, dim, key in actions),)) for dim, label in labels]
        by_feature |= _split_into_pages(f"Feature {key}", group, ())
    return by_group | by_feature


def _split_into_pages(
    title: str, cells: Sequence[HistogramCell], action_groups: tuple[str, ...]
) -> dict[str, HistogramGroup]:
    pages = {}
    for start in range(0, len(cells), MAX_CELLS):
        part = _with_distinct_titles(cells[start : start + MAX_CELLS])
        span = f" ({start}–{start + len(part) - 1})" if len(cells) > MAX_CELLS else ""
        pages[title + span] = HistogramGroup(part, action_groups)
    return pages


def _with_distinct_titles(cells: Sequence[HistogramCell]) -> tuple[HistogramCell, ...]:
    """A title that several cells have gets the feature and the dimension too."""
    titles = [each.title for each in cells]

    def in_full(cell: HistogramCell) -> HistogramCell:
        feature = cell.series[0].feature.removeprefix("observation.")
        return replace(cell, title=f"{cell.title} ({feature}[{cell.series[0].dimension}])")

    return tuple(each if titles.count(each.title) == 1 else in_full(each) for each in cells)
