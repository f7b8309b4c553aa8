"""The same work done by us, from arrays to a certified answer, and by a peer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import cvxpy as cp
import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.fitting import Fitter
from lupi_cvx.studies.methods import default_formulations

CLARABEL, PIQP = {"solver": "CLARABEL"}, {"solver": "PIQP", "backend": "dense"}


class Race(NamedTuple):
    """``ours`` returns a Result. ``theirs`` returns something that ``value`` makes the optimum.

    Where the two solve different problems, ``value`` is None and each time is divided by ``fits``.
    """

    ours: Callable
    theirs: Callable
    value: Callable | None = float
    fits: Callable = lambda: (1, 1)


def fitted(formulation, X, y, Z, options=CLARABEL):
    return Race(
        lambda: lc.fit(formulation, lc.Data(X, y, Z=Z)).result,
        lambda: formulation.build(lc.Data(X, y, Z=Z)).solve(**options),
    )


def written(build):
    return Race(lambda: lc.solve(build()), lambda: build().solve(**CLARABEL))


def logistic(X, y, solver="lbfgs"):
    n, is_binary = len(y), len(set(y)) == 2
    formulation = lc.RegularizedERM(1 / n, "logistic") if is_binary else lc.SoftmaxRegression(1 / n)
    return Race(
        lambda: lc.fit(formulation, lc.Data(X, y)).result,
        lambda: LogisticRegression(solver=solver, tol=1e-8, max_iter=10_000).fit(X, y),
        lambda model: log_loss(y, model.predict_proba(X)) + np.sum(model.coef_**2) / (2 * n),
    )


def _ridge_value(X, y, alpha):
    model = Ridge(alpha).fit(X, y)
    return (np.sum((model.predict(X) - y) ** 2) + alpha * model.coef_ @ model.coef_) / (2 * len(y))


def ridge(X, y):
    return Race(
        lambda: lc.fit(lc.RegularizedERM(1 / len(y)), lc.Data(X, y)).result,
        lambda: Ridge(1.0).fit(X, y),
        lambda _: _ridge_value(X, y, 1.0),
    )


def ridge_path(X, y):
    alphas = np.logspace(-2, 4, 30)
    return Race(
        lambda: lc.path(lc.RegularizedERM(), "gamma", alphas / len(y), lc.Data(X, y))[-1].result,
        lambda: RidgeCV(alphas).fit(X, y),
        lambda _: _ridge_value(X, y, alphas[-1]),
    )


def svm_plus_path(X, y, Z):
    values = np.logspace(-2, 2, 20)

    def theirs():
        w, b, v, c = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(Z.shape[1]), cp.Variable()
        C, xi = cp.Parameter(nonneg=True), Z @ v + c
        cost = cp.sum_squares(w) / 2 + cp.sum_squares(v) / 2 + C * cp.sum(xi)
        problem = cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0])
        for C.value in values:
            problem.solve(**PIQP)
        return problem.value

    return Race(lambda: lc.path(lc.SVMPlus(), "C", values, lc.Data(X, y, Z=Z))[-1].result, theirs)


def study(X, y, Z):
    """`Study.counts` repeats shared teachers and baselines, so the fits are counted as made."""
    search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-3, 2, 12)}, cv=3)
    fit, count, worst = Fitter.fit, 0, None

    def counted(*arguments):
        nonlocal count, worst
        result = (made := fit(*arguments)).result
        count, worst = count + 1, max(worst or result, result, key=lambda r: r.certificate.gap)
        return made

    def ours():
        nonlocal count
        count = 0
        with patch.object(Fitter, "fit", counted):
            lc.study(X, y, Z, default_formulations("classification", None), progress=False)
        return worst

    return Race(ours, lambda: search.fit(X, y), None, lambda: (count, 12 * 3 + 1))


def rbf_svm(X, y):
    gamma = 1 / X.shape[1]

    def value(model):
        alpha, K = model.dual_coef_[0], rbf_kernel(model.support_vectors_, gamma=gamma)
        return np.abs(alpha).sum() - alpha @ K @ alpha / 2

    return Race(
        lambda: lc.fit(lc.SVM(), lc.Data(X, y), lc.Kernel("rbf", gamma=gamma)).result,
        lambda: SVC(gamma=gamma, tol=1e-6).fit(X, y),
        value,
    )


def rbf_svm_plus(X, y, Z):
    n, kernel = len(y), lc.Kernel("rbf", gamma=1 / X.shape[1], privileged_gamma=1 / Z.shape[1])

    def theirs():
        import cvxopt

        # The dual in (α, β), with C = γ = 1 and μ = α + β − 1.
        K, L = rbf_kernel(X) * np.outer(y, y), rbf_kernel(Z)
        P, pull = np.block([[K + L, L], [L, L]]), L.sum(axis=1)
        q, A = -np.concatenate([1 + pull, pull]), np.array([np.append(y, 0 * y), np.ones(2 * n)])
        G = cvxopt.spmatrix(-1.0, range(2 * n), range(2 * n))
        P, q, h, A, b = map(cvxopt.matrix, (P, q, np.zeros(2 * n), A, np.array([0.0, n])))
        options = {"reltol": 1e-10, "show_progress": False}
        found = cvxopt.solvers.qp(P, q, G, h, A, b, options=options)
        return -found["primal objective"] - L.sum() / 2

    return Race(lambda: lc.fit(lc.SVMPlus(), lc.Data(X, y, Z=Z), kernel).result, theirs)


def bounded_hinge(X, y, Z, slacks):
    margins = np.maximum(y * Z[:, 1], 0.1)

    def build():
        w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
        shortfall, bounds = margins - cp.multiply(y, X @ w + b), [w >= -0.1, w <= 0.1]
        xi = cp.Variable(len(y), nonneg=True, name="xi") if slacks else cp.pos(shortfall)
        cost = cp.sum_squares(w) / 2 + cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [*bounds, shortfall <= xi] if slacks else bounds)

    return written(build)


def group_lasso_svm(X, y):
    def build():
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        groups = sum(cp.norm(w[start : start + 5]) for start in range(0, X.shape[1], 5))
        hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b))) / len(y)
        return cp.Problem(cp.Minimize(hinge + 0.01 * groups))

    return written(build)


def max_cut(W):
    def build():
        X, L = cp.Variable(W.shape, PSD=True), np.diag(W.sum(axis=1)) - W
        return cp.Problem(cp.Maximize(cp.trace(L @ X) / 4), [cp.diag(X) == 1])

    return written(build)


def table(data):
    """For each work, the peer and a function that sets up the race on this source of data."""
    views, teacher = data.views, np.eye(20)[1]
    anchored = lc.AnchoredERM(teacher, nu=0.1, radius=1.0, loss="logistic")
    joint = lc.CoRegularization(gamma=0.01, nu=0.1, loss="logistic")
    piqp, clarabel, lbfgs = "CVXPY + dense PIQP", "CVXPY + Clarabel", "LogisticRegression"
    rows = {
        "linear SVM+, 10,000×120": (piqp, lambda: fitted(lc.SVMPlus(), *views(10_000), PIQP)),
        "linear SVM+, 100,000×120": (piqp, lambda: fitted(lc.SVMPlus(), *views(100_000), PIQP)),
        "anchored logistic in a ball": (clarabel, lambda: fitted(anchored, *views(10_000))),
        "logistic co-regularization": (clarabel, lambda: fitted(joint, *views(10_000))),
        "bounded hinge": (clarabel, lambda: bounded_hinge(*views(6000), False)),
        "bounded hinge, slack variables": (clarabel, lambda: bounded_hinge(*views(6000), True)),
        "RBF SVM, 2,000": ("SVC", lambda: rbf_svm(*views(2000, 30)[:2])),
        "sparse logistic, 5,000×5,000": (lbfgs, lambda: logistic(*data.sparse(5000, 5000))),
        "sparse logistic, 20,000×50,000": (lbfgs, lambda: logistic(*data.sparse(20_000, 50_000))),
        "dense logistic, 20,000×100": (lbfgs, lambda: logistic(*views(20_000)[:2])),
        "dense logistic, 100,000×100": (
            "the same, newton-cholesky",
            lambda: logistic(*views(100_000)[:2], "newton-cholesky"),
        ),
        "softmax, 5,000×50×10": (lbfgs, lambda: logistic(*data.classes(5000, 50))),
        "ridge, 20,000×100": ("Ridge", lambda: ridge(*views(20_000)[:2])),
        "group-lasso SVM, 3,000×100": (clarabel, lambda: group_lasso_svm(*views(3000)[:2])),
        "max-cut SDP, order 40": (clarabel, lambda: max_cut(data.graph(40))),
        "SVM+ path, 2,000×60": (piqp, lambda: svm_plus_path(*views(2000, 50, 10))),
        "ridge path, 2,000×50": ("RidgeCV", lambda: ridge_path(*views(2000, 50)[:2])),
        "study, 300×25, each fit": ("GridSearchCV, logistic", lambda: study(*views(300, 20, 5))),
    }
    for n, e in (1000, 5), (1000, 64), (2000, 5), (2000, 64):
        rows[f"RBF SVM+, {n:,}, Z of {e}"] = (
            "CVXOPT",
            lambda n=n, e=e: rbf_svm_plus(*views(n, 30, e)),
        )
    X, y, Z = views(200, 20, 5)
    for name, formulation in _small(X, y).items():
        rows[f"small {name}"] = clarabel, partial(fitted, formulation, X, y, Z)
    return rows


def _small(X, y):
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
    return formulations
