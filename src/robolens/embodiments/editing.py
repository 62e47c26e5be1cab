"""Edits of an embodiment. Each returns a new one, and keeps the pairs that are still valid."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

from robolens.datasets.feature_names import unused_name
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.errors import RobolensError

Side = Literal["states", "actions"]


def rename_group(embodiment: Embodiment, side: Side, name: str, new: str) -> Embodiment:
    """Rename a group to `new`. An action group's state group is renamed too, if it has the same name."""
    new = new.strip()
    if new != name and new in _names(embodiment, side):
        raise RobolensError(f"Another group is named {new!r} already. Choose another name.")
    group = _group(embodiment, side, name)
    embodiment = _replace_group(embodiment, side, name, replace(group, name=new))
    if not isinstance(group, ActionGroup):
        actions = tuple(replace(g, state=new) if g.state == name else g for g in embodiment.actions)
        return replace(embodiment, actions=actions)
    if group.state == name and new not in _names(embodiment, "states"):
        return rename_group(embodiment, "states", name, new)
    return embodiment


def configure_action(embodiment: Embodiment, name: str, **changes: Any) -> Embodiment:
    """Change fields of an action group, such as `state` or `pose`. Without a state it becomes absolute."""
    group = replace(embodiment.action(name), **changes)
    if "state" in changes and group.state is None:
        group = replace(group, relative=False)
    return _replace_group(embodiment, "actions", name, group)


def remove_group(embodiment: Embodiment, side: Side, name: str) -> Embodiment:
    """Remove a group. The actions that were paired with it become unpaired."""
    for action in _paired_actions(embodiment, name) if side == "states" else ():
        embodiment = configure_action(embodiment, action.name, state=None)
    return _replace_group(embodiment, side, name)


def move_dimensions(
    embodiment: Embodiment, side: Side, feature: str, dims: Collection[int], into: str | None = None
) -> Embodiment:
    """Move dimensions of `feature` from their groups into the group `into`, else into a new one.

    The dimensions that are paired with them move too. Where they cannot, an action group that is edited
    becomes unpaired, and an edit of state groups is refused.
    """
    if not dims:
        raise RobolensError("No dimension is selected. Click one or more first.")
    if into is not None and _group(embodiment, side, into).feature != feature:
        raise RobolensError(f"A group lies in one feature, and {into!r} is not in {feature}.")
    pieces, ungrouped = [], set(dims)
    for group in getattr(embodiment, side):
        if group.feature == feature and (moving := ungrouped.intersection(group.dims)):
            ungrouped -= moving
            if group.name != into:
                embodiment, piece = _split(embodiment, side, group.name, moving)
                pieces.append(piece)
    if ungrouped:
        pieces.append(_new_name(embodiment, feature.rpartition(".")[2].strip("_") or "group"))
        new = (Group if side == "states" else ActionGroup)(pieces[-1], feature, tuple(sorted(ungrouped)))
        embodiment = _with_groups(embodiment, side, [*getattr(embodiment, side), new])
    into = pieces.pop(0) if into is None else into
    for piece in pieces:
        embodiment = (_merge_states if side == "states" else _merge_actions)(embodiment, into, piece)
    return embodiment


def _split(embodiment: Embodiment, side: Side, name: str, dims: set[int]) -> tuple[Embodiment, str]:
    """Split `dims` off their group and the groups paired with it. Also returns the new group's name."""
    group = _group(embodiment, side, name)
    if dims == set(group.dims):
        return embodiment, name
    moving = [dim in dims for dim in group.dims]
    state_name = group.state if isinstance(group, ActionGroup) else name
    paired_actions = _paired_actions(embodiment, state_name) if state_name else [embodiment.action(name)]
    new = _new_name(embodiment, name)
    if state_name is not None:
        halves = _split_group(embodiment.state(state_name), moving, new)
        embodiment = _replace_group(embodiment, "states", state_name, *halves)
    for action in paired_actions:
        own = new if action is group or len(paired_actions) == 1 else _new_name(embodiment, action.name)
        # Part of a pose is no pose, and part of a rotation cannot be subtracted.
        joints = replace(action, pose=None, relative=action.relative and not action.pose)
        kept, moved = _split_group(joints, moving, own)
        moved = replace(moved, state=state_name and new)
        embodiment = _replace_group(embodiment, "actions", action.name, kept, moved)
    return embodiment, new


