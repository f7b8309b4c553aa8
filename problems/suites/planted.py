"""Random DCP problems whose optimum is known because it was planted.

Pick a point, and for each term or constraint an argument ``t`` and a subgradient ``u`` there. A
linear term then cancels ``Σ A'u``, so the point meets the KKT conditions. The data are small
integers and the scales powers of two, so polyhedral and quadratic problems are stored exactly.
"""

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


def planted(seed):
    """The problem with this seed. Three in four have scales from about 1e-6 to 1e6."""
    rng = np.random.default_rng(seed)
    spread = rng.choice([0, 7, 20, 20])

    def scale(size=None):
        return 2.0 ** rng.integers(-spread, spread + 1, size)

    n = rng.integers(1, 9)
    star, unit = rng.integers(-3, 4, n).astype(float), scale(n if rng.random() < 0.5 else None)
    variable = cp.Variable(n, name="x")
    x = cp.multiply(1 / unit, variable)

    def argument():
        m = rng.integers(1, 12)
        A = rng.integers(-3, 4, (m, n)) * (rng.random((m, n)) < 0.8)
        t = rng.integers(-3, 4, m) * (rng.random(m) < 0.7) * 1.0
        return A, t

    names = list(FUNCTIONS)
    terms, constraints, gradient, values, exact = [], [], np.zeros(n), [], True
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
            f, subgradient, _, is_exact = FUNCTIONS[rng.choice(names)]
            price = rng.integers(0, 3)
            level = float(f(cp.Constant(t)).value) + (price == 0)
            # Rounding the level up keeps the planted point feasible.
            level += 0 if is_exact else 4e-16 * abs(level)
            constraints.append(outer * f(A @ x + (t - A @ star)) <= outer * level)
            gradient += price * subgradient(rng, t) @ A
            values += [price * level, -price * level]
            exact &= is_exact

    overall, sign = scale(), rng.choice([1, -1])
    cost = overall * (sum(terms) - gradient @ x)
    values += list(-gradient * star)
    problem = cp.Problem(cp.Minimize(cost) if sign == 1 else cp.Maximize(-cost), constraints)
    rounding = 0.0 if exact else 2e-15 * overall * np.abs(values).sum()
    return Planted(problem, sign * overall * sum(values), rounding)
