"""Whether a converted video is ahead of its rows, behind them, or frozen.

Only frames in which something moves are used, so a still scene never seems shifted. A slow scene must not
either. To save bits, a codec repeats the previous picture through a small change, which looks like a late
video. So a few strong changes are enough to report a shift, but weak ones only if many agree.
"""

from collections.abc import Sequence

import numpy as np

from robolens.display import pluralize
from robolens.verification.camera_pair import NOISE_LEVELS, CameraPair, differs, error_ratio, vote
from robolens.verification.causes import Cause

_MAX_SHIFT = 30  # frames, in either direction
_STRONG_LEVELS = 32  # of 255: more than a codec ignores, or leaves as noise in a thumbnail
_MAX_SEARCHES = 3
_STRONG_VOTES, _WEAK_VOTES = 3, 8
_MAX_REMAINING_ERROR = 0.3  # as a share, once the shift is undone


def find_shift(
    pair: CameraPair, loaded: Sequence[int], fastest: Sequence[int]
) -> tuple[Cause, list[int]] | None:
    """The shift that the `loaded` frames suggest, if more frames confirm it, and the frames that show it.

    `fastest` are the frames at which the joints move fastest.
    """
    suspects = [frame for frame in loaded if _is_suspect(pair, frame)]
    suspects.sort(key=lambda frame: -_error(pair, [frame], 0))
    if not (found := {shift for frame in suspects[:_MAX_SEARCHES] if (shift := _best_shift(pair, frame))}):
        return None
    frames = pair.load([*loaded, *fastest])
    shifts = sorted({shift + step for shift in found for step in (-1, 0, 1)} - {0}, key=abs)
    # A strong movement may last only a moment, so load the neighbours of the frames that a shift helps most.
    gains = {t: _error(pair, [t], 0) - min(_error(pair, [t], each) for each in shifts) for t in frames}
    best_frames = sorted(frames, key=gains.__getitem__)[-_MAX_SEARCHES:]
    frames = pair.load([*frames, *(frame + step for frame in best_frames for step in (-2, -1, 1, 2))])
    confirmed = {shift: support for shift in shifts if (support := _supporting_frames(pair, frames, shift))}
    if not confirmed:
        return None
    common = [
        frame
        for frame in sorted({frame for support in confirmed.values() for frame in support})
        if all(pair.source_thumbnail(frame + shift) is not None for shift in confirmed)
    ]
    shift = min(confirmed, key=lambda each: _error(pair, common, each))
    word, sign = ("early", "+") if shift > 0 else ("late", "-")
    evidence = f"{word} by {pluralize(abs(shift), 'frame')}; row t shows picture t {sign} {abs(shift)}"
    return Cause(f"video_{word}", evidence), confirmed[shift]


def find_freeze(pair: CameraPair, loaded: Sequence[int]) -> tuple[Cause, list[int]] | None:
    """If the video shows one picture throughout: the cause, and the frames at which the source has moved."""
    converted = [pair.thumbnails[frame] for frame in loaded]
    if len(loaded) < _STRONG_VOTES or any(differs(each, converted[0], _STRONG_LEVELS) for each in converted):
        return None
    sources = {frame: each for frame in loaded if (each := pair.source_thumbnail(frame)) is not None}
    moved = [t for t, each in sources.items() if differs(each, sources[min(sources)], 2 * _STRONG_LEVELS)]
    return (Cause("video_frozen"), moved) if len(moved) >= _STRONG_VOTES - 1 else None


def _is_suspect(pair: CameraPair, frame: int) -> bool:
    """Whether a nearby source frame fits better than the right one, or else the right one fits badly."""
    actual, expected = pair.thumbnails[frame], pair.source_thumbnail(frame)
    if expected is None or not differs(actual, expected):
        return False
    for step in (1, 4):
        others = [pair.source_thumbnail(frame + step), pair.source_thumbnail(frame - step)]
        ratio = min(
            (error_ratio(actual, expected, other) for other in others if other is not None), default=1
        )
        if not 0.8 < ratio < 2:
            return ratio < 1
    return _differs_strongly(pair, frame)


def _best_shift(pair: CameraPair, frame: int) -> int:
    """The shift of the source picture that `frame` clearly shows instead of the right one, else 0."""
    shifts = sorted(range(-_MAX_SHIFT, _MAX_SHIFT + 1), key=abs)
    best = min(shifts, key=lambda each: _error(pair, [frame], each))
    return best if _votes(pair, [frame], best, NOISE_LEVELS)[frame] > 0 else 0


def _supporting_frames(pair: CameraPair, frames: Sequence[int], shift: int) -> list[int]:
    """The frames that show `shift`, if there are enough of them to report it."""
    frames = [frame for frame in frames if pair.source_thumbnail(frame + shift) is not None]
    strong, weak = (_votes(pair, frames, shift, levels) for levels in (_STRONG_LEVELS, NOISE_LEVELS))
    in_favour, against = ([frame for frame in frames if strong[frame] == side] for side in (1, -1))
    # Where the codec repeats a picture, a video that is one frame early looks right.
    if len(in_favour) >= _STRONG_VOTES and len(against) <= (2 * len(in_favour) if shift == 1 else 0):
        support = in_favour
    elif len(support := _longest_run(strong)) >= 2 * _STRONG_VOTES:
        # The video is right elsewhere, for example before a dropped picture.
        frames = [frame for frame in frames if support[0] <= frame <= support[-1]]
    else:
        support = [frame for frame in frames if weak[frame] > 0]
        if against or -1 in weak.values() or len(support) < _WEAK_VOTES:
            return []
    if shift == -1 and len({frame % 2 for frame in support}) == 1:
        return []  # with a keyframe every two frames, the codec repeats only the pictures between them
    wrong = [t for t in frames if t in support or (t not in against and _differs_strongly(pair, t))]
    if (
        np.median([_error(pair, [t], shift) / (_error(pair, [t], 0) + 1) for t in wrong])
        > _MAX_REMAINING_ERROR
    ):
        return []  # nearer to the shifted frames, but not a picture of them
    return [frame for frame in frames if frame in support or weak[frame] > 0]


def _differs_strongly(pair: CameraPair, frame: int) -> bool:
    expected = pair.source_thumbnail(frame)
    return expected is not None and differs(pair.thumbnails[frame], expected, _STRONG_LEVELS)


def _error(pair: CameraPair, frames: Sequence[int], shift: int) -> float:
    """The difference from the shifted source pictures. The fourth power lets movement outweigh noise."""
    total = 0.0
    for frame in frames:
        if (source := pair.source_thumbnail(frame + shift)) is None:
            source = pair.source_thumbnail(frame)  # a missing picture supports no shift
        if source is not None:
            squares = np.square(pair.thumbnails[frame] - source, dtype=np.float32)
            total += float(np.square(squares).sum())
    return total


def _votes(pair: CameraPair, frames: Sequence[int], shift: int, levels: int) -> dict[int, int]:
    """For each frame, its `vote` for the shift."""
    votes = dict.fromkeys(frames, 0)
    for frame in frames:
        expected, other = pair.source_thumbnail(frame), pair.source_thumbnail(frame + shift)
        if expected is not None and other is not None:
            votes[frame] = vote(pair.thumbnails[frame], expected, other, levels)
    return votes


def _longest_run(votes: dict[int, int]) -> list[int]:
    """The longest run of frames that vote for the shift, with no vote against between them."""
    runs: list[list[int]] = [[]]
    for frame, each in votes.items():
        if each > 0:
            runs[-1].append(frame)
        elif each < 0:
            runs.append([])
    return max(runs, key=len)
