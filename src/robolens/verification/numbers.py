"""Why a state or an action is not the joints that it should be.

Each guess is tested on the whole episode at the user's tolerance, so a cause that is named fits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robolens.display import counted, dimensions_named
from robolens.verification.causes import Cause

_MOST_SHIFT = 30
_MOST_SHIFT_WITH_OTHERS = 2
_MOST_NAMED = 8
_FACTORS = {
    math.degrees(1): Cause("degrees_for_radians", "degrees for radians in {}, larger by 180/π"),
    math.radians(1): Cause("radians_for_degrees", "radians for degrees in {}, smaller by 180/π"),
    -1.0: Cause("sign_flipped", "the sign is flipped in {}"),
}


@dataclass(frozen=True)
class Overlay:
    """`values` `[rows, dims]` laid over `joints` `[frames, dims]`, so that row t meets frame t + `offset`.

    Only rows from `start` on count, and only those that meet a frame that is `known` `[frames]`.
    """

    values: np.ndarray
    joints: np.ndarray
    known: np.ndarray
    offset: int
    atol: float
    start: int = 0

    def rows(self, margin: int = 0) -> np.ndarray:
        """The rows that count, less `margin` at each end of the episode."""
        first = max(self.start, margin, -self.offset)
        rows = np.arange(first, min(len(self.values) - margin, len(self.joints) - self.offset))
        return rows[self.known[rows + self.offset]]

    def sides(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The converted and the raw values of `rows`, each `[rows, dims]`."""
        return self.values[rows], self.joints[rows + self.offset]

    def bad_rows(self, margin: int = 0) -> np.ndarray:
        rows = self.rows(margin)
        return rows[~np.isclose(*self.sides(rows), atol=self.atol).all(axis=1)]


@dataclass(frozen=True)
class Explanation:
    """The rows hold the frames `shift` later than they should, changed as `causes` say."""

    shift: int = 0
    causes: tuple[Cause, ...] = ()


def explain(overlay: Overlay) -> Explanation | None:
    """The simplest account of all of the bad rows, if there is one."""
    got, raw = overlay.sides(overlay.rows())
    if causes := _rearranged(got, raw, overlay.atol):
        return Explanation(0, causes)
    for shift, got_there, raw_there in _shifted(overlay, _MOST_SHIFT):
        if np.allclose(got_there, raw_there, atol=overlay.atol):
            return Explanation(shift)
    for shift, got_there, raw_there in _shifted(overlay, _MOST_SHIFT_WITH_OTHERS):
        if causes := _rearranged(got_there, raw_there, overlay.atol):
            return Explanation(shift, causes)
    cause = _deltas(overlay) or _dropped(overlay) or _rounded(got, raw) or _rescaled(got, raw, overlay.atol)
    return Explanation(0, (cause,)) if cause else None


