"""Norms and functions of a matrix: against their definitions, mpmath and closed forms."""

import itertools

import cvxpy as cp
import mpmath as mp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.convex import atoms
from lupi_cvx.convex.form import Block
from lupi_cvx.convex.intervals import Interval
from lupi_cvx.convex.proof.atoms import exact_atom
from lupi_cvx.convex.proof.base import OutsideError
from lupi_cvx.convex.proof.rationals import exact

S = 0.7
ONE = np.array([S])


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(60), np.errstate(all="ignore"):
        yield


def p_norm(p):
    return lambda x: mp.fsum(abs(y) ** p for y in x) ** (1 / mp.mpf(p))


def of_singular_values(f):
    return lambda x: f(mp.svd_r(mp.matrix([x[:2], x[2:]]), compute_uv=False))


# The atom, the norm and its dual, and the norm in CVXPY.
NORMS = {
    **{
        f"p={p}": (
            atoms.Norm(ONE, np.array([p]), 4),
            p_norm(p),
            lambda x, p=p: p_norm(p / (mp.mpf(p) - 1))(x),
            lambda t, p=p: cp.pnorm(t, p, approx=False),
        )
        for p in (2.0, 3.0, 1.1, 40.0)
    },
    "nuclear": (
        atoms.NuclearNorm(ONE, 2, 2),
        of_singular_values(sum),
        of_singular_values(max),
        lambda t: cp.normNuc(cp.reshape(t, (2, 2), order="C")),
    ),
    "spectral": (
        atoms.SpectralNorm(ONE, 2, 2),
        of_singular_values(max),
        of_singular_values(sum),
        lambda t: cp.sigma_max(cp.reshape(t, (2, 2), order="C")),
    ),
}
LOG_DET = atoms.NegativeLogDet(ONE, 2)


def corners(box):
    sides = ({mp.mpf(m) - r, mp.mpf(m) + r} for m, r in zip(*box, strict=True))
    return itertools.product(*sides)


def real(x):
    return mp.mpf(x.numerator) / x.denominator


@pytest.mark.parametrize("name", NORMS)
def test_the_dual_ball_is_where_the_supremum_is_finite(name):
    atom, _, _, written = NORMS[name]
    u, t = np.random.default_rng(0).standard_normal(4), cp.Variable(4)
    u /= cp.Problem(cp.Maximize(u @ t), [S * written(t) <= 1]).solve("CLARABEL")
    assert atom.admits(Interval.exact(0.9999 * u)) and not atom.admits(Interval.exact(1.0001 * u))


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_is_never_too_low(name):
    (atom, norm, _, _), rng = NORMS[name], np.random.default_rng(1)
    for scale in [1] * 40 + [1e-200, 1e-320, 1e200] * 5:
        mid = scale * rng.standard_normal(4) * rng.choice([1, 1, 1, 1e-9, 0], 4)
        t = Interval(mid, np.abs(mid) * rng.choice([0, 0, 0, 1e-14]))
        truth = S * max(map(norm, corners(t)))
        assert truth <= atom.value_above(t).item() <= truth * (1 + 1e-13) + 1e-280
        truth = S * norm(list(map(mp.mpf, mid)))
        proved = real(exact_atom(Block(atom, 0)).value(exact(mid)))
        assert truth * (1 - mp.mpf("1e-55")) <= proved <= truth * (1 + 1e-14)


@pytest.mark.parametrize("name", NORMS)
def test_only_multipliers_in_the_dual_ball_are_admitted(name):
    (atom, _, dual, _), rng = NORMS[name], np.random.default_rng(2)
    for shift in [0, 1e-16, -1e-16, -3e-16] * 10 + [-1e-12] * 5:
        u = rng.standard_normal(4)
        u = u * float(S * (1 + mp.mpf(shift)) / dual(list(map(mp.mpf, u))))
        is_inside = dual(list(map(mp.mpf, u))) <= S
        assert (shift < -1e-13) <= atom.admits(Interval.exact(u)) <= is_inside
        assert not atom.admits(Interval(u, np.full(4, 1e-11)))
        try:
            exact_atom(Block(atom, 0)).conjugate(exact(u))
            assert is_inside
        except OutsideError:
            assert shift > -1e-13


@pytest.mark.parametrize("spoil", [(0.9, 1, 1), (2, 0.5, 1), (1, 0.5, 2), (1, -1, -1), (1, 0, 1)])
def test_a_wrong_decomposition_cannot_lower_a_matrix_norm(spoil, monkeypatch):
    t, svd = np.random.default_rng(3).standard_normal(4), np.linalg.svd

    def wrong(*args, **options):
        return [x * by for x, by in zip(svd(*args, **options), spoil, strict=True)]

    monkeypatch.setattr(np.linalg, "svd", wrong)
    for atom, norm, _, _ in (NORMS["nuclear"], NORMS["spectral"]):
        assert atom.value_above(Interval.exact(t)).item() >= S * norm(t.tolist())
        assert real(exact_atom(Block(atom, 0)).value(exact(t))) >= S * norm(t.tolist())


