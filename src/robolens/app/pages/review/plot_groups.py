"""Which joints the player plots together, and their curves for one episode."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import TYPE_CHECKING

import numpy as np

from robolens.app.player import Curve, Plot
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Dimension, Embodiment, Joint

if TYPE_CHECKING:
    from robolens.ranking.trajectory_band import TrajectoryBand

Columns = Mapping[str, np.ndarray]

_NOT_PLOTTED = (*BOOKKEEPING, "action_chunk", "action_is_pad")  # action chunks have their own plot
_JOINTS_PER_PLOT = 12  # the number of colours
_MAX_PLOTS = 40
_MAX_EXTRA_WIDTH = 48  # dimensions of a feature outside the embodiment
_FLAT_SHARE = 0.1  # of a group's largest value: a curve with a smaller range looks flat
_NOISE_SHARE = 1e-4  # of the largest range in any group


@dataclass(frozen=True)
class PlotGroup:
    """The joints of one plot, with their labels. `is_extra` marks dimensions outside the embodiment."""

    title: str
    joints: tuple[Joint, ...]
    labels: tuple[str, ...]
    is_extra: bool


@dataclass(frozen=True, eq=False)
class EpisodeCurves:
    """The numbers to plot for one episode.

    Attributes:
        rows: The episode's features, each `[frames, *shape]`. Empty if they cannot be read.
        other_rows: The same for the episode that it is compared with, which is called `other_name`.
        usual_paths: The range in which the other episodes stay, by feature.
        lags: For each action dimension, the number of frames by which its state usually follows.
    """

    rows: Columns
    other_rows: Columns = field(default_factory=dict)
    other_name: str = ""
    usual_paths: "Mapping[str, TrajectoryBand]" = field(default_factory=dict)
    lags: Mapping[Dimension, int] = field(default_factory=dict)


def plotted_keys(groups: Iterable[PlotGroup]) -> list[str]:
    """The features that the groups need."""
    joints = (joint for group in groups for joint in group.joints)
    return list(dict.fromkeys(key for joint in joints for key, _ in joint.dimensions))


def group_joints(dataset: Dataset, embodiment: Embodiment | None) -> tuple[PlotGroup, ...]:
    """The embodiment's groups, then the remaining dimensions of each feature. Titles are unique."""
    joints = _plotted_joints(embodiment) if embodiment else ()
    plotted = {dimension for joint in joints for dimension in joint.dimensions}
    extras = tuple(
        Joint(key, dim, state=(key, dim))
        for key in dataset.numeric_keys
        if key not in _NOT_PLOTTED and dataset.features[key].width <= _MAX_EXTRA_WIDTH
        for dim in range(dataset.features[key].width)
        if (key, dim) not in plotted
    )
    by_title: dict[str, PlotGroup] = {}
    groups = [*_split_into_plots(dataset, joints, False), *_split_into_plots(dataset, extras, True)]
    for group in islice(groups, _MAX_PLOTS):
        title = group.title
        while title in by_title:
            title += f" ({group.joints[0].dimensions[0][0]})"
        by_title[title] = replace(group, title=title)
    return tuple(by_title.values())


def find_joint(
    groups: tuple[PlotGroup, ...], dimension: tuple[object, object] | None
) -> tuple[str, str] | None:
    """The plot's title and the joint's label under which a (feature, position) is shown, if it is."""
    for group in groups:
        for joint, label in zip(group.joints, group.labels, strict=True):
            if dimension in joint.dimensions:
                return group.title, label
    return None


def build_plots(
    groups: tuple[PlotGroup, ...], curves: EpisodeCurves, keep_open: Collection[str]
) -> tuple[Plot, ...]:
    """A plot for each group. One whose joints barely move is folded, unless its title is in `keep_open`."""
    if not curves.rows or not groups:
        return ()
    extents = [_range_and_magnitude(group, curves.rows) for group in groups]
    ranges = (extent[0] for extent, group in zip(extents, groups, strict=True) if not group.is_extra)
    noise = _NOISE_SHARE * max(ranges, default=0)
    comparable = (joint for group in groups for joint in group.joints if joint.is_comparable)
    if not any(np.nan_to_num(_residual(joint, curves)).any() for joint in comparable):
        curves = replace(curves, lags={})  # the actions are the later states, so it would be a flat line
    plots = []
    for group, (value_range, magnitude) in zip(groups, extents, strict=True):
        is_flat = group.is_extra or value_range <= max(_FLAT_SHARE * magnitude, noise)
        lines = tuple(_group_curves(group, curves))
        plots.append(Plot(group.title, lines, folded=is_flat and group.title not in keep_open))
    if all(plot.folded for plot in plots):
        plots[0] = replace(plots[0], folded=False)
    return tuple(plots)