def _shifted(overlay: Overlay, most: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each shift that could account for the bad rows, nearest first, with both sides under it."""
    bad = overlay.bad_rows()
    for shift in (sign * size for size in range(1, most + 1) for sign in (-1, 1)):
        moved = replace(overlay, offset=overlay.offset + shift)
        rows = moved.rows(margin=abs(shift))  # a converter fills the ends by repeating or wrapping
        if len(rows) >= max(2, abs(shift)) and np.isin(bad, rows).sum() * 2 >= min(len(bad), len(rows)):
            yield shift, *moved.sides(rows)


def _rearranged(got: np.ndarray, raw: np.ndarray, atol: float) -> tuple[Cause, ...]:
    """The causes where each bad column is a raw one in another place, other units or both."""
    bad = np.flatnonzero(~np.isclose(got, raw, atol=atol).all(axis=0))
    free, probes = bad.tolist(), np.linspace(0, len(got) - 1, 8).astype(int)
    moved: dict[int, int] = {}
    scaled: dict[float, list[int]] = {}
    for dim in bad.tolist():
        fits = [
            (source != dim, factor != 1, int(source), factor)
            for factor in (1, *_FACTORS)
            for tolerance in [atol * max(1, factor)]
            for near in [np.isclose(got[probes, dim, None], raw[probes][:, free] * factor, atol=tolerance)]
            for source in np.compress(near.all(axis=0), free)
            if np.allclose(got[:, dim], raw[:, source] * factor, atol=tolerance)
        ]
        if not fits:
            return ()
        *_, source, factor = min(fits)
        free.remove(source)
        if source != dim:
            moved[dim] = source
        if factor != 1:
            scaled.setdefault(factor, []).append(dim)
    causes = [
        replace(_FACTORS[f], why=_FACTORS[f].why.format(dimensions_named(dims))) for f, dims in scaled.items()
    ]
    return (_permuted(moved), *causes) if moved else tuple(causes)


def _permuted(moved: dict[int, int]) -> Cause:
    places, sources = (", ".join(map(str, list(side)[:_MOST_NAMED])) for side in (moved, moved.values()))
    more = f", and so on for {len(moved) - _MOST_NAMED} more" if len(moved) > _MOST_NAMED else ""
    why = f"the joints are permuted; dimensions {places} hold the recording's {sources}{more}"
    return Cause("joints_permuted", why)


def _deltas(overlay: Overlay) -> Cause | None:
    rows = overlay.rows()
    rows = rows[overlay.known[rows]]
    got, raw = overlay.sides(rows)
    if overlay.offset and got.any() and np.allclose(got, raw - overlay.joints[rows], atol=overlay.atol):
        return Cause("action_is_delta", "the action is the step from the state, not the position reached")
    return None


def _dropped(overlay: Overlay) -> Cause | None:
    first = int(overlay.bad_rows()[0])
    for shift, got, raw in _shifted(replace(overlay, start=first), _MOST_SHIFT):
        if np.allclose(got, raw, atol=overlay.atol):
            frames = counted(abs(shift), "frame")
            what = f"{frames} dropped" if shift > 0 else f"{frames} repeated"
            return Cause("frames_dropped", f"{what} there, so that all later rows are shifted")
    return None


def _rounded(got: np.ndarray, raw: np.ndarray) -> Cause | None:
    if np.array_equal(got, raw.astype(np.float16)):
        return Cause("values_rounded", "the values were rounded to half precision")
    for decimals in range(1, 7):
        rounded = np.allclose(got, got.round(decimals), rtol=1e-6, atol=0)
        if rounded and np.abs(got - raw).max() <= 0.51 * 10.0**-decimals:
            return Cause("values_rounded", f"the values were rounded to {counted(decimals, 'decimal')}")
    return None


def _rescaled(got: np.ndarray, raw: np.ndarray, atol: float) -> Cause | None:
    bad = np.flatnonzero(~np.isclose(got, raw, atol=atol).all(axis=0))
    y, x = got[:, bad], raw[:, bad]
    # Two levels, as a gripper has, lie on a line with any other two.
    telling = np.array([len(np.unique(x[:, at])) > 4 and np.ptp(y[:, at]) > 0 for at in range(len(bad))])
    if not telling.any():
        return None
    spread = np.square(x - x.mean(axis=0)).sum(axis=0)
    slope = ((x - x.mean(axis=0)) * (y - y.mean(axis=0))).sum(axis=0) / np.where(spread > 0, spread, 1)
    offset = y.mean(axis=0) - slope * x.mean(axis=0)
    if not np.allclose(y, slope * x + offset, atol=1e-5 * np.abs(y).max(axis=0)):
        return None
    at = int(telling.argmax())
    line = f"{slope[at]:.4g} × raw {'+-'[int(offset[at] < 0)]} {abs(round(offset[at], 5)):.4g}"
    return Cause(
        "values_rescaled",
        f"another scale or zero in {dimensions_named(bad.tolist())}; dimension {bad[at]} is {line}",
    )
