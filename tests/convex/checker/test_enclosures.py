"""Each atom's enclosures, against 200-digit arithmetic."""

import itertools

import mpmath as mp
import numpy as np
import pytest

from lupi_cvx.convex import atoms
from lupi_cvx.convex.intervals import Interval

EPS = np.finfo(float).eps
S, DELTA = 0.7, 0.3
ONE = np.array([S])


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(200), np.errstate(all="ignore"):
        yield


def entropy(u, s):
    return u * mp.log(u / s) if u else 0


# The atom, f(t) and f*(u), for one unit.
COSTS = {
    "linear": (atoms.Linear(ONE), lambda t: S * t, lambda u: 0),
    "hinge": (atoms.Hinge(ONE), lambda t: S * max(t, 0), lambda u: 0),
    "absolute": (atoms.Absolute(ONE), lambda t: S * abs(t), lambda u: 0),
    "quadratic": (atoms.Quadratic(ONE), lambda t: S * t * t / 2, lambda u: u * u / S / 2),
    "squared hinge": (
        atoms.SquaredHinge(ONE),
        lambda t: S * max(t, 0) ** 2 / 2,
        lambda u: u * u / S / 2,
    ),
    "huber": (
        atoms.Huber(ONE, np.array([DELTA])),
        lambda t: S * min(abs(t), mp.mpf(DELTA)) * (abs(t) - min(abs(t), mp.mpf(DELTA)) / 2),
        lambda u: u * u / S / 2,
    ),
    "logistic": (
        atoms.Logistic(ONE),
        lambda t: S * mp.log1p(mp.exp(t)),
        lambda u: entropy(u, S) + entropy(S - u, S),
    ),
    "log-sum-exp": (
        atoms.LogSumExp(ONE, 2),
        lambda *t: S * mp.log(sum(map(mp.exp, t))),
        lambda *u: sum(entropy(x, S) for x in u),
    ),
}


def corners(box):
    sides = [(mp.mpf(m) - r, mp.mpf(m) + r) for m, r in zip(*map(np.ravel, box), strict=True)]
    return list(itertools.product(*sides))


def boxes(rng, dim, count=150):
    for _ in range(count):
        mid = rng.standard_normal(dim) * rng.choice([1, 1, 1, 30, 1e-170, 1e-320, 800])
        yield Interval(mid, np.abs(mid) * rng.choice([0, 0, 1e-3]))


@pytest.mark.parametrize("name", COSTS)
def test_a_value_is_never_too_low(name):
    atom, f, _ = COSTS[name]
    rng = np.random.default_rng(0)
    cancelling = np.log(rng.dirichlet([1, 1], 60)) if atom.dim == 2 else []
    for t in [*boxes(rng, atom.dim), *map(Interval.exact, cancelling)]:
        bound, truth = atom.value_above(t).item(), max(f(*x) for x in corners(t))
        assert truth <= bound <= truth + 1e-11 * (1 + abs(truth))


def test_a_heavy_weight_scales_up_what_underflows():
    bound = atoms.Logistic(np.array([1e200])).value_above(Interval.exact(-np.full(1, 800)))
    assert bound.item() >= mp.mpf(1e200) * mp.exp(-800)


@pytest.mark.parametrize("name", COSTS)
def test_a_lagrangian_is_never_too_high(name):
    atom, _, conjugate = COSTS[name]
    rng, tried = np.random.default_rng(1), 0
    for (u, radius), (t, _) in zip(boxes(rng, atom.dim), boxes(rng, atom.dim), strict=True):
        u = Interval(np.clip(u, *atom.limits), radius * (name != "linear"))
        for t in (t, 0 * t) if atom.admits(u) else ():  # noqa: B020
            bound = mp.fsum(atom.lagrangian_below(u, t))
            truth = min(mp.fdot(x, t) - conjugate(*x) for x in corners(u))
            assert truth - 1e-11 * (1 + abs(truth)) <= bound <= truth
            tried += 1
    assert tried > 50


