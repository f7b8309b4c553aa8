from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex.certificates import dependence
from lupi_cvx.convex.certificates.dependence import exact_rank
from lupi_cvx.convex.certificates.matrix import Matrix
from lupi_cvx.convex.linalg import indexing, maps, modular, systems
from lupi_cvx.convex.linalg.dual_space import DualSpace, split_rows
from lupi_cvx.convex.linalg.elimination import Elimination, local_columns
from lupi_cvx.convex.linalg.factor import Factor
from lupi_cvx.convex.linalg.kernels import Kernels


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
    gram = A.gram
    for d in (u, 3 * u, u * (u > 0.5), u**2):  # fresh, remembered, mostly zero, fresh
        np.testing.assert_allclose(gram(d), dense.T * d**2 @ dense, atol=1e-11)


def weighted(A, coupled):
    rng = np.random.default_rng(2)
    coupling = np.arange(60, 67), np.zeros(7, int), rng.standard_normal(7), 1
    return systems.Weighted(A, Factor(10 ** rng.uniform(-1, 1, 67), *coupling[: 4 * coupled]))


def test_slacks_are_found_to_be_local(structured):
    local = local_columns(weighted(structured[0], True), np.ones(38, bool))
    assert np.flatnonzero(local).tolist() == list(range(8, 38))


FACTORISATIONS = {
    "dense": systems.Dense,
    "primal": systems.PrimalSpace,
    "eliminated": lambda B, keep: Elimination(B, keep, local_columns(B, keep))(B),
    "dual": lambda B, keep: DualSpace(B, keep, *split_rows(B), Kernels()),
    "updated": lambda B, keep: systems.Updated(B, partial(systems.PrimalSpace, keep=keep)),
    "sparse": systems.SparseSpace,
    "orthogonal": systems.Orthogonal,
}


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("name", FACTORISATIONS)
def test_every_factorisation_solves_the_same_system(structured, name, coupled):
    A, dense = structured
    B, rng = weighted(A, coupled), np.random.default_rng(3)
    for scale in (1, 3):  # the second time, some products are remembered
        B = systems.Weighted(A, B.F.times(scale))
        M, keep = B.F.transposed() @ dense, np.arange(38) != (2 if scale == 1 else -1)
        q, g = rng.standard_normal((38, 2)), rng.standard_normal((len(M), 2))
        x, y = FACTORISATIONS[name](B, keep).solve(q, g)
        expected = np.linalg.solve((M.T @ M)[keep][:, keep], (q - M.T @ g)[keep])
        np.testing.assert_allclose(x[keep], expected, atol=1e-9)
        np.testing.assert_allclose(y, M[:, keep] @ x[keep] + g, atol=1e-9)


@pytest.mark.parametrize("p", [1_048_573, 2**31 - 1])
@pytest.mark.parametrize("density", [0.05, 1])
def test_elimination_modulo_a_prime_finds_the_earliest_basis(p, density):
    rng = np.random.default_rng(0)
    M = rng.integers(-3, 4, (30, 40)) * (rng.random((30, 40)) < density)
    M[7], M[:, 5] = M[2] - M[4], 2 * M[:, 1]
    rows, columns = modular.eliminate(table := M % p, p, jordan=True)
    for found, A in (rows, M), (sorted(columns), M.T):
        ranks = [np.linalg.matrix_rank(A[: k + 1]) for k in range(len(A))]
        assert found == np.flatnonzero(np.diff([0, *ranks])).tolist()
    assert not ((M[:, columns].astype(object) @ table[rows].astype(object) - M) % p).any()


def test_exact_rank_tells_exact_dependence_from_rounded():
    rng = np.random.default_rng(3)
    a, b = rng.standard_normal((2, 20))
    assert exact_rank(np.column_stack([a, b, a / 4, np.full(20, 0.1), np.ones(20)])) == 3
    assert exact_rank(np.column_stack([a, b, a + b])) == 3  # the sum was rounded


def test_pivot_columns_sees_through_panels(structured):
    A, dense = structured
    p = dependence.random_prime(np.random.default_rng(0))
    basis = dependence.pivot_columns(dependence.residues_of(Matrix.of(A)[np.arange(30)], p), p)
    assert len(basis) == np.linalg.matrix_rank(dense[:30][:, basis]) == 30
    assert len(dependence.pivot_columns(dependence.residues_of(Matrix.of(A), p), p)) == 38
