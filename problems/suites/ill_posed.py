"""Problems and points on which a tolerance gives a false answer.

``problems()`` yields ``(name, problem, optimum)``; an infeasible minimization has optimum +inf.
The interval must hold the optimum whatever the status, and "uncertified" is an honest answer.
``must_certify()`` yields the same for neighbours that must not be lost in the process.
``points()`` yields ``(name, problem, values, multipliers, verdicts allowed)``.
"""

import cvxpy as cp
import numpy as np

INF = np.inf


def _min(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def _scalars(names):
    return [cp.Variable(name=name) for name in names]


def _boxed(big):
    x = cp.Variable(2, name="x")
    return _min(cp.sum_squares(x - np.array([1, 2])), x <= big, x >= -big, cp.sum(x) == 1)


def _schedule(spare):
    t = cp.Variable(1001, name="t")
    return _min(t[-1], t[0] >= 1.7e9, cp.diff(t) >= 1, t[-1] <= 1.7e9 + 1000 + spare)


def problems():
    x, y, z = _scalars("xyz")
    yield "schedule short by a millisecond", _schedule(-1e-3), INF
    yield (
        "tangent discs",
        _min(y + 5, cp.norm(cp.hstack([x - 1, y])) <= 1, cp.norm(cp.hstack([x + 1, y])) <= 1),
        5,
    )
    yield "cone forces y = 0", _min(y + 1, cp.norm(cp.hstack([x, y])) <= x, y >= -1), 1
    yield (
        "determinant is always -4",
        _min(z, y * np.array([[1, 2], [2, 4]]) + np.diag([1, -4]) >> 0),
        INF,
    )
    X = cp.Variable((2, 2), symmetric=True, name="X")
    yield "zero on the diagonal", _min(-X[1, 1], X >> 0, X[0, 0] == 0, X[0, 1] == 0.01), INF
    U = np.array([[2.0, 1, 1], [2, 0, 1], [2, -1, -2]])
    yield (
        "weakly infeasible",
        _min(0, U @ cp.bmat([[0, 1, 0], [1, y, 0], [0, 0, 1 + x]]) @ U.T >> 0),
        INF,
    )
    yield (
        "duality gap of 1",
        _min(x + 2, U @ cp.bmat([[0, x, 0], [x, y, 0], [0, 0, 1 + x]]) @ U.T >> 0),
        2,
    )
    tilt = 2.0**-48
    yield "slight tilt, long way", _min(x - (1 + tilt) * y + 1, x == y, y <= 2.0**40), 1 - 2.0**-8
    yield "slight tilt, no end", _min(x - (1 + tilt) * y + 1, x == y), -INF


def must_certify():
    for big in 1e30, 1e100, np.finfo(float).max:
        yield f"bounds of {big:g} for infinity", _boxed(big), 2
    yield "schedule with no time to spare", _schedule(0), 1.7e9 + 1000
    x = cp.Variable(2, name="x")
    yield "0.1 + 0.2 = 0.3", _min(x[0], x == np.array([0.1, 0.2]), cp.sum(x) == 0.3), 0.1
    yield (
        "equality as two inequalities",
        _min(cp.sum_squares(x), cp.sum(x) >= 1, cp.sum(x) <= 1),
        0.5,
    )
    yield "optimum of zero", _min(cp.square(x[0] - x[1]), cp.sum(x) == 1, x >= 0), 0
    rng = np.random.default_rng(0)
    a, b, T = (
        rng.dirichlet(np.ones(15)),
        rng.dirichlet(np.ones(20)),
        cp.Variable((15, 20), nonneg=True),
    )
    cost = np.add.outer(np.arange(15), np.arange(20))  # every plan costs the same
    yield (
        "marginals that sum to one only to rounding",
        _min(cp.sum(cp.multiply(cost, T)), T.sum(1) == a, T.sum(0) == b),
        a @ np.arange(15) + b @ np.arange(20),
    )


def points():
    a, b, t = _scalars("abt")
    w = cp.Variable(3, name="w")
    bad, good = {"infeasible"}, {"optimal"}
    yield "20002 against 2", _boxed(1e30), {"x": [100, -99]}, None, {"suboptimal"}
    yield (
        "27 minutes early",
        _min(cp.abs(a - 1.7e9), b >= a + 600),
        {"a": 1.7e9, "b": 1.7e9 - 1000},
        None,
        bad,
    )
    yield "0 >= 1", _min(0, a - b >= 1), {"a": 1e6, "b": 1e6}, None, bad
    yield "-3 >= 0", _min(w[0], w >= 0, w[0] >= 1e7, w[1] <= 1), {"w": [1e7, -3, 0]}, None, bad
    yield (
        "big M",
        _min(t, a <= 1e7 * b, b >= 0, b <= 1, a >= 0, t >= 1),
        {"a": 1, "b": 0, "t": 1},
        None,
        bad,
    )
    yield (
        "exact, with no interior",
        _min(b + 1, cp.norm(cp.hstack([a, b])) <= a, b >= -1),
        {"a": 1, "b": 0},
        None,
        {"optimal", "undecided"},
    )
    yield "3e-17 for 0", _min(cp.norm1(w) + 1, w == 0), {"w": [3e-17, 0, 0]}, None, good
    yield (
        "power cone",
        _min(-t, cp.PowConeND(w, t, np.ones(3) / 3), cp.sum(w) <= 3),
        {"w": [1, 1, 1], "t": 1},
        None,
        good,
    )
    yield (
        "exact KKT pair on an L1 ball",
        _min(cp.sum_squares(w - np.array([3, -1, 0.5])), cp.norm1(w) <= 1),
        {"w": [1, 0, 0]},
        {0: 4.0},
        good,
    )
