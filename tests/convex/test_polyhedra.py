"""Sparse linear, quadratic and semidefinite programs, degenerate ones included."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse.csgraph import laplacian, shortest_path

import lupi_cvx as lc


def certifies(problem, optimum, path, solver="auto", rel=1e-12):
    result, slack = lc.solve(problem, solver), rel * abs(optimum)
    assert result.status == "optimal", result.reason
    assert result.certificate.lower - slack <= optimum <= result.certificate.upper + slack
    result.save(path / "run.npz")
    assert lc.load(path / "run.npz").status == "optimal"
    return result


every_solver = pytest.mark.parametrize("solver", ["auto", "CLARABEL"])


@every_solver
def test_assignment_has_a_redundant_equation_and_degenerate_vertices(solver, tmp_path):
    cost, X = np.random.default_rng(0).random((25, 25)), cp.Variable((25, 25), nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.vdot(cost, X)), [X.sum(0) == 1, X.sum(1) == 1])
    certifies(problem, cost[linear_sum_assignment(cost)].sum(), tmp_path, solver)


@every_solver
def test_a_flow_with_dead_ends_has_no_interior(solver, tmp_path):
    rng, nodes = np.random.default_rng(1), 120
    graph = sp.triu(sp.random_array((nodes, nodes), density=0.08, rng=rng), 1).tocoo()
    arcs, eye = np.arange(graph.nnz), sp.eye_array(nodes, format="csc")
    lengths = shortest_path(graph.tocsr(), indices=0)
    end = np.flatnonzero(np.isfinite(lengths))[-1]
    flow, supply = cp.Variable(len(arcs), nonneg=True), np.eye(nodes)[0] - np.eye(nodes)[end]
    balance = (eye[:, graph.row] - eye[:, graph.col]) @ flow == supply
    certifies(cp.Problem(cp.Minimize(graph.data @ flow), [balance]), lengths[end], tmp_path, solver)


@every_solver
@pytest.mark.parametrize("seed", range(3))
def test_free_variables_split_in_two_leave_the_dual_no_interior(seed, solver, tmp_path):
    rng = np.random.default_rng(seed)
    A = sp.random_array((90, 40), density=0.15, rng=rng, data_sampler=rng.standard_normal).tocsr()
    b, c = 1 + rng.random(90), -A.T @ rng.random(90)
    plus, minus = cp.Variable((2, 40), nonneg=True)
    problem = cp.Problem(cp.Minimize(c @ (plus - minus)), [A @ (plus - minus) <= b])
    certifies(problem, linprog(c, A, b, bounds=(None, None)).fun, tmp_path, solver, rel=1e-9)


def test_the_simplex_method_takes_hinges_and_absolute_values(tmp_path):
    target, x = np.random.default_rng(2).standard_normal(41), cp.Variable()
    median = np.median(target)
    cost = cp.norm1(x - target) + 100 * cp.pos(x - median - 1)
    result = certifies(cp.Problem(cp.Minimize(cost)), np.abs(target - median).sum(), tmp_path)
    assert result.solver == "HIGHS" and x.value == pytest.approx(median, abs=1e-14)


def test_a_singular_sparse_quadratic_form_stays_sparse(tmp_path):
    n = 400
    L, x = laplacian(sp.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1])), cp.Variable(n)
    ends = [x[0] == 0, x[-1] == 1]
    problem = cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(L.tocsc()))), ends)
    result = certifies(problem, 1 / (n - 1), tmp_path, rel=1e-10)
    assert not result.form.A.panels and result.form.A.sparse.nnz < 4 * n


@pytest.mark.parametrize("solver", ["newton", "CLARABEL"])
def test_the_lovasz_number_of_an_odd_cycle(solver, tmp_path):
    n = 15
    t, y, shift = cp.Variable(), cp.Variable(n), np.roll(np.eye(n), 1, axis=1)
    edges = cp.diag(y) @ shift
    problem = cp.Problem(cp.Minimize(t), [t * np.eye(n) + edges + edges.T >> np.ones((n, n))])
    certifies(problem, n * np.cos(np.pi / n) / (1 + np.cos(np.pi / n)), tmp_path, solver)


def test_the_newton_method_takes_second_order_cones(tmp_path):
    corners, x = np.array([[0, 0], [2, 0], [1, np.sqrt(3)]]), cp.Variable(2)
    problem = cp.Problem(cp.Minimize(sum(cp.norm(x - corner) for corner in corners)))
    certifies(problem, 2 * np.sqrt(3), tmp_path, "newton")  # Fermat's point
