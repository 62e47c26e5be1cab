"""The signals of `rank`, one a module. `evidence` says what a signal is."""

from robolens.ranking.signals import (
    chatter,
    copied,
    idle,
    jitter,
    jump,
    lag,
    length,
    limit,
    non_finite,
    offset,
    path,
    pause,
    residual,
    sign_flip,
    spike,
    stuck,
    swapped,
    units,
    wrap,
    zero,
)

TRACKING = (residual, lag, offset, stuck, copied)
"""Those that need paired joints."""

OTHERS = (
    swapped,
    spike,
    jump,
    jitter,
    limit,
    chatter,
    wrap,
    sign_flip,
    idle,
    pause,
    length,
    units,
    zero,
    path,
    non_finite,
)
"""All the rest but `duplicate`, which looks across the whole dataset at the end."""
