"""The patches' distances against loops that compute them plainly."""

import numpy as np

from robolens.embeddings import COLUMNS, PATCHES, ROWS, novelty


def vectors(*shape):
    return np.random.default_rng(0).normal(size=(*shape, PATCHES, 5)).astype("f4")


def test_in_place_is_the_worst_two_blocks_of_distances_to_the_kth_nearest_episode():
    patches = vectors(12)
    result = novelty.in_place(patches)
    for episode in (0, 7):
        others = np.delete(patches, episode, axis=0)
        squares = np.sort(((others - patches[episode]) ** 2).sum(axis=2), axis=0)
        for at, rank in enumerate(novelty.RANKS):
            grid = squares[rank - 1].reshape(ROWS, COLUMNS)
            blocks = [grid[y : y + 2, x : x + 2].mean() for y in range(ROWS - 1) for x in range(COLUMNS - 1)]
            np.testing.assert_allclose(result.squares[episode, at], np.mean(sorted(blocks)[-2:]), rtol=1e-4)


def test_anywhere_finds_what_no_other_episode_has_at_any_place_or_moment():
    patches, seen = vectors(8, 3), np.ones((8, 3), bool)
    block = [row * COLUMNS + column for row in (4, 5) for column in (9, 10)]
    patches[2, 1, block] += 20
    patches[5, 0, block] = patches[:, 2, 0] = -20  # every episode has this, at another place and moment
    result = novelty.anywhere(patches, seen)
    others = np.delete(patches, 2, axis=0).reshape(7, -1, 5)
    squares = ((others[:, :, None] - patches[2, 1, block]) ** 2).sum(axis=3).min(axis=1)
    expected = np.sort(squares, axis=0)[novelty.RANKS.clip(1, 7) - 1].mean(axis=1)
    np.testing.assert_allclose(result.squares[2, 1], expected, rtol=1e-4)
    assert result.regions[2, 1, 0].tolist() == [9, 4, 11, 6]
    assert result.squares[5, 0].max() < expected.min() / 50


def test_a_missing_picture_is_no_ones_neighbour():
    patches, seen = vectors(8, 2), np.ones((8, 2), bool)
    patches[:, 1], seen[1:, 1] = 20, False
    assert novelty.anywhere(patches, seen).squares[0, 1].min() > 1000