def _split_group(group: Any, moving: Sequence[bool], name: str) -> list[Any]:
    flagged = list(zip(group.dims, moving, strict=True))
    kept = replace(group, dims=tuple(dim for dim, moves in flagged if not moves))
    return [kept, replace(group, name=name, dims=tuple(dim for dim, moves in flagged if moves))]


def _merge_actions(embodiment: Embodiment, name: str, other: str) -> Embodiment:
    """Move the action group `other` into `name`, and its state group into that of `name` if possible."""
    kept, gone = embodiment.action(name), embodiment.action(other)
    dims = tuple(sorted({*kept.dims, *gone.dims}))
    embodiment = _replace_group(embodiment, "actions", other)
    relative = kept.relative and not (kept.pose or gone.pose)
    embodiment = configure_action(embodiment, name, dims=dims, pose=None, relative=relative)
    if kept.state and gone.state:
        first, second = embodiment.state(kept.state), embodiment.state(gone.state)
        state_dim_of = dict(zip(kept.dims + gone.dims, first.dims + second.dims, strict=True))
        shared = any(g.state in (kept.state, gone.state) for g in embodiment.actions if g.name != name)
        if first.feature == second.feature and len(set(state_dim_of.values())) == len(dims) and not shared:
            state = replace(first, dims=tuple(state_dim_of[dim] for dim in dims))
            return _replace_group(
                _replace_group(embodiment, "states", second.name), "states", first.name, state
            )
    return configure_action(embodiment, name, state=None)


def _merge_states(embodiment: Embodiment, name: str, other: str) -> Embodiment:
    """Move the state group `other` into `name`, and its action group into that of `name`."""
    kept, dims = embodiment.state(name), {*embodiment.state(name).dims, *embodiment.state(other).dims}
    match _paired_actions(embodiment, name), _paired_actions(embodiment, other):
        case [], []:
            joined = replace(kept, dims=tuple(sorted(dims)))
            return _replace_group(_replace_group(embodiment, "states", other), "states", name, joined)
        case [first], [second] if first.feature == second.feature:
            merged = _merge_actions(embodiment, first.name, second.name)
            if merged.action(first.name).state and set(merged.state(name).dims) == dims:
                return merged
    raise RobolensError(
        "Nothing was moved, because an action group would lose its state. Paired dimensions can join only "
        "dimensions that are paired with the same action feature. Unpair the action group first."
    )


def _paired_actions(embodiment: Embodiment, state: str) -> list[ActionGroup]:
    return [group for group in embodiment.actions if group.state == state]


def _group(embodiment: Embodiment, side: Side, name: str) -> Group:
    return embodiment.state(name) if side == "states" else embodiment.action(name)


def _names(embodiment: Embodiment, side: Side) -> set[str]:
    return {group.name for group in getattr(embodiment, side)}


def _new_name(embodiment: Embodiment, name: str) -> str:
    return unused_name(name, _names(embodiment, "states") | _names(embodiment, "actions"))


def _replace_group(embodiment: Embodiment, side: Side, name: str, *new: Group) -> Embodiment:
    """Replace the group `name` with the groups `new`, which may be none."""
    groups = [each for old in getattr(embodiment, side) for each in (new if old.name == name else [old])]
    return _with_groups(embodiment, side, groups)


def _with_groups(embodiment: Embodiment, side: Side, groups: Sequence[Any]) -> Embodiment:
    changes: dict[str, Any] = {side: tuple(groups)}
    return replace(embodiment, **changes)


def split_into_slices(embodiment: Embodiment) -> Embodiment:
    """`embodiment` with each group that skips or reorders dimensions cut into `name_1`, `name_2` and so on.

    An action group is cut wherever its state group is, so that every pair of dimensions stays.
    Trainers' files can describe only such plain slices.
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
        cuts = _slice_bounds(action, state or action)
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
        or [piece(state, *cut, number) for number, cut in enumerate(_slice_bounds(state, state), start=1)]
    ]
    return replace(embodiment, states=tuple(dict.fromkeys(states)), actions=tuple(actions), config=None)


def _slice_bounds(first: Group, second: Group) -> list[tuple[int, int]]:
    """The runs of positions over which the dimensions of both count up by one."""
    width = len(first.dims)
    breaks = [at for at in range(1, width) if any(g.dims[at] != g.dims[at - 1] + 1 for g in (first, second))]
    return list(pairwise([0, *breaks, width]))
