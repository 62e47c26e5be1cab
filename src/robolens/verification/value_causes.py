"""Why a converted state or action differs from the source.

Each possible cause is tested on the whole episode at the user's tolerance, so a cause that is named fits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robolens.display import dimensions_text, pluralize
from robolens.verification.causes import Cause

_MAX_SHIFT = 30  # frames
_MAX_SHIFT_WITH_OTHER_CAUSE = 2
_MAX_NAMED_DIMENSIONS = 8
_FACTORS = {
    math.degrees(1): Cause("degrees_for_radians", "larger by 180/π in {}"),
    math.radians(1): Cause("radians_for_degrees", "smaller by 180/π in {}"),
    -1.0: Cause("sign_flipped", "{}"),
}


@dataclass(frozen=True)
class Alignment:
    """A converted feature against a source array, so that row t meets frame t + `offset`.

    Attributes:
        converted: `[rows, dims]`.
        source: `[frames, dims]`.
        readable: `[frames]`. A row that meets an unreadable frame is not compared.
        start: The first row that is compared.
    """

    converted: np.ndarray
    source: np.ndarray
    readable: np.ndarray
    offset: int
    atol: float
    start: int = 0

    def rows(self, margin: int = 0) -> np.ndarray:
        """The rows that are compared, without `margin` rows at each end of the episode."""
        first = max(self.start, margin, -self.offset)
        rows = np.arange(first, min(len(self.converted) - margin, len(self.source) - self.offset))
        return rows[self.readable[rows + self.offset]]

    def values(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The converted and the source values of `rows`, each `[rows, dims]`."""
        return self.converted[rows], self.source[rows + self.offset]

    def bad_rows(self) -> np.ndarray:
        rows = self.rows()
        return rows[~np.isclose(*self.values(rows), atol=self.atol).all(axis=1)]

    def matches(self, source: np.ndarray, offset: int) -> bool:
        """Whether the converted values are those of another source array, at that offset."""
        other = replace(self, source=source, offset=offset)
        return source.shape == self.source.shape and len(other.rows()) > 0 and not len(other.bad_rows())


@dataclass(frozen=True)
class Explanation:
    """The rows hold the frames that come `shift` frames after the right ones, changed as `causes` say."""

    shift: int = 0
    causes: tuple[Cause, ...] = ()


def explain_values(alignment: Alignment, state: np.ndarray | None = None) -> Explanation | None:
    """The simplest explanation of all bad rows, if any. For an action, give the source's `state`."""
    atol = alignment.atol
    converted, source = alignment.values(alignment.rows())
    if causes := _find_column_changes(converted, source, atol):
        return Explanation(0, causes)
    for shift, *shifted in _candidate_shifts(alignment, _MAX_SHIFT):
        if np.allclose(shifted[0], shifted[1], atol=atol):
            return Explanation(shift)
    for shift, *shifted in _candidate_shifts(alignment, _MAX_SHIFT_WITH_OTHER_CAUSE):
        if causes := _find_column_changes(shifted[0], shifted[1], atol):
            return Explanation(shift, causes)
    cause = (
        _find_deltas(alignment, state)
        or _find_dropped_frames(alignment)
        or _find_rounding(converted, source)
        or _find_rescaling(converted, source, atol)
    )
    return Explanation(0, (cause,)) if cause else None


