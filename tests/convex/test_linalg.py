import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex.linalg import indexing, maps, plans, systems
from lupi_cvx.convex.linalg.factor import Factor
from lupi_cvx.convex.linalg.rank import exact_rank, independent_columns


@pytest.fixture
def structured(monkeypatch):
    """An SVM with slack variables: 7 weights, an intercept and 30 slacks."""
    monkeypatch.setattr(maps, "SMALL", 0)
    monkeypatch.setattr(indexing, "CHUNK", 100)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 7)), rng.choice([-1.0, 1.0], 30)
    sparse = np.zeros((67, 38))
    sparse[:30, 7], sparse[:30, 8:], sparse[30:60, 8:] = y, np.eye(30), np.eye(30)
    sparse[60:, :7] = np.eye(7)
    left = np.vstack([np.diag(y), np.zeros((37, 30))])
    A = maps.LinearMap(sp.csr_array(sparse), (maps.Panel(sp.csr_array(left), X, np.arange(7)),))
    return A, sparse + np.pad(left @ X, ((0, 0), (0, 31)))


def test_products_match_the_dense_matrix(structured):
    A, dense = structured
    rng = np.random.default_rng(1)
    x, u = rng.standard_normal(38), rng.standard_normal(67)
    np.testing.assert_allclose(A.toarray(), dense)
    np.testing.assert_allclose(A.tocsr().toarray(), dense)
    np.testing.assert_allclose(A.matvec(x), dense @ x)
    np.testing.assert_allclose(A.rmatvec(u), u @ dense)
    np.testing.assert_allclose(A.abs_matvec(x), abs(dense) @ abs(x))
    np.testing.assert_allclose(A.abs_rmatvec(u), abs(u) @ abs(dense))
    np.testing.assert_allclose(A.compacted().toarray(), dense)
    for d in (u, 3 * u, u * (u > 0.5), u**2):  # fresh, remembered, mostly zero, fresh
        np.testing.assert_allclose(A.gram(d), dense.T * d**2 @ dense, atol=1e-11)


def test_slacks_are_found_to_be_local(structured):
    assert np.flatnonzero(plans.local_columns(structured[0])).tolist() == list(range(8, 38))


@pytest.mark.parametrize(
    "name", ["Dense", "PrimalSpace", "Eliminated", "DualSpace", "SparseSpace", "Orthogonal"]
)
def test_every_factorisation_solves_the_same_system(structured, name):
    A, dense = structured
    rng = np.random.default_rng(2)
    coupling = np.arange(60, 67), np.zeros(7, int), rng.standard_normal(7)
    F = Factor(10 ** rng.uniform(-1, 1, 67), *coupling, 1)
    B, M = systems.Weighted(A, F), F.transposed() @ dense
    single = (np.arange(68) >= 30) & (np.arange(68) < 67)
    extra = {"Eliminated": [plans.local_columns(B.map)], "DualSpace": [single]}.get(name, [])
    q, g = rng.standard_normal((38, 2)), rng.standard_normal((68, 2))
    x, y = getattr(systems, name)(B, np.ones(38, bool), *extra).solve(q, g)
    np.testing.assert_allclose(x, np.linalg.solve(M.T @ M, q - M.T @ g), atol=1e-9)
    np.testing.assert_allclose(y, M @ x + g, atol=1e-9)


def test_exact_rank_tells_exact_dependence_from_rounded():
    rng = np.random.default_rng(3)
    a, b = rng.standard_normal((2, 20))
    assert exact_rank(np.column_stack([a, b, a / 4, np.full(20, 0.1), np.ones(20)])) == 3
    assert exact_rank(np.column_stack([a, b, a + b])) == 3  # the sum was rounded


def test_independent_columns_sees_through_panels(structured):
    A, dense = structured
    margins = sp.eye_array(30, 67, format="csr")
    basis = independent_columns(A, margins)
    assert basis.sum() == np.linalg.matrix_rank(dense[:30][:, basis]) == 30
    assert independent_columns(A, sp.eye_array(67, format="csr")).all()
