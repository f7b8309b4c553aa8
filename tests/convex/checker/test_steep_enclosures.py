"""The exponential, logarithmic and power atoms, against 200-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from lupi_cvx.convex import atoms
from lupi_cvx.convex.intervals import Interval
from tests.convex.checker.test_enclosures import EPS, corners, digits  # noqa: F401

WEIGHTS = (0.7, 0.7, 3e-200, 7e200)
SIZES = (1, 1, 1, 30, 800, 1e-9, 1e-100, 1e-170, 1e-320, 1e150, 0)
LARGEST = np.finfo(float).max


def power(p, base=lambda t: t):
    """Also on the edge of the domain, and infinite beyond it."""
    p, sign = mp.mpf(p), -1 if 0 < p < 1 else 1

    def f(s, t):
        return mp.inf if base(t) < 0 or (not t and p < 0) else sign * s * base(t) ** p

    def conjugate(s, u):
        slope = max(base(u), 0) if p > 1 else -u
        if not slope:
            return mp.inf if sign < 0 else 0
        return sign * s * (p - 1) * (slope / s / abs(p)) ** (p / (p - 1))

    kind = atoms.AbsolutePower if base is abs else atoms.Power
    return lambda s: kind(s, np.array([float(p)])), f, conjugate


def exp(x):
    return mp.exp(min(max(x, -1e6), 1e6))


# The atom, f(t) and f*(u), given the weight.
COSTS = {
    "exp": (atoms.Exponential, lambda s, t: s * exp(t), lambda s, u: u and u * mp.log(u / s) - u),
    "log": (
        atoms.NegativeLog,
        lambda s, t: -s * mp.log(t) if t > 0 else mp.inf,
        lambda s, u: -s - s * mp.log(-u / s),
    ),
    "entropy": (
        atoms.NegativeEntropy,
        lambda s, t: t and s * t * mp.log(t) if t >= 0 else mp.inf,
        lambda s, u: s * exp(u / s - 1),
    ),
    **{f"t^{p}": power(p) for p in (3, 1.001, 50, 0.5, 0.999, 0.01, -1, -0.3, -3)},
    **{f"|t|^{p}": power(p, abs) for p in (4, 1.3)},
}


def boxes(rng, dim, count=250):
    for _ in range(count):
        mid = rng.standard_normal(dim) * rng.choice(SIZES, dim)
        yield Interval(mid, np.abs(mid) * rng.choice([0, 0, 0, 1e-3, 1.5]))


@pytest.mark.parametrize("name", COSTS)
def test_a_value_is_never_too_low(name):
    (build, f, _), rng = COSTS[name], np.random.default_rng(0)
    for t in boxes(rng, 1):
        s = rng.choice(WEIGHTS)
        bound = build(np.array([s])).value_above(t).item()
        truth = max(f(mp.mpf(s), *x) for x in corners(t))
        assert not bound < truth, (s, t)
        if s == 0.7 and abs(truth) < 1e300:
            assert bound <= truth + 1e-11 * (1 + abs(truth))


@pytest.mark.parametrize("name", COSTS)
def test_a_lagrangian_is_never_too_high(name):
    (build, _, conjugate), rng, tight = COSTS[name], np.random.default_rng(1), 0
    for u, (t, _) in zip(boxes(rng, 1), boxes(rng, 1), strict=True):
        s, t = rng.choice(WEIGHTS), t * rng.choice([0, 1])
        u = Interval(*(x * rng.choice([1, s]) for x in u)) if u.size < 1e90 else u
        if (atom := build(np.array([s]))).admits(u):
            bound = atom.lagrangian_below(u, t).item()
            truth = min(x * t.item() - conjugate(mp.mpf(s), x) for (x,) in corners(u))
            assert not min(bound, LARGEST) > truth, (s, u, t)
            tight += abs(bound - truth) <= 1e-9 * abs(truth)
    assert tight > 10


@pytest.mark.parametrize("name", [name for name in COSTS if not name.endswith(("001", "999"))])
@pytest.mark.parametrize("t", [0.8, 1.1])
def test_a_conjugate_is_the_maximum(name, t):
    atom = COSTS[name][0](np.array([0.7]))
    u = atom.gradient(np.array([t]))
    best = minimize_scalar(
        lambda x: (atom.value(np.array([x])) - u * x).item(),
        bounds=(0, 3),
        options={"xatol": 1e-12},
    )
    assert atom.conjugate(u).item() == pytest.approx(-best.fun, rel=1e-9)
    assert atom.argument(u).item() == pytest.approx(t)


def test_a_heavy_weight_scales_up_a_conjugate_that_underflows():
    s = 2.0**700
    atom, u = atoms.NegativeEntropy(np.array([s])), Interval.exact(np.array([-800 * s]))
    assert atom.lagrangian_below(u, np.zeros(1)).item() <= -s * mp.exp(-801)


def divergence(s, k, x, y):
    if min(x, y) < 0 or (x and not y):
        return mp.inf
    return s * ((x and x * mp.log(x / y)) - k * (x - y))


@pytest.mark.parametrize("k", [0.0, 1.0])
def test_a_relative_entropy_is_never_too_low(k):
    rng = np.random.default_rng(2)
    near = [Interval.exact(x * np.array([1, 1 + 1e-9 * x])) for x in rng.random(50)]
    for mid, radius in [*boxes(rng, 2, 600), *near]:
        s, t = rng.choice(WEIGHTS), Interval(np.abs(mid), radius)
        bound = atoms.RelativeEntropy(np.array([s]), np.array([k])).value_above(t).item()
        assert not bound < max(divergence(mp.mpf(s), k, *x) for x in corners(t)), (s, t)


@pytest.mark.parametrize("k", [0.0, 1.0])
def test_multipliers_past_the_edge_of_a_relative_entropy_are_never_passed(k):
    rng, passed = np.random.default_rng(3), 0

    def edge(s, u):
        return -s * (mp.expm1(min(u / s, 1e6)) if k else exp(u / s - 1))

    for _ in range(1500):
        s = rng.choice(WEIGHTS)
        u = rng.standard_normal() * rng.choice(SIZES[:-2]) * rng.choice([1, s])
        v = float(edge(mp.mpf(s), mp.mpf(u)) * (1 + rng.choice([0, EPS, -EPS, 1e-9, -1e-9])))
        box = Interval(np.array([u, v]), np.abs([u, v]) * rng.choice([0, 0, 3e-9], 2))
        if np.isfinite(v) and atoms.RelativeEntropy(np.array([s]), np.array([k])).admits(box):
            assert all(y <= edge(mp.mpf(s), x) for x, y in corners(box)), (s, box)
            passed += 1
    assert passed > 50


@pytest.mark.parametrize("k", [0.0, 1.0])
def test_the_edge_of_a_relative_entropy_is_where_the_maximum_is_zero(k):
    atom = atoms.RelativeEntropy(np.array([0.7]), np.array([k]))
    u = atom.gradient(np.array([0.6, 1.0]))
    best = minimize_scalar(
        lambda x: atom.value(np.array([x, 1])).item() - u @ [x, 1], bounds=(0, 3)
    )
    assert best.fun == pytest.approx(0, abs=1e-9)
    assert atom.admits(Interval.exact(u - 1e-12)) and not atom.admits(Interval.exact(u + 1e-12))
