"""Sums of many maxima, solved with few of their pieces. Clarabel solves them with all."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.convex.solvers.newton import screening, working_set

ROWS = 1500
rng = np.random.default_rng(0)
X, noise = rng.standard_normal((ROWS, 4)), rng.standard_normal((ROWS, 2))
target = X @ [1, -2, 0, 0.5] + noise[:, 0]
y, weights = np.sign(target), rng.uniform(0.2, 3, ROWS)
Z = np.column_stack([np.maximum(0, 1 - np.abs(target - noise[:, 0])), noise[:, 1]])


def deviations():
    """A median regression with no ridge, and a column that only three rows have."""
    w, rare = cp.Variable(5), np.arange(ROWS) < 3
    return cp.Problem(cp.Minimize(weights @ cp.abs(np.column_stack([X, rare]) @ w - target)))


def mixed():
    """Slacks with three bounds in different units, beside hinges and a lasso."""
    w, xi = cp.Variable(4), cp.Variable(ROWS, nonneg=True)
    cost = weights @ xi + cp.sum(cp.pos(1 - cp.multiply(y, X @ w))) + 20 * cp.norm1(w)
    return cp.Problem(cp.Maximize(-cost), [X @ w - target <= 3 * xi, target - X @ w - 1 <= xi / 2])


def one_class():
    """At the start, every hinge is at its kink."""
    w, rho = cp.Variable(4), cp.Variable()
    slack = cp.sum(cp.pos(rho - (X + 3) @ w)) / (0.2 * ROWS)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + slack - rho))


PROBLEMS = {
    "one class": one_class,
    "SVM": lambda: lc.SVM().build(lc.Data(X, y, weights=weights)),
    "SVR": lambda: lc.SVR(1.0, 0.5).build(lc.Data(X, target)),
    "SVM+": lambda: lc.SVMPlus(delta=3).build(lc.Data(X, y, Z)),
    "SVM+ whose slack function is zero": lambda: lc.SVMPlus(delta=0.1).build(lc.Data(X, y, noise)),
    "SVM+ that is nearly the SVM": lambda: lc.SVMPlus(delta=0.002).build(lc.Data(X, y, noise)),
    "deviations": deviations,
    "mixed": mixed,
}


@pytest.fixture
def heights(monkeypatch):
    """The rows of each form that screening solves."""
    seen, iterate = [], screening.iterate
    monkeypatch.setattr(screening, "SETTINGS", replace(screening.SETTINGS, entries=0))
    monkeypatch.setattr(screening, "iterate", lambda f: seen.append(len(f.a)) or iterate(f))
    return seen


def check(build):
    result = lc.solve(build(), solver="newton")
    assert result.status == "optimal" and result.certificate.gap < 1e-9
    assert result.value == pytest.approx(build().solve("CLARABEL"), rel=1e-7)
    return result


@pytest.mark.parametrize("name", PROBLEMS)
def test_few_pieces_give_the_optimum(name, heights, monkeypatch):
    monkeypatch.delattr(working_set, "iterate")
    result = check(PROBLEMS[name])
    assert max(heights) < len(result.form.a) / 2


@pytest.mark.parametrize("name", ["SVM", "deviations"])
def test_pieces_that_were_wrongly_left_out_come_back(name, heights, monkeypatch):
    monkeypatch.delattr(working_set, "iterate")
    monkeypatch.setattr(screening, "_negligible", lambda shares: 0.49)
    check(PROBLEMS[name])
    assert len(heights) > 1


@pytest.mark.parametrize("limit", [lambda xi: xi <= 2, lambda xi: xi[1:] + xi[:-1] >= 0.1])
def test_a_slack_with_any_other_limit_is_no_maximum(limit, heights):
    def build():
        w, xi = cp.Variable(4), cp.Variable(ROWS)
        limits = [cp.multiply(y, X @ w) >= 1 - xi, xi >= 0, limit(xi)]
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(xi)), limits)

    assert not list(screening.answers(lc.solve(build()).form)) and not heights