def test_the_conjugate_of_log_det_is_its_supremum():
    u, T = -np.array([2.0, -1.2, 0.5]), cp.Variable((2, 2), symmetric=True)
    gain = u @ T[np.tril_indices(2)] + S * cp.log_det(T)
    supremum = cp.Problem(cp.Maximize(gain)).solve("CLARABEL")
    assert LOG_DET.conjugate(u).item() == pytest.approx(supremum, rel=1e-6)


def test_log_det_and_its_conjugate_are_never_too_low():
    def f(a, b, c):
        return -S * mp.log(a * c - b * b) if a > 0 and a * c > b * b else mp.inf

    def conjugate(a, b, c):
        return f(-a / S, -b / 2 / S, -c / S) - 2 * mp.mpf(S)

    rng, proof = np.random.default_rng(4), exact_atom(Block(LOG_DET, 0))
    for gap in [0.5, 1e-3, 1e-8, 1e-14, 1e-16, 0, -1e-16, -0.5] * 12:
        x, y = rng.uniform(0.5, 2, 2) * rng.choice([1, 1, 1e-120, 1e120], 2)
        mid = np.array([x * x, (1 - gap) * x * y, y * y]) * rng.choice([1, 1, 1, -1])
        t = Interval(mid, np.abs(mid) * rng.choice([0, 0, 1e-14]))
        u = Interval(*(side * [1, 2, 1] for side in -t))
        truth, bound = max(f(*z) for z in corners(t)), LOG_DET.value_above(t).item()
        assert truth <= bound and (gap < 1e-3 or bound <= truth + 1e-10)
        truth = max(conjugate(*z) for z in corners(u))
        assert (gap > 1e-9 and truth < mp.inf) <= LOG_DET.admits(u) <= (truth < mp.inf)
        if LOG_DET.admits(u):
            bound = -mp.fsum(LOG_DET.lagrangian_below(u, np.zeros(3)))
            assert truth <= bound and (gap < 1e-3 or bound <= truth + 1e-10)
            assert 0 <= real(proof.value(exact(mid))) - f(*map(mp.mpf, mid)) <= 1e-19
            assert (
                0 <= real(proof.conjugate(exact(u.mid))) - conjugate(*map(mp.mpf, u.mid)) <= 1e-19
            )


def closed_forms(k):
    """The objective, the constraints, the atom that it must be read as, and the optimum."""
    rng = np.random.default_rng(0)
    M, a, G = k * rng.standard_normal((4, 6)), rng.standard_normal(6), rng.standard_normal((4, 9))
    x, T, X = cp.Variable(6), cp.Variable((4, 6)), cp.Variable((4, 4), symmetric=True)
    sigma, rows, P = np.linalg.svdvals(M), np.linalg.norm(M, axis=1), G @ G.T / k
    N, fit, inverse = cp.Variable((4, 4)), cp.sum_squares(T - M) / 2, 4 + np.linalg.slogdet(P)[1]

    def thresholded(sizes, level):
        return np.sum(sizes**2 - np.maximum(sizes - level, 0) ** 2) / 2

    by_sigma, by_row, Norm = np.median(sigma), np.median(rows), atoms.Norm
    slices, groups = sum(cp.norm(T[i]) for i in range(4)), thresholded(rows, by_row)
    weights, pairing = np.array([0, 1, 1, 1]) * by_row, [cp.sum(cp.multiply(M, T)) == 1]
    return {
        **{
            f"p={p}": (cp.norm(x, p), [a @ x == k], Norm, k / np.linalg.norm(a, p / (p - 1)))
            for p in (2, 3, 1.25, np.pi, 2.0001)
        },
        "mixed": (fit + by_row * cp.mixed_norm(T, 2, 1), [], Norm, groups),
        "one column": (cp.mixed_norm(T[:, :1], 2, 1), [T == M], atoms.Absolute, abs(M[:, 0]).sum()),
        "slices": (fit + by_row * slices, [], Norm, groups),
        "axis": (fit + weights @ cp.norm(T.T, axis=0), [], Norm, thresholded(rows, weights)),
        "frobenius": (cp.norm(T, "fro"), pairing, Norm, 1 / np.linalg.norm(M)),
        "nested": (cp.norm(cp.pos(M - T), "fro"), [T <= 0], Norm, np.linalg.norm(M[M > 0])),
        "low rank": (
            fit + by_sigma * cp.normNuc(T),
            [],
            atoms.NuclearNorm,
            thresholded(sigma, by_sigma),
        ),
        "nuclear": (cp.normNuc(T), pairing, atoms.NuclearNorm, 1 / sigma.max()),
        "spectral": (cp.sigma_max(T), pairing, atoms.SpectralNorm, 1 / sigma.sum()),
        "inverse": (cp.trace(P @ X) - cp.log_det(X), [], atoms.NegativeLogDet, inverse),
        "symmetric part": (
            cp.trace(P @ N) - cp.log_det(N + k * (G[:, :4] - G[:, :4].T)),
            [],
            atoms.NegativeLogDet,
            inverse,
        ),
    }


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("case", closed_forms(1))
def test_closed_forms_are_certified_and_proved(case, scale):
    cost, constraints, kind, optimum = closed_forms(scale)[case]
    result = lc.solve(cp.Problem(cp.Minimize(cost), constraints))
    assert result.status == "optimal" and result.form.mask(kind).any()
    rounding = 1e-14 * abs(optimum)  # of the closed form
    for bounds in (result.certificate, lc.prove(result)):
        assert bounds.lower - rounding <= optimum <= bounds.upper + rounding and bounds.gap <= 1e-6


