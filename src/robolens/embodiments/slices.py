"""An embodiment whose groups are all plain slices, as trainers' files need them."""

from dataclasses import replace
from itertools import pairwise

from robolens.datasets.feature_names import unused
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.errors import RobolensError


def in_slices(embodiment: Embodiment) -> Embodiment:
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
        name = given.setdefault((group.name, start, end), unused(f"{group.name}_{number}", taken))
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
