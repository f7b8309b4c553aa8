import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.metrics.pairwise import rbf_kernel

import lupi_cvx as lc
from tests.samples import views

X, Z, y, _ = views(200)


def centred(A):
    return A - A.mean(axis=0)


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_correlations_solve_the_generalised_eigenproblem(ridge):
    R = np.corrcoef(X, Z, rowvar=False) + ridge * np.eye(7)
    squares = linalg.eigvalsh(R[4:, :4] @ np.linalg.solve(R[:4, :4], R[:4, 4:]), R[4:, 4:])
    assert_allclose(lc.CCA(ridge).fit(X, Z).correlations_, np.sqrt(squares[::-1]))


def test_canonical_coordinates_are_white_with_diagonal_cross_moment():
    cca = lc.CCA(ridge=0).fit(X, Z)
    A, B = cca.transform(X), cca.transform_privileged(Z)
    assert_allclose(A.T @ A / 200, np.eye(4), atol=1e-12)
    assert_allclose(B.T @ B / 200, np.eye(3), atol=1e-12)
    assert_allclose(A.T @ B / 200, np.eye(4, 3) * cca.correlations_, atol=1e-12)


def test_transfer_is_least_squares_on_the_teachers_scores():
    raw, v = X * [1, 10, 100, 1000] + 5, np.array([1.0, -2.0, 0.5])
    expected = np.linalg.lstsq(centred(raw), centred(Z) @ v)[0]
    assert_allclose(lc.CCA(ridge=0).fit(raw, Z).transfer(v), expected)


@pytest.mark.parametrize("ridge", [0, 0.5, "auto"])
def test_units_and_offsets_change_nothing(ridge):
    moved = X * [1e-8, 1, 1e3, 1e8] + [0, 100, 100, 0]
    plain, other = lc.CCA(ridge).fit(X, Z), lc.CCA(ridge).fit(moved, Z * 1000)
    assert_allclose(other.correlations_, plain.correlations_)
    assert_allclose(abs(other.transform(moved[:1])), abs(plain.transform(X)[:1]), atol=1e-9)


@pytest.mark.parametrize(
    "redundant", [X[:, 0], np.full(200, 0.1), np.zeros(200), X[:, 0] + X[:, 1] + 1e7]
)
def test_a_redundant_column_changes_nothing(redundant):
    cca = lc.CCA(ridge=0).fit(np.c_[X, redundant], Z)
    assert cca.transform(np.c_[X, redundant]).shape == (200, 4)
    assert_allclose(cca.correlations_, lc.CCA(ridge=0).fit(X, Z).correlations_, atol=1e-8)


def test_shared_columns_have_correlation_one():
    assert_allclose(lc.CCA(ridge=0).fit(X, X[:, 2]).correlations_, [1])
    square = np.random.default_rng(0).standard_normal((8, 8))
    assert_allclose(lc.CCA(0, n_components=8).fit(square, square).correlations_, np.ones(7))


def test_nearly_collinear_columns_keep_their_small_direction():
    nearly = np.c_[X[:, 0], X[:, 0] + 1e-9 * X[:, 1], X[:, 2:]]
    expected = lc.CCA(ridge=0).fit(X, Z).correlations_
    assert_allclose(lc.CCA(ridge=0).fit(nearly, Z).correlations_, expected, atol=1e-6)


@pytest.mark.parametrize("rows", [11, 200])
def test_automatic_shrinkage_is_that_of_ledoit_and_wolf(rows):
    A, B = X[:rows] + 3 * X[:rows, :1], Z[:rows] + 3 * X[:rows, :1]
    s = ledoit_wolf_shrinkage(centred(np.c_[A, B]) / np.c_[A, B].std(axis=0))
    assert lc.CCA().fit(np.c_[A, np.ones(rows)], B).ridge_ == pytest.approx(s / (1 - s), rel=1e-12)


@pytest.mark.parametrize("condition", 10.0 ** np.arange(9))
def test_mixing_the_columns_costs_only_the_digits_of_a_qr(condition):
    Q = np.linalg.qr(X[:4])[0]
    mixed = X * np.geomspace(1, condition, 4) @ Q
    expected = np.cos(linalg.subspace_angles(centred(X), centred(Z)))[::-1]
    found = lc.CCA(ridge=0).fit(mixed, Z).correlations_
    assert_allclose(found, expected, rtol=0, atol=max(1e-11, 1e-15 * condition))


def test_automatic_shrinkage_hides_false_correlations_in_wide_data():
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((20, 50)), rng.standard_normal((20, 200))
    assert_allclose(lc.CCA(ridge=0).fit(A, B).correlations_, 1)
    assert lc.CCA().fit(A, B).correlations_[0] < 0.7


