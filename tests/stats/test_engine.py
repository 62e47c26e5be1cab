from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens.datasets.block import Block
from robolens.errors import RobolensError
from robolens.parallel import running
from robolens.stats.bracket import MemoryBudget
from robolens.stats.engine import summarize_arrays, summarize_transforms
from robolens.stats.transforms import Column

QUANTILES = (0, 0.01, 0.1, 1 / 3, 0.5, 0.99, 1)
TAILS = (0.01, 0.96)
KINDS = {
    "normal": lambda random, n: random.normal(size=n),
    "far from zero": lambda random, n: random.normal(1e6, 1, n),
    "sorted": lambda random, n: np.sort(random.normal(size=n)),
    "reversed": lambda random, n: -np.sort(random.exponential(size=n)),
    "two values": lambda random, n: (random.random(n) < 0.02) * 1.0,
    "clipped and sorted": lambda random, n: np.sort(random.normal(size=n).clip(0, 1)),
    "few values": lambda random, n: random.integers(-3, 4, n) / 7,
    "constant": lambda random, n: np.full(n, 0.1),
    "one outlier": lambda random, n: np.append(np.sort(random.normal(size=n - 1)), 1e30),
    "all magnitudes": lambda random, n: np.sort(10.0 ** random.uniform(-30, 30, n)) * random.choice([-1, 1]),
}


@dataclass
class MemoryPart:
    arrays: list
    reads: int = 0

    @property
    def rows(self):
        return sum(map(len, self.arrays))

    def blocks(self, keys):
        self.reads += 1
        for array in self.arrays:
            yield Block(np.array([0]), np.array([0, len(array)]), np.array([0]), {"x": array})


def split(values, cuts, blocks=2):
    pieces = [values[a:b] for a, b in pairwise(sorted({0, *cuts, len(values)}))]
    return [MemoryPart(pieces[start : start + blocks]) for start in range(0, len(pieces), blocks)]


def summary_of(parts, quantiles=QUANTILES, histograms=True):
    return summarize_transforms(parts, {"x": Column("x")}, quantiles, histograms)[0]["x"]


def assert_exact_both_ways(parts, values):
    assert_exact(summary_of(parts), values)
    assert_exact(summary_of(parts, TAILS, histograms=False), values, TAILS)


def assert_exact(summary, values, quantiles=QUANTILES):
    values = values.astype(np.float64)
    assert summary.count == len(values)
    for quantile in quantiles:
        np.testing.assert_array_equal(summary.quantile(quantile), np.quantile(values, quantile, axis=0))
    np.testing.assert_array_equal([summary.min, summary.max], [values.min(0), values.max(0)])
    scale = np.abs(values).max(0)
    assert (np.abs(summary.mean - values.mean(0)) <= 1e-12 * scale).all()
    assert (np.abs(summary.std - values.std(0)) <= 1e-9 * values.std(0) + 1e-12 * scale).all()


@pytest.fixture
def no_room(monkeypatch):
    """The narrowest brackets, as a dataset far larger than memory would get."""
    monkeypatch.setattr(MemoryBudget, "for_pass", lambda is_first: MemoryBudget(bytes=0, most=0, in_all=0))


@st.composite
def splits(draw):
    rows = draw(st.integers(1, 4000))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    values = np.stack([make(random, rows) for make in KINDS.values()], axis=1)
    cuts = draw(st.lists(st.integers(0, rows), max_size=12))
    return values.astype(draw(st.sampled_from(["f4", "f8"]))), cuts


@given(splits(), st.integers(1, 3))
def test_any_split_gives_numpys_figures(case, workers):
    values, cuts = case
    with running(workers=workers):
        assert_exact_both_ways(split(values, cuts), values)


@given(splits())
def test_figures_stay_exact_when_almost_nothing_can_be_kept(no_room, case):
    values, cuts = case
    assert_exact_both_ways(split(values, cuts), values)


@given(splits())
def test_histograms_count_exactly_and_ignore_the_split(case):
    values, cuts = case
    pieces, whole = summary_of(split(values, cuts), ()), summary_of(split(values, []), ())
    for dim, column in enumerate(values.astype(np.float64).T):
        edges, counts = pieces.histogram(dim, bins=40)
        assert len(counts) <= 40
        assert counts.sum() == len(values)
        np.testing.assert_array_equal(edges, whole.histogram(dim, bins=40)[0])
        if column.min() < column.max():
            np.testing.assert_array_equal(counts, np.histogram(column, edges)[0])


