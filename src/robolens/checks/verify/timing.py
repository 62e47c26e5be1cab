"""Whether a video runs ahead of its rows or behind them.

Only frames at which the scene moves have a say, so a still scene can never seem shifted.
"""

from collections import Counter
from collections.abc import Sequence

from robolens.checks.verify.causes import Cause
from robolens.checks.verify.footage import Footage
from robolens.checks.verify.likeness import error_ratio, squared_error, stands_out, vote
from robolens.display import counted

_REACH = 30  # frames, either way
_GLARING = 32  # levels of 255: more than a codec leaves in a shrunk picture
_MOST_SEARCHES = 3
_LEAST_VOTES = 3


def shifted(footage: Footage, seen: Sequence[int], busiest: Sequence[int]) -> tuple[Cause, list[int]] | None:
    """The shift that the frames `seen` hint at, if more frames bear it out, and those that do."""
    suspects = [frame for frame in seen if _is_suspect(footage, frame)]
    suspects.sort(key=lambda frame: -_error(footage, frame, 0))
    found = {frame: shift for frame in suspects[:_MOST_SEARCHES] if (shift := _search(footage, frame))}
    if not found:
        return None
    near = [frame + step for frame in found for step in (-3, 3)]
    frames = footage.look([*seen, *busiest, *near])
    for shift, _ in Counter(found.values()).most_common():
        votes = {frame: _vote(footage, frame, shift) for frame in frames}
        run = _longest_run(votes)
        # A video that is right elsewhere needs more to be called wrong here.
        if len(run) >= _LEAST_VOTES + (-1 in votes.values()):
            nearby = [each for each in (shift, shift - 1, shift + 1) if each]
            best = min(nearby, key=lambda each: sum(_error(footage, frame, each) for frame in run))
            return _cause(best), run
    return None


def _is_suspect(footage: Footage, frame: int) -> bool:
    got, own = footage.got(frame), footage.raw(frame)
    if own is None or not stands_out(got, own):
        return False
    for step in (1, 4):
        others = [footage.raw(frame + step), footage.raw(frame - step)]
        ratios = [error_ratio(got, own, other) for other in others if other is not None]
        if min(ratios, default=1) < 0.8:
            return True
        if min(ratios, default=1) > 2:
            return False
    return stands_out(got, own, _GLARING)


def _search(footage: Footage, frame: int) -> int:
    """The shift of the raw picture that `frame` clearly shows in place of its own, else 0."""
    best = min(sorted(range(-_REACH, _REACH + 1), key=abs), key=lambda shift: _error(footage, frame, shift))
    return best if _vote(footage, frame, best) > 0 else 0


def _error(footage: Footage, frame: int, shift: int) -> float:
    raw = footage.raw(min(max(frame + shift, 0), footage.raw_frames - 1))
    return 255.0**2 if raw is None else squared_error(footage.got(frame), raw)


def _vote(footage: Footage, frame: int, shift: int) -> int:
    own, other = footage.raw(frame), footage.raw(frame + shift)
    return 0 if own is None or other is None else vote(footage.got(frame), own, other)


def _longest_run(votes: dict[int, int]) -> list[int]:
    """The most frames that vote for the shift with none against between them."""
    runs: list[list[int]] = [[]]
    for frame, each in votes.items():
        if each > 0:
            runs[-1].append(frame)
        elif each < 0:
            runs.append([])
    return max(runs, key=len)


def _cause(shift: int) -> Cause:
    word, sign = ("early", "+") if shift > 0 else ("late", "-")
    frames = counted(abs(shift), "frame")
    why = f"the video is {word} by {frames}; row t shows the recording's picture t {sign} {abs(shift)}"
    return Cause(f"video_{word}", why)
