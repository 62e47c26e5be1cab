"""Whether a camera shows another camera's pictures, or its own recoloured, flipped or turned."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from robolens.verification.causes import Cause
from robolens.verification.footage import Footage
from robolens.verification.likeness import squared_error, stands_out, vote

Guess = Callable[[int], np.ndarray | None]

_CHANGES: dict[Cause, Callable[[np.ndarray], np.ndarray]] = {
    Cause("red_blue_swapped", "red and blue are swapped (BGR for RGB)"): lambda raw: raw[..., ::-1],
    Cause("picture_flipped", "the pictures are flipped upside down"): lambda raw: raw[::-1],
    Cause("picture_flipped", "the pictures are flipped left to right"): lambda raw: raw[:, ::-1],
    Cause("picture_flipped", "the pictures are flipped both ways, a half turn"): lambda raw: raw[::-1, ::-1],
}
_TURNS = {
    Cause("picture_rotated", "the pictures are rotated a quarter turn to the left"): 1,
    Cause("picture_rotated", "the pictures are rotated a quarter turn to the right"): -1,
}
_SEEN_FIRST = 2


def altered(
    name: str, cameras: Mapping[str, Footage], frames: Sequence[int]
) -> tuple[Cause, list[int]] | None:
    """The change that best explains the raw camera `name` at `frames`, and the frames that show it."""
    footage = cameras[name]
    own = {frame: raw for frame in frames if (raw := footage.raw(frame)) is not None}
    odd = [frame for frame in own if stands_out(footage.got(frame), own[frame])]
    if not odd or 2 * len(odd) < len(own):
        return None
    odd.sort(key=lambda frame: -squared_error(footage.got(frame), own[frame]))
    fits = []
    for cause, guess in _guesses(name, cameras):
        for some in (odd[:_SEEN_FIRST], list(own)):  # most guesses fail at a glance
            guessed = {frame: other for frame in some if (other := guess(frame)) is not None}
            votes = {frame: vote(footage.got(frame), own[frame], guessed[frame]) for frame in guessed}
            shown = [frame for frame in votes if votes[frame] > 0]
            if -1 in votes.values() or 2 * len(shown) < len(some):
                break
        else:
            error = np.mean([squared_error(footage.got(frame), guessed[frame]) for frame in guessed])
            # It must mend the whole picture, and not just happen to suit a part of it.
            if 2 * error < np.mean([squared_error(footage.got(frame), own[frame]) for frame in guessed]) or (
                cause.check == "red_blue_swapped"
            ):
                fits.append((error, cause, shown))
    return min(fits, key=lambda fit: fit[0])[1:] if fits else None


def _guesses(name: str, cameras: Mapping[str, Footage]) -> Iterator[tuple[Cause, Guess]]:
    footage = cameras[name]
    assert footage.size

    def changed(
        change: Callable[[np.ndarray], np.ndarray], size: tuple[int, int], frame: int
    ) -> np.ndarray | None:
        raw = footage.raw(frame, size)
        return None if raw is None else np.ascontiguousarray(change(raw))

    for other in sorted(cameras.keys() - {name}):
        why = f"the cameras are swapped; {name} shows the pictures of {other}"
        yield Cause("cameras_swapped", why), partial(cameras[other].raw, size=footage.size)
    for cause, change in _CHANGES.items():
        yield cause, partial(changed, change, footage.size)
    if any(shot.got_shape[:2] == shot.raw_shape[1::-1] for shot in footage.shots.values()):
        for cause, turns in _TURNS.items():
            yield cause, partial(changed, partial(np.rot90, k=turns), footage.size[::-1])