@pytest.mark.parametrize("histograms", [True, False])
def test_tails_take_one_pass_even_over_sorted_values(histograms):
    values = np.sort(np.random.default_rng(0).normal(size=(50_000, 2)), axis=0)
    parts = split(values, range(0, 50_000, 2500))
    assert_exact(summary_of(parts, TAILS, histograms), values, TAILS)
    assert {part.reads for part in parts} == {1}


def test_a_missed_quantile_is_found_by_reading_again(no_room):
    values = np.arange(50_000.0)[:, None] ** 2
    parts = split(values, range(0, 50_000, 2500))
    assert_exact(summary_of(parts, (0.5,)), values, (0.5,))
    assert 1 < parts[0].reads <= 3


def test_parts_of_different_types_merge_exactly(no_room):
    random = np.random.default_rng(0)
    arrays = [random.normal(0, 9, (900, 1)).astype(dtype) for dtype in ("f4", "f8", "i2", "f4", "i8", "?")]
    assert_exact_both_ways([MemoryPart([array]) for array in arrays], np.concatenate(arrays, dtype="f8"))


def test_sums_do_not_depend_on_the_number_of_workers():
    values = np.random.default_rng(0).normal(100, 1, (20_000, 3)).astype("f4")
    found = []
    for workers in (1, 4):
        with running(workers=workers):
            found.append(summary_of(split(values, range(0, 20_000, 700))).to_dict())
    assert found[0] == found[1]


def test_values_that_are_not_finite_are_counted_located_and_left_out():
    values = np.random.default_rng(0).normal(size=(100, 3))
    values[[7, 9], 1], values[:, 2] = [np.nan, -np.inf], np.nan
    summaries, findings = summarize_transforms(
        split(values, []), {"x": Column("x"), "y": Column("x", (0, 1))}
    )
    finite = np.delete(values[:, 1], [7, 9])
    assert summaries["x"].non_finite.tolist() == [0, 2, 100]
    assert summaries["x"].q99[1] == np.quantile(finite, 0.99)
    assert summaries["x"].mean[1] == pytest.approx(finite.mean())
    assert np.isnan(summaries["x"].min[2])
    assert [(each.episode, each.feature) for each in findings] == [(0, "x")]


def test_the_largest_floats_keep_their_quantiles():
    values = np.array([[-1.7e308], [0.0], [5e-324], [1.0], [1.7e308]])
    assert summary_of(split(values, [2]), (0.25, 0.5)).quantile(0.5) == [5e-324]


@pytest.mark.parametrize("quantile", [-0.1, 99, float("nan")])
def test_a_quantile_out_of_range_is_refused(quantile):
    with pytest.raises(RobolensError, match="between 0 and 1"):
        summary_of(split(np.zeros((3, 1)), []), [quantile])


@pytest.mark.parametrize("at_once", [1 << 19, 100])
def test_arrays_in_memory_agree_with_numpy_on_their_finite_values(monkeypatch, at_once):
    monkeypatch.setattr("robolens.stats.engine._VALUES_AT_ONCE", at_once)
    values = np.random.default_rng(0).normal(size=(40, 2, 3))
    values[5, 1, 2] = np.nan
    arrays = {
        "x": values,
        "masked": np.ma.masked_less(np.arange(9)[:, None], 4),
        "none": np.full((40, 1), np.inf),
    }
    summaries = summarize_arrays(arrays, [0.01, 0.5], empty=0)
    x = summaries["x"]
    np.testing.assert_array_equal([x.min, x.q01, x.q50, x.max], np.nanquantile(values, [0, 0.01, 0.5, 1], 0))
    np.testing.assert_allclose([x.mean, x.std], [np.nanmean(values, 0), np.nanstd(values, 0)])
    assert (x.count, x.non_finite.sum()) == (40, 1)
    assert (summaries["masked"].min, summaries["masked"].q50) == (4, 6)
    assert (summaries["none"].mean, summaries["none"].max) == (0, 0)
