"""Columns that mark an episode's first or last frame, which a trim would otherwise cut away."""

import re

import numpy as np

from robolens.export.renumbering import Cut

_END_FLAG = re.compile(r"(.*[._])?(dones?|success|terminated|truncated|terminal|is_last|is_episode_end)")
_START_FLAG = re.compile(r"(.*[._])?(is_first|is_episode_start)")
_END_VALUE = re.compile(r"(.*[._])?(rewards?|discount)")


def is_mark(key: str) -> bool:
    """Whether the column's name says that it marks an end of the episode, or holds its reward."""
    return any(pattern.fullmatch(key) for pattern in (_END_FLAG, _START_FLAG, _END_VALUE))


def trim_mark(key: str, values: np.ndarray, cut: Cut) -> tuple[np.ndarray, bool]:
    """The kept frames of such a column `[length, ...]`, and whether a mark was moved on to them."""
    kept = values[cut.first : cut.last + 1]
    if _START_FLAG.fullmatch(key):
        at, removed = 0, values[: cut.first][::-1]
    else:
        at, removed = -1, values[cut.last + 1 :]
    # A reward that differs from frame to frame belongs to each frame, and is no mark of the end.
    is_steady = bool(_END_VALUE.fullmatch(key) and (kept == kept[at]).all())
    marks = [each for each in removed if (each != kept[at]).any() and np.isfinite(each).all()]
    if not marks or (kept[at].any() and not is_steady):
        return kept, False
    kept = kept.copy()
    kept[at] = marks[-1]
    return kept, True