def test_the_lagrangian_of_a_ball_is_never_too_high():
    rng = np.random.default_rng(2)
    for (t, _), u in zip(boxes(rng, 3), boxes(rng, 3), strict=True):
        for argument in (t, 0 * t):
            bound = mp.fsum(atoms.Ball(3, S).lagrangian_below(u, argument))
            assert bound <= min(mp.fdot(x, argument) - S * mp.norm(x) for x in corners(u))


def test_a_huber_multiplier_stays_within_the_exact_product():
    weight, delta = np.random.default_rng(3).random((2, 50)) * [[1], [1]]
    for scale in (1, 1e-155):
        edges = atoms.Huber(scale * weight, scale * delta).limits[1]
        pairs = zip(edges, scale * weight, scale * delta, strict=True)
        assert all(edge <= mp.mpf(s) * d for edge, s, d in pairs)
    assert atoms.Huber(ONE, np.array([2.0])).limits[1] == 2 * S


@pytest.mark.parametrize(
    ("atom", "u"),
    [
        (atoms.Hinge(ONE), S),
        (atoms.Hinge(ONE), 0),
        (atoms.Logistic(ONE), S),
        (atoms.Linear(ONE), S),
    ],
)
def test_the_edge_of_a_domain_holds_only_exact_numbers(atom, u):
    assert atom.admits(Interval.exact(np.array([u])))
    assert not atom.admits(Interval(np.array([u]), np.array([1e-30])))


ALPHA = 0.3


def is_semidefinite(a, b, c):
    return a >= 0 and c >= 0 and a * c >= b * b


def is_in_power_cone(x, y, z):
    return x >= 0 and y >= 0 and abs(z) <= x ** mp.mpf(ALPHA) * y ** (1 - mp.mpf(ALPHA))


# The atom, the cone, its dual, and the last entry on the boundary of each, given the first two.
CONES = {
    "second-order": (
        atoms.SecondOrderCone(1, 3),
        *[lambda h, x, y: h >= mp.hypot(x, y)] * 2,
        *[lambda h, x: mp.sqrt(abs(h * h - x * x))] * 2,
    ),
    "semidefinite": (
        atoms.SemidefiniteCone(1, 2),
        is_semidefinite,
        lambda a, b, c: is_semidefinite(a, b / 2, c),
        lambda a, b: b * b / a,
        lambda a, b: b * b / a / 4,
    ),
    "exponential": (
        atoms.ExponentialCone(1),
        lambda x, y, z: y > 0 and y * mp.exp(x / y) <= z,
        lambda u, v, w: u < 0 and -u * mp.exp(v / u - 1) <= w,
        lambda x, y: y * mp.exp(x / y),
        lambda u, v: -u * mp.exp(v / u - 1),
    ),
    "power": (
        atoms.PowerCone(1, np.array([ALPHA])),
        is_in_power_cone,
        lambda u, v, w: is_in_power_cone(u / ALPHA, v / (1 - mp.mpf(ALPHA)), w),
        lambda x, y: abs(x) ** ALPHA * abs(y) ** (1 - mp.mpf(ALPHA)),
        lambda u, v: abs(u / ALPHA) ** ALPHA * abs(v / (1 - ALPHA)) ** (1 - mp.mpf(ALPHA)),
    ),
}


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("name", CONES)
def test_a_box_that_leaves_a_cone_is_never_passed(name, dual):
    atom, contains, boundary = CONES[name][0], CONES[name][1 + dual], CONES[name][3 + dual]
    rng, passed = np.random.default_rng(4), 0
    for _ in range(1200):
        pair = (
            rng.uniform(0.1, 2, 2) * rng.choice([1, 1, 1, -1], 2) * rng.choice([1, 1, 1e80, 1e-322])
        )
        if not pair.all():
            continue
        nudge = rng.choice([0, EPS, 3 * EPS, 1e-9]) * rng.choice([1, -1])
        s = np.append(pair, float(boundary(*map(mp.mpf, pair)) * (1 + nudge)))
        box = Interval(s, np.abs(s) * rng.choice([0, 0, 0, 3e-9], 3))
        if atom.admits(box) if dual else atom.contains(Interval(-s, box.radius)):
            assert all(contains(*x) for x in corners(box)), box
            passed += 1
    assert passed > 5


