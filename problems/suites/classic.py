"""Type a problem of a classic solver set into CVXPY, from its numbers in a ``.npz`` file.

Every problem is a minimization, and indices start at 0. A file holds:

any      published   the optimum in the collection's table; +inf if infeasible, -inf if unbounded
         precision   one unit in its last printed digit
         accurate    optionally a better value, where the published one is off
         c           the linear cost
LP, QP   x'Px/2 + c'x + constant, with row_lower <= Ax <= row_upper and lower <= x <= upper;
         A_row, A_col, A_value, and for a QP the upper triangle P_row, P_col, P_value
SDP      c'x, with x_1 F_1 + ... + x_m F_m - F_0 semidefinite in every block, as in SDPA's files;
         sizes (negative for a diagonal block), and F_matrix, F_block, F_row, F_col, F_value
"""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp


def load(path):
    """The problem as a CVXPY user would type it, and the best known optimum."""
    with np.load(path) as file:
        data = dict(file)
    problem = _semidefinite(data) if "sizes" in data else _quadratic(data)
    return problem, float(data.get("accurate", data["published"]))


def _matrix(data, name, shape):
    at = data[f"{name}_row"], data[f"{name}_col"]
    return sp.csr_array((data[f"{name}_value"], at), shape=shape)


def _between(rows, lower, upper, name):
    """``lower <= rows(all) <= upper``: equalities where they meet, and no infinite side."""
    equal = lower == upper
    if (i := np.flatnonzero(equal)).size:
        yield (rows(i) == lower[i]).set_label(f"{name} equal")
    if (i := np.flatnonzero(~equal & np.isfinite(lower))).size:
        yield (rows(i) >= lower[i]).set_label(f"{name} lower")
    if (i := np.flatnonzero(~equal & np.isfinite(upper))).size:
        yield (rows(i) <= upper[i]).set_label(f"{name} upper")


def _quadratic(data):
    m, n = len(data["row_lower"]), len(data["c"])
    A, x = _matrix(data, "A", (m, n)), cp.Variable(n, name="x")
    cost = data["c"] @ x + float(data["constant"])
    if "P_value" in data:
        P = _matrix(data, "P", (n, n))
        # CVXPY's own test for a sparse PSD matrix often fails to converge, so users wrap it.
        cost += cp.quad_form(x, cp.psd_wrap(P + sp.triu(P, 1).T)) / 2
    rows = _between(lambda i: A[i] @ x, data["row_lower"], data["row_upper"], "rows")
    bounds = _between(lambda i: x[i], data["lower"], data["upper"], "x")
    return cp.Problem(cp.Minimize(cost), [*rows, *bounds])


def _semidefinite(data):
    m = len(data["c"])
    x, constraints = cp.Variable(m, name="x"), []
    for block, size in enumerate(data["sizes"].tolist()):
        here, n = data["F_block"] == block, abs(size)
        k, i, j, v = (data[f"F_{key}"][here] for key in ("matrix", "row", "col", "value"))
        if size <= 1:
            F = sp.csc_array((v, (i, k)), shape=(n, m + 1))
        else:
            off = i != j
            at = np.r_[i * n + j, (j * n + i)[off]], np.r_[k, k[off]]
            F = sp.csc_array((np.r_[v, v[off]], at), shape=(n * n, m + 1))
        slack = F[:, 1:] @ x - F[:, [0]].toarray().ravel()
        constraint = slack >= 0 if size <= 1 else cp.reshape(slack, (n, n), order="C") >> 0
        constraints.append(constraint.set_label(f"block {block}"))
    return cp.Problem(cp.Minimize(data["c"] @ x), constraints)
