"""An episode's numbers as the player's plots."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from robolens.app.pages.review.joints import Column, Joint, JointGroup
from robolens.app.player import Curve, Plot

if TYPE_CHECKING:
    from robolens.ranking.trajectory_band import TrajectoryBand

Columns = Mapping[str, np.ndarray]

_STILL_SHARE = 0.1  # of a group's largest value: such curves look flat
_NOISE_SHARE = 1e-4  # of the widest movement in any group


@dataclass(frozen=True, eq=False)
class Numbers:
    """What there is to draw.

    Attributes:
        own: The episode's features, each `[frames, *shape]`. Empty where they cannot be read.
        other: Those of the episode that it is compared with, whose name is `other_name`.
        lags: The frames by which the state usually follows each action.
    """

    own: Columns
    other: Columns = field(default_factory=dict)
    other_name: str = ""
    usual: "Mapping[str, TrajectoryBand]" = field(default_factory=dict)
    lags: Mapping[Column, int] = field(default_factory=dict)


def plots(groups: tuple[JointGroup, ...], numbers: Numbers, suspect: Collection[str]) -> tuple[Plot, ...]:
    """A plot for each group. Those that don't move start folded, unless their title is `suspect`."""
    if not numbers.own or not groups:
        return ()
    movements = [_movement(group, numbers.own) for group in groups]
    noise = _NOISE_SHARE * max(
        (m[0] for m, g in zip(movements, groups, strict=True) if not g.extra), default=0
    )
    if _follows_exactly(groups, numbers):  # the residual after the lag would be a flat line
        numbers = replace(numbers, lags={})
    made = []
    for group, (moved, size) in zip(groups, movements, strict=True):
        still = group.extra or moved <= max(_STILL_SHARE * size, noise)
        curves = tuple(curve for joint in group.joints for curve in _curves(joint, group, numbers))
        made.append(Plot(group.title, curves, folded=still and group.title not in suspect))
    if all(plot.folded for plot in made):
        made[0] = replace(made[0], folded=False)
    return tuple(made)


def _curves(joint: Joint, group: JointGroup, numbers: Numbers) -> Iterator[Curve]:
    own, lead = numbers.own, joint.columns[0]
    like = Curve(joint.label, np.zeros(0), colour=joint.position)
    if usual := numbers.usual.get(lead[0]):
        yield replace(like, values=usual.low[:, lead[1]], style="low")
        yield replace(like, values=usual.high[:, lead[1]], style="high")
    if numbers.other:
        yield replace(like, values=_values(numbers.other, lead), name=numbers.other_name, style="other")
        if joint.state and joint.action:
            yield replace(like, values=_values(numbers.other, joint.action), style="other_dashed")
    if joint.state:
        yield replace(like, values=_values(own, joint.state), name="value" if group.extra else "state")
    if joint.action:
        yield replace(like, values=_values(own, joint.action), name="action", style="dashed")
    if joint.compared:
        name = "action − state" + (", after the usual lag" if any(numbers.lags.values()) else "")
        yield replace(like, values=_residual(joint, numbers), name=name, style="residual")


def _values(columns: Columns, column: Column) -> np.ndarray:
    feature = columns[column[0]]
    return feature.reshape(len(feature), -1)[:, column[1]]


def _residual(joint: Joint, numbers: Numbers) -> np.ndarray:
    """`[frames]`: each action less the state that usually answers it, and NaN where there is none."""
    state, action = (_values(numbers.own, column) for column in joint.columns)
    later = np.arange(len(state)) + numbers.lags.get(joint.columns[1], 0)
    inside = (later >= 0) & (later < len(state))
    with np.errstate(invalid="ignore", over="ignore"):
        return action - np.where(inside, state[later * inside].astype(np.float64), np.nan)


def _follows_exactly(groups: tuple[JointGroup, ...], numbers: Numbers) -> bool:
    compared = (joint for group in groups for joint in group.joints if joint.compared)
    return not any(np.nan_to_num(_residual(joint, numbers)).any() for joint in compared)


def _movement(group: JointGroup, columns: Columns) -> tuple[float, float]:
    """The widest range of any of the group's curves, and the largest size of any value."""
    curves = (_values(columns, column) for joint in group.joints for column in joint.columns)
    ends = [(float(c.min()), float(c.max())) for curve in curves if len(c := curve[np.isfinite(curve)])]
    widest = max((high - low for low, high in ends), default=0)
    return widest, max((max(-low, high) for low, high in ends), default=0)