def test_a_large_singular_matrix_is_never_passed():
    atom, rng = atoms.SemidefiniteCone(1, 30), np.random.default_rng(5)
    for _ in range(30):
        R = rng.integers(-99, 99, (30, 29))
        triangle = (R @ R.T)[np.tril_indices(30)] * 1.0
        lowered = triangle - np.spacing(triangle) * atom.nonnegative
        assert not atom.contains(Interval.exact(-lowered))


@pytest.mark.parametrize(
    ("name", "s", "inside"),
    [
        ("second-order", (5, 3, 4), True),
        ("second-order", (0, 0, 0), True),
        ("second-order", (1, 1, 1e-9), False),
        ("semidefinite", (0, 0, 1), True),
        ("semidefinite", (0, 1e-300, 1), False),
        ("semidefinite", (1, np.nan, 1), False),
        ("semidefinite", (1e-30, 0.9e-15, 1), True),
        ("exponential", (-1, 0, 0), True),
        ("exponential", (1e-300, 0, 1), False),
        ("exponential", (-1, -1e-300, 1), False),
        ("exponential", (-1e9, 1, 0), False),
        ("power", (0, 1, 0), True),
        ("power", (-1e-300, 1, 0), False),
        ("power", (1, -1e-300, 0), False),
        ("power", (0, 1, 1e-300), False),
    ],
)
def test_exact_points_on_a_face(name, s, inside):
    atom, t = CONES[name][0], -np.array(s, float)
    assert atom.contains(Interval.exact(t)) == inside
    if s[0] != 1e-30:
        assert not atom.contains(Interval(t, np.full(3, 1e-30)))


def test_a_ball_and_linear_rows_take_the_whole_box():
    t, speck = np.array([3.0, 4.0]), np.full(2, 1e-30)
    assert atoms.Ball(2, 5.0).contains(Interval.exact(t))
    assert not atoms.Ball(2, 5.0).contains(Interval(t, speck))
    assert not atoms.Nonpositive(2).contains(Interval(0 * t, speck)).any()
    assert not atoms.Zero(2).contains(Interval.exact(-speck)).any()


def test_a_library_function_may_be_three_units_off(monkeypatch):
    atom, t = atoms.Logistic(ONE), np.random.default_rng(6).uniform(-5, -1, (200, 1))
    truths = [COSTS["logistic"][1](mp.mpf(x)) for x in t.ravel()]
    for f in (np.exp, np.log1p):
        monkeypatch.setattr(np, f.__name__, lambda x, f=f: f(x) * (1 - 2.5 * EPS))
    assert all(atom.value_above(Interval.exact(x)) >= f for x, f in zip(t, truths, strict=True))


def test_radii_add_up_on_the_way_to_the_exponential_cone():
    u = Interval(np.array([-1.0, -2.0, np.e * (1 + 1.5e-6)]), np.array([1e-6, 1e-6, 0]))
    assert not all(CONES["exponential"][2](*x) for x in corners(u))
    assert not atoms.ExponentialCone(1).admits(u)


def test_the_way_to_a_dual_cone_rounds(monkeypatch):
    seen, atom, u = [], CONES["power"][0], np.array([1.0, 1.0, 0.0])
    monkeypatch.setattr(atoms.PowerCone, "_encloses", lambda f, s: seen.append(s) or np.ones(1))
    atom.admits(Interval.exact(u))
    assert abs(seen[0].mid[0, 0] - 1 / mp.mpf(ALPHA)) <= seen[0].radius[0, 0]
