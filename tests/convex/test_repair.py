"""A repair offers nothing from multipliers that have overflowed."""

import cvxpy as cp
import numpy as np
import pytest

from lupi_cvx.convex.reading import read
from lupi_cvx.convex.repair import dual


def problem():
    x = cp.Variable(3)
    return cp.Problem(cp.Minimize(cp.log_sum_exp(x) + cp.norm(x - 1)), [cp.sum(x) >= 1])


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
def test_multipliers_that_are_not_finite_never_reach_a_factorization(bad, monkeypatch):
    form, seen, factorize = read(problem()).form, [], dual.factorize_once
    monkeypatch.setattr(dual, "factorize_once", lambda *args: seen.append(1) or factorize(*args))
    t, u = form.arguments(np.ones(3)), form.clip(np.full(len(form.a), 0.1))
    with np.errstate(all="ignore"):
        assert not list(dual._walk(form, t, np.r_[u[:-1], bad], 0 * u, careful=True)) and not seen
        list(dual._walk(form, t, u, 0 * u, careful=True))
    assert seen
