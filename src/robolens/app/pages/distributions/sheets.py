"""Which dimensions are shown together. It knows no widgets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Embodiment

MOST_CELLS = 64


@dataclass(frozen=True)
class Place:
    """One flat dimension of a feature."""

    feature: str
    dimension: int
    is_action: bool = False


@dataclass(frozen=True)
class Cell:
    """One histogram: a dimension, or an action and the state that follows it."""

    title: str
    places: tuple[Place, ...]


@dataclass(frozen=True)
class Sheet:
    """The cells of one screen, and the action groups whose relative fans go with them."""

    cells: tuple[Cell, ...]
    groups: tuple[str, ...] = ()


def sheets(dataset: Dataset, embodiment: Embodiment | None) -> dict[str, dict[str, Sheet]]:
    """What can be shown, by kind and title: the embodiment whole, each of its groups, each feature."""
    groups = dict(_group_cells(dataset, embodiment)) if embodiment else {}
    whole = [cell for cells in groups.values() for cell in cells]
    actions = {group.feature for group in embodiment.actions} if embodiment else set()
    by_group = dict(_paged("State and action", whole, tuple(groups)))
    for name, cells in groups.items() if len(groups) > 1 else ():
        by_group |= _paged(name, cells, (name,))
    by_feature: dict[str, Sheet] = {}
    for key in sorted(dataset.numeric_keys, key=BOOKKEEPING.__contains__):
        labels = enumerate(dataset.features[key].labels)
        by_feature |= _paged(
            key, [Cell(label, (Place(key, dim, key in actions),)) for dim, label in labels], ()
        )
    return {kind: each for kind, each in (("Groups", by_group), ("Features", by_feature)) if each}


def _group_cells(dataset: Dataset, embodiment: Embodiment) -> Iterator[tuple[str, list[Cell]]]:

    def cell(*places: Place) -> Cell:
        labels = (dataset.features[place.feature].labels[place.dimension] for place in places)
        return Cell(next(labels), places)

    followers = {action: Place(*state) for state, action in embodiment.comparable_pairs}
    cells: dict[str, list[Cell]] = {}
    for action in embodiment.actions:
        for dim in action.dims:
            state = [followers[action.feature, dim]] if (action.feature, dim) in followers else []
            cells.setdefault(action.name, []).append(cell(*state, Place(action.feature, dim, True)))
    shown = set(followers.values())
    for group in embodiment.states:
        for place in (Place(group.feature, dim) for dim in group.dims):
            if place not in shown:
                shown.add(place)
                cells.setdefault(group.name, []).append(cell(place))
    yield from cells.items()


def _paged(title: str, cells: Sequence[Cell], groups: tuple[str, ...]) -> dict[str, Sheet]:
    pages = {}
    for start in range(0, len(cells), MOST_CELLS):
        some = tuple(cells[start : start + MOST_CELLS])
        span = f" ({start}–{start + len(some) - 1})" if len(cells) > MOST_CELLS else ""
        pages[title + span] = Sheet(some, groups)
    return pages
