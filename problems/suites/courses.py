"""The examples of a course on duality, each with the dual that ``explain`` should print."""

import cvxpy as cp
import numpy as np

Min, Max = cp.Minimize, cp.Maximize


def examples():
    """Yield a name, a problem, and its dual's objective and conditions."""
    rng = np.random.default_rng(0)

    def named(name, value, **signs):
        return cp.Parameter(np.shape(value), name=name, value=value, **signs)

    def definite(name):
        G = rng.standard_normal((6, 8))
        return named(name, G @ G.T, PSD=True)

    A, F = named("A", rng.random((3, 6))), named("F", rng.standard_normal((40, 6)))
    b, c = named("b", A.value @ np.full(6, 1 / 6)), named("c", rng.random(6), nonneg=True)
    g, lam = named("g", 1 + rng.random(40)), named("lambda", 0.3, nonneg=True)
    P, Q, W = definite("P"), definite("Q"), named("W", definite("").value - 5, symmetric=True)
    x, p, t = cp.Variable(6, name="x"), cp.Variable(40, name="p"), cp.Variable(name="t")
    X, Y = cp.Variable((6, 6), symmetric=True, name="X"), cp.Variable((3, 6), name="Y")
    simplex = [p >= 0, cp.sum(p) == 1]
    for name, objective, constraints, *dual in [
        ("least norm", Min(cp.sum_squares(x)), [A @ x == b], "−bᵀα − 0.25‖Aᵀα‖²"),
        ("standard LP", Min(c @ x), [A @ x == b, x >= 0], "−bᵀα", "Aᵀα + c ≥ 0"),
        ("inequality LP", Min(c @ x), [F @ x <= g], "−gᵀα", "Fᵀα + c = 0", "α ≥ 0"),
        ("least 3-norm", Min(cp.norm(x, 3)), [A @ x == b], "−bᵀα", "‖Aᵀα‖_(3/2) ≤ 1"),
        ("Chebyshev", Min(cp.norm(F @ x - g, "inf")), [], "−gᵀα", "Fᵀα = 0", "‖α‖₁ ≤ 1"),
        ("piecewise linear", Min(cp.max(F @ x + g)), [], "gᵀα", "Fᵀα = 0", "1ᵀα = 1", "α ≥ 0"),
        ("matrix game", Min(t), [F.T @ p <= t, *simplex], "−β", "1ᵀα = 1", "α ≥ 0,  Fα + β ≥ 0"),
        (
            *("lasso", Min(cp.sum_squares(A @ x - b) / 2 + lam * cp.norm1(x)), []),
            *("−bᵀα − ½‖α‖²", "‖Aᵀα‖∞ ≤ λ"),
        ),
        (
            *("group lasso", Min(cp.sum_squares(Y - A) / 2 + lam * cp.mixed_norm(Y, 2, 1)), []),
            *("−⟨A, U⟩ − ½‖U‖_F²", "rownorms(U) ≤ λ"),
        ),
        (
            *("quadratic program", Min(cp.quad_form(x, P) / 2 + c @ x), [A @ x <= b]),
            *("−bᵀα − ½(Aᵀα + c)ᵀP⁻¹(Aᵀα + c)", "α ≥ 0"),
        ),
        (
            *("QCQP", Min(cp.quad_form(x, P) / 2 + c @ x), [cp.quad_form(x, Q) / 2 <= lam / 9]),
            *("−(λ/9)α − ½cᵀ(P + αQ)⁻¹c", "α ≥ 0"),
        ),
        (
            *("maximum entropy", Max(cp.sum(cp.entr(x))), [A @ x <= b, cp.sum(x) == 1]),
            *("bᵀα + β + Σ exp(−Aᵀα − β − 1)", "α ≥ 0"),
        ),
        (
            *("water filling", Max(cp.sum(cp.log(c + x))), [x >= 0, cp.sum(x) == 1]),
            *("cᵀβ + α − Σ log(β) − 6", "β ≤ α"),
        ),
        (
            *("analytic centre", Min(-cp.sum(cp.log(g - F @ x))), []),
            *("Σ log(α) + 40 − gᵀα", "Fᵀα = 0"),
        ),
        (
            *("geometric program", Min(cp.log_sum_exp(F @ x + g)), []),
            *("gᵀα − Σ α∘log(α)", "Fᵀα = 0", "α ≥ 0,  1ᵀα = 1"),
        ),
        (
            *("Poisson regression", Min(cp.sum(cp.exp(A.T @ x[:3])) - c @ (A.T @ x[:3])), []),
            *("1ᵀα − Σ α∘log(α)", "Aα = Ac"),
        ),
        (
            *("partitioning", Min(cp.trace(W @ X)), [cp.diag(X) == 1, X >> 0]),
            *("−1ᵀα", "diag(α) + W ⪰ 0"),
        ),
        (
            *("covering ellipsoid", Min(-cp.log_det(X)), [cp.diag(F @ X @ F.T) <= 1]),
            *("log det(Fᵀdiag(α)F) + 6 − 1ᵀα", "α ≥ 0"),
        ),
        (
            *("D-optimal design", Max(cp.log_det(F.T @ cp.diag(p) @ F)), simplex),
            *("α − log det(U) − 6", "diag(FUFᵀ) ≤ α"),
        ),
        (
            "sparse precision",
            Min(cp.trace(P @ X) - cp.log_det(X) + lam * cp.sum(cp.abs(X))),
            *([], "log det(U + P) + 6", "|U| ≤ λ"),
        ),
        (
            *("nuclear norm", Min(cp.sum_squares(Y - A) / 2 + lam * cp.normNuc(Y)), []),
            *("−⟨A, U⟩ − ½‖U‖_F²", "‖U‖₂ ≤ λ"),
        ),
    ]:
        yield name, cp.Problem(objective, constraints), dual
