"""Random DCP problems whose optimum is known because it was planted.

Pick a point, and for each term or constraint an argument ``t`` and a subgradient ``u`` there. A
linear term then cancels ``Σ A'u``, so the point meets the KKT conditions. The data are small
integers and the scales powers of two, so polyhedral and quadratic problems are stored exactly.

Half of the problems then get one of the ``TWISTS``, on which a tolerance gives a false answer.
"""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import expit, softmax


class Planted(NamedTuple):
    problem: cp.Problem
    optimum: float
    rounding: float  # how far storing the data may have moved the optimum


def _kinked(rng, t, low, high):
    """A subgradient of the function with slopes ``low`` and ``high`` on the two sides of zero."""
    return np.where(
        t == 0, rng.choice([low, (low + high) / 2, high], len(t)), np.where(t > 0, high, low)
    )


def _largest_eigenvalue(e):
    return cp.lambda_max(cp.diag(e) + np.ones((e.size, e.size)))


def _eigen_gradient(rng, t):
    return np.linalg.eigh(np.diag(t) + 1)[1][:, -1] ** 2


# name: (function of the argument, a subgradient, degree of homogeneity or None, is it exact)
FUNCTIONS = {
    "squares": (cp.sum_squares, lambda rng, t: 2 * t, 2, True),
    "squared norm": (lambda e: cp.norm(e) ** 2, lambda rng, t: 2 * t, 2, False),
    "quad_form": (
        lambda e: cp.quad_form(e, np.eye(e.size) + 1),
        lambda rng, t: 2 * (t + t.sum()),
        2,
        True,
    ),
    "squared hinge": (lambda e: cp.sum(cp.pos(e) ** 2), lambda rng, t: 2 * t * (t > 0), 2, True),
    "huber": (lambda e: cp.sum(cp.huber(e, 1)), lambda rng, t: 2 * t.clip(-1, 1), None, True),
    "hinge": (lambda e: cp.sum(cp.pos(e)), lambda rng, t: _kinked(rng, t, 0, 1), 1, True),
    "norm1": (cp.norm1, lambda rng, t: _kinked(rng, t, -1, 1), 1, True),
    "max": (cp.max, lambda rng, t: np.eye(len(t))[t.argmax()], 1, True),
    "norm": (cp.norm, lambda rng, t: t / (np.linalg.norm(t) or 1), 1, False),
    "logistic": (lambda e: cp.sum(cp.logistic(e)), lambda rng, t: expit(t), None, False),
    "softmax": (cp.log_sum_exp, lambda rng, t: softmax(t), None, False),
    "exp": (lambda e: cp.sum(cp.exp(e)), lambda rng, t: np.exp(t), None, False),
    "log": (lambda e: -cp.sum(cp.log(e + 4)), lambda rng, t: -1 / (t + 4), None, False),
    "sqrt": (lambda e: -cp.sum(cp.sqrt(e + 4)), lambda rng, t: -0.5 / np.sqrt(t + 4), None, False),
    "power": (
        lambda e: cp.sum(cp.power(e + 4, 1.7, approx=False)),
        lambda rng, t: 1.7 * (t + 4) ** 0.7,
        None,
        False,
    ),
    "eigenvalue": (_largest_eigenvalue, _eigen_gradient, None, False),
}


TWISTS = ("huge slack bounds", "large offset", "flat polyhedron", "flat cone", "weakly infeasible")


