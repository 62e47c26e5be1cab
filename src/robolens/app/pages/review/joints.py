"""Which dimensions are plotted together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Embodiment

Column = tuple[str, int]  # a feature, and a flat position in it

_NOT_PLOTTED = (*BOOKKEEPING, "action_chunk", "action_is_pad")  # a pack's chunks have a view of their own
_JOINTS_PER_PLOT = 12  # as many as there are colours
_MOST_PLOTS = 40
_WIDEST_EXTRA = 48


@dataclass(frozen=True)
class Joint:
    """One row of a legend. `compared` says whether action minus state means something."""

    label: str
    position: int
    state: Column | None = None
    action: Column | None = None
    compared: bool = False

    @property
    def columns(self) -> list[Column]:
        """Its state and its action, as far as it has them."""
        return [column for column in (self.state, self.action) if column]


@dataclass(frozen=True)
class JointGroup:
    """The joints of one plot. An `extra` holds what the embodiment leaves out."""

    title: str
    joints: tuple[Joint, ...]
    extra: bool = False


def joint_groups(dataset: Dataset, embodiment: Embodiment | None) -> tuple[JointGroup, ...]:
    """The embodiment's groups, then every other dimension by feature, under distinct titles."""
    groups = list(_of_embodiment(dataset, embodiment)) if embodiment else []
    plotted = {column for group in groups for joint in group.joints for column in joint.columns}
    for key in dataset.numeric_keys:
        feature = dataset.features[key]
        if key not in _NOT_PLOTTED and feature.width <= _WIDEST_EXTRA:
            rest = [(dim, label) for dim, label in enumerate(feature.labels) if (key, dim) not in plotted]
            joints = tuple(Joint(label, dim, state=(key, dim)) for dim, label in rest)
            groups.append(JointGroup(key, joints, extra=True))
    by_title: dict[str, JointGroup] = {}
    for group in islice((part for whole in groups for part in _split(whole)), _MOST_PLOTS):
        title = group.title
        while title in by_title:
            title += f" ({group.joints[0].columns[0][0]})"
        by_title[title] = JointGroup(title, group.joints, group.extra)
    return tuple(by_title.values())


def whereabouts(
    groups: tuple[JointGroup, ...], column: tuple[object, object] | None
) -> tuple[str, str] | None:
    """The title of the plot and the label of the joint that show a feature's dimension."""
    found = ((g.title, joint.label) for g in groups for joint in g.joints if column in joint.columns)
    return next(found, None)


def _of_embodiment(dataset: Dataset, embodiment: Embodiment) -> Iterator[JointGroup]:
    def label(*columns: Column | None) -> str:
        features = [(dataset.features[column[0]], column[1]) for column in columns if column]
        feature, dim = next((each for each in features if each[0].names), features[0])
        return feature.labels[dim]

    for action in embodiment.actions:
        state = embodiment.state(action.state) if action.state else None
        joints = []
        for position, dim in enumerate(action.dims):
            commanded = (action.feature, dim)
            measured = (state.feature, state.dims[position]) if state and position < len(state.dims) else None
            compared = measured is not None and position in action.comparable_positions
            joints.append(Joint(label(commanded, measured), position, measured, commanded, compared))
        yield JointGroup(action.name, tuple(joints))
    followed = {action.state for action in embodiment.actions}
    for group in embodiment.states:
        if group.name not in followed:
            columns = [(group.feature, dim) for dim in group.dims]
            yield JointGroup(group.name, tuple(Joint(label(c), at, c) for at, c in enumerate(columns)))


def _split(group: JointGroup) -> Iterator[JointGroup]:
    count = len(group.joints)
    for start in range(0, count, _JOINTS_PER_PLOT):
        part = group.joints[start : start + _JOINTS_PER_PLOT]
        which = f" {start}–{start + len(part) - 1}" if count > _JOINTS_PER_PLOT else ""
        yield JointGroup(group.title + which, part, group.extra)
