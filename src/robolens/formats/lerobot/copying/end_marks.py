"""Columns that mark an episode's first or last frame, which a trim would otherwise cut away."""

import re

import numpy as np

from robolens.formats.lerobot.copying.renumbering import Cut

_END_FLAG = re.compile(
    r"(.*[._])?(dones?|success|failure|terminated|truncated|terminals?|timeouts?|terminate_episode"
    r"|is_last|episode_end)",
    re.IGNORECASE,
)
_START_FLAG = re.compile(r"(.*[._])?(is_first|episode_start)", re.IGNORECASE)
_END_VALUE = re.compile(r"(.*[._])?(rewards?|discount)", re.IGNORECASE)


def is_mark(key: str) -> bool:
    """Whether the column's name says that it marks an end of the episode, or holds its reward."""
    return any(pattern.fullmatch(key) for pattern in (_END_FLAG, _START_FLAG, _END_VALUE))


def trim_mark(key: str, values: np.ndarray, cut: Cut) -> tuple[np.ndarray, bool]:
    """The kept frames of such a column `[length, ...]`, and whether its mark was moved on to them.

    The mark is what the episode's last frame holds, or its first for a mark of the start.
    """
    kept, at = values[cut.first : cut.last + 1], 0 if _START_FLAG.fullmatch(key) else -1
    # A reward that differs from frame to frame belongs to each frame, and is no mark of the end.
    is_blank = (kept == kept[at]).mean() > 0.5 if _END_VALUE.fullmatch(key) else not kept[at].any()
    if not is_blank or (values[at] == kept[at]).all() or not np.isfinite(values[at]).all():
        return kept, False
    kept = kept.copy()
    kept[at] = values[at]
    return kept, True


def loses_only_mark(values: np.ndarray, kept: np.ndarray) -> bool:
    """Whether a trim leaves a column constant, although the frames cut away had something else."""
    return bool((kept == kept[0]).all() and (values != kept[0]).any())