def _candidate_shifts(alignment: Alignment, largest: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each shift that still covers the bad rows, smallest first, with the converted and source values."""
    bad = alignment.bad_rows()
    for shift in (sign * size for size in range(1, largest + 1) for sign in (-1, 1)):
        moved = replace(alignment, offset=alignment.offset + shift)
        rows = moved.rows(margin=abs(shift))  # a converter fills the ends by repeating or wrapping
        if len(rows) >= max(2, abs(shift)) and np.isin(bad, rows).sum() * 2 >= min(len(bad), len(rows)):
            yield shift, *moved.values(rows)


def _find_column_changes(converted: np.ndarray, source: np.ndarray, atol: float) -> tuple[Cause, ...]:
    """The causes if each bad column is a source column in another position, in other units, or both."""
    bad = np.flatnonzero(~np.isclose(converted, source, atol=atol).all(axis=0)).tolist()
    unused, probes = list(bad), np.linspace(0, len(converted) - 1, 8).astype(int)
    origins: dict[int, int] = {}
    scaled: dict[float, list[int]] = {}
    for dim in bad:
        fits = []
        for factor in (1, *_FACTORS):
            tolerance = atol * max(1, factor)
            close = np.isclose(
                converted[probes, dim, None], source[probes][:, unused] * factor, atol=tolerance
            )
            fits += [
                (origin != dim, factor != 1, int(origin), factor)
                for origin in np.compress(close.all(axis=0), unused)
                if np.allclose(converted[:, dim], source[:, origin] * factor, atol=tolerance)
            ]
        if not fits:
            return ()
        *_, origin, factor = min(fits)
        unused.remove(origin)
        if origin != dim:
            origins[dim] = origin
        if factor != 1:
            scaled.setdefault(factor, []).append(dim)
    causes = [
        Cause(_FACTORS[factor].check, _FACTORS[factor].evidence.format(dimensions_text(dims)))
        for factor, dims in scaled.items()
    ]
    return (_permutation_cause(origins), *causes) if origins else tuple(causes)


def _permutation_cause(origins: dict[int, int]) -> Cause:
    """`origins` has the source's dimension for each converted one that has moved."""
    dims, sources = (
        ", ".join(map(str, list(side)[:_MAX_NAMED_DIMENSIONS])) for side in (origins, origins.values())
    )
    more = ", and so on" if len(origins) > _MAX_NAMED_DIMENSIONS else ""
    return Cause("joints_permuted", f"dimensions {dims} hold the source's {sources}{more}")


def _find_deltas(alignment: Alignment, state: np.ndarray | None) -> Cause | None:
    if state is None or state.shape != alignment.source.shape:
        return None
    rows = alignment.rows()
    rows = rows[alignment.readable[rows]]
    converted, source = alignment.values(rows)
    is_delta = converted.any() and np.allclose(converted, source - state[rows], atol=alignment.atol)
    return Cause("action_is_delta") if is_delta else None


def _find_dropped_frames(alignment: Alignment) -> Cause | None:
    from_first_bad = replace(alignment, start=int(alignment.bad_rows()[0]))
    for shift, converted, source in _candidate_shifts(from_first_bad, _MAX_SHIFT):
        if np.allclose(converted, source, atol=alignment.atol):
            return Cause(
                "frames_dropped", f"{pluralize(abs(shift), 'frame')} {'dropped' if shift > 0 else 'repeated'}"
            )
    return None


def _find_rounding(converted: np.ndarray, source: np.ndarray) -> Cause | None:
    if np.array_equal(converted, source.astype(np.float16)):
        return Cause("values_rounded", "to half precision")
    for decimals in range(1, 7):
        is_rounded = np.allclose(converted, converted.round(decimals), rtol=1e-6, atol=0)
        if is_rounded and np.abs(converted - source).max() <= 0.51 * 10.0**-decimals:
            return Cause("values_rounded", f"to {pluralize(decimals, 'decimal')}")
    return None


def _find_rescaling(converted: np.ndarray, source: np.ndarray, atol: float) -> Cause | None:
    """Fits a straight line to each bad column."""
    bad = np.flatnonzero(~np.isclose(converted, source, atol=atol).all(axis=0))
    y, x = converted[:, bad], source[:, bad]
    # A column with two levels, such as a gripper's, lies on a line with any other two levels.
    conclusive = np.array([len(np.unique(x[:, at])) > 4 and np.ptp(y[:, at]) > 0 for at in range(len(bad))])
    if not conclusive.any():
        return None
    spread = np.square(x - x.mean(axis=0)).sum(axis=0)
    slope = ((x - x.mean(axis=0)) * (y - y.mean(axis=0))).sum(axis=0) / np.where(spread > 0, spread, 1)
    offset = y.mean(axis=0) - slope * x.mean(axis=0)
    if not np.allclose(y, slope * x + offset, atol=1e-5 * np.abs(y).max(axis=0)):
        return None
    at = int(conclusive.argmax())
    line = f"{slope[at]:.4g} × source {'+-'[int(offset[at] < 0)]} {abs(round(offset[at], 5)):.4g}"
    among = f" (one of {dimensions_text(bad.tolist())})" if len(bad) > 1 else ""
    return Cause("values_rescaled", f"dimension {bad[at]}{among} is {line}")
