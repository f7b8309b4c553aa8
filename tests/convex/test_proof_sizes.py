"""Proofs of long banded programs, and the limits on their size."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import lupi_cvx as lc
from lupi_cvx.convex.proof import elimination, proving
from lupi_cvx.convex.proof.matrix import ExactMatrix


def banded(n, stride):
    rng, offsets = np.random.default_rng(0), range(-2, 3)
    bands = [rng.normal(size=n - abs(k)) + 4 * (k == 0) for k in offsets]
    A = sp.diags_array(bands, offsets=offsets).tocsr()[::stride]
    c, b, x = rng.uniform(1, 2, n), A @ rng.uniform(1, 2, n), cp.Variable(n)
    result = lc.solve(cp.Problem(cp.Minimize(c @ x), [A @ x == b, x >= 0]))
    return result, A, b, linprog(c, A_eq=A, b_eq=b).fun


def test_a_product_is_exact_whatever_the_denominators():
    rng = np.random.default_rng(0)
    M = rng.normal(size=(30, 60)) * (rng.random((30, 60)) < 0.05)
    M[7] = rng.normal(size=60)
    x = np.array([Fraction(k % 7, k + 1) for k in range(60)])
    expected = [sum(Fraction(m) * entry for m, entry in zip(row, x, strict=True)) for row in M]
    assert ExactMatrix.of_floats(M).matvec(x).tolist() == expected


def test_a_long_chain_is_cut_where_unknowns_are_to_spare(monkeypatch):
    monkeypatch.setattr(elimination, "MOST_BITS", 3000)
    result, A, b, optimum = banded(300, stride=2)
    proof = lc.prove(result)
    assert proof.gap < 1e-10
    assert float(proof.upper) == pytest.approx(optimum, rel=1e-9)
    assert min(proof.theta) > 0  # it has left the vertex
    for row, total in zip(A.toarray(), b, strict=True):
        assert sum(Fraction(row[j]) * proof.theta[j] for j in np.flatnonzero(row)) == total


def test_a_long_chain_that_cannot_be_cut_is_named(monkeypatch):
    monkeypatch.setattr(elimination, "MOST_BITS", 3000)
    proof = lc.prove(banded(100, stride=1)[0])
    assert proof.upper == np.inf
    assert "a chain of equations" in proof.reason


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_ENTRIES"])
def test_a_large_form_is_refused_before_any_exact_number_is_made(monkeypatch, limit):
    monkeypatch.setattr(proving, limit, 30)
    monkeypatch.setattr(proving, "ExactForm", None)
    with pytest.raises(ValueError, match=r"31 rows, 20 unknowns.*Use result\.certificate"):
        lc.prove(banded(20, stride=2)[0])
