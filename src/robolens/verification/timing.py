"""Whether a video runs ahead of its rows, runs behind them or stands still.

Only frames at which the scene moves have a say, so a still scene can never seem shifted. Nor must a
slow one: to save bits, a codec holds the previous picture through a small change, which looks just
like a video that is late. So a few bold changes decide, but faint ones only when many agree.
"""

from collections.abc import Sequence

import numpy as np

from robolens.display import counted
from robolens.verification.causes import Cause
from robolens.verification.footage import Footage
from robolens.verification.likeness import FAINT, error_ratio, stands_out, vote

_REACH = 30  # frames, either way
_BOLD = 32  # levels of 255: more than a codec passes over, or leaves as noise in a shrunk picture
_MOST_SEARCHES = 3
_BOLD_VOTES, _FAINT_VOTES = 3, 8
_MOST_LEFT = 0.3  # of the error, once the shift is undone


def shifted(footage: Footage, seen: Sequence[int], busiest: Sequence[int]) -> tuple[Cause, list[int]] | None:
    """The shift that the frames `seen` hint at, if more frames bear it out, and those that do."""
    suspects = [frame for frame in seen if _is_suspect(footage, frame)]
    suspects.sort(key=lambda frame: -_error(footage, [frame], 0))
    found = {frame: shift for frame in suspects[:_MOST_SEARCHES] if (shift := _search(footage, frame))}
    if not found:
        return None
    frames = footage.look([*seen, *busiest])
    shifts = sorted({shift + step for shift in found.values() for step in (-1, 0, 1)} - {0}, key=abs)
    # A scene may move boldly for only a moment, so look around the frames that gain most by a shift.
    gains = {t: _error(footage, [t], 0) - min(_error(footage, [t], each) for each in shifts) for t in frames}
    telling = sorted(frames, key=gains.__getitem__)[-_MOST_SEARCHES:]
    frames = footage.look([*frames, *(frame + step for frame in telling for step in (-2, -1, 1, 2))])
    believed = {shift: shown for shift in shifts if (shown := _witnesses(footage, frames, shift))}
    if not believed:
        return None
    witnesses = [
        frame
        for frame in sorted({frame for shown in believed.values() for frame in shown})
        if all(footage.raw(frame + shift) is not None for shift in believed)
    ]
    shift = min(believed, key=lambda each: _error(footage, witnesses, each))
    word, sign = ("early", "+") if shift > 0 else ("late", "-")
    shows = f"row t shows the recording's picture t {sign} {abs(shift)}"
    why = f"the video is {word} by {counted(abs(shift), 'frame')}; {shows}"
    return Cause(f"video_{word}", why), believed[shift]


def frozen(footage: Footage, seen: Sequence[int]) -> tuple[Cause, list[int]] | None:
    """Whether the video shows one picture throughout, and the frames at which the scene has moved on."""
    if len(seen) < _BOLD_VOTES or any(stands_out(footage.got(t), footage.got(seen[0]), _BOLD) for t in seen):
        return None
    raws = {frame: raw for frame in seen if (raw := footage.raw(frame)) is not None}
    first = next(iter(raws.values()), None)
    moved = [frame for frame, raw in raws.items() if first is not None and stands_out(raw, first, 2 * _BOLD)]
    cause = Cause("video_frozen", "the video shows one picture throughout, while the scene moves")
    return (cause, moved) if len(moved) >= _BOLD_VOTES - 1 else None


def _is_suspect(footage: Footage, frame: int) -> bool:
    got, own = footage.got(frame), footage.raw(frame)
    if own is None or not stands_out(got, own):
        return False
    for step in (1, 4):
        others = [footage.raw(frame + step), footage.raw(frame - step)]
        nearest = min((error_ratio(got, own, other) for other in others if other is not None), default=1)
        if not 0.8 < nearest < 2:
            return nearest < 1
    return _is_wrong(footage, frame)


def _search(footage: Footage, frame: int) -> int:
    """The shift of the raw picture that `frame` clearly shows in place of its own, else 0."""
    best = min(sorted(range(-_REACH, _REACH + 1), key=abs), key=lambda each: _error(footage, [frame], each))
    return best if _votes(footage, [frame], best, FAINT)[frame] > 0 else 0


def _witnesses(footage: Footage, frames: Sequence[int], shift: int) -> list[int]:
    """The frames that show `shift`, if they are enough to believe it."""
    frames = [frame for frame in frames if footage.raw(frame + shift) is not None]
    bold, faint = (_votes(footage, frames, shift, levels) for levels in (_BOLD, FAINT))
    in_favour, against = ([frame for frame in frames if bold[frame] == side] for side in (1, -1))
    # Held pictures make a video that is one frame early look right at times.
    if len(in_favour) >= _BOLD_VOTES and len(against) <= (2 * len(in_favour) if shift == 1 else 0):
        witnesses = in_favour
    elif len(witnesses := _longest_run(bold)) >= 2 * _BOLD_VOTES:
        # It is right elsewhere, as before a dropped picture.
        frames = [frame for frame in frames if witnesses[0] <= frame <= witnesses[-1]]
    else:
        witnesses = [frame for frame in frames if faint[frame] > 0]
        if against or -1 in faint.values() or len(witnesses) < _FAINT_VOTES:
            return []
    if shift == -1 and len({frame % 2 for frame in witnesses}) == 1:
        return []  # with a keyframe every two frames, it is the ones between that are held
    wrong = [t for t in frames if t in witnesses or (t not in against and _is_wrong(footage, t))]
    if np.median([_left(footage, frame, shift) for frame in wrong]) > _MOST_LEFT:
        return []  # nearer to that frame, perhaps, but not a picture of it
    return [frame for frame in frames if frame in witnesses or faint[frame] > 0]


def _is_wrong(footage: Footage, frame: int) -> bool:
    own = footage.raw(frame)
    return own is not None and stands_out(footage.got(frame), own, _BOLD)


def _left(footage: Footage, frame: int, shift: int) -> float:
    """The share of a frame's error that `shift` leaves."""
    return _error(footage, [frame], shift) / (_error(footage, [frame], 0) + 1)


def _error(footage: Footage, frames: Sequence[int], shift: int) -> float:
    """How unlike the shifted raw pictures they are. The fourth power lets what moves outweigh noise."""
    total = 0.0
    for frame in frames:
        if (raw := footage.raw(frame + shift)) is None:
            raw = footage.raw(frame)  # a picture that isn't there speaks for no shift
        if raw is not None:
            squares = np.square(footage.got(frame) - raw, dtype=np.float32)
            total += float(np.square(squares).sum())
    return total


def _votes(footage: Footage, frames: Sequence[int], shift: int, levels: int) -> dict[int, int]:
    votes = {}
    for frame in frames:
        own, other = footage.raw(frame), footage.raw(frame + shift)
        votes[frame] = 0 if own is None or other is None else vote(footage.got(frame), own, other, levels)
    return votes


def _longest_run(votes: dict[int, int]) -> list[int]:
    """The most frames that vote for the shift with none against between them."""
    runs: list[list[int]] = [[]]
    for frame, each in votes.items():
        if each > 0:
            runs[-1].append(frame)
        elif each < 0:
            runs.append([])
    return max(runs, key=len)
