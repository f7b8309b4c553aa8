"""The exact checker and its arithmetic, against mpmath and plain fractions."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex import atoms
from lupi_cvx.convex.form import Block, BlockForm
from lupi_cvx.convex.linalg.maps import LinearMap, Panel
from lupi_cvx.convex.proof import lifting
from lupi_cvx.convex.proof.atoms import exact_atom
from lupi_cvx.convex.proof.base import OutsideError
from lupi_cvx.convex.proof.checker import ExactForm
from lupi_cvx.convex.proof.definiteness import is_semidefinite, pivots
from lupi_cvx.convex.proof.elimination import solve_exactly
from lupi_cvx.convex.proof.matrix import ExactMatrix
from lupi_cvx.convex.proof.rationals import above, exact, exp_above, log_above, sqrt_above

TINY = Fraction(1, 10**400)
S, DELTA = np.array([0.1, 3.0]), np.array([0.7, 0.3])


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(900):
        yield


def mp(x):
    x = Fraction(x)
    return mpmath.mpf(x.numerator) / x.denominator


def fractions(*entries):
    return np.array([Fraction(x) for x in entries], dtype=object)


def table(M):
    return exact(M.ravel()).reshape(M.shape)


def assert_just_above(bound, truth):
    slack = mp(bound) - truth
    assert -abs(truth) * mpmath.mpf("1e-850") <= slack <= abs(truth) * 1e-19


def test_rounded_functions_err_upward_and_by_little():
    rng = np.random.default_rng(0)
    points = exact(10 ** rng.uniform(-30, 2.8, 60)) / 3
    for x in [*points, *(1 + points), *(1 / (1 + points)), Fraction(1), TINY]:
        assert_just_above(above(x), mp(x))
        assert_just_above(above(-x), -mp(x))
        assert_just_above(sqrt_above(x), mpmath.sqrt(mp(x)))
        assert_just_above(exp_above(-x), mpmath.exp(-mp(x)))
        assert_just_above(log_above(x), mpmath.log(mp(x)))
    assert 0 < exp_above(Fraction(-(10**300))) < 5e-324


def huber(t, delta):
    return t * t / 2 if abs(t) <= delta else delta * abs(t) - delta**2 / 2


LOSSES = [
    (atoms.Linear(S), lambda t, _: t, lambda t, _: 1),
    (atoms.Hinge(S), lambda t, _: max(t, 0), lambda t, _: int(t > 0)),
    (atoms.Absolute(S), lambda t, _: abs(t), lambda t, _: mpmath.sign(t)),
    (atoms.Quadratic(S), lambda t, _: t * t / 2, lambda t, _: t),
    (atoms.SquaredHinge(S), lambda t, _: max(t, 0) ** 2 / 2, lambda t, _: max(t, 0)),
    (atoms.Huber(S, DELTA), huber, lambda t, delta: min(max(t, -delta), delta)),
    (atoms.Logistic(S), lambda t, _: mpmath.log1p(mpmath.exp(t)), lambda t, _: mpmath.sigmoid(t)),
]


@pytest.mark.parametrize(("atom", "f", "slope"), LOSSES, ids=lambda x: type(x).__name__)
@pytest.mark.parametrize("t", [(0.5, -0.2), (-3.0, 2.0), (-90.0, -200.0)])
def test_a_loss_and_its_conjugate_meet_fenchels_equality(atom, f, slope, t):
    rows = [(mp(s), mp(x), mp(delta)) for s, x, delta in zip(S, t, DELTA, strict=True)]
    value, u = sum(s * f(x, delta) for s, x, delta in rows), [s * slope(x, d) for s, x, d in rows]
    exactly = exact_atom(Block(atom, "loss"))
    assert_just_above(exactly.value(fractions(*t)), value)
    conjugate = exactly.conjugate(fractions(*(Fraction(*x.as_integer_ratio()) for x in u)))
    assert_just_above(conjugate, sum(x * row[1] for x, row in zip(u, rows, strict=True)) - value)


def power(p):
    sign = -1 if 0 < p < 1 else 1
    return atoms.Power(S[:1], np.array([p])), lambda t: sign * t**p


STEEP = [
    (atoms.Exponential(S[:1]), mpmath.exp),
    (atoms.NegativeLog(S[:1]), lambda t: -mpmath.log(t)),
    (atoms.NegativeEntropy(S[:1]), lambda t: t * mpmath.log(t)),
    *map(power, (3.0, 1.1, 0.5, 0.3, -1.0, -2.5)),
    (atoms.AbsolutePower(S[:1], np.array([2.5])), lambda t: abs(t) ** 2.5),
]


@pytest.mark.parametrize(("atom", "f"), STEEP, ids=lambda x: type(x).__name__)
@pytest.mark.parametrize("t", [1e-9, 0.3, 70.0])
def test_a_steep_cost_and_its_conjugate_meet_fenchels_equality(atom, f, t):
    exactly, t = exact_atom(Block(atom, "cost")), t if atom.domain else -t
    value, u = S[0] * f(mp(t)), S[0] * mpmath.diff(f, mp(t))
    assert_just_above(exactly.value(fractions(t)), value)
    assert_just_above(exactly.conjugate(fractions(Fraction(*u.as_integer_ratio()))), u * t - value)


@pytest.mark.parametrize("k", [0, 1])
def test_a_relative_entropy_has_its_gradients_on_the_edge_of_the_dual_set(k):
    f, (x, y) = exact_atom(Block(atoms.RelativeEntropy(S[1:], np.array([k])), 0)), map(mp, (2, 7))
    assert_just_above(f.value(fractions(2, 7)), 3 * (x * mpmath.log(x / y) - k * (x - y)))
    gradient = 3 * (mpmath.log(x / y) + 1 - k), 3 * (k - x / y)
    u = fractions(*(Fraction(*entry.as_integer_ratio()) for entry in gradient))
    assert f.conjugate(u - Fraction(1e-30)) == 0
    with pytest.raises(OutsideError):
        f.conjugate(u + TINY)


HUBER_EDGE = Fraction(0.1) * Fraction(0.7)
EDGES = [
    (atoms.Linear(S[:1]), "conjugate", [0.1], [1]),
    (atoms.Linear(S[:1]), "conjugate", [0.1], [-1]),
    (atoms.Hinge(S[:1]), "conjugate", [0.1], [1]),
    (atoms.Hinge(S[:1]), "conjugate", [0], [-1]),
    (atoms.Absolute(S[:1]), "conjugate", [-0.1], [-1]),
    (atoms.SquaredHinge(S[:1]), "conjugate", [0], [-1]),
    (atoms.Huber(S[:1], DELTA[:1]), "conjugate", [HUBER_EDGE], [1]),
    (atoms.Logistic(S[:1]), "conjugate", [0.1], [1]),
    (atoms.Logistic(S[:1]), "conjugate", [0], [-1]),
    (atoms.LogSumExp(S[1:], 3), "conjugate", [1, 2, 0], [0, 1, -1]),
    (atoms.LogSumExp(S[1:], 3), "conjugate", [1, 1, 1], [0, 0, -1]),
    (atoms.Nonpositive(1), "conjugate", [0], [-1]),
    (atoms.Nonpositive(1), "value", [0], [1]),
    (atoms.Zero(1), "value", [0], [1]),
    (atoms.Zero(1), "value", [0], [-1]),
    (atoms.Ball(2, 5.0), "value", [3, -4], [1, 0]),
    (atoms.SecondOrderCone(1, 3), "value", [-5, 3, 4], [1, 0, 0]),
    (atoms.SecondOrderCone(1, 3), "conjugate", [0, 0, 0], [-1, 0, 0]),
    (atoms.SemidefiniteCone(1, 2), "value", [-1, -3, -9], [0, 0, 1]),
    (atoms.SemidefiniteCone(1, 2), "value", [0, 0, -9], [0, 1, 0]),
    (atoms.SemidefiniteCone(1, 2), "conjugate", [1, 6, 9], [0, 1, 0]),
    (atoms.ExponentialCone(1), "value", [0, -2, -2], [-1, 0, 0]),
    (atoms.ExponentialCone(1), "value", [1, 0, -2], [0, 1, 0]),
    (atoms.ExponentialCone(1), "conjugate", [-2, -2, 2], [0, 0, -1]),
    (atoms.ExponentialCone(1), "conjugate", [0, 0, 2], [0, -1, 0]),
    (atoms.PowerCone(1, np.array([0.25])), "value", [-2, -2, 2], [0, 0, 1]),
    (atoms.PowerCone(1, np.array([0.25])), "value", [0, -2, 0], [0, 0, 1]),
    (atoms.PowerCone(1, np.array([0.25])), "conjugate", [1, 3, -4], [0, 0, -1]),
    (atoms.Exponential(S[:1]), "conjugate", [0], [-1]),
    (atoms.Exponential(S[:1]), "slope", [0], [1]),
    (atoms.Exponential(S[:1]), "support", [0], [-1]),
    (atoms.NegativeLog(S[:1]), "value", [TINY], [-1]),
    (atoms.NegativeLog(S[:1]), "conjugate", [-TINY], [1]),
    (atoms.NegativeLog(S[:1]), "slope", [0], [-1]),
    (atoms.NegativeLog(S[:1]), "support", [0], [1]),
    (atoms.NegativeEntropy(S[:1]), "value", [0], [-1]),
    (atoms.NegativeEntropy(S[:1]), "slope", [0], [1]),
    (atoms.RelativeEntropy(S[:1], np.ones(1)), "value", [0, 0], [1, 0]),
    (atoms.RelativeEntropy(S[:1], np.ones(1)), "value", [0, 0], [0, -1]),
    (power(3.0)[0], "value", [0], [-1]),
    (power(3.0)[0], "slope", [0], [1]),
    (power(0.5)[0], "conjugate", [-1], [1 / TINY]),
    (power(-1.0)[0], "conjugate", [0], [1]),
    (power(-1.0)[0], "slope", [0], [-1]),
    (atoms.Norm(np.array([5.0]), np.array([2.0]), 2), "conjugate", [3, -4], [1, 0]),
    (atoms.NegativeLogDet(S[:1], 2), "slope", [1, 3, 9], [0, 1, 0]),
    (atoms.NegativeLogDet(S[:1], 2), "support", [-1, 6, -9], [0, 1, 0]),
    (atoms.Hinge(S[:1]), "support", [0], [1]),
    (atoms.Quadratic(S[:1]), "support", [0], [1]),
    (atoms.Nonpositive(1), "support", [0], [-1]),
    (atoms.Quadratic(S[:1]), "slope", [0], [-1]),
    (atoms.Ball(2, 5.0), "slope", [0, 0], [0, 1]),
]


@pytest.mark.parametrize(("atom", "method", "edge", "outward"), EDGES)
def test_a_domain_ends_exactly_at_its_edge(atom, method, edge, outward):
    f = getattr(exact_atom(Block(atom, "it")), method)
    assert isinstance(f(fractions(*edge)), Fraction)
    with pytest.raises(OutsideError):
        f(fractions(*edge) + TINY * fractions(*outward))


@pytest.mark.parametrize("rank", [1, 5, 6])
def test_definiteness_is_decided_at_any_scale(rank):
    G = table(np.random.default_rng(rank).standard_normal((6, rank)))
    G = G / 3 * exact(np.logspace(-150, 150, 6))[:, None]
    S = G @ G.T
    assert is_semidefinite(S) and not is_semidefinite(-S)
    if rank < 6:
        assert pivots(S) is None and not is_semidefinite(S - TINY * np.diag(S.diagonal()))
    else:
        lengths = np.logspace(-150, 150, 6)
        root = mpmath.det([[mp(x) / mp(d) for x in row] for row, d in zip(G, lengths, strict=True)])
        assert_just_above(-np.prod(pivots(S)), -((root * mp(np.prod(exact(lengths)))) ** 2))


def test_the_checker_refuses_the_least_imbalance_and_false_rays():
    # 1 − x ≤ 0 and x − 2 ≤ 0 can both hold, and nothing falls.
    A = LinearMap(sp.csr_array([[-1.0], [1.0]]))
    problem = ExactForm(BlockForm(A, np.array([1.0, -2.0]), (Block(atoms.Nonpositive(2), 0),)))
    assert problem.lower_bound(fractions(1, 1)) == -1
    with pytest.raises(OutsideError, match="A'u = 0"):
        problem.lower_bound(fractions(1, 1 + TINY))
    for u in (0, 1):
        with pytest.raises(OutsideError, match="no contradiction"):
            problem.check_farkas_ray(fractions(u, u))
    with pytest.raises(OutsideError, match="does not fall"):
        problem.check_descent_ray(fractions(0))


def test_a_map_is_expanded_without_rounding():
    rng = np.random.default_rng(0)

    def wild(*shape):
        return rng.standard_normal(shape) * rng.choice([0, 1e-320, 1e-9, 1, 1e300], shape)

    sparse, left, matrix, columns = wild(5, 4), wild(5, 3), wild(3, 2), np.array([3, 1])
    repeated = sp.csr_array(([1.0, 1e-30], [2, 2], [0, 0, 2, 2, 2, 2]), shape=(5, 3))
    panels = Panel(sp.csr_array(left), matrix, columns), Panel(repeated, matrix, columns)
    A = ExactMatrix.of_map(LinearMap(sp.csr_array(sparse), panels))
    mixer, truth = table(left), table(sparse)
    mixer[1, 2] += 1 + Fraction(1e-30)
    truth[:, columns] += mixer @ table(matrix)
    x, u = fractions("1/3", 0.1, 0, "-5/7"), exact(wild(5))
    assert list(A.matvec(x)) == list(truth @ x)
    assert list(A.T.matvec(u)) == list(u @ truth)


@pytest.mark.parametrize("density", [0.06, 0.2, 1.0])
def test_consistent_equations_are_solved_exactly_by_the_unknowns_with_room(density):
    rng = np.random.default_rng(1)
    M = rng.standard_normal((30, 60)) * (rng.random((30, 60)) < density) * np.logspace(-5, 5, 60)
    M[7], M[8], M[9] = M[3], -2 * M[4], 0
    room = rng.choice([0, 1e-12, 1, 1], 60)
    b = table(M) @ exact(rng.standard_normal(60) * room) / 3
    x = solve_exactly(ExactMatrix.of_floats(M), b, room)
    assert list(table(M) @ x) == list(b)
    assert not x[room == 0].any()


def test_lifting_inverts_the_hilbert_matrix():
    scale = int(np.lcm.reduce(np.arange(1, 24)))
    H = np.array([[scale // (i + j + 1) for j in range(12)] for i in range(12)], dtype=object)
    n, d = lifting.solve(H, np.array([scale] + [0] * 11, dtype=object))
    assert [Fraction(x, d) for x in n[:2]] == [12**2, -(12**2) * (12**2 - 1) // 2]