def test_automatic_shrinkage_keeps_a_real_correlation_among_many_idle_columns():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((2000, 50))
    B = 0.8 * A[:, 0] + 0.6 * rng.standard_normal(2000)
    assert lc.CCA().fit(A, B).correlations_[0] == pytest.approx(0.8, abs=0.03)


def test_wide_sparse_views_match_their_dense_copies():
    A, B = (sparse.random_array((20, width), density=0.01, rng=0) for width in (50, 200))
    correlations = lc.CCA().fit(A, B).correlations_
    assert_allclose(correlations, lc.CCA().fit(A.toarray(), B.toarray()).correlations_)
    assert correlations[0] < 0.99 and (np.diff(correlations) <= 0).all()


def test_a_constant_view_has_no_correlation():
    assert_allclose(lc.CCA().fit(X, np.ones(200)).correlations_, [0])


def test_without_Z_it_only_whitens():
    cca = lc.CCA(ridge=0).fit(X @ np.triu(np.ones((4, 4))))
    white = cca.transform(X @ np.triu(np.ones((4, 4))))
    assert_allclose(white.T @ white / 200, np.eye(4), atol=1e-12)
    with pytest.raises(ValueError, match="Z was missing"):
        cca.transfer([1.0])


def test_truncation_keeps_the_leading_coordinates():
    full, short = lc.CCA().fit(X, Z), lc.CCA(n_components=2).fit(X, Z)
    assert_allclose(short.transform(X), full.transform(X)[:, :2])
    assert_allclose(short.correlations_, full.correlations_[:2])
    with pytest.raises(ValueError, match="n_components is 5; X has 4 columns"):
        lc.CCA(n_components=5).fit(X, Z)


def test_a_fit_uses_labelled_and_unlabelled_pairs():
    data = lc.Data(X[:20], y[:20], Z[:20], unlabelled=(X[20:], Z[20:]))
    (cca,) = lc.fit(lc.SVM(), data, features=lc.CCA()).features
    assert_allclose(cca.correlations_, lc.CCA().fit(X, Z).correlations_)


def test_unpaired_views_are_refused():
    with pytest.raises(ValueError, match="Z has 199 rows but X has 200"):
        lc.CCA().fit(X, Z[1:])
    with pytest.raises(ValueError, match="CCA needs rows with both X and Z"):
        lc.fit(lc.SVM(), lc.Data(X, y, Z_only=(Z, y)), features=lc.CCA())


@pytest.mark.parametrize("g", [0.1, 1e-4])  # the second is nearly singular
def test_after_a_kernel_it_is_regularised_kernel_cca(g):
    stages = [lc.Kernel(gamma=g, privileged_gamma=2 * g), lc.CCA(ridge=0.5)]
    cca = lc.fit(lc.SVM(), lc.Data(X[:50], y[:50], Z[:50]), features=stages).features[1]
    smoothers = []
    for gram in rbf_kernel(X[:50], gamma=g), rbf_kernel(Z[:50], gamma=2 * g):
        K, values = centred(centred(gram).T), np.linalg.eigvalsh(gram)
        ridge = 0.5 * np.trace(K) / np.sum(values > 1e-12 * values[-1])
        smoothers.append(np.linalg.solve(K + ridge * np.eye(50), K))
    squares = np.sort(np.linalg.eigvals(smoothers[0] @ smoothers[1]).real)[::-1]
    assert_allclose(cca.correlations_[:5], np.sqrt(squares[:5]), atol=1e-7)


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize(("width", "condition"), [(8, 1), (8, 1e5), (20, 1), (50, 1), (50, 1e5)])
def test_every_shape_is_white_and_keeps_to_the_span_of_the_rows(width, condition, ridge):
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((20, width)), rng.standard_normal((20, 3))
    A = rng.standard_normal((20, 1)) + A / condition
    A = (A - A.mean(axis=0)) / A.std(axis=0)
    cca = lc.CCA(ridge).fit(np.c_[A, np.ones(20)], B)
    U, rank = cca.X_map_.matrix[:-1], min(width, 19)
    assert U.shape[1] == rank and not cca.X_map_.matrix[-1].any()
    assert_allclose((A @ U).T @ (A @ U) / 20 + ridge * U.T @ U, np.eye(rank), atol=1e-9)
    rest = np.linalg.svd(A)[2][rank:]
    assert_allclose(rest @ U, 0, atol=1e-9 * np.abs(U).max())
    cross = (A @ U).T @ cca.transform_privileged(B) / 20
    assert_allclose(cross, np.eye(rank, 3) * cca.correlations_, atol=1e-9)
