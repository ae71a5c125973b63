import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from secondlight.core import metrics
from secondlight.core.arrays import row_medians, weighted_quantiles


@given(st.integers(1, 300), st.floats(0, 1))
def test_rates_have_wilson_intervals(size, share):
    hits = round(share * size)
    rate = metrics.Rate.of(np.arange(size) < hits)
    expected = binomtest(hits, size).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(tuple(expected), abs=1e-6)


def test_ties_cannot_flatter_recall():
    is_positive, score = np.array([True, False, True, False]), np.array([1.0, 1, 1, 0])
    assert metrics.recall_at(is_positive, score, 0.4) == 0
    assert metrics.threshold_at_precision(is_positive, score, 0.9) == np.inf


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(2, 5))
def test_a_group_is_never_split_between_folds(groups, count):
    groups, rng = np.array(groups), np.random.default_rng(0)
    fold = metrics.folds_by_group(groups, rng.random(len(groups)), count, rng)
    assert all(len(set(fold[groups == group])) == 1 for group in groups)


def test_row_statistics(rng):
    values = np.where(rng.random((20, 9)) < 0.2, np.nan, rng.random((20, 9)))
    np.testing.assert_allclose(row_medians(values), np.nanmedian(values, axis=1))
    nodes = np.linspace(-5, 5, 101)
    assert weighted_quantiles(nodes, np.exp(-(nodes[None] ** 2) / 2), 0.8413) == pytest.approx(
        [1], abs=0.01
    )