@pytest.mark.parametrize(
    "case", ["p=2", "mixed", "slices", "nested", "low rank", "spectral", "inverse"]
)
def test_the_newton_method_takes_euclidean_norms_and_functions_of_a_matrix(case):
    cost, constraints, _, optimum = closed_forms(1)[case]
    result = lc.solve(cp.Problem(cp.Minimize(cost), constraints), "newton")
    assert result.status == "optimal" and result.value == pytest.approx(optimum, rel=1e-8)


def test_the_newton_method_takes_a_long_norm_and_names_another_exponent():
    rng, w = np.random.default_rng(0), cp.Variable(5)
    X, y = rng.standard_normal((1500, 5)), rng.standard_normal(1500)
    result = lc.solve(cp.Problem(cp.Minimize(cp.norm(X @ w - y))), "newton")
    assert result.status == "optimal"
    assert result.value**2 == pytest.approx(np.linalg.lstsq(X, y)[1].item(), rel=1e-9)
    with pytest.raises(ValueError, match="the Norm in 'term 0'"):
        lc.solve(cp.Problem(cp.Minimize(cp.norm(w, 3))), "newton")


@pytest.mark.parametrize("case", ["p=3", "axis", "nuclear", "spectral", "inverse"])
def test_a_file_holds_the_atom(case, tmp_path):
    cost, constraints, kind, _ = closed_forms(1)[case]
    result = lc.solve(cp.Problem(cp.Minimize(cost), constraints))
    result.save(tmp_path / "run.npz")
    loaded = lc.load(tmp_path / "run.npz")
    assert loaded.status == "optimal" and loaded.form.mask(kind).any()
    np.testing.assert_equal(dict(loaded.multipliers), dict(result.multipliers))


def test_groups_at_zero_are_at_their_kink():
    T, M = cp.Variable((3, 2)), np.array([[3, 4], [0.3, 0.4], [0, 0]])
    penalty = cp.mixed_norm(T, 2, 1).set_label("groups")
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(T - M) / 2 + penalty)))
    assert list(result.kkt("groups")["role"]) == ["sloped", "kink", "kink"]
    np.testing.assert_allclose(result.multipliers["groups"], [M[0] / 5, M[1], M[2]], atol=1e-5)


@pytest.mark.parametrize("f", [cp.pnorm, lambda T: cp.pnorm(T, 3), cp.normNuc, cp.sigma_max])
def test_a_norm_may_vanish_or_be_outweighed(f):
    T = cp.Variable((2, 3))
    result = lc.solve(cp.Problem(cp.Minimize(f(T - np.arange(6).reshape(2, 3)))))
    assert result.status == "optimal" and result.certificate.is_zero
    result = lc.solve(cp.Problem(cp.Minimize(f(T) - 1.01 * T[0, 0])))
    assert result.status == "unbounded" and lc.prove(result).upper == -np.inf


def test_log_det_keeps_its_domain():
    X = cp.Variable((3, 3), symmetric=True)
    for objective, constraints, status, optimum in [
        (cp.log_det(X), [X[0, 1] == 2, cp.diag(X) == 1], "infeasible", -np.inf),
        (cp.log_det(X) + X[0, 0], [], "unbounded", np.inf),
    ]:
        result = lc.solve(cp.Problem(cp.Maximize(objective), constraints))
        assert result.status == status and lc.prove(result).interval == f"[{optimum}, {optimum}]"
    # It grows without end, but along no ray with a slope.
    assert lc.solve(cp.Problem(cp.Maximize(cp.log_det(X)))).certificate.upper == np.inf
    result = lc.solve(cp.Problem(cp.Minimize(cp.trace(X) + 1 - 0 * cp.log_det(X))))
    assert result.certificate.lower <= 1 <= result.certificate.upper < 1.001