def _plotted_joints(embodiment: Embodiment) -> tuple[Joint, ...]:
    """A velocity or delta has another unit than its state, so the two go in separate plots."""
    commanded = [
        j if j.control == "position" else replace(j, state=None) for j in embodiment.joints if j.action
    ]
    with_action = {joint.state for joint in commanded}
    return tuple(commanded) + tuple(
        Joint(group.name, position, state)
        for group in embodiment.states
        for position, state in enumerate(group.dimensions)
        if state not in with_action
    )


def _split_into_plots(dataset: Dataset, joints: tuple[Joint, ...], is_extra: bool) -> Iterator[PlotGroup]:
    # An action group and a state group may have the same name.
    for (name, _), grouped in groupby(joints, lambda joint: (joint.group, joint.action is None)):
        members = tuple(grouped)
        for start in range(0, len(members), _JOINTS_PER_PLOT):
            part = members[start : start + _JOINTS_PER_PLOT]
            span = f" {start}–{start + len(part) - 1}" if len(members) > _JOINTS_PER_PLOT else ""
            yield PlotGroup(name + span, part, tuple(joint.label(dataset) for joint in part), is_extra)


def _group_curves(group: PlotGroup, curves: EpisodeCurves) -> Iterator[Curve]:
    rows, other = curves.rows, curves.other_rows
    for joint, label in zip(group.joints, group.labels, strict=True):
        key, dim = first = joint.dimensions[0]
        base = Curve(label, np.zeros(0), colour=joint.position)
        if usual := curves.usual_paths.get(key):
            yield replace(base, values=usual.low[:, dim], style="low")
            yield replace(base, values=usual.high[:, dim], style="high")
        if other:
            yield replace(base, values=_values(other, first), name=curves.other_name, style="other")
            if joint.state and joint.action:
                yield replace(base, values=_values(other, joint.action), style="other_dashed")
        if joint.state:
            name = "value" if group.is_extra else "state"
            yield replace(base, values=_values(rows, joint.state), name=name)
        if joint.action:
            yield replace(base, values=_values(rows, joint.action), name="action", style="dashed")
        if joint.is_comparable:
            name = "action − state" + (", after the usual lag" if any(curves.lags.values()) else "")
            yield replace(base, values=_residual(joint, curves), name=name, style="residual")


def _values(rows: Columns, dimension: Dimension) -> np.ndarray:
    key, dim = dimension
    return rows[key].reshape(len(rows[key]), -1)[:, dim]


def _residual(joint: Joint, curves: EpisodeCurves) -> np.ndarray:
    """`[frames]`: each action minus the state after the usual lag; NaN where that is outside the episode."""
    state, action = (_values(curves.rows, dimension) for dimension in joint.dimensions)
    later = np.arange(len(state)) + curves.lags.get(joint.dimensions[1], 0)
    inside = (later >= 0) & (later < len(state))
    with np.errstate(invalid="ignore", over="ignore"):
        return action - np.where(inside, state[later * inside].astype(np.float64), np.nan)


def _range_and_magnitude(group: PlotGroup, rows: Columns) -> tuple[float, float]:
    """The largest range of any curve of the group, and the largest absolute value."""
    curves = (_values(rows, dimension) for joint in group.joints for dimension in joint.dimensions)
    ends = [(float(c.min()), float(c.max())) for curve in curves if len(c := curve[np.isfinite(curve)])]
    largest_range = max((high - low for low, high in ends), default=0)
    return largest_range, max((max(-low, high) for low, high in ends), default=0)
