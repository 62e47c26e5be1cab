"""How far each patch of a picture is from the nearest other episodes' patches.

The distance to the k-th nearest episode stays large where fewer than k others have the same fault. Which k
is right depends on how many episodes a session has, so there is a result for each of `RANKS`.
"""

from typing import NamedTuple

import numpy as np

from robolens.embeddings import COLUMNS, PATCHES, ROWS

RANKS = np.array([1, 2, 3, 5, 8])

_FIRST_LOOK = 4  # the episodes that every patch is compared with
_CANDIDATES = 12  # the patches that are then compared with `_REFERENCES` episodes
_REFERENCES = 32


class Novelty(NamedTuple):
    """For each picture and each of `RANKS`.

    Attributes:
        squares: `[..., ranks]`, the squared distance of its worst few patches.
        regions: `[..., ranks, 4]`, the left, top, right and bottom edge around those, in patches.
    """

    squares: np.ndarray
    regions: np.ndarray


def in_place(vectors: np.ndarray) -> Novelty:
    """Each patch against those at the same place. `vectors` is `[episodes, patches, features]`."""
    by_patch = np.ascontiguousarray(vectors.transpose(1, 0, 2), np.float32)
    norms = np.einsum("pef,pef->pe", by_patch, by_patch)
    squares = norms[:, :, None] + norms[:, None] - 2 * by_patch @ by_patch.transpose(0, 2, 1)
    squares.sort(axis=2)  # an episode itself comes first
    grids = squares[..., RANKS.clip(0, len(vectors) - 1)].transpose(1, 2, 0).reshape(-1, ROWS, COLUMNS)
    # One patch alone is often on the edge of something that moved a little.
    blocks = (grids[:, 1:, 1:] + grids[:, :-1, 1:] + grids[:, 1:, :-1] + grids[:, :-1, :-1]) / 4
    worst = np.sort(blocks.reshape(len(blocks), -1), axis=1)[:, -2:].mean(axis=1)
    regions = _regions(blocks) + np.array([0, 0, 1, 1], np.uint8)
    return Novelty(worst.reshape(len(vectors), -1), regions.reshape(len(vectors), -1, 4))


def anywhere(vectors: np.ndarray, seen: np.ndarray) -> Novelty:
    """Each patch against all patches of the other episodes, at any moment.

    Args:
        vectors: `[episodes, moments, patches, features]`.
        seen: `[episodes, moments]`, whether there is such a picture. The others' results mean nothing.
    """
    count, moments = seen.shape
    references = np.linspace(0, count - 1, min(count, _REFERENCES)).round().astype(int)
    bank = _with_norms(vectors[references], seen[references])
    ranks = RANKS.clip(1, len(references) - 1) - 1
    grids = np.zeros((count, moments, len(RANKS), PATCHES), np.float32)
    for episode in range(count):
        own, others = vectors[episode].astype(np.float32), np.flatnonzero(references != episode)
        norms = np.einsum("mpf,mpf->mp", own, own)
        own = np.concatenate([-2 * own, np.ones((moments, PATCHES, 1), np.float32)], axis=2)
        few = bank[others[(np.arange(_FIRST_LOOK) * len(others) // _FIRST_LOOK + episode) % len(others)]]
        rough = np.sort((few @ own.transpose(0, 2, 1)).min(axis=2), axis=0)[1] + norms
        worst = np.argpartition(-rough, _CANDIDATES, axis=1)[:, :_CANDIDATES]
        at = np.arange(moments)[:, None]
        products = own[at, worst].reshape(-1, own.shape[2]) @ bank.reshape(-1, own.shape[2]).T
        nearest = products.reshape(moments, _CANDIDATES, len(references), -1).min(axis=3)[..., others]
        nearest.sort(axis=2)
        grids[episode, at, :, worst] = nearest[..., ranks] + norms[at, worst, None]
    regions = _regions(grids.reshape(-1, ROWS, COLUMNS)).reshape(*grids.shape[:3], 4)
    return Novelty(np.sort(grids, axis=3)[..., -4:].mean(axis=3), regions)


def _with_norms(vectors: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each vector followed by its squared length, so that one product gives a distance."""
    vectors = vectors.astype(np.float32)
    norms = np.where(seen[..., None], np.einsum("empf,empf->emp", vectors, vectors), 1e6)
    return np.concatenate([vectors, norms[..., None].astype(np.float32)], axis=3)


def _regions(grids: np.ndarray) -> np.ndarray:
    """`[grids, 4]` for `[grids, rows, columns]`: edges around the highest cell and its high neighbours."""
    peaks = grids.max(axis=(1, 2), keepdims=True)
    is_high, region = grids >= 0.5 * peaks, grids >= peaks
    for _ in range(COLUMNS // 2):
        region[:, 1:] |= region[:, :-1].copy()
        region[:, :-1] |= region[:, 1:].copy()
        region[..., 1:] |= region[..., :-1].copy()
        region[..., :-1] |= region[..., 1:].copy()
        region &= is_high
    columns, rows = region.any(axis=1), region.any(axis=2)
    ends = (each.shape[1] - each[:, ::-1].argmax(axis=1) for each in (columns, rows))
    return np.stack([columns.argmax(axis=1), rows.argmax(axis=1), *ends], axis=1).astype(np.uint8)


def likeness_vectors(vectors: np.ndarray) -> np.ndarray:
    """A few numbers for each picture of `[..., patches, features]`, which are close for like pictures."""
    cells = vectors.reshape(*vectors.shape[:-2], ROWS // 2, 2, COLUMNS // 2, 2, -1).mean(axis=(-4, -2))
    cells = cells.reshape(*vectors.shape[:-2], PATCHES // 4, -1)
    if cells.shape[-1] > 4:
        mix = np.random.default_rng(0).normal(size=(PATCHES // 4, cells.shape[-1], 4)).astype(np.float32)
        cells = np.einsum("...cf,cfk->...ck", cells, mix)
    return cells.reshape(*vectors.shape[:-2], -1).astype(np.float16)
