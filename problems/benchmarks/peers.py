"""The same work done by us, from arrays to a certified answer, and by a peer."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import lupi_cvx as lc


class Race(NamedTuple):
    """``ours`` returns a Result, and ``theirs`` the optimal value."""

    work: str
    peer: str
    target: float
    ours: Callable
    theirs: Callable


def views(n, d=100, e=20, seed=0):
    """Noisy labels, and a privileged view that knows how hard each row is."""
    rng = np.random.default_rng(seed)
    X, Z = rng.standard_normal((n, d)), rng.standard_normal((n, e))
    score = X @ rng.standard_normal(d) / np.sqrt(d)
    noise = 0.5 * rng.standard_normal(n)
    y = np.where(score + noise > 0, 1.0, -1.0)
    Z[:, 0] = np.maximum(0, 1 - 2 * y * score) + 0.1 * Z[:, 0]
    Z[:, 1] = score + noise + 0.5 * Z[:, 1]
    return X, y, Z


def _fitted(work, formulation, arrays, target, peer="CVXPY + Clarabel", **options):
    def data():
        X, y, Z = arrays
        return lc.Data(X, y, Z=Z)

    return Race(
        work,
        peer,
        target,
        lambda: lc.fit(formulation, data()).result,
        lambda: formulation.build(data()).solve(**(options or {"solver": "CLARABEL"})),
    )


def _ridge_logistic(n):
    X, y, _ = views(n)

    def theirs():
        model = LogisticRegression(C=1.0, solver="newton-cholesky").fit(X, y)
        loss = np.logaddexp(0, -y * model.decision_function(X)).mean()
        return loss + np.sum(model.coef_**2) / (2 * n)

    def ours():
        return lc.fit(lc.RegularizedERM(1 / n, "logistic"), lc.Data(X, y)).result

    return Race(f"ridge logistic, {n:,}", "scikit-learn newton-cholesky", 1, ours, theirs)


def _bounded_hinge(n, slacks):
    X, y, Z = views(n)
    margins = np.maximum(y * Z[:, 1], 0.1)

    def build():
        w, b = cp.Variable(100, name="w"), cp.Variable(name="b")
        shortfall, bounds = margins - cp.multiply(y, X @ w + b), [w >= -0.1, w <= 0.1]
        xi = cp.Variable(n, nonneg=True, name="xi") if slacks else cp.pos(shortfall)
        cost = cp.sum_squares(w) / 2 + cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [*bounds, shortfall <= xi] if slacks else bounds)

    work = f"bounded hinge{', slack variables' * slacks}, {n:,}"
    return Race(
        work, "CVXPY + Clarabel", 15, lambda: lc.solve(build()), lambda: build().solve("CLARABEL")
    )


def _rbf_svm_plus(n):
    X, y, Z = views(n)

    def theirs():
        import cvxopt

        # The dual in (α, β), with C = γ = 1 and μ = α + β − 1.
        K, L = rbf_kernel(X, gamma=0.01) * np.outer(y, y), rbf_kernel(Z, gamma=0.05)
        P, pull = np.block([[K + L, L], [L, L]]), L.sum(axis=1)
        q, A = -np.concatenate([1 + pull, pull]), np.array([np.append(y, 0 * y), np.ones(2 * n)])
        G = cvxopt.spmatrix(-1.0, range(2 * n), range(2 * n))
        P, q, h, A, b = map(cvxopt.matrix, (P, q, np.zeros(2 * n), A, np.array([0.0, n])))
        options = {"reltol": 1e-10, "show_progress": False}
        return (
            -cvxopt.solvers.qp(P, q, G, h, A, b, options=options)["primal objective"] - L.sum() / 2
        )

    def ours():
        kernel = lc.Kernel("rbf", gamma=0.01, privileged_gamma=0.05)
        return lc.fit(lc.SVMPlus(), lc.Data(X, y, Z=Z), kernel).result

    return Race(f"RBF SVM+, {n:,}", "CVXOPT on the dense dual", 1, ours, theirs)


def _small():
    arrays = X, y, _ = views(200, 20, 5)
    teacher = np.array([0, 1.0, 0, 0, 0])
    formulations = {"SVM": lc.SVM(), "SVMPlus": lc.SVMPlus(), "SVMPlus, delta": lc.SVMPlus(delta=1)}
    formulations["OracleSVM"] = lc.OracleSVM(np.maximum(0, 1 - y * X[:, 0]) + 0.5)
    for loss in ("squared", "huber", "logistic", "hinge", "squared_hinge"):
        formulations |= {
            f"RegularizedERM, {loss}": lc.RegularizedERM(0.01, loss),
            f"ConstrainedERM, {loss}": lc.ConstrainedERM(0.5, loss),
            f"AnchoredERM, {loss}": lc.AnchoredERM(teacher, 1.0, 0.5, loss),
            f"CoRegularization, {loss}": lc.CoRegularization(0.01, 1.0, loss),
        }
    return [_fitted(f"{name}, 200", f, arrays, 1) for name, f in formulations.items()]


def races():
    """Yield each race in turn, so that only one data set is held at a time."""
    piqp = {"peer": "CVXPY + dense PIQP", "solver": "PIQP", "backend": "dense"}
    yield _fitted("linear SVM+, 10,000", lc.SVMPlus(), views(10_000), 2, **piqp)
    yield _fitted("linear SVM+, 100,000", lc.SVMPlus(), views(100_000), 2, **piqp)
    yield _fitted("linear SVM+, 10,000", lc.SVMPlus(), views(10_000), 40)
    yield _ridge_logistic(100_000)
    anchored = lc.AnchoredERM(np.eye(20)[1], nu=0.1, radius=1.0, loss="logistic")
    yield _fitted("anchored logistic in a ball, 10,000", anchored, views(10_000), 100)
    joint = lc.CoRegularization(gamma=0.01, nu=0.1, loss="logistic")
    yield _fitted("logistic co-regularisation, 10,000", joint, views(10_000), 100)
    yield _bounded_hinge(6000, slacks=False)
    yield _bounded_hinge(6000, slacks=True)
    yield _rbf_svm_plus(1000)
    yield from _small()
