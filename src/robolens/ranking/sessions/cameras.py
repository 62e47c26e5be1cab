"""Changes in the pictures: swapped cameras, a camera that moved, and its light, colour and focus."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from robolens.datasets.cameras import camera_name
from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.ranking.pictures.survey import CameraSurvey, PictureSurvey
from robolens.ranking.sessions.change import VIEW_CHANGE, Change, changes_from_first
from robolens.ranking.sessions.splitting import label_sessions, sessions_by_level
from robolens.ranking.sessions.view import ViewShift, find_view_steps, is_same_view, view_shift

_RECENT = 5
_NEAR = 6  # the episodes on each side that a change is measured on
LIGHT_STEPS = np.log([1.2, 1.1, 1.1, 1.6])  # of the brightness, red to blue, green to both, and sharpness
_VARIETY = "Keep them for variety, or train on the session that matches your robot as it is now."


def camera_changes(dataset: Dataset, pictures: PictureSurvey) -> tuple[list[Change], dict[str, np.ndarray]]:
    """The changes, and each camera's `[episodes]` sessions."""
    changes, sessions = [], {}
    swapped = {camera: np.zeros(len(each.ids), bool) for camera, each in pictures.cameras.items()}
    for one, other in combinations(pictures.cameras, 2):
        if (rows := _swapped_rows(pictures.cameras[one], pictures.cameras[other])).any():
            swapped[one], swapped[other] = swapped[one] | rows, swapped[other] | rows
            both = f"{camera_name(one)} and {camera_name(other)}"
            what = f"{both} are swapped: each shows what the other does elsewhere"
            remedy = "Exchange those videos, or drop the episodes."
            ids = pictures.cameras[one].ids[rows]
            changes.append(Change.of("session_cameras", f"{both} swapped", ids, what, remedy, feature=one))
    for camera, survey in pictures.cameras.items():
        rows = np.flatnonzero(survey.is_usable[:, 0] & ~swapped[camera])
        if not len(rows):
            sessions[camera] = np.zeros(len(survey.ids), int)
            continue
        found = _CameraSessions(camera, survey, rows)
        view, light = found.find()
        changes += changes_from_first(dataset, survey.ids, view, partial(found.describe_view, view))
        changes += found.light_changes(dataset, view, light)
        sessions[camera] = np.where(swapped[camera], -1, view * (light.max() + 1) + light)
    return changes, sessions


def are_swapped(usual: np.ndarray, pair: np.ndarray) -> bool:
    """Whether each of two cameras' palettes is far more like the other's `[examples, 2, ...]` usual."""
    straight, crossed = (np.abs(usual - each).mean(axis=(2, 3, 4)).min(axis=0) for each in (pair, pair[::-1]))
    return bool((crossed < 0.5 * straight).all() and (straight > 8).all())


def light_levels(survey: CameraSurvey, rows: np.ndarray) -> np.ndarray:
    """`[rows, 4]`, the logarithms that `LIGHT_STEPS` are steps of."""
    red, green, blue = np.log(survey.colour[rows] + 2).transpose(2, 0, 1)
    light = [
        (red + green + blue) / 3,
        red - blue,
        green - (red + blue) / 2,
        np.log(survey.sharpness[rows] + 1e-3),
    ]
    return np.nanmedian(np.where(survey.is_usable[rows], light, np.nan), axis=2).T


def light_words(steps: np.ndarray) -> str:
    """The largest of the four steps in `light_levels`, as in "30% darker and warmer in colour"."""
    words = [
        f"{abs(np.expm1(steps[0])):.0%} {'brighter' if steps[0] > 0 else 'darker'}",
        "warmer in colour" if steps[1] > 0 else "cooler in colour",
        "greener" if steps[2] > 0 else "more purple",
        "sharper" if steps[3] > 0 else "more blurred",
    ]
    sizes = np.abs(steps) / LIGHT_STEPS
    return join_names(
        [word for word, size in zip(words, sizes, strict=True) if size >= min(0.8, sizes.max())]
    )


