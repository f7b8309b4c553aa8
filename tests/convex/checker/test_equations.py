"""That an exact solution lies in the box, whatever the untrusted linear algebra hands over."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex.certificates import constants, dependence, equations
from lupi_cvx.convex.certificates.equations import Equations, NoBoundError, allowance
from lupi_cvx.convex.certificates.matrix import Matrix
from lupi_cvx.convex.intervals import Interval
from lupi_cvx.convex.linalg import projection
from lupi_cvx.convex.linalg.least_norm import LeastNorm
from lupi_cvx.convex.linalg.maps import LinearMap, Panel
from lupi_cvx.convex.proof.rationals import exact

EPS = np.finfo(float).eps


def near(M, e, x, room=None, allowed=0.0, one_sided=False, rng=None, blur=0.0):
    A = M if isinstance(M, LinearMap) else LinearMap(sp.csr_array(np.array(M, float)))
    e, x = np.array(e, float), np.array(x, float)
    system = Equations(Matrix.of(A), e, allowed + 0 * e, np.full(len(e), one_sided))
    residual = system.E.exactly(x, e).plus(Interval(0 * e, blur + 0 * e))
    room = np.ones(len(x)) if room is None else np.array(room, float)
    with np.errstate(all="ignore"):
        return system.solution_near(x, residual, room, True, rng or np.random.default_rng(0))


def encloses(solution, x, truth):
    mid, radius = map(exact, solution.step)
    return (abs(np.array(truth) - exact(np.array(x, float)) - mid) <= radius).all()


def solved_exactly(M, e):
    (a, b), (c, d), (p, q) = exact(np.array(M[0])), exact(np.array(M[1])), exact(np.array(e))
    return [(b * q - d * p) / (a * d - b * c), (c * p - a * q) / (a * d - b * c)]


@pytest.fixture
def lying(monkeypatch):
    """Replace parts of what the projection returns."""

    def lie(**changes):
        def project(*arguments):
            found = projection.project(*arguments)
            return found._replace(**{name: change(found) for name, change in changes.items()})

        monkeypatch.setattr(equations, "project", project)

    return lie


@pytest.mark.parametrize("tilt", [1, 1e-4, 1e-9])
@pytest.mark.parametrize("honest", [True, False])
def test_the_one_solution_is_in_the_box(tilt, honest, lying):
    if not honest:
        lying(step=lambda found: 0 * found.step)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        M = rng.standard_normal(2) + tilt * rng.standard_normal((2, 2))
        x = rng.standard_normal(2)
        found = near(M, -M @ x, x, rng=rng)
        assert encloses(found, x, solved_exactly(M, -M @ x))
        assert not found.drift.any()


def test_unlucky_probes_are_allowed_for():
    class Unlucky:
        def standard_normal(self, shape):
            return np.full(shape, 1 / 32)

    # The solves also fall as far short as they may.
    system = LeastNorm(np.ones((1, 1)), np.ones(1))
    system.solve = lambda r: 0.76 * r
    E = Matrix.of(LinearMap(sp.csr_array([[1.0]])))
    assert equations._step_to_cancel(E, np.array([1e-9]), system, Unlucky()) >= 1e-9


def test_a_radius_does_not_underflow_to_nothing():
    M = np.array([[1e200]])
    E, system = Matrix.of(LinearMap(sp.csr_array(M))), LeastNorm(M, np.ones(1))
    assert equations._step_to_cancel(E, np.array([1e-200]), system, np.random.default_rng(0)) > 0


def test_the_odds_against_a_false_bound():
    assert (constants.OVERLAP * math.sqrt(2 / math.pi)) ** constants.PROBES < 2e-13
    # A determinant of order 1,000 has at most 70,000 prime factors among the 50 million.
    assert (70_000 / 5e7) ** constants.PRIMES < 1e-8


@pytest.mark.parametrize("gain", [0.0, 0.99])
def test_a_factorization_that_misses_is_caught(gain, lying):
    def weakened(found):
        solve = found.system.solve
        found.system.solve = lambda r: gain * solve(r)
        return found.system

    lying(system=weakened)
    with pytest.raises(NoBoundError):
        near([[1, 1], [1, -1]], [-0.3, 0.1], [0.1, 0.2])


def test_a_metric_that_is_not_positive_is_caught(lying):
    def negated(found):
        solve, metric = found.system.solve, found.system.metric
        return type("Lie", (), {"solve": solve, "metric": -metric, "scale": found.system.scale})

    lying(system=negated)
    with pytest.raises(NoBoundError):
        near([[1, 1], [1, -1]], [-0.3, 0.1], [0.1, 0.2])


def test_a_target_counts_as_drift(lying):
    lying(target=lambda found: found.target + 1e-20)
    with pytest.raises(NoBoundError):
        near([[1, 1], [1, -1]], [-0.3, 0.1], [0.1, 0.2])
    found = near([[1, 1], [1, -1]], [-0.3, 0.1], [0.1, 0.2], allowed=2e-20)
    assert (found.drift == 1e-20).all()
    shifted = exact(np.array([-0.3, 0.1])) - Fraction(1e-20)
    assert encloses(
        found, [0.1, 0.2], [-(shifted[0] + shifted[1]) / 2, (shifted[1] - shifted[0]) / 2]
    )


def test_an_unknown_that_settles_its_equation_follows_the_others(lying):
    lying(step=lambda found: 0.5 * found.step)
    M, x = [[3, 0, 0], [7, 0.3, 0], [1, 0, 0.7]], [1 / 3, -7 / 0.9, -1 / 2.1]
    third = Fraction(1, 3)
    assert encloses(
        near(M, [-1, 0, 0], x), x, [third, -7 * third / Fraction(0.3), -third / Fraction(0.7)]
    )


@pytest.mark.parametrize(("slope", "e"), [(3.0, 1e-9), (1e200, 1e-200)])
def test_the_division_that_settles_an_equation_rounds(slope, e):
    assert encloses(near([[slope]], [e], [0]), [0], [-Fraction(e) / Fraction(slope)])


def test_an_unknown_that_is_also_in_a_panel_does_not_settle_an_equation():
    panel = Panel(sp.csr_array([[0.0], [1.0]]), np.array([[1.0]]), np.array([0]))
    with pytest.raises(NoBoundError):
        near(LinearMap(sp.csr_array([[1.0], [0.0]]), (panel,)), [1e-20, 0], [0])


NEARLY = [[1, -1], [1, -1 - EPS]]


def test_rows_that_are_dependent_only_to_rounding():
    with pytest.raises(NoBoundError):
        near(NEARLY, [0, 0], [1, 1])
    with pytest.raises(NoBoundError):  # it vanishes at this point, but not where the other is met
        near([[1, -1, 1], [1, -1 - EPS, 1]], [1e-20, 1e-20], [1, 0, -1])


@pytest.mark.parametrize("times", [1, 3, 1 / 8, 0.1])
def test_exactly_dependent_rows_need_constants_that_agree(times):
    M, x = np.array([[1, 2, -4], [1, 2, -4]]) * [[1], [times]], [0.1, 0.1, 0.075]
    assert not near(M, [0, 0], x).drift.any()
    with pytest.raises(NoBoundError):
        near(M, [0, 1e-300], x)


def test_an_unknown_that_is_held_still_counts_as_a_constant():
    M, room = [[1, -3, 1, 0], [1, -3, 0, 1]], [1, 1, 0, 0]
    assert not near(M, [0, 0], [0.3, 0.1, 1e-200, 1e-200], room).drift.any()
    with pytest.raises(NoBoundError):
        near(M, [0, 0], [0.3, 0.1, 1e-200, 2e-200], room)


def test_a_row_does_not_follow_from_one_that_has_drifted(lying):
    lying(
        is_basic=lambda found: np.array([True, False]),
        target=lambda found: np.array([1e-20]),
    )
    with pytest.raises(NoBoundError):
        near([[1, -3], [1, -3]], [0, 0], [0.3, 0.1], allowed=np.array([1e-19, 0]))


def test_a_row_outside_the_basis_feels_the_whole_box(lying):
    lying(
        step=lambda found: 0 * found.step,
        is_basic=lambda found: np.array([True, False]),
        target=lambda found: np.zeros(1),
    )
    with pytest.raises(NoBoundError):
        near([[1], [1]], [1e-20, 0], [0], allowed=np.array([0, 1e-30]))


def test_a_dependence_that_is_too_large_to_test_is_not_believed(monkeypatch):
    monkeypatch.setattr(dependence, "pivot_columns", lambda M, p: None)
    with pytest.raises(NoBoundError):
        near([[3, -9], [7, -21], [7, -21]], [0, 0, 1e-300], [0.3, 0.1])


def test_one_prime_that_divides_the_difference_is_not_enough():
    rng = np.random.default_rng(0)
    two = dependence.random_prime(rng), dependence.random_prime(rng)
    A = Matrix.of(LinearMap(sp.csr_array([[0.0, 0.0, 1.0], [two[0], 0.0, 1.0]])))
    arguments = np.zeros(2), np.array([two[1], 0.0, 0.0]), np.array([2]), 1, np.ones((1, 1))
    assert not dependence.are_implied(A, *arguments, np.random.default_rng(0))


def test_only_an_inequality_may_fall_short():
    assert not near([[0]], [-1], [0], one_sided=True).drift.any()
    for e, one_sided in ((-1e-30, False), (1e-30, True)):
        with pytest.raises(NoBoundError):
            near([[0]], [e], [0], one_sided=one_sided)


def test_the_allowance_is_four_units_in_the_last_place():
    x = np.array([1.0, -1.999, 1.7e9, 1e-300])
    np.testing.assert_array_equal(allowance(x), 4 * np.spacing(np.abs(x)))
    assert allowance(np.zeros(1)) == 0


def test_independent_sparse_rows_have_no_null_space():
    assert LeastNorm(sp.eye_array(200, format="csr"), np.ones(200)).null_space().shape == (200, 0)


def quickly(M, e, x, room, blur=0.0):
    system = Equations(Matrix.of(LinearMap(sp.csr_array(M))), e, 0 * e, np.zeros(len(e), bool))
    residual = system.E.exactly(x, e).plus(Interval(0 * e, blur + 0 * e))
    with np.errstate(all="ignore"):
        return system.solution_near(x, residual, room, False, np.random.default_rng(0))


@pytest.mark.parametrize("blur", [0.0, 1e-3])
def test_one_equation_is_shared_among_its_unknowns(blur, monkeypatch):
    monkeypatch.setattr(equations, "project", None)
    row, x = np.append(1.0, np.full(900, 0.7 * EPS**0.5)), np.zeros(901)
    mid, radius = map(exact, quickly(row[None], np.array([0.1]), x, x + 1, blur).step)
    miss = abs(Fraction(0.1) + exact(row) @ mid) + Fraction(blur)
    assert miss <= exact(row) @ radius < 1e-12 + 2 * blur


def test_equations_that_are_met_stay_met_when_few_unknowns_move():
    # A chain of equations that hold exactly, and one more over all the unknowns that does not.
    n, rng = 3000, np.random.default_rng(1)
    at = np.repeat(np.arange(n // 4), 5), (4 * np.arange(n // 4)[:, None] + np.arange(5)).ravel()
    chain = sp.csr_array((np.ones(len(at[0])), at))
    M, x = sp.vstack([chain, rng.random((1, n + 1))], "csr"), np.zeros(n + 1)
    e = np.append(np.zeros(n // 4), 1e-6)
    step = quickly(M, e, x, x + 1).step
    assert 0 < np.count_nonzero(step.size) < 0.6 * n
    assert np.abs(M @ step.mid + e).max() < 1e-18
