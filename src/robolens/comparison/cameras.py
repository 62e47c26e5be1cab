"""What each camera sees in two groups of episodes: its view, light and focus, and whether two are swapped."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from robolens.datasets.cameras import camera_name
from robolens.datasets.dataset import Dataset
from robolens.embeddings.encoder import COLOUR
from robolens.findings import Finding
from robolens.ranking.pictures.looking import survey_pictures
from robolens.ranking.pictures.survey import CameraSurvey
from robolens.ranking.robust import sample_indices
from robolens.ranking.sessions.cameras import LIGHT_STEPS, are_swapped, light_levels, light_words, view_words
from robolens.ranking.sessions.splitting import lie_apart
from robolens.ranking.sessions.view import view_shift

SWAPPED = "cameras_swapped"

_MOST_EPISODES = 32
_FEW_EPISODES = 8  # so few may differ in their light by chance
_VARIETY = "Keep both for variety, or train on the one that matches your robot as it is now."

Surveys = Mapping[str, CameraSurvey]


def survey_cameras(dataset: Dataset, save: bool) -> Surveys:
    """Of up to 32 episodes. Nothing is downloaded."""
    ids = list(dataset.episodes)
    sample = [ids[at] for at in sample_indices(len(ids), _MOST_EPISODES)]
    return survey_pictures(dataset, sample, COLOUR, download=False, save=save).cameras


def typical_episode(survey: CameraSurvey) -> int | None:
    """The one whose first picture is nearest to the median one; None if none has a picture."""
    if not len(rows := _usable(survey)):
        return None
    layouts = survey.layout[rows].astype(np.float32)
    return int(survey.ids[rows[np.abs(layouts - np.median(layouts, axis=0)).sum(axis=(1, 2)).argmin()]])


def camera_findings(
    cameras: Sequence[str], first: Surveys, other: Surveys, first_name: str
) -> Iterator[Finding]:
    """What differs, and a note for each camera that one side has no pictures of."""
    seen = [key for key in cameras if all(key in side and len(_usable(side[key])) for side in (first, other))]
    for key in (key for key in cameras if key not in seen):
        message = f"{camera_name(key)} was not compared: there are no colour pictures of it on both sides."
        yield Finding(
            "camera_not_compared", "note", message, feature=key, remedy="`robolens check` names the files."
        )
    swapped = set[str]()
    for pair in combinations(seen, 2):
        usual, own = (
            np.array([np.median(side[key].palette[_usable(side[key])], axis=0) for key in pair])
            for side in (first, other)
        )
        if are_swapped(usual[None], own):
            swapped.update(pair)
            one, two = map(camera_name, pair)
            message = f"{one} and {two} are swapped: each shows what the other does in {first_name}."
            remedy = (
                f"Export it with --rename-feature {pair[0]} {pair[1]} --rename-feature {pair[1]} {pair[0]}"
            )
            yield Finding(SWAPPED, "warning", message, feature=pair[0], remedy=remedy)
    for key in (key for key in seen if key not in swapped):
        yield from _one_camera(key, first[key], other[key], first_name)


def _one_camera(key: str, first: CameraSurvey, other: CameraSurvey, first_name: str) -> Iterator[Finding]:
    rows, name = [_usable(each) for each in (first, other)], camera_name(key)
    if min(map(len, rows)) > 1 and (shift := view_shift(first.layout[rows[0]], other.layout[rows[1]])):
        message = re.sub("^the ", "The ", view_words(name, shift, f"in {first_name}"))
        yield Finding("camera_view", "warning", f"{message}.", feature=key, remedy=_VARIETY)
        return  # another view has other colours
    before, after = light_levels(first, rows[0]), light_levels(other, rows[1])
    steps = np.median(after, axis=0) - np.median(before, axis=0)
    steps *= [lie_apart(one, two) for one, two in zip(before.T, after.T, strict=True)]
    if (np.abs(steps) >= LIGHT_STEPS * (3 if sum(map(len, rows)) < _FEW_EPISODES else 1)).any():
        message = f"The pictures of {name} are {light_words(steps)} than in {first_name}."
        yield Finding("camera_light", "warning", message, feature=key, remedy=_VARIETY)


def _usable(survey: CameraSurvey) -> np.ndarray:
    return np.flatnonzero(survey.is_usable[:, 0])