def twist_of(seed):
    return TWISTS[seed // 2 % len(TWISTS)] if seed % 2 else "none"


def planted(seed):
    """The problem with this seed. Three in four have scales from about 1e-6 to 1e6."""
    return _build(seed, plain=False)[0]


def is_well_posed(seed):
    """Whether small changes to the data that is not exact leave the optimum nearly as it is.

    The curved constraints must have an interior. Unless the problem is an exactly stored quadratic
    program, its level sets must also be bounded. Clarabel decides both, on a twin in plain units.
    """
    if twist_of(seed) in ("flat cone", "weakly infeasible"):
        return False
    (problem, optimum, _), curved, is_exact = _build(seed, plain=True)
    linear = [c for c in problem.constraints if not any(c is k for k in curved)]
    room, x = cp.Variable(), problem.var_dict["x"]
    if (
        curved
        and not _most(room, [*linear, room <= 1, *(c.expr + room <= 0 for c in curved)]) > 1e-6
    ):
        return False
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    near = [*problem.constraints, sign * (problem.objective.expr - optimum) <= 1, cp.abs(x) <= 1e4]
    along = np.random.default_rng(seed).standard_normal(x.size) @ x
    return (is_exact and not curved) or _most(along, near) + _most(-along, near) < 300


def _most(gain, constraints):
    with warnings.catch_warnings(action="ignore"):
        try:
            return cp.Problem(cp.Maximize(gain), constraints).solve("CLARABEL")
        except cp.SolverError:
            return np.nan


def _twisted(twist, rng, variable, d, scale):
    """Constraints that hold at the planted point, where ``d`` is zero; or that nothing meets."""
    a, b = rng.integers(-3, 4, (2, d.size)) * 1.0
    U = np.triu(rng.integers(-2, 3, (2, 2)), 1) + np.eye(2)
    y, e, big = cp.Variable(name="y"), np.eye(d.size)[0], 10.0 ** rng.choice([18, 20, 30, 100, 300])
    options = {
        "huge slack bounds": [[variable <= big, variable >= -big], [cp.norm(variable) <= big]],
        "flat polyhedron": [
            [scale * (a @ d) <= 0, a @ d >= 0],
            [a @ d <= 0, scale * (b @ d) <= 0, (a + b) @ d >= 0],
        ],
        "flat cone": [
            [cp.norm(d - e) <= 1, cp.norm(d + e) <= 1],
            [U @ cp.bmat([[0, a @ d], [a @ d, y]]) @ U.T >> 0],
            [cp.norm(cp.hstack([y, a @ d])) <= y],
        ],
        "weakly infeasible": [
            [U @ cp.bmat([[0, 1], [1, y + a @ d]]) @ U.T >> 0],
            [scale * cp.exp(y + a @ d) <= 0],
            [cp.norm(cp.hstack([y + a @ d, scale])) <= y + a @ d],
        ],
    }.get(twist, [[]])
    return options[rng.integers(len(options))]


def _build(seed, plain):
    """The problem, its curved constraints, and whether its data are exact."""
    rng, twist = np.random.default_rng(seed), twist_of(seed)
    spread = rng.choice([0, 7, 20, 20])

    def scale(size=None):
        return 2.0 ** (rng.integers(-spread, spread + 1, size) * (not plain))

    n = rng.integers(1, 9)
    star, unit = rng.integers(-3, 4, n).astype(float), scale(n if rng.random() < 0.5 else None)
    variable = cp.Variable(n, name="x")
    offset = 2.0 ** np.random.default_rng(seed).integers(15, 31, n)
    offset *= twist == "large offset" and not plain
    x = cp.multiply(1 / unit, variable) - offset

    def argument():
        m = rng.integers(1, 12)
        A = rng.integers(-3, 4, (m, n)) * (rng.random((m, n)) < 0.8)
        t = rng.integers(-3, 4, m) * (rng.random(m) < 0.7) * 1.0
        return A, t

    names = list(FUNCTIONS)
    terms, constraints, gradient, values, exact = [], [], np.zeros(n), [], True
    curved = []
    for name in rng.choice(names, rng.integers(0, 4)):
        (A, t), (f, subgradient, degree, is_exact) = argument(), FUNCTIONS[name]
        weight, e, inner = 2.0 ** rng.integers(-3, 4), A @ x + (t - A @ star), scale()
        terms.append(weight * (f(e) if degree is None else f(inner * e) / inner**degree))
        gradient += weight * subgradient(rng, t) @ A
        values.append(weight * float(f(cp.Constant(t)).value))
        exact &= is_exact
    for kind in rng.choice(["below", "below", "equal", "convex"], rng.integers(0, 4)):
        (A, t), outer = argument(), scale()
        if kind == "below":
            t = -np.abs(t)
            constraints.append(outer * (A @ x) <= outer * (A @ star - t))
            gradient += (rng.integers(0, 4, len(t)) * (t == 0)) @ A
        elif kind == "equal":
            A = A[: max(1, n // 2)]
            constraints.append(outer * (A @ x) == outer * (A @ star))
            gradient += rng.integers(-3, 4, len(A)) @ A
        else:
            f, subgradient, degree, is_exact = FUNCTIONS[rng.choice(names)]
            price = rng.integers(0, 3)
            level = float(f(cp.Constant(t)).value) + (price == 0)
            # Rounding the level up keeps the planted point feasible.
            level += 0 if is_exact else 4e-16 * abs(level)
            constraints.append(outer * f(A @ x + (t - A @ star)) <= outer * level)
            curved += [] if degree == 1 and is_exact else constraints[-1:]
            gradient += price * subgradient(rng, t) @ A
            values += [price * level, -price * level]
            exact &= is_exact

    overall, sign = scale(), rng.choice([1, -1])
    cost = overall * (sum(terms) - gradient @ x)
    values += list(-gradient * star)
    if not (plain and twist == "huge slack bounds"):
        constraints += _twisted(twist, rng, variable, x - star, scale())
    problem = cp.Problem(cp.Minimize(cost) if sign == 1 else cp.Maximize(-cost), constraints)
    rounding = (
        0.0 if exact else 2e-15 * overall * (np.abs(values).sum() + np.abs(gradient) @ offset)
    )
    optimum = np.inf if twist == "weakly infeasible" else overall * sum(values)
    return Planted(problem, sign * optimum, rounding), curved, exact
