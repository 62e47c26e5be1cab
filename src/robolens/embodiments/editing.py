"""The changes that the editor makes. Each returns a new embodiment, and keeps the pairs that still hold."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

from robolens.datasets.feature_names import unused_name
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.errors import RobolensError

Side = Literal["states", "actions"]


def rename_group(embodiment: Embodiment, side: Side, name: str, new: str) -> Embodiment:
    """With the group called `new`. A state group that shares its action group's name goes on sharing it."""
    new = new.strip()
    if new != name and new in _names(embodiment, side):
        raise RobolensError(f"Another group is named {new!r} already. Choose another name.")
    group = _group(embodiment, side, name)
    embodiment = _swapped(embodiment, side, name, replace(group, name=new))
    if not isinstance(group, ActionGroup):
        actions = tuple(replace(g, state=new) if g.state == name else g for g in embodiment.actions)
        return replace(embodiment, actions=actions)
    if group.state == name and new not in _names(embodiment, "states"):
        return rename_group(embodiment, "states", name, new)
    return embodiment


def configure_action(embodiment: Embodiment, name: str, **changes: Any) -> Embodiment:
    """With another `state`, `relative` or `pose` for an action group. Unpaired, it becomes absolute."""
    group = replace(embodiment.action(name), **changes)
    if "state" in changes and group.state is None:
        group = replace(group, relative=False)
    return _swapped(embodiment, "actions", name, group)


def remove_group(embodiment: Embodiment, side: Side, name: str) -> Embodiment:
    """Without that group."""
    return _swapped(_released(embodiment, name) if side == "states" else embodiment, side, name)


def move_dimensions(
    embodiment: Embodiment, side: Side, feature: str, dims: Collection[int], into: str | None = None
) -> Embodiment:
    """With these dimensions taken from their groups and put in the group `into`, else in a new one."""
    if not dims:
        raise RobolensError("No dimension is selected. Click one or more first.")
    if into is not None and _group(embodiment, side, into).feature != feature:
        raise RobolensError(f"A group lies in one feature, and {into!r} is not in {feature}.")
    pieces, loose = [], set(dims)
    for group in getattr(embodiment, side):
        if group.feature == feature and (moving := loose.intersection(group.dims)):
            loose -= moving
            if group.name != into:
                embodiment, piece = _split(embodiment, side, group.name, moving)
                pieces.append(piece)
    if loose:
        pieces.append(_fresh(embodiment, feature.rpartition(".")[2].strip("_") or "group"))
        new = (Group if side == "states" else ActionGroup)(pieces[-1], feature, tuple(sorted(loose)))
        embodiment = _with(embodiment, side, [*getattr(embodiment, side), new])
    into = pieces.pop(0) if into is None else into
    for piece in pieces:
        embodiment = _merged(embodiment, side, into, piece)
    return embodiment


def _split(embodiment: Embodiment, side: Side, name: str, dims: set[int]) -> tuple[Embodiment, str]:
    """Part `dims` from their group, and likewise from what it is paired with. Also gives the part's name."""
    group = _group(embodiment, side, name)
    if dims == set(group.dims):
        return embodiment, name
    moving = [dim in dims for dim in group.dims]
    state_name = group.state if isinstance(group, ActionGroup) else name
    followers = [g for g in embodiment.actions if g is group or (state_name and g.state == state_name)]
    new = _fresh(embodiment, name)
    if state_name is not None:
        embodiment = _swapped(
            embodiment, "states", state_name, *_halves(embodiment.state(state_name), moving, new)
        )
    for action in followers:
        own = new if action is group or len(followers) == 1 else _fresh(embodiment, action.name)
        # Part of a pose is no pose, and part of a rotation cannot be subtracted.
        joints = replace(action, pose=None, relative=action.relative and not action.pose)
        kept, parted = _halves(joints, moving, own)
        parted = replace(parted, state=state_name and new)
        embodiment = _swapped(embodiment, "actions", action.name, kept, parted)
    return embodiment, new


def _halves(group: Any, moving: Sequence[bool], name: str) -> list[Any]:
    flagged = list(zip(group.dims, moving, strict=True))
    kept = replace(group, dims=tuple(dim for dim, moves in flagged if not moves))
    return [kept, replace(group, name=name, dims=tuple(dim for dim, moves in flagged if moves))]


