"""The systems that large cones and bordered patterns lead to, against dense linear algebra."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.convex.atoms import Norm
from lupi_cvx.convex.linalg.factor import Factor
from lupi_cvx.convex.linalg.frames import spheroids
from lupi_cvx.convex.linalg.least_norm import LeastNorm
from lupi_cvx.convex.linalg.maps import LinearMap
from lupi_cvx.convex.linalg.plans import plan
from lupi_cvx.convex.linalg.systems import SparseSpace, Weighted
from lupi_cvx.convex.reading import read
from lupi_cvx.convex.solvers import newton
from lupi_cvx.convex.solvers.newton.lifting import lifted


def test_matrix_unknowns_leave_a_system_in_the_other_rows():
    rng = np.random.default_rng(0)
    stacks = [rng.normal(size=(c, k, k)) + 6 * np.eye(k) for c, k in [(1, 20), (2, 10)]]
    size, others, free = 210 + 110, 12, 3
    own = sp.eye_array(size, size + free, format="csr")[:, rng.permutation(size + free)]
    rest = sp.csr_array(rng.normal(size=(others, size + free)))
    A = LinearMap(sp.vstack([rest, own * rng.uniform(1, 2, (size, 1))], format="csr"))
    parts = [Factor(rng.uniform(1, 2, others)), *map(Factor.congruence, stacks)]
    F = Factor.join(332, zip([slice(0, 12), slice(12, 222), slice(222, 332)], parts, strict=True))
    B, q, g = Weighted(A, F), rng.normal(size=size + free), rng.normal(size=size + others)

    found = plan(B)
    x, y = found.factor(B).solve(q, g)
    M = B.toarray()
    assert found.order == others + free
    np.testing.assert_allclose(x, np.linalg.solve(M.T @ M, q - M.T @ g), atol=1e-8)
    np.testing.assert_allclose(y, M @ x + g, atol=1e-8)


def test_the_gram_matrix_of_norms_of_unknowns():
    rng = np.random.default_rng(0)
    picked = sp.eye_array(10, 9, k=2, format="csr")[
        rng.integers(10, size=24)
    ]  # some rows are empty
    F = spheroids(rng.normal(size=(6, 4)), *rng.uniform(1, 2, (2, 6, 1)))
    B, columns = Weighted(LinearMap(sp.csr_array(picked * rng.normal(size=9))), F), np.arange(2, 9)
    M = B.toarray()[:, columns]
    np.testing.assert_allclose(B.extra_gram(columns), M.T @ M, atol=1e-12)


def test_the_relaxed_cut_of_an_odd_cycle_is_the_known_one():
    n = 25
    L = 2 * np.eye(n) - np.roll(np.eye(n), 1, 0) - np.roll(np.eye(n), -1, 0)
    X = cp.Variable((n, n), PSD=True)
    result = lc.solve(cp.Problem(cp.Maximize(cp.trace(L @ X) / 4), [cp.diag(X) == 1]))
    assert (result.status, result.solver) == ("optimal", "newton")
    assert result.value == pytest.approx(n / 2 * (1 + np.cos(np.pi / n)), rel=1e-8)


@pytest.mark.parametrize("as_cones", [False, True])
def test_groups_of_unequal_lengths_shrink_each_by_its_own_norm(as_cones):
    v, groups = np.random.default_rng(0).normal(size=20), np.split(np.arange(20), [2, 5, 12])
    w, t = cp.Variable(20), cp.Variable(4)
    cones = [cp.SOC(t[k], w[g]) for k, g in enumerate(groups)] if as_cones else []
    penalty = cp.sum(t) if as_cones else sum(cp.norm(w[g]) for g in groups)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w - v) / 2 + penalty), cones)
    assert lc.solve(problem, solver="newton").status == "optimal"
    shrunk = np.concatenate([v[g] * max(1 - 1 / np.linalg.norm(v[g]), 0) for g in groups])
    np.testing.assert_allclose(w.value, shrunk, atol=1e-4)
    stacks = [f for f, _ in lifted(read(problem).form).form.atoms if f.dim > 1]
    assert [(isinstance(f, Norm), f.units) for f in stacks] == [(not as_cones, 4)]


@pytest.mark.parametrize("leveraged", [False, True])
def test_a_portfolio_goes_to_the_sparse_solver_only_without_a_small_dense_system(leveraged):
    rng = np.random.default_rng(0)
    w, F = cp.Variable(1500), rng.normal(size=(1500, 20))
    risk = cp.sum_squares(F.T @ w) + cp.sum_squares(w)
    limit = cp.norm1(w) <= 2 if leveraged else w >= 0
    form = read(cp.Problem(cp.Minimize(risk), [cp.sum(w) == 1, limit])).form
    B = Weighted(form.A, Factor(np.ones(len(form.a))))
    assert newton.is_faster(form) != leveraged
    assert isinstance(plan(B).factor(B), SparseSpace) == leveraged


def test_least_norm_with_a_few_long_columns():
    rng = np.random.default_rng(0)
    band = sp.diags_array([np.ones(800), np.full(799, 0.3)], offsets=[0, 1])
    E, r = sp.hstack([band, rng.normal(size=(800, 3))], format="csr"), rng.normal(size=800)
    system = LeastNorm(E, np.ones(803))
    assert system.is_regular
    np.testing.assert_allclose(system.solve(r), E.T @ np.linalg.solve((E @ E.T).toarray(), r))


def test_least_norm_of_wide_equations_whose_gram_matrix_is_singular_to_rounding():
    rng = np.random.default_rng(0)
    E, r = rng.normal(size=(6, 40)), rng.normal(size=6)
    metric = np.where(np.arange(40) < 3, 1, 1e-9)
    system = LeastNorm(E, metric)
    assert system.is_regular
    expected = metric * np.linalg.lstsq(E * metric, r)[0]
    np.testing.assert_allclose(system.solve(r), expected, rtol=1e-4)
