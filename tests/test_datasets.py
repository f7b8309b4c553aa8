import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lupi_cvx as lc
from lupi_cvx import datasets

GENERATORS = [getattr(datasets, name) for name in datasets.__all__ if name.startswith("make_")]


@pytest.mark.parametrize("make", GENERATORS)
def test_a_seed_fixes_the_rows_and_they_are_valid_data(make):
    rows, again, other = (make(30, 6, random_state=seed) for seed in (0, 0, 1))
    for name in "X", "y", "Z", "coef":
        assert_array_equal(getattr(rows, name), getattr(again, name))
    assert not np.array_equal(rows.X, other.X)
    assert lc.Data(rows.X, rows.y, rows.Z).X.shape == (30, 6)
    part = rows[10:15]
    assert len(part) == 5
    assert_array_equal(np.c_[part.X, part.y], np.c_[rows.X, rows.y][10:15])
    assert_array_equal(part.Z, None if rows.Z is None else rows.Z[10:15])


@pytest.mark.parametrize(
    "make, options",
    [
        (datasets.make_basis_vectors, {}),
        (datasets.make_signs, {"noise": 0.2}),
        (datasets.make_privileged_signs, {}),
        (datasets.make_privileged_signs, {"flip": 0.3, "unseen": 0.8}),
        (datasets.make_two_views, {"correlation": 0.7}),
    ],
)
def test_coef_and_risk_are_those_of_least_squares_on_many_rows(make, options):
    rows = make(100_000, 5, random_state=0, **options)
    w, residual, *_ = np.linalg.lstsq(rows.X, rows.y)
    assert_allclose(w, rows.coef, atol=0.015)
    assert residual[0] / len(rows) / 2 == pytest.approx(rows.risk, rel=0.02)


def test_two_views_are_white_with_the_stated_correlations():
    rows = datasets.make_two_views(100_000, 3, correlation=0.8, random_state=0)
    cross = np.diag([0.8, 0.8, 0])
    expected = np.block([[np.eye(3), cross], [cross, np.eye(3)]])
    assert_allclose(np.cov(rows.X.T, rows.Z.T), expected, atol=0.015)


def test_oracle_slacks_exceed_one_at_the_bayes_rate():
    rows = datasets.make_oracle_slacks(100_000, 2, random_state=0)
    assert np.mean(rows.Z > 1) == pytest.approx(np.arctan(0.5) / np.pi, abs=0.004)
    assert np.mean(rows.Z == 0) == pytest.approx(np.mean(rows.y * rows.X[:, 0] > 0.5))


def test_clean_labels_are_flipped_by_unit_noise():
    rows = datasets.make_clean_labels(50_000, 4, random_state=0)
    assert_allclose(rows.Z[:, 0], rows.X @ rows.coef)
    flipped = np.mean(rows.y * rows.Z[:, 0] < 0)
    assert flipped == pytest.approx(stats.norm.sf(abs(rows.Z)).mean(), abs=0.005)


def test_clean_features_decide_the_label_and_x_agrees_three_times_in_four():
    rows = datasets.make_clean_features(50_000, 4, random_state=0)
    assert_array_equal(np.sign(rows.Z @ rows.coef), rows.y)
    assert np.mean(np.sign(rows.X @ rows.coef) == rows.y) == pytest.approx(0.75, abs=0.007)


def test_relevant_features_are_the_columns_that_decide_the_label():
    rows = datasets.make_relevant_features(random_state=0)
    assert_array_equal(np.sort(rows.Z), np.sort(rows.X[:, rows.coef != 0]))
    assert_array_equal(np.sign(rows.X @ rows.coef), rows.y)


def test_the_rowwise_readings_differ_only_in_z():
    masked, values, terms = (
        datasets.make_rowwise_features(privileged=kind, random_state=0)
        for kind in ("masked", "values", "terms")
    )
    assert_array_equal(np.count_nonzero(masked.Z, axis=1), 3)
    assert np.count_nonzero(masked.Z.any(axis=0)) == 50
    assert_allclose(masked.Z.sum(axis=1), values.Z.sum(axis=1))
    assert_allclose(masked.Z @ masked.coef, terms.Z.sum(axis=1))
    assert_array_equal(np.sign(terms.Z.sum(axis=1)), values.y)


@pytest.mark.parametrize(
    "make, name, value",
    [
        (datasets.make_signs, "n", 0),
        (datasets.make_signs, "noise", -1),
        (datasets.make_signs, "random_state", "seed"),
        (datasets.make_privileged_signs, "d", 3),
        (datasets.make_privileged_signs, "flip", 1.5),
        (datasets.make_two_views, "correlation", -0.1),
        (datasets.make_rowwise_features, "privileged", "all"),
    ],
)
def test_bad_arguments_are_named(make, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        make(**{name: value})


def test_a_single_position_is_refused():
    with pytest.raises(ValueError, match=r"^rows must"):
        datasets.make_signs()[0]