def _merged(embodiment: Embodiment, side: Side, name: str, other: str) -> Embodiment:
    kept, gone = _group(embodiment, side, name), _group(embodiment, side, other)
    dims = tuple(sorted({*kept.dims, *gone.dims}))
    embodiment = remove_group(embodiment, side, other)
    if not (isinstance(kept, ActionGroup) and isinstance(gone, ActionGroup)):
        return _swapped(_released(embodiment, name), side, name, replace(kept, dims=dims))
    joined = replace(kept, dims=dims, pose=None, relative=kept.relative and not (kept.pose or gone.pose))
    if kept.state and gone.state:
        first, second = embodiment.state(kept.state), embodiment.state(gone.state)
        opposite = dict(zip(kept.dims + gone.dims, first.dims + second.dims, strict=True))
        shared = any(g.state in (kept.state, gone.state) for g in embodiment.actions if g.name != name)
        if first.feature == second.feature and len(set(opposite.values())) == len(dims) and not shared:
            state = replace(first, dims=tuple(opposite[dim] for dim in dims))
            embodiment = _swapped(_swapped(embodiment, "states", second.name), "states", first.name, state)
            return _swapped(embodiment, side, name, joined)
    return _swapped(embodiment, side, name, replace(joined, state=None, relative=False))


def _released(embodiment: Embodiment, state: str) -> Embodiment:
    """With no action group paired with `state`."""
    actions = (replace(g, state=None, relative=False) if g.state == state else g for g in embodiment.actions)
    return replace(embodiment, actions=tuple(actions))


def _group(embodiment: Embodiment, side: Side, name: str) -> Group:
    return embodiment.state(name) if side == "states" else embodiment.action(name)


def _names(embodiment: Embodiment, side: Side) -> set[str]:
    return {group.name for group in getattr(embodiment, side)}


def _fresh(embodiment: Embodiment, name: str) -> str:
    return unused_name(name, _names(embodiment, "states") | _names(embodiment, "actions"))


def _swapped(embodiment: Embodiment, side: Side, name: str, *new: Group) -> Embodiment:
    """With `new` where the group `name` stood."""
    groups = [each for old in getattr(embodiment, side) for each in (new if old.name == name else [old])]
    return _with(embodiment, side, groups)


def _with(embodiment: Embodiment, side: Side, groups: Sequence[Any]) -> Embodiment:
    if side == "states":
        return replace(embodiment, states=tuple(groups))
    return replace(embodiment, actions=tuple(groups))


def split_into_slices(embodiment: Embodiment) -> Embodiment:
    """`embodiment` with each group that skips or reorders dimensions cut into `name_1`, `name_2` and so on.

    An action group is cut wherever its state group is, so that every pair of dimensions stays.
    """
    if all(group.span for group in (*embodiment.states, *embodiment.actions)):
        return embodiment
    taken = {group.name for group in (*embodiment.states, *embodiment.actions)}
    given: dict[tuple[str, int, int], str] = {}

    def piece(group: Group, start: int, end: int, number: int) -> Group:
        if end - start == len(group.dims):
            return group
        name = given.setdefault((group.name, start, end), unused_name(f"{group.name}_{number}", taken))
        taken.add(name)
        return replace(group, name=name, dims=group.dims[start:end])

    actions: list[ActionGroup] = []
    state_pieces: dict[str, list[Group]] = {group.name: [] for group in embodiment.states}
    for action in embodiment.actions:
        state = embodiment.state(action.state) if action.state else None
        cuts = _cuts(action, state or action)
        if len(cuts) > 1 and action.pose and action.relative:
            raise RobolensError(
                f"The pose {action.name!r} and its state must each be one slice to be exported, but their "
                "dimensions are out of order or have gaps. Make the group absolute, or rewrite the dataset."
            )
        for number, (start, end) in enumerate(cuts, start=1):
            own = piece(action, start, end, number)
            measured = piece(state, start, end, number) if state else None
            paired = measured.name if measured else None
            pose = action.pose if len(cuts) == 1 else None
            actions.append(replace(action, name=own.name, dims=own.dims, state=paired, pose=pose))
            if state and measured:
                state_pieces[state.name].append(measured)
    states = [
        each
        for state in embodiment.states
        for each in state_pieces[state.name]
        or [piece(state, *cut, number) for number, cut in enumerate(_cuts(state, state), start=1)]
    ]
    return replace(embodiment, states=tuple(dict.fromkeys(states)), actions=tuple(actions), config=None)


def _cuts(first: Group, second: Group) -> list[tuple[int, int]]:
    """The runs of positions over which the dimensions of both count up by one."""
    width = len(first.dims)
    breaks = [at for at in range(1, width) if any(g.dims[at] != g.dims[at - 1] + 1 for g in (first, second))]
    return list(pairwise([0, *breaks, width]))
