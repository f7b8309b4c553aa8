"""Each atom against its definition: the Fenchel inequality, and the room that bounds rely on."""

import cvxpy as cp
import numpy as np
import pytest

from lupi_cvx.convex import atoms

S = np.array([0.5, 1.0, 30.0])
ATOMS = [
    *(kind(S) for kind in (atoms.Linear, atoms.Hinge, atoms.Absolute, atoms.Logistic)),
    *(kind(S) for kind in (atoms.Quadratic, atoms.SquaredHinge)),
    atoms.Huber(S, np.array([0.1, 1.0, 2.0])),
    atoms.LogSumExp(S, 4),
    *(kind(S) for kind in (atoms.Exponential, atoms.NegativeLog, atoms.NegativeEntropy)),
    *(atoms.RelativeEntropy(S, np.full(3, tilt)) for tilt in (0.0, 1.0)),
    *(atoms.Power(S, np.array(p)) for p in ([3, 1.5, 2.7], [0.5, 0.3, 0.7], [-1, -0.4, -3.0])),
    atoms.AbsolutePower(S, np.array([4, 1.5, 2.7])),
    *(atoms.Norm(S, np.full(3, p), length) for p, length in [(2, 5), (2, 1), (1.2, 4), (7, 3)]),
    atoms.NuclearNorm(S, 2, 3),
    atoms.SpectralNorm(S, 3, 2),
    atoms.NegativeLogDet(S, 3),
    atoms.Nonpositive(3),
    atoms.Zero(3),
    atoms.Ball(5, 0.7),
    *(atoms.SecondOrderCone(2, length) for length in (2, 3, 6, 9)),
    atoms.SemidefiniteCone(2, 3),
    atoms.ExponentialCone(3),
    atoms.PowerCone(3, np.array([0.1, 0.5, 0.8])),
]
every_atom = pytest.mark.parametrize("atom", ATOMS, ids=lambda atom: type(atom).__name__)


def feasible(atom, rng):
    t = 2 * rng.standard_normal(atom.size)
    if atom.domain is not None:
        return -atom.domain.inward(atom.domain.nearest(-t), rng.random(atom.size))
    return atom.nearest(t) if isinstance(atom, atoms.Constraint) else t


@every_atom
def test_fenchel_inequality(atom):
    rng = np.random.default_rng(0)
    for _ in range(200):
        t, u = feasible(atom, rng), atom.clip(3 * rng.standard_normal(atom.size))
        assert atom.value(t).sum() + atom.conjugate(u).sum() >= u @ t - 1e-12


@every_atom
def test_spelling_gives_a_multiplier_that_closes_the_gap(atom):
    target = 2 * np.random.default_rng(1).standard_normal(atom.size)
    t = cp.Variable(atom.size)
    cost, constraints, multiplier = atom.spell(t)
    cp.Problem(cp.Minimize(cost + cp.sum_squares(t - target) / 2), constraints).solve("CLARABEL")
    u = np.ravel(multiplier())
    np.testing.assert_allclose(u, target - t.value, atol=1e-4)
    gap = atom.value(t.value).sum() + atom.conjugate(atom.clip(u)).sum() - u @ t.value
    assert gap == pytest.approx(0, abs=1e-4)


@every_atom
@pytest.mark.parametrize("mu", [1e-4, 1.0, 1e3])
def test_dikin_ellipsoid_stays_in_the_domain_and_bends_by_at_most_mu(atom, mu):
    rng = np.random.default_rng(2)
    for _ in range(100):
        u = atom.clip(rng.standard_normal(atom.size), 10 ** rng.uniform(-4, 0))
        F = atom.dikin(u, mu)
        F.diagonal[np.isinf(F.diagonal)] = 1e6
        e = rng.standard_normal(atom.size + F.width)
        e = F.rmatvec(F.matvec(e)) if rng.random() < 0.5 else F.rmatvec(e[: atom.size])
        delta = F.matvec(e / (np.linalg.norm(e) or 1) * (1 - 1e-9))
        for end in (u + delta, u - delta):
            np.testing.assert_allclose(atom.clip(end), end, rtol=1e-9, atol=1e-10)
        bend = atom.conjugate(u + delta) + atom.conjugate(u - delta) - 2 * atom.conjugate(u)
        assert bend.sum() <= mu * (1 + 1e-6)


@pytest.mark.parametrize("length", [2, 3, 4, 6, 17])
def test_second_order_frame_is_the_inverse_barrier_hessian(length):
    u = np.random.default_rng(3).standard_normal(length)
    u[0] = 1.5 * np.linalg.norm(u[1:])
    J = np.diag([1.0] + [-1.0] * (length - 1))
    F = atoms.SecondOrderCone(1, length).dikin(u, 1.0).transposed().toarray()
    np.testing.assert_allclose(F.T @ F, np.outer(u, u) - (u @ J @ u) * J / 2, atol=1e-12)


@pytest.mark.parametrize("atom", [atoms.Logistic(S), atoms.LogSumExp(S, 4)], ids=str)
def test_hessian_matches_finite_differences(atom):
    t, step = np.random.default_rng(4).standard_normal(atom.size), 1e-6 * np.eye(atom.size)
    expected = [(atom.gradient(t + h) - atom.gradient(t - h)) / 2e-6 for h in step]
    F = atom.hessian(t).transposed().toarray()
    np.testing.assert_allclose(F.T @ F, expected, atol=1e-7)