def view_words(camera: str, shift: ViewShift | None, when: str = "") -> str:
    """A clause on how a camera's view differs from that before, or from that `when`."""
    if not shift or shift.right is None or shift.down is None:
        return f"{camera} shows another view than {when or 'before'}: the camera or the scene has changed"
    moves = [(shift.right, "right", "left", "width"), (shift.down, "down", "up", "height")]
    ways = [
        f"{more if by > 0 else less} by {abs(by):.0%} of its {of}"
        for by, more, less, of in moves
        if abs(by) > 0.025
    ]
    moved = f"{join_names(ways)}{when and f' from that {when}'}"
    return f"the view of {camera} has moved {moved}, as when a camera is bumped"


def _swapped_rows(one: CameraSurvey, other: CameraSurvey) -> np.ndarray:
    """`[episodes]`, whether each camera's first picture is far more like the other's recent ones."""
    is_swapped = np.zeros(len(one.ids), bool)
    recent: list[np.ndarray] = []
    rows = np.flatnonzero(one.seen[:, 0] & other.seen[:, 0])
    for row in rows.tolist():
        pair = np.array([one.palette[row], other.palette[row]], np.float32)
        if recent:
            is_swapped[row] = are_swapped(np.array(recent := recent[-_RECENT:]), pair)
        recent.append(pair[::-1] if is_swapped[row] else pair)
    in_runs = np.count_nonzero(np.diff(is_swapped[rows])) <= 2
    if not in_runs and is_swapped[rows].mean() > 0.5:
        is_swapped[rows] = ~is_swapped[rows]
    return is_swapped


class _CameraSessions:
    """One camera. `rows` are the episodes that can be judged; the others join the session before them."""

    def __init__(self, camera: str, survey: CameraSurvey, rows: np.ndarray) -> None:
        self._camera, self._name, self._survey, self._rows = camera, camera_name(camera), survey, rows
        self._light = light_levels(survey, rows)

    def find(self) -> tuple[np.ndarray, np.ndarray]:
        """`[episodes]` sessions by the view, and by the light."""
        layouts = self._survey.layout[self._rows]
        steps = find_view_steps(layouts)
        view = label_sessions(
            len(layouts), steps, lambda a, b: not is_same_view(layouts[a][-_NEAR:], layouts[b][:_NEAR])
        )
        light = sessions_by_level(self._light / LIGHT_STEPS, 1)
        before = (self._rows.searchsorted(np.arange(len(self._survey.ids)), side="right") - 1).clip(0)
        return view[before], light[before]

    def describe_view(self, sessions: np.ndarray, session: int) -> Change:
        before, after = (self._rows[each] for each in self._around(sessions, session))
        shift = view_shift(self._survey.layout[before], self._survey.layout[after])
        what = view_words(self._name, shift)
        ids, usual = self._survey.ids[sessions == session], (int(self._survey.ids[before[-1]]), 0)
        return Change.of(
            VIEW_CHANGE, f"{self._name} moved", ids, what, _VARIETY, feature=self._camera, usual=usual
        )

    def light_changes(self, dataset: Dataset, view: np.ndarray, light: np.ndarray) -> Iterator[Change]:
        """Another view has other colours, so a change of light that comes with one is left out."""
        starts = np.flatnonzero(np.diff(light, prepend=0))
        view_steps = np.flatnonzero(np.diff(view, prepend=0))
        own = light.copy()
        for session in range(1, light.max() + 1):
            if (np.abs(view_steps - starts[light[starts] == session][0]) <= 1).any():
                own[light == session] = 0

        def describe(session: int) -> Change:
            before, after = self._around(own, session)
            steps = np.median(self._light[after], axis=0) - np.median(self._light[before], axis=0)
            what = f"the pictures of {self._name} are {light_words(steps)} than before"
            ids, usual = self._survey.ids[own == session], (int(self._survey.ids[self._rows[before[-1]]]), 0)
            label = f"{'Focus' if np.abs(steps / LIGHT_STEPS).argmax() == 3 else 'Light'} of {self._name}"
            return Change.of("session_light", label, ids, what, _VARIETY, feature=self._camera, usual=usual)

        yield from changes_from_first(dataset, self._survey.ids, own, describe)

    def _around(self, sessions: np.ndarray, session: int) -> tuple[np.ndarray, np.ndarray]:
        """Indices in `rows`: the last few episodes before the session, and its first few."""
        own = sessions[self._rows]
        after = np.flatnonzero(own == session)[:_NEAR]
        return np.flatnonzero(own[: after[0]] == own[after[0] - 1])[-_NEAR:], after
